"""A daemon that is idle, one that holds a million tasks, and one that is flooded."""

import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from .programs import TOOLS, Poold, poold, seconds, server
from .table import RUNS, duration, report, report_beside, size

MILLION = 1_000_000
REQUESTS = ["submit", "show", "stats", "a page of list"]


def resident_bytes(daemon: Poold) -> float:
    return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in daemon.pids()) * os.sysconf("SC_PAGESIZE")


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(file.read_text().split()[0]) for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def recovery_seconds(daemon: Poold) -> float:
    os.kill(daemon.pids()[1], signal.SIGKILL)
    return seconds(lambda: daemon.ctl("stats"))


def fill(daemon: Poold, work: str, count: int) -> float:
    """Returns the seconds that it took, and leaves the pool paused."""
    if work == "queue":
        daemon.ctl("pool", "pause", "default")
    taken = count / daemon.load(work, count)[0]
    daemon.ctl("pool", "pause", "default")
    return taken


def compare_requests(work: str, name: str) -> None:
    with poold("--queue", "unbounded") as full, poold("--queue", "unbounded") as empty:
        fill(full, work, MILLION)
        fill(empty, work, 100)
        runs = [(full.load("requests", MILLION), empty.load("requests", 100)) for _ in range(RUNS)]
    for i, request in enumerate(REQUESTS):
        report_beside(f"{request}, 1M {name}", [ours[i] for ours, _ in runs], "a daemon with 100",
                      [theirs[i] for _, theirs in runs], duration, 1.5)


def growth(count: int) -> list[float]:
    with poold("--queue", "unbounded") as daemon:
        return [fill(daemon, "queue", count), resident_bytes(daemon), recovery_seconds(daemon)]


def run() -> None:
    with poold() as daemon:
        daemon.ctl("run", "--", "true")
        report("Memory, idle", [resident_bytes(daemon)], size, 30e6)
        pids = daemon.pids()
        time.sleep(3)
        before = cpu_seconds(pids)
        time.sleep(10)
        report("CPU time in 10 idle seconds", [cpu_seconds(pids) - before], duration)
    runs = [(growth(MILLION), growth(MILLION // 10)) for _ in range(3)]
    report("Memory, 1M commands queued", [large[1] for large, _ in runs], size, 400e6)
    for i, (work, unit) in enumerate([("Queueing", duration), ("Memory with", size), ("Recovering", duration)]):
        report_beside(f"{work} 1M commands", [large[i] for large, _ in runs], "100,000",
                      [small[i] for _, small in runs], unit, None)
    compare_requests("queue", "queued")
    compare_requests("stream", "in history")


def flood() -> None:
    with poold() as daemon, ExitStack() as flooders:
        for _ in range(4):
            flooders.enter_context(server(TOOLS / "rpc_load", daemon.address, "flood", 300))
        stats, shutdown_now = daemon.load("controls", 100)
    report("p99 of stats under a flood", [stats], duration)
    report("p99 of shutdown-now under a flood, 10,000 queued", [shutdown_now], duration)
