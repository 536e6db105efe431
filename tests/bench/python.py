"""The Python package beside Celery on Redis and ProcessPoolExecutor."""

import sys

from .programs import ROOT, output, poold, scratch, server, wait_until
from .table import Peer, Row, Table, duration, rate

PATH = f"PYTHONPATH={ROOT}:{ROOT}/client/python"
HANDLER = f'[handlers.python]\nworker = ["env", "{PATH}", "{sys.executable}", "-m", "poold.worker", ' \
          '"tests.bench.python_tasks:app"]\n'


def caller(system: str, manner: str, count: int, *variables: str) -> float:
    return float(output("env", PATH, *variables, sys.executable, "-m", "tests.bench.python_caller", system, manner, count))


def ours(system: str, manner: str, count: int, *flags: object) -> float:
    with poold(*flags, config=HANDLER) as daemon:
        return caller(system, manner, count, f"POOLD_ADDR={daemon.address}")


def celery(manner: str, count: int) -> float:
    with scratch() as folder, server("redis-server", "--port", 0, "--unixsocket", folder / "redis.sock", "--save", "",
                                     "--logfile", "/dev/null"):
        wait_until((folder / "redis.sock").exists)
        url = f"REDIS_URL=redis+socket://{folder}/redis.sock"
        with server("env", PATH, url, sys.executable, "-m", "celery", "--quiet", "--app", "tests.bench.celery_tasks",
                    "worker", "--concurrency", 2, "--without-mingle", "--without-gossip"):
            return caller("celery", manner, count, url)


def run(table: Table) -> None:
    scaled = table.scaled
    peer = Peer("Celery on Redis", lambda: celery("together", scaled(2_000)), 8)
    table.compare(
        rate,
        Row("`@app.task` calls, durable", lambda: ours("app", "together", scaled(10_000)), peer),
        Row("`@app.task` calls with `start_ahead`, durable",
            lambda: ours("app", "together", scaled(20_000), "--start-ahead", 32), peer))
    table.compare(duration, Row("One `@app.task` call, durable", lambda: ours("app", "singly", scaled(500)),
                                Peer("Celery on Redis", lambda: celery("singly", scaled(500)), 1)))
    table.compare(rate, Row("`Executor.map`, not durable",
                            lambda: ours("executor", "together", scaled(20_000), "--durable", False),
                            Peer("`ProcessPoolExecutor`", lambda: caller("processes", "together", scaled(20_000)), 1)))
