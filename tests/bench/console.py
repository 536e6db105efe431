"""The queries that the console's screens open with, on a daemon with a million tasks."""

import sys
from typing import Any

from .million import MILLION, roomy_daemon
from .programs import Poold, output
from .python import PATH
from .table import Table, duration

BATCH = {"batch": "million"}
FAILURES = {"states": ["TASK_STATE_FAILED", "TASK_STATE_TIMED_OUT", "TASK_STATE_INTERRUPTED"]}


def newest(**conditions: Any) -> tuple[str, dict[str, Any]]:
    return "ListTasks", {"newest_first": True, "filter": conditions}


def groups(key: str, **conditions: Any) -> tuple[str, dict[str, Any]]:
    return "GroupTasks", {"by": [f"GROUP_KEY_{key}"], "filter": conditions}


QUERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "the newest tasks": newest(),
    "the newest failures of a batch": newest(pool="default", labels=BATCH, **FAILURES),
    "the newest with a rare reason": newest(reason="exited with code 2"),
    "a task's dependents": newest(depends_on=1),
    "the dependents of a task with none": newest(depends_on=2),
    "the count by state": groups("STATE"),
    "a batch's count by state": groups("STATE", labels=BATCH),
    "the count by reason": groups("REASON"),
    "the failures by reason": groups("REASON", **FAILURES),
    "the pools": ("GetStats", {}),
    "a day's activity": ("GetActivity", {"span": {"seconds": 24 * 3600}}),
}


def caller(daemon: Poold, work: str, count: int) -> str:
    return output("env", PATH, sys.executable, "-m", "tests.bench.console_caller", daemon.address, work, count)


def run(table: Table) -> None:
    for kind in ("ended", "queued"):
        rows = {query: f"{query}, 1M {kind}" for query in QUERIES}
        if not table.wants(*rows.values()):
            continue
        with roomy_daemon() as daemon:
            caller(daemon, kind, table.scaled(MILLION, step=500))
            for query, row in rows.items():
                if table.wants(row):
                    table.report(row, [float(caller(daemon, query, table.runs))], duration, 0.5)
