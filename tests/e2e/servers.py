"""Servers that share a PostgreSQL database, their nodes, and a client that knows all their addresses."""

import json
import os
import signal
from contextlib import contextmanager

import pytest

from harness import Daemon, eventually, is_alive
from nodes import Node, Server, check_logs


class Peer(Server):
    """One of the servers. Its own poolctl uses its Unix socket, and so asks this very server."""

    server_pid = Daemon.find_server
    kill = Node.kill

    def __init__(self, name, folder, config, *flags, **options):
        folder.mkdir()
        super().__init__(folder, config, "--name", name, *flags, **options)
        self.name = name

    def health(self):
        """Empty if it does not answer."""
        return json.loads(self.ctl("--json", "health", status=None).out or "{}")

    def leads(self):
        return self.health().get("status") == "SERVING"

    def start(self):
        self.launch()
        return self.await_role()

    def await_role(self):
        def leads_or_follows():
            assert self.process.poll() is None, self.log()
            return self.health().get("leader")

        eventually(leads_or_follows)
        return self

    @contextmanager
    def stopped(self):
        os.kill(pid := self.server_pid(), signal.SIGSTOP)
        try:
            yield
        finally:
            if is_alive(pid):
                os.kill(pid, signal.SIGCONT)


class Fleet(Daemon):
    """Its poolctl has an admin's token, and the address of every server so far."""

    listed_nodes = Server.listed_nodes
    node_state = Server.node_state
    token = Server.token

    def __init__(self, folder, url, config, *flags):
        super().__init__(folder)
        self.url, self._config, self._flags = url, config, flags
        self.servers, self.nodes, self._node_token = [], [], None

    def prepare_server(self, name, *flags, config=None, url=None, works=False):
        server = Peer(name, self.folder / name, self._config if config is None else config, "--store", url or self.url,
                      *self._flags, *flags, *([] if works else ["--no-work"]))
        self.servers.append(server)
        return server

    def add_server(self, name, *flags, **options):
        server = self.prepare_server(name, *flags, **options).start()
        if "POOLD_TOKEN" not in self.env:
            self.env.update(POOLD_TOKEN=server.token("admin", "admin"), POOLD_CA_CERT=str(server.certificate))
        self.env["POOLD_ADDR"] = ",".join(server.tcp_address for server in self.servers)
        return server

    def add_node(self, name, *flags, config='kill_grace = "300ms"', address=None):
        self._node_token = self._node_token or self.token("nodes", "node")
        self.nodes.append(Node(self, name, self.folder / name, config, *flags, address=address or self.env["POOLD_ADDR"],
                               token=self._node_token, ca_cert=self.env["POOLD_CA_CERT"]))
        return self.nodes[-1].start()

    def close(self):
        self.kill_clients()
        for daemon in (*self.nodes, *self.servers):
            daemon.close()


@pytest.fixture
def new_fleet(folder):
    """Makes the test's Fleet, with no server yet. `config` and `flags` are for each. Ask for the database first."""
    made = []

    def make(url, *flags, config='kill_grace = "300ms"', leader_timeout="2s"):
        made.append(Fleet(folder, url, config, "--leader-timeout", leader_timeout, *flags))
        return made[-1]

    yield make
    for fleet in made:
        fleet.close()
    check_logs(folder)
