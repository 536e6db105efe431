"""Remote nodes: what the link costs a command, and how calls scale with the number of nodes."""

import asyncio
import json
import multiprocessing
import socket
from contextlib import ExitStack, contextmanager
from typing import Iterator

from .commands import batch, numbers
from .programs import BIN, Poold, poold, seconds, server, wait_until
from .table import Measure, Peer, Row, Table, rate

SLEEP = 0.1
DELAY = 0.005


async def relay(listener: socket.socket, port: int, delay: float) -> None:
    loop = asyncio.get_running_loop()

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while data := await source.read(1 << 16):
            loop.call_later(delay, sink.write, data)
        loop.call_later(delay, sink.close)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer), return_exceptions=True)

    await (await asyncio.start_server(serve, sock=listener)).serve_forever()


@contextmanager
def delayed(address: str, delay: float) -> Iterator[str]:
    """Another address for the same loopback port, by which each byte, either way, is late by `delay`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = int(address.rsplit(":", 1)[1])
        proxy = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(relay(listener, port, delay)))
        proxy.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            proxy.terminate()
            proxy.join()


@contextmanager
def fleet(nodes: int, slots: int, delay: float = 0) -> Iterator[Poold]:
    """A server that runs nothing itself, once all its nodes are ready."""
    with poold("--no-work", "--listen", "127.0.0.1:0", workers=nodes * slots) as daemon, ExitStack() as stack:
        folder = daemon.config_file.parent
        (folder / "node.toml").touch()
        (folder / "token").write_text(daemon.ctl("token", "create", "nodes", "--role", "node"))
        address = next(address for address in daemon.json("health")["listen"] if not address.startswith("unix:"))
        if delay:
            address = stack.enter_context(delayed(address, delay))
        for number in range(nodes):
            stack.enter_context(server(
                BIN / "poold", "--config", folder / "node.toml", "--state-dir", folder / f"n{number}", "--name", f"n{number}",
                "--join", address, "--ca-cert", folder / "state/tls/server.crt", "--token-file", folder / "token",
                "--slots", slots))

        def all_are_ready() -> bool:
            listed = map(json.loads, daemon.ctl("--json", "node", "list").splitlines())
            return [node["state"] for node in listed].count("NODE_STATE_READY") == nodes

        wait_until(all_are_ready, interval=0.05)
        yield daemon


def batch_rate(daemon: Poold, items: str, *work: str) -> float:
    count = items.count("\n")
    taken = seconds(lambda: daemon.ctl("batch", "--keep-order", "-", *work, lines=items))
    assert daemon.count("succeeded") == count
    return count / taken


def run(table: Table) -> None:
    count, each = table.scaled(5000), table.scaled(40, step=1)

    def remote_true() -> float:
        with fleet(nodes=1, slots=2) as daemon:
            return batch_rate(daemon, numbers(count), "--", "/bin/true")

    table.compare(rate, Row("5,000 × `/bin/true` on a remote node, durable", remote_true,
                            Peer("on the server's own machine", lambda: batch(count, "--", "/bin/true"), 0.75)))

    def sleeps(nodes: int, delay: float) -> Measure:
        def measure() -> float:
            with fleet(nodes, slots=1, delay=delay) as daemon:
                return batch_rate(daemon, f"{SLEEP}s\n" * (nodes * each), "--handler", "sleep")
        return measure

    def linear(nodes: int) -> Peer:
        return Peer("linear", lambda: nodes / SLEEP, 0.85)

    for delay, links in ((0, ""), (DELAY, ", 5 ms of delay each way")):
        for nodes, name in ((1, "1 node"), (10, "10 nodes"), (50, "50 nodes")):
            table.compare(rate, Row(f"100 ms `sleep` calls on {name} of one slot{links}", sleeps(nodes, delay), linear(nodes)))
