"""A daemon with a million tasks, queued or in its history. Each run fills one and uses it for every row."""

import os
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Iterator

from .flood import FLOODERS
from .footprint import resident_bytes
from .probe import OTHER_POOL, Latencies, probing
from .programs import Poold, poold, seconds, wait_until
from .table import Table, Unit, duration, size

MILLION = 1_000_000
FEW = 100
REQUESTS = ["submit", "show", "stats", "a page of list"]
MEMORY = "Memory, 1M commands queued"
QUEUEING, GROWTH, RECOVERING = "Queueing 1M commands", "Memory with 1M commands", "Recovering 1M commands"
ONE_CANCEL = "one cancel, 1M queued"


class Pairs:
    """Each row's figures from the large daemon and from the smaller one beside it."""

    def __init__(self, peer: str, target: float | None = None) -> None:
        self.large: dict[str, list[float]] = defaultdict(list)
        self._small: dict[str, list[float]] = defaultdict(list)
        self._peer = peer
        self._target = target

    def add(self, row: str, large: float, small: float) -> None:
        self.large[row].append(large)
        self._small[row].append(small)

    def report(self, table: Table, row: str, unit: Unit) -> None:
        table.report_beside(row, self.large[row], self._peer, self._small[row], unit, self._target)


def config(max_tasks: int) -> str:
    return f"{OTHER_POOL}retention.max_tasks = {max_tasks}\n"


@contextmanager
def roomy_daemon() -> Iterator[Poold]:
    """It neither rejects nor prunes."""
    with poold("--queue", "unbounded", config=config(2 * MILLION)) as daemon:
        yield daemon


def fill_queue(daemon: Poold, count: int) -> float:
    """Returns the seconds that it took."""
    daemon.ctl("pool", "pause", "default")
    return count / daemon.load("queue", count)[0]


def recovery_seconds(daemon: Poold) -> float:
    before = daemon.count("queued")
    os.kill(daemon.pids()[1], signal.SIGKILL)
    taken = seconds(lambda: daemon.ctl("stats"))
    assert daemon.count("queued") == before
    return taken


def time_requests(pairs: Pairs, rows: list[str], large: Poold, count: int, small: Poold) -> None:
    for row, ours, theirs in zip(rows, large.load("requests", count), small.load("requests", FEW), strict=True):
        pairs.add(row, ours, theirs)


def cancel_all(daemon: Poold, latencies: Latencies) -> None:
    count = daemon.count("queued")
    with probing(daemon) as samples:
        start, end = daemon.load("cancel-all", count)
    latencies.add(samples, start, end)


def queued(table: Table) -> None:
    request_rows = [f"{request}, 1M queued" for request in REQUESTS]
    growth, requests = Pairs("100,000"), Pairs("a daemon with 100", 1.5)
    cancelling = Latencies("a cancel of 1M queued")
    if not table.wants(MEMORY, QUEUEING, GROWTH, RECOVERING, *request_rows, ONE_CANCEL, *cancelling.rows):
        return
    count = table.scaled(MILLION)
    for _ in range(table.long_runs):
        with roomy_daemon() as large:
            with roomy_daemon() as tenth:
                growth.add(QUEUEING, fill_queue(large, count), fill_queue(tenth, table.scaled(MILLION // 10)))
                growth.add(GROWTH, resident_bytes(large), resident_bytes(tenth))
                if table.wants(*request_rows):
                    with roomy_daemon() as small:
                        fill_queue(small, FEW)
                        time_requests(requests, request_rows, large, count, small)
                if table.wants(ONE_CANCEL):
                    with roomy_daemon() as small:
                        fill_queue(small, FEW)
                        requests.add(ONE_CANCEL, large.load("cancel-one", count)[0], small.load("cancel-one", FEW)[0])
                if table.wants(RECOVERING):
                    growth.add(RECOVERING, recovery_seconds(large), recovery_seconds(tenth))
            if table.wants(*cancelling.rows):
                cancel_all(large, cancelling)
    table.report(MEMORY, growth.large[GROWTH], size, 250e6)
    for row, unit in ((QUEUEING, duration), (GROWTH, size), (RECOVERING, duration)):
        growth.report(table, row, unit)
    for row in (*request_rows, ONE_CANCEL):
        requests.report(table, row, duration)
    cancelling.report(table)


def stored(daemon: Poold) -> int:
    return int(daemon.json("stats", "--pool", "default")["pools"][0]["stats"]["stored"]["succeeded_count"])


def fill_history(daemon: Poold, count: int, latencies: Latencies) -> None:
    """By a flood of durable `echo` calls, which lasts from the first result until a client has finished."""
    def stream(items: int) -> float:
        daemon.load("stream", items)
        return time.monotonic()

    with probing(daemon) as samples, ThreadPoolExecutor(FLOODERS) as clients:
        end = min(list(clients.map(stream, [count // FLOODERS] * FLOODERS)))
    start = max((s.sent for s in samples if s.request == "stats" and s.stored == 0), default=samples[0].sent)
    latencies.add(samples, start, end)
    assert stored(daemon) == count


def prune_half(daemon: Poold, count: int, latencies: Latencies) -> None:
    """Pruning need not begin with the reload, so the probe's own answers say when it was under way."""
    daemon.config_file.write_text(config(count // 2))
    with probing(daemon) as samples:
        daemon.ctl("reload")
        wait_until(lambda: stored(daemon) <= count // 2, interval=0.5)
    stats = [sample for sample in samples if sample.request == "stats"]
    start = max((s.sent for s in stats if s.stored == count), default=stats[0].sent)
    end = min((s.answered for s in stats if s.stored <= count // 2), default=stats[-1].answered)
    latencies.add(samples, start, end)


def history(table: Table) -> None:
    request_rows = [f"{request}, 1M in history" for request in REQUESTS]
    requests = Pairs("a daemon with 100", 1.5)
    flooding, pruning = Latencies("an accepted flood"), Latencies("a prune of 500,000")
    if not table.wants(*request_rows, *flooding.rows, *pruning.rows):
        return
    count = table.scaled(MILLION, step=100 * FLOODERS)
    for _ in range(table.long_runs):
        with roomy_daemon() as large:
            fill_history(large, count, flooding)
            if table.wants(*request_rows):
                with roomy_daemon() as small:
                    small.load("stream", FEW)
                    for daemon in (large, small):
                        daemon.ctl("pool", "pause", "default")
                    time_requests(requests, request_rows, large, count, small)
            if table.wants(*pruning.rows):
                prune_half(large, count, pruning)
    for row in request_rows:
        requests.report(table, row, duration)
    flooding.report(table)
    pruning.report(table)
