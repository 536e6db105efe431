"""A daemon that rejects nearly all that four clients submit."""

import time
from contextlib import ExitStack, contextmanager
from typing import Iterator

from .probe import OTHER_POOL, Latencies, probing
from .programs import TOOLS, Poold, poold, server, wait_until
from .table import Table, duration

FLOODERS = 4


@contextmanager
def flooded(config: str = "") -> Iterator[Poold]:
    with poold(config=config) as daemon, ExitStack() as stack:
        flooders = [stack.enter_context(server(TOOLS / "rpc_load", daemon.address, "flood", 300)) for _ in range(FLOODERS)]
        wait_until(lambda: daemon.count("rejected") > 0)
        yield daemon
        assert all(flooder.poll() is None for flooder in flooders), "the flood ended early"


def run(table: Table) -> None:
    latencies = Latencies("a rejected flood")
    if table.wants(*latencies.rows):
        for _ in range(table.long_runs):
            with flooded(OTHER_POOL) as daemon, probing(daemon) as samples:
                rejected = daemon.count("rejected")
                start = time.monotonic()
                time.sleep(max(3 * table.scale, 0.3))
                end = time.monotonic()
                assert daemon.count("rejected") > rejected
            latencies.add(samples, start, end)
        latencies.report(table)
    if table.wants(row := "p99 of shutdown-now under a flood, 10,000 queued"):
        with flooded() as daemon:
            table.report(row, daemon.load("shutdown-now", table.scaled(100, step=1)), duration)
