"""Processes: batches of commands, warm workers, and poolctl's own start."""

import statistics
import sys
from pathlib import Path
from typing import Sequence

from . import cgroups
from .programs import BIN, ROOT, TOOLS, output, poold, scratch, seconds
from .table import Measure, Peer, Row, Table, duration, rate

START_AHEAD = "pools.default.start_ahead = 32"


def numbers(count: int) -> str:
    return "".join(f"{n}\n" for n in range(count))


def batch(count: int, *work: object, prints_items: bool = False, config: str = "",
          cgroup_launcher: Sequence[object] = ()) -> float:
    def run_and_check() -> None:
        assert daemon.ctl("batch", "--keep-order", "-", *work, lines=items) == (items if prints_items else "")

    items = numbers(count)
    config = f'handlers.upper.worker = ["{sys.executable}", "{ROOT}/examples/worker.py"]\n{config}'
    with poold(config=config, launcher=cgroup_launcher) as daemon:
        assert not cgroup_launcher or daemon.json("health")["cgroups"], "the daemon does not use its cgroup"
        taken = seconds(run_and_check)
        assert daemon.count("succeeded") == count
        return count / taken


def piped(count: int, *argv: str) -> float:
    return count / seconds(lambda: output(*argv, lines=numbers(count)))


def task_spooler(count: int) -> float:
    with scratch() as folder:
        tsp = ["env", f"TS_SOCKET={folder}/socket", f"TMPDIR={folder}", "TS_SLOTS=2"]
        script = f"for i in $(seq {count}); do tsp -n /bin/true; done; tsp -w"
        try:
            return count / seconds(lambda: output(*tsp, "sh", "-c", script))
        finally:
            output(*tsp, "tsp", "-K")


def one_submit(program: Path) -> float:
    with poold() as daemon:
        daemon.ctl("pool", "pause", "default")
        argv = [program, "--addr", daemon.address, "submit", "--", "true"]
        return statistics.median(seconds(lambda: output(*argv)) for _ in range(50))


def run(table: Table) -> None:
    count, fewer = table.scaled(5000), table.scaled(500)

    def true(config: str = "") -> Measure:
        return lambda: batch(count, "--", "/bin/true", config=config)

    def true_in_cgroups() -> float:
        with cgroups.launcher() as launcher:
            return batch(count, "--", "/bin/true", cgroup_launcher=launcher)

    def xargs() -> float:
        return piped(count, "xargs", "-P2", "-n1", "/bin/true")

    def beside_xargs(name: str, measure: Measure, target: float | None, *others: Peer) -> Row:
        return Row(f"5,000 × `/bin/true`{name}", measure, Peer("`xargs -P2 -n1`", xargs, target), *others)

    rows = [beside_xargs(" by `poolctl batch`, durable", true(), 0.85, Peer("task-spooler", lambda: task_spooler(fewer)),
                         Peer("GNU parallel", lambda: piped(fewer, "parallel", "-j2", "/bin/true"))),
            beside_xargs(" with `start_ahead`, durable", true(START_AHEAD), 1.05),
            beside_xargs(", not durable", true("pools.default.durable = false"), 1.05)]
    in_cgroups = beside_xargs(" with cgroups, durable", true_in_cgroups, None)
    if cgroups.delegated():
        table.compare(rate, *rows, in_cgroups)
    else:
        table.compare(rate, *rows)
        table.report_unmeasured(in_cgroups.name, "no cgroup v2 is delegated")


def warm_workers(table: Table) -> None:
    script = [sys.executable, "-c", "import sys; print(sys.argv[1].upper())"]

    def warm(config: str) -> Measure:
        return lambda: batch(table.scaled(10_000), "--handler", "upper", prints_items=True, config=config)

    def commands(config: str, target: float) -> Peer:
        return Peer("a command for each task",
                    lambda: batch(table.scaled(200, step=10), "--", *script, prints_items=True, config=config), target)

    name, peer = "A Python function on warm workers", commands("", 50)
    table.compare(rate, Row(f"{name}, durable", warm(""), peer),
                  Row(f"{name} with `start_ahead`, durable", warm(START_AHEAD), commands(START_AHEAD, 150)),
                  Row(f"{name}, declared `idempotent`", warm("handlers.upper.idempotent = true"), peer))


def poolctl(table: Table) -> None:
    table.compare(duration, Row("One `poolctl submit`, whole process", lambda: one_submit(BIN / "poolctl"),
                                Peer("linked dynamically", lambda: one_submit(TOOLS / "poolctl_dynamic"), 0.5)))
