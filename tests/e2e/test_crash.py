"""Kills the server at seeded random moments under load. `./dev crash` is the long form."""

import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from api import task_service
from harness import children, eventually

KILLS = int(os.environ.get("POOLD_CRASH_KILLS", 15))
SEED = int(os.environ.get("POOLD_CRASH_SEED", 1))


def script(n, sleeps=True):
    return f"echo {n} >> runs; sleep 0.0{n % 4 * sleeps}; seq {n} {n + lines(n) - 1}; exit {n % 5}"


def lines(n):
    return 6000 if n % 10 == 0 else 2  # Some need files.


@pytest.mark.timeout(180 + 4 * KILLS)  # The keeper backs off from a server that keeps dying.
def test_every_acknowledged_command_runs_exactly_once(start):
    daemon = start("pools.ahead = {core = 1, queue = 20, start_ahead = 8}", "--core", 4, "--queue", 20)
    numbers = itertools.count()
    acknowledged = {}
    is_over = threading.Event()

    def submit_until_over():
        while not is_over.is_set():
            n = next(numbers)
            acknowledged[n] = daemon.shell(script(n), "--wait-for-room")

    def submit_bursts_until_over():
        """So that tasks queue up, and are reserved."""
        while not is_over.is_set():
            burst = [next(numbers) for _ in range(12)]
            scripts = "".join(script(n, sleeps=False) + "\n" for n in burst)
            label = daemon.ctl("batch", "--detach", "--pool", "ahead", "-", input=scripts.encode()).out.strip()
            acknowledged.update(zip(burst, daemon.ids("--label", label), strict=True))
            daemon.ctl("wait", "--label", label, status=None)

    def kill_at_random():
        moments = random.Random(SEED)
        for _ in range(KILLS):
            server = daemon.server_pid()
            time.sleep(moments.uniform(0, 0.3))  # The moment of the fault, not a wait for anything.
            os.kill(server, signal.SIGKILL)
            eventually(lambda: server not in children(daemon.process.pid))

    with ThreadPoolExecutor() as threads:
        submitters = [threads.submit(submit_until_over) for _ in range(3)]
        submitters.append(threads.submit(submit_bursts_until_over))
        try:
            kill_at_random()
        finally:
            is_over.set()
    for submitter in submitters:
        submitter.result()
    daemon.ctl("wait", "--all", status=None)

    assert daemon.log().count("ended by signal 9") == KILLS
    assert sorted(map(int, (daemon.folder / "runs").read_text().split())) == sorted(acknowledged)
    assert daemon.ids() == sorted(acknowledged.values())
    api = daemon.api()
    for n, task in acknowledged.items():
        messages = list(api.tasks.ReadOutput(task_service.ReadOutputRequest(id=task)))
        output = b"".join(chunk.data for message in messages for chunk in message.chunks)
        assert output == b"".join(b"%d\n" % line for line in range(n, n + lines(n)))
        assert (messages[-1].attempt, messages[-1].result.exit_code) == (1, n % 5)
    assert children(daemon.process.pid) == {daemon.server_pid()}
    print(f"{KILLS} kills, {len(acknowledged)} commands")
