"""The memory, CPU time and threads of keeper and server together."""

import os
import time
from contextlib import suppress
from pathlib import Path

from .programs import Poold, poold, wait_until
from .table import Table, duration, number, size


def resident_bytes(daemon: Poold) -> float:
    return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in daemon.pids()) * os.sysconf("SC_PAGESIZE")


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(file.read_text().split()[0]) for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def sleeping_children(parent: int) -> int:
    count = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            count += file.read_bytes().split()[1:4] == [b"(sleep)", b"S", b"%d" % parent]
    return count


def idle(table: Table) -> None:
    memory, cpu = "Memory, idle", "CPU time in 10 idle seconds"
    if not table.wants(memory, cpu):
        return
    with poold() as daemon:
        daemon.ctl("run", "--", "true")
        table.report(memory, [resident_bytes(daemon)], size, 30e6)
        if table.wants(cpu):
            pids = daemon.pids()
            time.sleep(3 * table.scale)
            before = cpu_seconds(pids)
            time.sleep(10 * table.scale)
            table.report(cpu, [cpu_seconds(pids) - before], duration)


def threads(table: Table) -> None:
    def all_run() -> bool:
        running = sleeping_children(pids[0])
        counts.append(sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids))
        assert daemon.count("failed") == 0, "a command could not start"
        return running == commands

    if not table.wants(row := "Threads with 4,000 commands running"):
        return
    commands = table.scaled(4000)
    counts: list[int] = []
    with poold(workers=commands) as daemon:
        pids = daemon.pids()
        try:
            daemon.ctl("batch", "--detach", "-", "--", "sleep", lines="300\n" * commands)
            wait_until(all_run, interval=0.2)
            assert daemon.count("active") == commands
        finally:
            daemon.ctl("shutdown-now", "--wait")
    table.report(row, [max(counts)], number, 59)
