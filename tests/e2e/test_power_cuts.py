"""Cuts the power at seeded random moments under load. `./dev power-cuts` is the long form."""

import collections
import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api import echo, listing, shell, task, task_service
from disks import Ext4
from harness import PATIENCE, children, eventually, in_namespaces

pytestmark = pytest.mark.sqlite("it cuts the power of the disk under poold.db")

CUTS = int(os.environ.get("POOLD_POWER_CUTS", 4))
SEED = int(os.environ.get("POOLD_POWER_SEED", 1))
WORKERS = 4
AHEAD = 8


@pytest.fixture
def disk(folder):
    with Ext4(folder, "2G") as image:
        yield image


class Clients:
    """Keeps the daemon busy, and remembers all that it was told. Task n has the request id n."""

    def __init__(self, runs):
        self.runs = runs  # Not on the disk that loses power.
        self.numbers = itertools.count()
        self.acknowledged = {}
        self.reported_ends = {}
        self.cancelled = set()

    def submit(self, api, make_spec):
        n = next(self.numbers)
        spec = make_spec(n)
        spec.request_id = str(n)
        self.acknowledged[n] = api.submit(spec, wait_for_room=True).id
        return self.acknowledged[n]

    def await_end(self, api, task_id):
        for message in api.open_wait(task_id):
            self.reported_ends.update((ended.id, outcome(ended)) for ended in message.tasks)

    def queue_command(self, api):
        return self.submit(api, lambda n: shell(f"echo {n} >> {self.runs}; sleep 0.0{n % 3}; echo {n}; exit {n % 5}"))

    def queue_command_to_reserve(self, api):
        self.submit(api, lambda n: shell(f"echo {n} >> {self.runs}; echo {n}; exit {n % 5}", pool="ahead"))

    def run_command(self, api):
        self.await_end(api, self.queue_command(api))

    def run_call(self, api):
        self.await_end(api, self.submit(api, lambda n: echo(payload(n), pool="calls")))

    def cancel_one(self, api):
        task_id = self.submit(api, lambda n: echo(payload(n), pool="calls", delay={"seconds": 86400}))
        api.tasks.CancelTasks(task_service.CancelTasksRequest(ids=[task_id]))
        self.cancelled.add(task_id)


def payload(n):
    return b"%d," % n * (1000 if n % 10 == 0 else 1)


def outcome(ended):
    return ended.state, ended.reason, ended.exit_code, ended.attempt, ended.end_time.ToNanoseconds()


def repeat_until_cut(step, api):
    with pytest.raises(grpc.RpcError) as failure:
        while True:
            step(api)
    assert failure.value.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED), failure.value


def cut_power(daemon, disk):
    (keeper,) = children(daemon.process.pid)
    # The keeper is the first process of its namespace, and takes the others with it. They die before the disk
    # does, or they would see it fail and say so.
    for pid in (*children(keeper), keeper):
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    disk.cut_power()
    daemon.process.wait(PATIENCE)
    disk.restore_power()


def all_tasks(api):
    return (api.tasks.GetTask(task_service.GetTaskRequest(id=listed.id)).task for listed in listing(api))


def check_command(api, n, stored, runs):
    if stored.state == task.TASK_STATE_INTERRUPTED:
        assert runs <= 1, stored
        return
    messages = api.tasks.ReadOutput(task_service.ReadOutputRequest(id=stored.id))
    output = b"".join(chunk.data for message in messages for chunk in message.chunks)
    assert (runs, stored.exit_code, output) == (1, n % 5, b"%d\n" % n), stored


def test_nothing_acknowledged_is_lost_run_twice_or_reported_differently(disk, prepare, folder):
    daemon = prepare(f"pools.calls.core = 1\npools.ahead = {{core = 1, queue = 20, start_ahead = {AHEAD}}}",
                     "--core", WORKERS, "--queue", 20)
    daemon.argv[:0] = [*disk.launcher, *in_namespaces("--pid", "--fork", "--mount-proc", "--kill-child")]
    clients = Clients(folder / "runs")
    steps = [clients.queue_command, clients.run_command, clients.run_call, clients.cancel_one,
             *[clients.queue_command_to_reserve] * 2]
    moments = random.Random(SEED)
    unsynced_writes_lost = 0
    try:
        for cut in range(CUTS):
            api = daemon.start().api()
            ends_before = len(clients.reported_ends)
            with api.channel, ThreadPoolExecutor(len(steps)) as threads:
                loads = [threads.submit(repeat_until_cut, step, api) for step in steps]
                try:
                    eventually(lambda: len(clients.reported_ends) > ends_before)
                    time.sleep(moments.uniform(0, 0.5))  # The moment of the fault, not a wait for anything.
                    canary = disk.path / f"unsynced-{cut}"
                    canary.write_text("written")
                finally:
                    cut_power(daemon, disk)
            for load in loads:
                load.result()
            unsynced_writes_lost += not canary.exists() or canary.read_text() != "written"
        assert unsynced_writes_lost > 0, "the cuts lose nothing, so they prove nothing"

        api = daemon.start().api()
        for pool in ("default", "ahead"):
            daemon.ctl("wait", "--pool", pool, status=None)
        tasks = list(all_tasks(api))
        stored = {int(found.spec.request_id): found for found in tasks}
        by_id = {found.id: found for found in tasks}
        runs = collections.Counter(map(int, clients.runs.read_text().split()))
        assert len(stored) == len(tasks)
        assert clients.acknowledged.items() <= {n: found.id for n, found in stored.items()}.items()
        assert runs.keys() <= stored.keys()
        assert {task_id: outcome(by_id[task_id]) for task_id in clients.reported_ends} == clients.reported_ends
        assert {by_id[task_id].state for task_id in clients.cancelled} == {task.TASK_STATE_CANCELLED}
        for n, found in stored.items():
            if found.pool != "calls":
                check_command(api, n, found, runs[n])
            elif found.state == task.TASK_STATE_SUCCEEDED:
                assert found.result == payload(n)
        # Without start_ahead, only what was running is interrupted; what was queued runs after the cut.
        interrupted = collections.Counter(found.pool for found in tasks if found.state == task.TASK_STATE_INTERRUPTED)
        assert interrupted["default"] + interrupted["calls"] <= CUTS * (WORKERS + 1)
        print(f"{CUTS} cuts, {len(clients.acknowledged)} tasks acknowledged, interrupted: {dict(interrupted)}")
    finally:
        daemon.process.kill()  # unshare passes no other signal on.
