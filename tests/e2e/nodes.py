"""Starts a server and nodes that join it, and puts a proxy that can misbehave on a node's link."""

import json
import os
import queue
import signal
import socket
import threading
import time
from contextlib import suppress

import pytest

from harness import Daemon, children, eventually, is_alive


class Proxy:
    """Passes connections from a loopback port on to `target`. Each byte is late by `delay` seconds, and with a `rate`
    each direction carries that many bytes a second. It hangs up on the first `drops` connections."""

    def __init__(self, target, delay=0, rate=None, host="127.0.0.1", drops=0):
        self.delay, self.rate, self.drops = delay, rate, drops
        self._target = target
        self._is_open = threading.Event()
        self._is_open.set()
        self._sockets = []
        self._listener = socket.create_server((host, 0))
        self.address = f"{host}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Nothing gets through, not even the news that the other end has closed."""
        self._is_open.clear()

    def heal(self):
        self._is_open.set()

    def reset(self):
        """Closes the connections that there are."""
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()
        self.heal()

    def _accept(self):
        host, port = self._target.rsplit(":", 1)
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.drops:
                    self.drops -= 1
                    near.close()
                    continue
                try:
                    far = socket.create_connection((host, int(port)))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    on_the_way = queue.Queue(64)
                    threading.Thread(target=self._read, args=(source, on_the_way), daemon=True).start()
                    threading.Thread(target=self._write, args=(sink, on_the_way), daemon=True).start()

    def _read(self, source, on_the_way):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                on_the_way.put((time.monotonic() + self.delay, data))
        on_the_way.put((time.monotonic() + self.delay, b""))

    def _write(self, sink, on_the_way):
        while True:
            due, data = on_the_way.get()
            if pause := max(due - time.monotonic(), len(data) / self.rate if self.rate else 0):
                time.sleep(pause)
            self._is_open.wait()
            with suppress(OSError):
                sink.sendall(data) if data else sink.shutdown(socket.SHUT_RDWR)
            if not data:
                return


class Node(Daemon):
    """`poold --join`, in a folder of its own."""

    def __init__(self, server, name, folder, config, *flags, address, token, ca_cert, **options):
        folder.mkdir(exist_ok=True)
        super().__init__(folder, config, *flags, **options)
        self.server, self.name = server, name
        self.token_file = folder / "token"
        self.token_file.write_text(token + "\n")
        self.argv[-2:] = ["--join", address, "--ca-cert", ca_cert, "--token-file", self.token_file, "--name", name]
        self.link = None  # Its Proxy, if it has one.

    def joins(self):
        """How many times it has joined."""
        return self.log().count(" as the node ") if (self.folder / "log").exists() else 0

    def start(self):
        before = self.joins()
        self.launch()

        def has_joined():
            assert self.process.poll() is None, self.log()
            return self.joins() > before

        eventually(has_joined)
        return self

    def status(self):
        return self.server.node_state(self.name)

    def await_status(self, state):
        eventually(lambda: self.status() == state)

    server_pid = Daemon.find_server

    def reload(self):
        before = self.joins()
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.joins() > before)

    def kill(self):
        """As a reboot would, it ends the keeper, the server and the commands."""
        server = self.server_pid()
        self.process.kill()
        self.process.wait()
        eventually(lambda: not is_alive(server))


class Server(Daemon):
    """A daemon that takes nodes, at a loopback port that it keeps through restarts."""

    def __init__(self, folder, config="", *flags, **options):
        self._port_holder = socket.socket()
        self._port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port_holder.bind(("127.0.0.1", 0))
        self.tcp_address = f"127.0.0.1:{self._port_holder.getsockname()[1]}"
        super().__init__(folder, config, "--listen", f"unix:{folder}/poold.sock", "--listen", self.tcp_address, *flags,
                         **options)
        self.certificate = self.state / "tls/server.crt"
        self.nodes, self._proxies, self._node_token = [], [], None

    def token(self, name, role, *options):
        return self.ctl("token", "create", name, "--role", role, *options).out.strip()

    def node_token(self):
        self._node_token = self._node_token or self.token("nodes", "node")
        return self._node_token

    def proxy(self, **options):
        self._proxies.append(Proxy(self.tcp_address, **options))
        return self._proxies[-1]

    def prepare_node(self, name, *flags, config="", link=None, folder=None, **options):
        """Makes a Node without starting it. `link` is a Proxy for it to join through."""
        options.setdefault("address", link.address if link else self.tcp_address)
        options.setdefault("ca_cert", self.certificate)
        options["token"] = options.get("token") or self.node_token()
        self.nodes.append(Node(self, name, self.folder / (folder or name), config, *flags, **options))
        self.nodes[-1].link = link
        return self.nodes[-1]

    def add_node(self, name, *flags, **options):
        return self.prepare_node(name, *flags, **options).start()

    def listed_nodes(self):
        return {node["name"]: node for node in map(json.loads, self.ctl("--json", "node", "list").out.splitlines())}

    def node_state(self, name):
        return self.listed_nodes().get(name, {}).get("state", "").removeprefix("NODE_STATE_")

    def close(self):
        for daemon in (self, *self.nodes):
            if daemon.process and daemon.process.poll() is None:
                for pid in (daemon.process.pid, *children(daemon.process.pid)):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGCONT)  # The test may have stopped it.
        for node in self.nodes:
            node.close()
        super().close()
        for proxy in self._proxies:
            proxy.close()
        self._port_holder.close()


def check_logs(folder):
    """Shows the end of each daemon's log, and fails if one has crashed."""
    for log in sorted(folder.glob("**/log")):
        text = log.read_text()
        print(f"---- {log}\n{text[-3000:]}")
        assert "Sanitizer" not in text and "runtime error" not in text and "was terminated" not in text
        assert not any(f"ended by signal {number}\n" in text for number in (4, 6, 7, 8, 11))


@pytest.fixture
def start_server(folder):
    """Starts the test's Server. It runs no task itself, unless `works`."""
    made = []

    def start(config="", *flags, works=False, **options):
        made.append(Server(folder, config, *flags, *([] if works else ["--no-work"]), **options))
        return made[-1].start()

    yield start
    for server in made:
        server.close()
    check_logs(folder)
