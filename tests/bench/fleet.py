"""A server on PostgreSQL with a remote node, beside graphile-worker on the same cluster.

Each side has a client process and one working process of 24 slots, and a new database for every run. Both reach
PostgreSQL over loopback, and it syncs as it does by default. poold's client sends 100 calls to a message, and has each
stored result back. graphile-worker's adds 1,000 jobs to a statement, and its jobs are done once their rows are deleted.
"""

import functools
import importlib
import shutil
import statistics
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Iterator

from .programs import BIN, ROOT, Poold, output, poold, server, wait_until
from .table import Peer, Row, Table, duration, rate

SLOTS = 24
GRAPHILE = ROOT / "build/graphile"

# A warm worker that answers with the time at which its function began.
CLOCK = f"""
[handlers.clock]
worker = ["{sys.executable}", "-B", "-c", '''
import sys, time
sys.path.append("{ROOT}/examples")
import worker
worker.serve(lambda _: b"%.9f" % time.monotonic())''']
idempotent = true
"""


@contextmanager
def new_database(cluster: Any) -> Iterator[str]:
    name = cluster.new_database()
    cluster.sql("CHECKPOINT")  # So that no run pays for the one before it.
    yield name
    cluster.drop_database(name)


@contextmanager
def fleet(url: str) -> Iterator[Poold]:
    """A server that runs nothing itself, once its node is ready."""
    with poold("--store", url, "--no-work", "--listen", "127.0.0.1:0", workers=SLOTS) as daemon:
        folder = daemon.config_file.parent
        (folder / "node.toml").write_text(CLOCK)
        (folder / "token").write_text(daemon.ctl("token", "create", "nodes", "--role", "node"))
        address = next(address for address in daemon.json("health")["listen"] if not address.startswith("unix:"))
        with server(BIN / "poold", "--config", folder / "node.toml", "--state-dir", folder / "node", "--name", "node",
                    "--join", address, "--ca-cert", folder / "state/tls/server.crt", "--token-file", folder / "token",
                    "--slots", SLOTS):
            wait_until(lambda: "NODE_STATE_READY" in daemon.ctl("--json", "node", "list"), interval=0.05)
            yield daemon


@contextmanager
def open_snapshot(cluster: Any, database: str) -> Iterator[None]:
    with cluster.session(database) as psql:
        print("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM poold.tasks;", file=psql.stdin)
        assert psql.stdout.readline() == "0\n"
        yield
        print("SELECT count(*) FROM poold.tasks;", file=psql.stdin)
        assert psql.stdout.readline() == "0\n", "the snapshot did not last"


def our_rate(cluster: Any, count: int, holds_snapshot: bool = False) -> float:
    with new_database(cluster) as database, fleet(cluster.url(database)) as daemon, ExitStack() as stack:
        if holds_snapshot:
            stack.enter_context(open_snapshot(cluster, database))
        figure = daemon.load("stream", count)[0]
        assert cluster.sql("SELECT count(end_time) FROM poold.tasks", database) == str(count)
    return figure


def our_latency(cluster: Any, count: int) -> float:
    with new_database(cluster) as database, fleet(cluster.url(database)) as daemon:
        return daemon.load("starts", count)[0]


@functools.cache
def install_graphile() -> None:
    shutil.copytree(ROOT / "tests/bench/graphile", GRAPHILE, dirs_exist_ok=True)
    output("npm", "ci", "--prefix", GRAPHILE, "--ignore-scripts", "--prefer-offline", "--no-audit")


def graphile(cluster: Any, how: str, count: int) -> tuple[str, list[float]]:
    """What its client and its worker print."""
    install_graphile()
    with new_database(cluster) as database:
        arguments = [cluster.url(database), str(count)]
        with subprocess.Popen(["node", GRAPHILE / "main.js", "work", *arguments], stdout=subprocess.PIPE, text=True) as worker:
            try:
                assert worker.stdout and worker.stdout.readline() == "ready\n"
                said = output("node", GRAPHILE / "main.js", how, *arguments)
                return said, list(map(float, worker.communicate(timeout=300)[0].split()))
            finally:
                worker.kill()


def graphile_rate(cluster: Any, count: int) -> float:
    began, (ended,) = graphile(cluster, "add", count)
    return count / (ended - float(began))


def graphile_latency(cluster: Any, count: int) -> float:
    _, (_, *waits) = graphile(cluster, "add-slowly", count)
    assert len(waits) == count
    return statistics.median(waits)


def run(table: Table) -> None:
    calls = "100,000 `echo` calls on PostgreSQL and a remote node, submit to stored result"
    with_snapshot = "The same, while another client holds a snapshot open"
    start = "Submit to start of a Python function, on an idle fleet"
    if not table.wants(calls, with_snapshot, start):
        return
    count, samples = table.scaled(100_000), table.scaled(300, step=10)
    sys.path.append(str(ROOT / "tests/e2e"))
    with closing(importlib.import_module("postgres").Cluster(under="/var/tmp", fsync="on")) as cluster:
        def ours() -> float:
            return our_rate(cluster, count)

        table.compare(rate, Row(calls, ours, Peer("graphile-worker", lambda: graphile_rate(cluster, count), 2)),
                      Row(with_snapshot, lambda: our_rate(cluster, count, holds_snapshot=True), Peer("without", ours, 1 / 1.5)))
        table.compare(duration, Row(start, lambda: our_latency(cluster, samples),
                                    Peer("graphile-worker", lambda: graphile_latency(cluster, samples), 0.5)))
