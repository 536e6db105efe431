"""The pool library beside the JDK's, Asio's and TBB's."""

import functools
from pathlib import Path

from .programs import ROOT, TOOLS, output
from .table import Measure, Peer, Row, Table, duration, rate


def native(kind: str, capacity: int, mode: object) -> Measure:
    return lambda: float(output(TOOLS / "pool_bench", kind, capacity, mode))


@functools.cache
def java_classes() -> Path:
    output("javac", "-d", TOOLS, ROOT / "tests/bench/PoolBench.java")
    return TOOLS


def jdk(capacity: int, mode: object, target: float) -> Peer:
    return Peer("JDK 17", lambda: float(output("java", "-cp", java_classes(), "PoolBench", capacity, mode)), target)


def run(table: Table) -> None:
    for producers, name in ((1, "1 producer"), (4, "4 producers")):
        table.compare(rate, Row(f"Pool library, capacity 1,024, {name}", native("poold", 1024, producers),
                                jdk(1024, producers, 2), Peer("asio::thread_pool", native("asio", 0, producers), 3),
                                Peer("TBB", native("tbb", 0, producers), 3)))
        table.compare(rate, Row(f"Pool library, capacity 65,536, {name}", native("poold", 65536, producers),
                                jdk(65536, producers, 1)))
    for mode, target in (("busy", 0.2), ("idle", 1)):
        table.compare(duration, Row(f"Start latency, {mode} pool", native("poold", 65536, mode), jdk(65536, mode, target)))
