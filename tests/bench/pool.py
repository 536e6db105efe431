"""The pool library beside the JDK's, Asio's and TBB's."""

from .programs import ROOT, TOOLS, output
from .table import Measure, Peer, compare, duration, rate


def native(kind: str, capacity: int, mode: object) -> Measure:
    return lambda: float(output(TOOLS / "pool_bench", kind, capacity, mode))


def jdk(capacity: int, mode: object, target: float) -> Peer:
    return Peer("JDK 17", lambda: float(output("java", "-cp", TOOLS, "PoolBench", capacity, mode)), target)


def run() -> None:
    output("javac", "-d", TOOLS, ROOT / "tests/bench/PoolBench.java")
    for producers, name in ((1, "1 producer"), (4, "4 producers")):
        compare(f"Pool library, capacity 1,024, {name}", rate, native("poold", 1024, producers),
                jdk(1024, producers, 2), Peer("asio::thread_pool", native("asio", 0, producers), 3),
                Peer("TBB", native("tbb", 0, producers), 3))
        compare(f"Pool library, capacity 65,536, {name}", rate, native("poold", 65536, producers),
                jdk(65536, producers, 1))
    for mode, target in (("busy", 0.2), ("idle", 1)):
        compare(f"Start latency, {mode} pool", duration, native("poold", 65536, mode), jdk(65536, mode, target))
