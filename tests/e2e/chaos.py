"""What the chaos tests share: the tasks, the faults of a machine, and the checks, which believe only what the commands
themselves wrote. A seed fixes the faults and the tasks, but not how they interleave."""

import itertools
import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from api import task as task_pb
from api import task_service
from harness import PATIENCE, Daemon, children, eventually, is_alive

FAULTS = int(os.environ.get("POOLD_CHAOS_FAULTS", 21))
SEED = int(os.environ.get("POOLD_CHAOS_SEED", 1))
SLOTS = 4
CONFIG = 'kill_grace = "300ms"\nstop_grace = "500ms"\n'
NODE_TIMEOUT = "1s"
LOST_AFTER = 2.3  # The timeout, kill_grace, and the server's margin of a second.
TICK = 0.05
LONG = int(6 / TICK)

# Every attempt of a task appends to one file, whose order is therefore that of time. Waiting makes no process.
SCRIPT = """
say() {{ echo "$POOLD_ATTEMPT $POOLD_NODE $1" >> {folder}/runs/$POOLD_TASK_ID; }}
trap {on_sigterm} TERM
say start
seq {work.lines}
for ((tick = POOLD_ATTEMPT == 1 ? {work.ticks} : 4; tick > 0; tick--)); do read -t {tick} <> {folder}/silence; say tick; done
((POOLD_ATTEMPT > {work.failures})) && say succeeded && exit 0
say failed && exit 3
"""


@dataclass
class Work:
    retries: int
    ticks: int  # Of the first attempt.
    ignores_sigterm: bool
    failures: int = 0  # So many attempts exit with 3.
    lines: int = 1

    @staticmethod
    def random(dice):
        return Work(retries=dice.choice([0, 0, 1, 2, 3]), ticks=LONG if dice.random() < 0.15 else dice.randrange(5),
                    ignores_sigterm=dice.random() < 0.5, failures=dice.choice([0, 0, 0, 0, 1, 2]),
                    lines=dice.choice([1, 1, 1, 20_000]))

    def script(self, folder):
        return SCRIPT.format(work=self, folder=folder, tick=TICK, on_sigterm="''" if self.ignores_sigterm else "-")


class Machine:
    """A daemon on its host. Each fault calls `meanwhile` while it lasts."""

    def __init__(self, daemon, host):
        self.daemon, self.host = daemon, host

    def launch(self):
        self.daemon.launch()

    def server_pid(self):
        assert self.daemon.process.poll() is None, self.daemon.log()
        return self.daemon.find_server()

    def kill_server(self, _):
        os.kill(pid := self.server_pid(), signal.SIGKILL)
        eventually(lambda: not is_alive(pid))

    def stop_server(self, meanwhile):
        os.kill(pid := self.server_pid(), signal.SIGSTOP)
        try:
            meanwhile()
        finally:
            os.kill(pid, signal.SIGCONT)

    def kill_keeper(self, meanwhile, and_server=False):
        pid = self.server_pid()
        self.daemon.process.kill()
        if and_server:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.daemon.process.wait()
        eventually(lambda: not is_alive(pid))
        meanwhile()
        self.launch()

    def kill_both(self, meanwhile):
        self.kill_keeper(meanwhile, and_server=True)

    def partition(self, meanwhile):
        self.host.partition()
        meanwhile()
        self.host.reconnect()

    def restart(self, meanwhile):
        self.server_pid()  # By now the keeper is listening for signals.
        self.daemon.stop()
        meanwhile()
        self.launch()

    def faults(self):
        return [self.kill_server, self.stop_server, self.kill_keeper, self.kill_both, self.partition, self.partition,
                self.restart]


def suffer(kinds, count, dice, pause):
    """Returns the names of the faults. The sleeps are their moments and lengths, not waits for anything."""
    faults = [fault for _ in range(0, count, len(kinds)) for fault in dice.sample(kinds, len(kinds))][:count]
    for fault in faults:
        time.sleep(dice.uniform(0, pause))
        length = dice.choice([0, 0, LOST_AFTER]) + dice.uniform(0, 1.5)
        fault(lambda: time.sleep(length))
    return [fault.__name__ for fault in faults]


class Load:
    """Submits tasks, and remembers those that were acknowledged."""

    def __init__(self, server: Daemon):
        self.server = server
        self.acknowledged = {}
        self.is_over = threading.Event()

    def submit(self, work):
        def answer():
            done = self.server.ctl("submit", "--request-id", f"r{len(self.acknowledged)}", "--wait-for-room", "--retries",
                                   work.retries, "--retry-backoff", "20ms", "--bash", "--shell",
                                   work.script(self.server.folder), status=None)
            return done.returncode == 0 and int(done.out)

        task = eventually(answer, 2 * PATIENCE)
        assert task not in self.acknowledged
        self.acknowledged[task] = work
        return task

    def run(self, dice):
        while not self.is_over.is_set():
            self.submit(Work.random(dice))


def lines_of(folder, task):
    """Each is the attempt, the node and what happened."""
    path = folder / f"runs/{task}"
    lines = path.read_text().splitlines() if path.exists() else []
    return [(int(attempt), node, event) for attempt, node, event in map(str.split, lines)]


def check(task, work, lines, output):
    attempts = task.attempts
    numbers = [number for number, _, _ in lines]
    assert numbers == sorted(numbers), "a retry overlapped the attempt before it"
    starts = [number for number, _, event in lines if event == "start"]
    assert len(starts) == len(set(starts)), "an attempt ran twice"
    assert max(numbers, default=0) <= len(attempts) <= work.retries + 1, "it ran more often than it might"

    for number, attempt in enumerate(attempts, 1):
        state = task_pb.TaskState.Name(attempt.state).removeprefix("TASK_STATE_").lower()
        written = [(node, event) for its_number, node, event in lines if its_number == number]
        assert all(node == attempt.node for node, _ in written), "an attempt ran on another node than it says"
        assert state == "interrupted" or written[-1:] == [(attempt.node, state)], "a state differs from what ran"
        assert state != "succeeded" or number == len(attempts), "it ran again after it succeeded"
    assert task.state == attempts[-1].state
    assert task.state == task_pb.TASK_STATE_SUCCEEDED or len(attempts) == work.retries + 1, "a retry was left out"
    if task.state != task_pb.TASK_STATE_INTERRUPTED:
        assert output() == b"".join(b"%d\n" % (n + 1) for n in range(work.lines)), "its output is not whole"


def await_idle(machines):
    for machine in machines:
        eventually(lambda: children(machine.daemon.process.pid) == {machine.server_pid()})


def check_logs(machines):
    for machine in machines:
        log = machine.daemon.log()
        assert "Sanitizer" not in log and "runtime error" not in log and "was terminated" not in log, log
        assert not any(f"ended by signal {number}\n" in log for number in (4, 6, 7, 8, 11)), log


def check_all(server, acknowledged, folder, faults):
    api, reasons = server.api(), Counter()
    for number, work in acknowledged.items():
        task, lines = api.tasks.GetTask(task_service.GetTaskRequest(id=number)).task, lines_of(folder, number)
        try:
            check(task, work, lines, lambda: b"".join(
                chunk.data for message in api.tasks.ReadOutput(task_service.ReadOutputRequest(id=number))
                for chunk in message.chunks))
        except AssertionError:
            print(work, task, [(*line, len(list(same))) for line, same in itertools.groupby(lines)], sep="\n")
            raise
        reasons.update(attempt.reason for attempt in task.attempts if attempt.state == task_pb.TASK_STATE_INTERRUPTED)
    print(f"seed {SEED}: {len(acknowledged)} tasks through {faults.total()} faults {dict(faults)}")
    print(*(f"{count:6} {reason}" for reason, count in reasons.most_common()), sep="\n")
