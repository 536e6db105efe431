"""Kills, stops, partitions and restarts a server and three nodes under load. `./dev chaos` is the long form."""

import itertools
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos import (CONFIG, FAULTS, LONG, NODE_TIMEOUT, SEED, SLOTS, Load, Machine, Work, await_idle, check_all, check_logs,
                   lines_of, suffer)
from harness import eventually
from network import new_host  # noqa: F401
from nodes import Node


@pytest.fixture
def machines(new_host, prepare, folder):
    """The server's, and then the nodes'."""
    (folder / "runs").mkdir()
    os.mkfifo(folder / "silence")
    host = new_host()
    address = f"{host.address}:7433"
    server = prepare(CONFIG, "--listen", f"unix:{folder}/poold.sock", "--listen", address, "--name", "head", "--slots", 1,
                     "--queue", 10, "--node-timeout", NODE_TIMEOUT, launcher=host.launcher).start()
    token = server.ctl("token", "create", "nodes", "--role", "node").out.strip()
    made = [Machine(server, host)]
    try:
        for name in ("n1", "n2", "n3"):
            host = new_host()
            made.append(Machine(Node(server, name, folder / name, CONFIG, "--slots", SLOTS, address=address, token=token,
                                     ca_cert=server.state / "tls/server.crt", launcher=host.launcher), host))
            made[-1].daemon.start()
        yield made
    finally:
        for machine in made[1:]:
            machine.daemon.close()
    check_logs(made[1:])


def lose_two_busy_nodes(load, nodes, folder):
    """So that no run, however its faults fall, leaves the lease untried."""
    victims, spare = nodes[:2], ["head", nodes[2].daemon.name]
    for name in spare:
        load.server.ctl("node", "drain", name)
    tasks = [load.submit(Work(retries=3, ticks=2 * LONG, ignores_sigterm=n % 2 == 0)) for n in range(2 * SLOTS)]
    eventually(lambda: all(lines_of(folder, task) for task in tasks))
    for name in spare:
        load.server.ctl("node", "resume", name)
    victims[0].partition(lambda: victims[1].stop_server(lambda: load.server.ctl("wait", *tasks)))


def test_no_task_is_lost_run_too_often_or_overlapped(machines, folder):
    head, *nodes = machines
    server, load = head.daemon, Load(head.daemon)
    seeds = (random.Random(f"{SEED} {n}") for n in itertools.count())
    lose_two_busy_nodes(load, nodes, folder)

    # The server has fewer faults, as no node can be lost while it is away.
    each = FAULTS * 2 // 7
    with ThreadPoolExecutor(len(machines) + 1) as threads:
        submitter = threads.submit(load.run, next(seeds))
        sufferers = [threads.submit(suffer, node.faults(), each, next(seeds), pause=2) for node in nodes]
        sufferers.append(threads.submit(suffer, head.faults(), FAULTS - 3 * each, next(seeds), pause=8))
        try:
            faults = Counter(name for sufferer in sufferers for name in sufferer.result())
        finally:
            load.is_over.set()
    submitter.result()

    eventually(lambda: server.ctl("health", status=None).returncode == 0)
    server.ctl("wait", "--all", status=None)
    await_idle(machines)
    assert server.ids() == sorted(load.acknowledged), "a task was lost, or made twice"
    check_all(server, load.acknowledged, folder, faults)
