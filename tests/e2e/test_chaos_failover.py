"""The chaos test on three servers, two nodes and PostgreSQL, which all fail. `./dev chaos` is the long form."""

import functools
import itertools
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from chaos import CONFIG, FAULTS, NODE_TIMEOUT, SEED, SLOTS, Load, Machine, await_idle, check_all, check_logs, suffer
from harness import Daemon, eventually
from network import new_host  # noqa: F401
from nodes import Node
from postgres import new_cluster, url_of  # noqa: F401

PROMOTIONS = 1 + FAULTS // 100  # Of synchronous standbys. That of an asynchronous one comes last.


class Server(Machine):
    def health(self):
        return json.loads(self.daemon.ctl("--json", "health", status=None).out or "{}")

    def launch(self):
        """Again and again, as a service manager would: a first start fails while the database is away."""
        def answers():
            if self.daemon.process is None or self.daemon.process.poll() is not None:
                self.daemon.launch()
            return self.health()

        eventually(answers)


class Servers:
    """Most faults strike the one that leads."""

    def __init__(self, machines):
        self.machines = machines

    def leader(self):
        return next((machine for machine in self.machines if machine.health().get("status") == "SERVING"), None)

    def faults(self, dice):
        def on_one(fault):
            @functools.wraps(fault)
            def strike(meanwhile):
                victim = dice.random() < 0.75 and self.leader() or dice.choice(self.machines)
                getattr(victim, fault.__name__)(meanwhile)
            strike.__name__ += " (server)"
            return strike

        return [on_one(fault) for fault in self.machines[0].faults()]


class Database:
    """A primary, and a chain of standbys on the same host. Its faults are for the thread that made it."""

    def __init__(self, new_cluster, host):
        self.host = host
        self.chain = [new_cluster(host, shared_buffers="16MB")]
        self.name = self.chain[0].new_database()
        for _ in range(PROMOTIONS + 1):
            self.chain.append(new_cluster(host, self.chain[-1], shared_buffers="16MB"))
        self.url = url_of(self.name, *(cluster.address for cluster in self.chain))
        self.chain[0].wait_for_commits_on(self.chain[1])

    def crash_database(self, meanwhile):
        self.chain[0].crash()
        meanwhile()
        self.chain[0].start()

    def stop_database(self, meanwhile):
        self.chain[0].freeze()
        meanwhile()
        self.chain[0].thaw()

    def cut_off_database(self, meanwhile):
        self.host.partition()
        meanwhile()
        self.host.reconnect()

    def break_commits(self, _):
        """A commit that waits for the standby is on the primary's disk, and its client has yet to be told."""
        primary, standby = self.chain[:2]
        eventually(lambda: primary.sql("SELECT 1 FROM poold.lease WHERE expires > now()", self.name))
        standby.freeze()
        eventually(lambda: primary.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        standby.thaw()

    def faults(self):
        return [self.crash_database, self.stop_database, self.cut_off_database, self.break_commits]

    def await_lease_on_standby(self, synchronous):
        """So that the next leader knows what kind of standby this was."""
        timeline = PROMOTIONS + 3 - len(self.chain)
        wanted = f"timeline = {timeline} AND promotion = 0 AND synchronous = {synchronous}"
        eventually(lambda: self.chain[1].sql(f"SELECT 1 FROM poold.lease WHERE {wanted}", self.name))

    def promote(self):
        self.chain.pop(0).crash()
        self.chain[0].promote()


class Client(Daemon):
    """poolctl on a host of its own, with every server's address."""

    def __init__(self, folder, host, **env):
        super().__init__(folder)
        self._launcher = host.launcher
        self.env.update(env)

    def _command(self, args):
        return [*self._launcher, *super()._command(args)]


@pytest.fixture
def fleet(new_host, new_cluster, folder):
    """The database, the servers, the nodes and a client."""
    (folder / "runs").mkdir()
    os.mkfifo(folder / "silence")
    database, servers, nodes = Database(new_cluster, new_host()), [], []
    try:
        for name in ("s1", "s2", "s3"):
            host, home = new_host(), folder / name
            home.mkdir()
            servers.append(Server(Daemon(
                home, CONFIG, "--listen", f"unix:{home}/poold.sock", "--listen", f"{host.address}:7433", "--name", name,
                "--store", database.url, "--slots", 2, "--queue", 10, "--node-timeout", NODE_TIMEOUT, "--leader-timeout", "1s",
                launcher=host.launcher), host))
            servers[-1].launch()
        first = eventually(Servers(servers).leader).daemon
        token = {role: first.ctl("token", "create", role, "--role", role).out.strip() for role in ("admin", "node")}
        addresses, certificate = ",".join(f"{server.host.address}:7433" for server in servers), first.state / "tls/server.crt"
        for name in ("n1", "n2"):
            host = new_host()
            nodes.append(Machine(Node(first, name, folder / name, CONFIG, "--slots", SLOTS, address=addresses,
                                      token=token["node"], ca_cert=certificate, launcher=host.launcher), host))
            nodes[-1].daemon.start()
        yield database, Servers(servers), nodes, Client(folder, new_host(), POOLD_ADDR=addresses, POOLD_TOKEN=token["admin"],
                                                        POOLD_CA_CERT=str(certificate))
    finally:
        for machine in nodes + servers:
            machine.daemon.close()
            print(f"---- {machine.daemon.folder.name}\n{machine.daemon.log()[-3000:]}" * (FAULTS < 100), end="")
    check_logs(nodes + servers)


@contextmanager
def submitting(load, dice):
    load.is_over.clear()
    with ThreadPoolExecutor(1) as thread:
        submitter = thread.submit(load.run, dice)
        try:
            yield
        finally:
            load.is_over.set()
    submitter.result()


def settle(client, servers, nodes):
    """Returns the leader, once every task has ended."""
    eventually(lambda: client.ctl("wait", "--all", status=None).returncode in (0, 1))
    await_idle(servers.machines + nodes)
    return eventually(servers.leader).daemon


def fail_everywhere(database, servers, nodes, seeds):
    """Most faults are the servers' and the database's, and the nodes have theirs for as long as those last."""
    faults, is_over = Counter(), threading.Event()

    def until_over(node, dice):
        return [name for _ in iter(is_over.is_set, True) for name in suffer(node.faults(), 1, dice, pause=8)]

    with ThreadPoolExecutor(len(nodes) + 1) as threads:
        dice = next(seeds)
        of_servers = threads.submit(suffer, servers.faults(next(seeds)), FAULTS // 3, next(seeds), pause=3)
        of_nodes = [threads.submit(until_over, node, next(seeds)) for node in nodes]
        try:
            for _ in range(PROMOTIONS):
                faults.update(suffer(database.faults(), FAULTS // 5 // PROMOTIONS, dice, pause=5))
                database.await_lease_on_standby(synchronous=True)
                database.promote()
                database.chain[0].wait_for_commits_on(database.chain[1])
                faults["promotion"] += 1
            faults.update(of_servers.result())
        finally:
            is_over.set()
    return faults + Counter(name for sufferer in of_nodes for name in sufferer.result())


def promote_a_standby_that_is_behind(database, load, client):
    """Returns the tasks that the standby is sure to have."""
    primary, standby = database.chain
    primary.wait_for_commits_on(None)
    database.await_lease_on_standby(synchronous=False)
    safe = set(load.acknowledged)
    standby.await_replay_of(primary)
    standby.stop_following()
    count = len(load.acknowledged)
    eventually(lambda: len(load.acknowledged) > count + 5)
    database.promote()
    eventually(lambda: '"paused":true' in client.ctl("--json", "stats", status=None).out)
    client.ctl("pool", "resume", "default")
    count = len(load.acknowledged)
    eventually(lambda: len(load.acknowledged) > count + 5)
    return safe


@pytest.mark.timeout(180 + 6 * FAULTS)
def test_no_task_is_lost_run_too_often_or_overlapped(fleet, folder):
    database, servers, nodes, client = fleet
    seeds, load = (random.Random(f"{SEED} {n}") for n in itertools.count()), Load(client)
    with submitting(load, next(seeds)):
        faults = fail_everywhere(database, servers, nodes, seeds)
    leader = settle(client, servers, nodes)
    assert client.ids() == sorted(load.acknowledged), "a task was lost, or made twice"
    check_all(leader, load.acknowledged, folder, faults)

    # What was under way as the standby fell behind may be lost or run again. Nothing before or after is.
    before = dict(load.acknowledged)
    with submitting(load, next(seeds)):
        safe = promote_a_standby_that_is_behind(database, load, client)
    leader = settle(client, servers, nodes)
    assert safe <= set(client.ids()) < set(load.acknowledged)
    after = {task: work for task, work in load.acknowledged.items() if task // 10 ** 12 > PROMOTIONS}
    assert after
    check_all(leader, before | after, folder, faults + Counter(["promotion of an asynchronous standby"]))
