"""Overload with everything going on at once. `./dev soak` is the long form."""

import collections
import os
import random
import signal
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from api import echo, error, shell, task
from harness import ROOT, bytes_under, memory, proc_status

SECONDS = int(os.environ.get("POOLD_SOAK_SECONDS", 8))
OPEN_WAITS = 1000
POOLS = {"default": "abort", "oldest": "discard_oldest", "fleeting": "discard"}
FINAL_STATES = ["succeeded", "failed", "timed_out", "cancelled", "discarded", "interrupted"]


def configuration(max_tasks):
    pools = "".join(f'pools.{name} = {{core = 2, max = 4, queue = 50, keep_alive = "200ms", policy = "{policy}", '
                    f'durable = {str(name != "fleeting").lower()}}}\n' for name, policy in POOLS.items())
    return pools + f"""kill_grace = "200ms"
        retention = {{max_tasks = 3000, max_bytes = "30MiB", max_memory_tasks = 2000}}
        handlers.upper = {{worker = ["python3", "{ROOT}/examples/worker.py"], max_tasks = {max_tasks}}}"""


class Soak:
    """Each activity is one step, repeated on a thread of its own. Sleeps set their pace."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.api = daemon.api()
        self.server = daemon.server_pid()
        self.offered = collections.Counter()  # By pool, and only by offer().
        self.rejected = collections.Counter()
        self.latest = collections.deque(maxlen=100)
        self.stalled_reads = 0
        self.samples = []

    def offer(self, dice):
        """Keeps the offers to each pool at twice what it has completed."""
        for pool in POOLS:
            completed = self.daemon.count("completed_task_count", pool)
            specs = [self.any_spec(dice, pool) for _ in range(max(2 * completed + 100 - self.offered[pool], 1))]
            self.offered[pool] += len(specs)
            for receipt in self.api.stream(specs)[0]:
                if receipt.HasField("error"):
                    assert receipt.error.reason == error.ERROR_REASON_SATURATED, receipt
                    self.rejected[pool] += 1
                elif pool == "default":
                    self.latest.append(receipt.id)
        time.sleep(0.1)

    @staticmethod
    def any_spec(dice, pool):
        return dice.choice([
            lambda: shell("sleep 0.05; echo done", pool=pool),
            lambda: shell("seq 10000", pool=pool),
            lambda: shell("exit 3", pool=pool),
            lambda: shell("sleep 300", pool=pool, timeout={"nanos": 50_000_000}),
            lambda: echo(bytes(dice.randrange(5000)), pool=pool, priority=dice.randrange(3)),
            lambda: task.TaskSpec(pool=pool, call={"handler": "sleep", "payload": b"20ms"}),
            lambda: task.TaskSpec(pool=pool, call={"handler": "upper", "payload": b"warm"}),
        ])()

    def cancel(self, dice):
        if self.latest:
            assert self.daemon.ctl("cancel", self.latest[-1], status=None).returncode in (0, 4)
        time.sleep(dice.uniform(0, 0.3))

    def administer(self, dice):
        self.daemon.ctl("pool", "set", dice.choice(list(POOLS)), "--core", dice.randint(1, 3),
                        "--max", dice.randint(3, 6), "--queue", dice.randint(20, 80))
        if dice.random() < 0.2:
            self.daemon.configure(configuration(dice.randint(100, 500)))
            self.daemon.ctl("reload")
        time.sleep(dice.uniform(0, 1))

    def stall_and_vanish(self, dice):
        flood = self.daemon.shell("head -c 5M /dev/zero", "--pool", "side")
        self.stalled_reads += 1
        clients = [self.daemon.background("logs", "-f", flood), self.daemon.background("wait", 1),
                   self.daemon.background("--json", "top", "--interval", "10ms")]
        time.sleep(dice.uniform(0, 0.2))
        dice.choice(clients).send_signal(signal.SIGSTOP)
        time.sleep(dice.uniform(0, 2))
        self.daemon.kill_clients()

    def sample(self, _):
        pids = (self.server, self.daemon.process.pid)
        self.samples.append({"memory": sum(map(memory, pids)),
                             "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids),
                             "threads": int(proc_status(self.server)["Threads"]),
                             "disk": bytes_under(self.daemon.state)})
        time.sleep(SECONDS / 200)

    def run(self):
        is_over = threading.Event()

        def repeat(seed, step):
            dice = random.Random(seed)
            try:
                while not is_over.is_set():
                    step(dice)
            finally:
                is_over.set()

        steps = [self.offer, self.cancel, self.administer, self.stall_and_vanish, self.sample]
        with ThreadPoolExecutor(len(steps)) as threads:
            activities = [threads.submit(repeat, seed, step) for seed, step in enumerate(steps)]
            is_over.wait(SECONDS)
            is_over.set()
        for activity in activities:
            activity.result()


@pytest.mark.timeout(SECONDS + 180)
def test_the_counts_reconcile_and_use_levels_off(start):
    daemon = start(configuration(100))
    daemon.ctl("pool", "create", "side")
    awaited = daemon.shell("true", "--pool", "side", "--delay", "100d")
    soak = Soak(daemon)
    waits = [soak.api.open_wait(awaited) for _ in range(OPEN_WAITS)]
    soak.run()

    daemon.await_open_calls(OPEN_WAITS)
    daemon.ctl("cancel", awaited)
    assert {next(wait).tasks[0].state for wait in waits} == {task.TASK_STATE_CANCELLED}
    daemon.ctl("shutdown", "--wait")
    assert daemon.server_pid() == soak.server
    assert daemon.count("succeeded_count", "side") == soak.stalled_reads
    for pool in POOLS:
        counts = {state: daemon.count(state + "_count", pool) for state in ["rejected", *FINAL_STATES]}
        print(pool, soak.offered[pool], "submitted", counts)
        assert sum(counts.values()) == soak.offered[pool] and counts["rejected"] == soak.rejected[pool]
        assert counts["rejected"] + counts["discarded"] > 0

    quarter = len(soak.samples) // 4
    for figure in soak.samples[0]:
        early, late = (statistics.median(sample[figure] for sample in soak.samples[at:at + quarter])
                       for at in (quarter, 3 * quarter))
        print(f"{figure}: {early:.0f} in the second quarter, {late:.0f} in the last")
        if SECONDS >= 300:  # The history takes a while to reach its bounds.
            assert late <= 1.2 * early
