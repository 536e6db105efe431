"""`echo` calls beside bare gRPC, gearmand and beanstalkd."""

from . import brokers
from .programs import TOOLS, output, poold, scratch, server, wait_until
from .table import Peer, Row, Table, rate


def ours(work: str, count: int, durable: bool) -> float:
    with poold("--durable", durable) as daemon:
        return daemon.load(work, count)[0]


def bare(work: str, count: int) -> float:
    with scratch() as folder, server(TOOLS / "echo_server", f"unix:{folder}/echo.sock"):
        wait_until((folder / "echo.sock").exists)
        return float(output(TOOLS / "rpc_load", f"unix:{folder}/echo.sock", work, count))


def run(table: Table) -> None:
    scaled = table.scaled

    def streamed() -> float:
        return ours("stream", scaled(1_000_000), False)

    table.compare(
        rate,
        Row("`echo` calls, streamed, not durable", streamed,
            Peer("bare gRPC stream", lambda: bare("bare-stream", scaled(4_000_000)), 0.15),
            Peer("gearmand", lambda: brokers.gearmand(scaled(20_000)))),
        Row("`echo` calls with request ids, streamed, not durable", lambda: ours("stream-with-ids", scaled(1_000_000), False),
            Peer("without ids", streamed, 1 / 1.5)))
    table.compare(rate, Row("`echo` calls, one at a time, not durable", lambda: ours("unary", scaled(10_000), False),
                            Peer("bare gRPC unary", lambda: bare("bare-unary", scaled(10_000)), 0.6)))
    table.compare(rate, Row("`echo` calls, streamed, durable", lambda: ours("stream", scaled(200_000), True),
                            Peer("beanstalkd `-f0`", lambda: brokers.beanstalkd(scaled(3_000)), 100)))
