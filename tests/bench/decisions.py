"""What a scheduling decision costs the engine: one attempt ends, and the next starts."""

from .programs import TOOLS, output
from .table import Measure, Peer, Row, Table, duration


def run(table: Table) -> None:
    def decision(nodes: int, tasks: str) -> Measure:
        return lambda: float(output(TOOLS / "decision_bench", max(int(1_000_000 * table.scale), 30_000), nodes, tasks))

    table.compare(duration, Row("A decision, a million queued over 100,000 keys and 100 shapes", decision(0, "mixed"),
                                Peer("plain tasks", decision(0, "plain"), 2)))
    table.compare(duration, Row("A decision, 1,000 nodes", decision(1000, "plain"),
                                Peer("10 nodes", decision(10, "plain"), 3)))
    table.compare(duration, Row("A decision, 1,000 nodes, with those keys and shapes", decision(1000, "mixed"),
                                Peer("10 nodes", decision(10, "mixed"), 3)))
