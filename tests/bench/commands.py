"""Processes: batches of commands, warm workers, and poolctl's own start."""

import statistics
import sys
from pathlib import Path

from .programs import BIN, ROOT, TOOLS, output, poold, scratch, seconds
from .table import Peer, compare, duration, rate


def numbers(count: int) -> str:
    return "".join(f"{n}\n" for n in range(count))


def batch(count: int, *work: object, prints_items: bool = False, config: str = "") -> float:
    def run_and_check() -> None:
        assert daemon.ctl("batch", "--keep-order", "-", *work, lines=items) == (items if prints_items else "")

    items = numbers(count)
    with poold(config=f'handlers.upper.worker = ["{sys.executable}", "{ROOT}/examples/worker.py"]\n{config}') as daemon:
        return count / seconds(run_and_check)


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


def run() -> None:
    compare("5,000 × `/bin/true` by `poolctl batch`, durable", rate, lambda: batch(5000, "--", "/bin/true"),
            Peer("`xargs -P2 -n1`", lambda: piped(5000, "xargs", "-P2", "-n1", "/bin/true"), 1),
            Peer("task-spooler", lambda: task_spooler(500)),
            Peer("GNU parallel", lambda: piped(500, "parallel", "-j2", "/bin/true")))
    compare("The same, not durable", rate, lambda: batch(5000, "--", "/bin/true", config="pools.default.durable = false"),
            Peer("`xargs -P2 -n1`", lambda: piped(5000, "xargs", "-P2", "-n1", "/bin/true")))
    script = [sys.executable, "-c", "import sys; print(sys.argv[1].upper())"]
    for work, config in (("A Python function on warm workers, durable", ""),
                         ("The same, declared `idempotent`", "handlers.upper.idempotent = true")):
        compare(work, rate, lambda: batch(10_000, "--handler", "upper", prints_items=True, config=config),
                Peer("a command for each task", lambda: batch(200, "--", *script, prints_items=True), 50))
    compare("One `poolctl submit`, whole process", duration, lambda: one_submit(BIN / "poolctl"),
            Peer("linked dynamically", lambda: one_submit(TOOLS / "poolctl_dynamic"), 0.5))
