"""Pools that store the starts of queued tasks in advance."""

import os
import signal
from collections import Counter

import pytest

from api import pool_service, shell, task, task_service
from harness import ROOT, eventually, is_alive

WORKER = f"""
import os, sys
sys.dont_write_bytecode = True
sys.path.insert(0, "{ROOT}/examples")
import worker

def handle(payload):
    name, _, command = payload.decode().partition(" ")
    with open("ledger", "a") as ledger:
        ledger.write(name + "\\n")
    if command:
        os.system(command)
    return b""

worker.serve(handle)
"""
QUICK = 40  # Enough for the pool to learn that its attempts are short.


class Work:
    """Commands or warm calls that write their name in a ledger when they run."""

    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        (folder / "ledger").touch()
        (folder / "recorder.py").write_text(WORKER)

    def start(self, start, core=1, start_ahead=16):
        self.daemon = start('handlers.record.worker = ["python3", "recorder.py"]', "--core", core,
                            *(["--start-ahead", start_ahead] if start_ahead else []))
        self.api = self.daemon.api()
        return self.daemon

    def spec(self, name, then="", **fields):
        if self.kind == "calls":
            return task.TaskSpec(call={"handler": "record", "payload": f"{name} {then}".encode()}, **fields)
        return shell(f"echo {name} >> {self.folder}/ledger; {then}", **fields)

    def ledger(self):
        return (self.folder / "ledger").read_text().split()

    def block(self, gate):
        """Returns the ids of "0" to "19" just as the task ahead of them blocks, when the first few are reserved."""
        (self.folder / "ledger").write_text("")
        self.daemon.ctl("pool", "pause", "default")
        ids = self.api.submit_all([self.spec("quick")] * QUICK + [self.spec("blocker", gate.wait)]
                                  + [self.spec(number) for number in range(20)])
        self.api.pools.ResumePool(pool_service.ResumePoolRequest(pool="default"))
        eventually(lambda: "blocker" in self.ledger())
        return ids[QUICK + 1:]

    def after_blocker(self):
        return self.ledger()[QUICK + 1:]


@pytest.fixture(params=["commands", "calls"])
def work(request, folder):
    return Work(request.param, folder)


def names(numbers):
    return [str(number) for number in numbers]


def test_nothing_runs_twice_or_is_lost_when_the_server_is_killed(start, work):
    core, kills, count = 2, 4, 1000 if work.kind == "commands" else 8000
    daemon = work.start(start, core)
    daemon.ctl("pool", "pause", "default")
    ids = work.api.submit_all(work.spec(number) for number in range(count))
    daemon.ctl("pool", "resume", "default")
    for _ in range(kills):
        server, goal = daemon.server_pid(), min(len(work.ledger()) + 50, count - core * kills)
        eventually(lambda: len(work.ledger()) >= goal)
        os.kill(server, signal.SIGKILL)
        eventually(lambda: not is_alive(server))
    daemon.ctl("wait", "--all", status=None)
    runs = Counter(work.ledger())
    assert set(runs.values()) == {1}
    interrupted = set(daemon.ids("--state", "interrupted"))
    assert int(daemon.pool()["stats"]["stored"]["succeeded_count"]) == count - len(interrupted)
    never_ran = {made for number, made in enumerate(ids) if str(number) not in runs}
    if work.kind == "commands":
        assert not interrupted and not never_ran
    else:  # Only a call in flight can be lost on its way to the worker.
        assert never_ran <= interrupted and len(never_ran) <= core * kills


def test_a_reserved_task_can_be_cancelled(start, work, gate):
    daemon = work.start(start)
    second = work.block(gate)[1]
    assert list(work.api.tasks.CancelTasks(task_service.CancelTasksRequest(ids=[second])).cancelled_task_ids) == [second]
    gate.open()
    daemon.ctl("wait", "--all")
    assert daemon.wait(second, "CANCELLED")["attempt"] == 0
    assert work.after_blocker() == names([0, *range(2, 20)])


def test_a_pause_holds_reserved_tasks(start, work, gate):
    daemon = work.start(start)
    ids = work.block(gate)
    work.api.pools.PausePool(pool_service.PausePoolRequest(pool="default"))
    gate.open()
    eventually(lambda: daemon.count("active_count") == 0)
    assert daemon.ids("--state", "queued") == ids and work.after_blocker() == []
    daemon.ctl("pool", "resume", "default")
    daemon.ctl("wait", "--all")
    assert work.after_blocker() == names(range(20))


def test_a_higher_priority_overtakes_reserved_tasks(start, work, gate):
    daemon = work.start(start)
    work.block(gate)
    work.api.submit(work.spec("urgent", priority=1))
    gate.open()
    daemon.ctl("wait", "--all")
    assert work.after_blocker() == ["urgent", *names(range(20))]


def test_an_orderly_stop_keeps_reserved_tasks(start, work, gate):
    daemon = work.start(start)
    work.block(gate)
    daemon.process.terminate()
    eventually(lambda: "stopping" in daemon.log())
    gate.open()
    assert daemon.process.wait() == 0 and work.after_blocker() == []
    daemon.start().ctl("wait", "--all")
    assert work.after_blocker() == names(range(20)) and daemon.ids("--state", "interrupted") == []


def lose_the_keeper(work, gate):
    """Returns the numbers of the queued tasks that this interrupted. The others have run."""
    daemon = work.daemon
    ids = work.block(gate)
    daemon.kill_keeper_and_server()
    daemon.start().ctl("wait", "--all")
    work.api = daemon.api()
    interrupted = daemon.ids("--state", "interrupted")
    assert ids[0] - 1 in interrupted
    assert work.after_blocker() == names(number for number, made in enumerate(ids) if made not in interrupted)
    return [number for number, made in enumerate(ids) if made in interrupted]


def test_losing_the_keeper_interrupts_reserved_tasks(start, work, gate):
    work.start(start, start_ahead=8)
    # A stall of the machine can end the reservations before the keeper is killed.
    interrupted = eventually(lambda: lose_the_keeper(work, gate))
    assert interrupted == list(range(len(interrupted))) and len(interrupted) <= 8


def test_by_default_losing_the_keeper_interrupts_no_queued_task(start, work, gate):
    work.start(start, start_ahead=0)
    assert lose_the_keeper(work, gate) == []


def test_its_limit(daemon):
    assert "start_ahead" in daemon.ctl("pool", "set", "default", "--start-ahead", 1025, status=2).err
    assert daemon.json("pool", "set", "default", "--start-ahead", 1024)["pool"]["config"]["start_ahead"] == 1024
