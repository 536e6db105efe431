"""From the death of the leader's machine to work starting again, with the default leader_timeout.

Two servers share PostgreSQL, and a node has four slots. Two of them hold commands that must not notice.
"""

import importlib
import json
import os
import signal
import socket
import sys
from contextlib import ExitStack, closing, suppress
from typing import Any

from .commands import numbers
from .programs import BIN, ROOT, Poold, scratch, seconds, server, wait_until
from .table import Table, duration

ROW = "Leader killed to work starting again, with 100,000 queued and no running command disturbed"
SLOTS, HELD = 4, 2


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def succeeded_under(daemon: Poold) -> int:
    """Since it began to lead, or -1 while it does not."""
    with suppress(RuntimeError):
        daemon.ctl("health")
        return daemon.count("succeeded")
    return -1


def start_server(stack: ExitStack, url: str, address: str) -> Poold:
    folder = stack.enter_context(scratch())
    daemon = Poold(folder)
    daemon.config_file.touch()
    stack.enter_context(server(BIN / "poold", "--config", daemon.config_file, "--state-dir", folder / "state", "--store", url,
                               "--listen", daemon.address, "--listen", address, "--no-work", "--queue", "unbounded"))
    wait_until((folder / "poold.sock").exists)
    return daemon


def failover_seconds(cluster: Any, count: int) -> float:
    with ExitStack() as stack:
        url, addresses = cluster.url(cluster.new_database()), [free_address(), free_address()]
        leader, standby = (start_server(stack, url, address) for address in addresses)
        folder = leader.config_file.parent
        (folder / "token").write_text(leader.ctl("token", "create", "nodes", "--role", "node"))
        stack.enter_context(server(
            BIN / "poold", "--config", leader.config_file, "--state-dir", folder / "node", "--join", ",".join(addresses),
            "--ca-cert", folder / "state/tls/server.crt", "--token-file", folder / "token", "--slots", SLOTS))
        stack.callback((folder / "go").touch)
        held = [leader.ctl("submit", "--shell", f"until [ -e {folder}/go ]; do sleep 0.5; done").strip() for _ in range(HELD)]
        wait_until(lambda: all(leader.json("show", task)["attempts"] for task in held))
        leader.ctl("pool", "pause", "default")
        leader.ctl("batch", "--detach", "-", "--", "true", lines=numbers(count + 1000))
        leader.ctl("pool", "resume", "default")
        wait_until(lambda: leader.count("succeeded") > 0)

        for pid in leader.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        # Any more than the free slots could hold were started by the new leader.
        taken = seconds(lambda: wait_until(lambda: succeeded_under(standby) > SLOTS - HELD, interval=0.05))
        standby.ctl("pool", "pause", "default")
        (folder / "go").touch()
        ended = map(json.loads, standby.ctl("--json", "wait", *held).splitlines())
        assert [len(task["attempts"]) for task in ended] == [1] * HELD and standby.count("interrupted") == 0
    return taken


def run(table: Table) -> None:
    if not table.wants(ROW):
        return
    sys.path.append(str(ROOT / "tests/e2e"))
    with closing(importlib.import_module("postgres").Cluster(under="/var/tmp", fsync="on")) as cluster:
        table.report(ROW, [failover_seconds(cluster, table.scaled(100_000)) for _ in range(table.long_runs)], duration, 10)
