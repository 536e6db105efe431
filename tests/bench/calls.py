"""`echo` calls beside bare gRPC, gearmand and beanstalkd."""

from . import brokers
from .programs import TOOLS, output, poold, scratch, server, wait_until
from .table import Peer, compare, rate


def ours(work: str, count: int, durable: bool) -> float:
    with poold("--durable", durable) as daemon:
        return daemon.load(work, count)[0]


def bare(work: str, count: int) -> float:
    with scratch() as folder, server(TOOLS / "echo_server", f"unix:{folder}/echo.sock"):
        wait_until((folder / "echo.sock").exists)
        return float(output(TOOLS / "rpc_load", f"unix:{folder}/echo.sock", work, count))


def run() -> None:
    compare("`echo` calls, streamed, not durable", rate, lambda: ours("stream", 1_000_000, False),
            Peer("bare gRPC stream", lambda: bare("bare-stream", 4_000_000), 0.25),
            Peer("gearmand", lambda: brokers.gearmand(20_000)))
    compare("`echo` calls, one at a time, not durable", rate, lambda: ours("unary", 10_000, False),
            Peer("bare gRPC unary", lambda: bare("bare-unary", 10_000), 0.6))
    compare("`echo` calls, streamed, durable", rate, lambda: ours("stream", 200_000, True),
            Peer("beanstalkd `-f0`", lambda: brokers.beanstalkd(3_000), 20))
