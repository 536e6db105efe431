"""Pools that size themselves, beside the best of several fixed sizes."""

import os
import time
from typing import Sequence

from .programs import Poold, poold, scratch
from .table import Table, number, rate

CPUS = len(os.sched_getaffinity(0))
MAX = 32 * CPUS
AUTO = ("--sizing", "auto", "--max", MAX)
CONFIG = '[pools.default]\ndurable = false\nqueue = 1000000'
SPIN = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
# Each with the workers for each CPU among which its best fixed size lies.
LOADS = {"CPU-bound": (SPIN, (1, 2)), "mostly sleeping": ("sleep 0.5", (32,)), "mixed": (f"{SPIN}; sleep 0.2", (8, 16, 32))}
SETTLING = 15


def give(daemon: Poold, script: str) -> None:
    """Replaces the queued tasks with more of these than can end in a minute."""
    daemon.ctl("cancel", "--state", "queued")
    daemon.ctl("batch", "--detach", "-", lines=f"{script}\n" * 100 * MAX)


def largest_target(daemon: Poold, seconds: float) -> int:
    end, largest = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        time.sleep(0.5)
        largest = max(largest, daemon.json("stats", "--pool", "default")["pools"][0]["target_size"])
    return largest


def rate_after(daemon: Poold, pause: float, seconds: float) -> float:
    time.sleep(pause)
    before, start = daemon.count("succeeded"), time.monotonic()
    time.sleep(seconds)
    return (daemon.count("succeeded") - before) / (time.monotonic() - start)


def best_fixed(load: str, scale: float) -> tuple[str, Sequence[float]]:
    script, multiples = LOADS[load]
    rates = {}
    for workers in (multiple * CPUS for multiple in multiples):
        with poold(config=CONFIG, workers=workers) as daemon:
            give(daemon, script)
            rates[workers] = rate_after(daemon, 2 * scale, 6 * scale)
            daemon.ctl("cancel", "--all")
    best = max(rates, key=lambda workers: rates[workers])
    return f"{best} workers", [rates[best]]


def throughput(table: Table) -> None:
    bound = "Auto sizing: most workers for CPU-bound commands"
    rows = {f"Auto sizing: {load} commands, after 15 s": [load] for load in LOADS}
    rows["Auto sizing: 15 s after sleeping commands turn CPU-bound"] = ["mostly sleeping", "CPU-bound"]
    peers: dict[str, tuple[str, Sequence[float]]] = {}
    for row, loads in rows.items():
        if not table.wants(row, *([bound] if loads == ["CPU-bound"] else [])):
            continue
        with poold(*AUTO, config=CONFIG, workers=CPUS) as daemon:
            for load in loads:
                give(daemon, LOADS[load][0])
                largest = largest_target(daemon, SETTLING * table.scale)
            ours = rate_after(daemon, 0, 8 * table.scale)
            daemon.ctl("cancel", "--all")
        if load not in peers:
            peers[load] = best_fixed(load, table.scale)
        table.report_beside(row, [ours], *peers[load], rate, 0.9)
        if loads == ["CPU-bound"]:
            table.report(bound, [largest], number, 2 * CPUS)


def bottleneck(table: Table) -> None:
    row = f"Auto sizing: most workers behind one lock, of {MAX}"
    if not table.wants(row):
        return
    with scratch() as folder, poold(*AUTO, config=CONFIG, workers=CPUS) as daemon:
        give(daemon, f"flock {folder}/lock sleep 0.05")
        table.report(row, [largest_target(daemon, 25 * table.scale)], number, MAX / 2)
        daemon.ctl("cancel", "--all")


def short_memory(table: Table) -> None:
    row = "Auto sizing: most workers for sleeping commands, with a stand-in /proc/meminfo at 5% free"
    if not table.wants(row):
        return
    if os.geteuid() != 0:
        return table.report_unmeasured(row, "it needs root")
    with scratch() as folder:
        (folder / "meminfo").write_text("MemTotal: 1000000 kB\nMemAvailable: 50000 kB\n")
        launcher = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/meminfo && exec "$@"', folder / "meminfo"]
        with poold(*AUTO, config=CONFIG, workers=CPUS, launcher=launcher) as daemon:
            give(daemon, "sleep 0.5")
            table.report(row, [largest_target(daemon, 8 * table.scale)], number, CPUS)
            daemon.ctl("cancel", "--all")


def run(table: Table) -> None:
    throughput(table)
    bottleneck(table)
    short_memory(table)
