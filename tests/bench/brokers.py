"""Pipelined clients for beanstalkd and gearmand. Both return jobs a second, put in and seen through."""

import socket
import struct
from typing import BinaryIO

from .programs import scratch, seconds, server, wait_until

PAYLOAD = b"sixteen bytes..."
PIPELINE = 100


class Connection:
    def __init__(self, port: int) -> None:
        def is_listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_listening)
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.incoming: BinaryIO = self._socket.makefile("rb")

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)
        # Or a server that writes in small pieces would wait for our delayed acknowledgements.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def beanstalkd(jobs: int) -> float:
    def work() -> None:
        for _ in range(jobs // PIPELINE):
            tube.send(b"put 0 0 60 %d\r\n%s\r\n" % (len(PAYLOAD), PAYLOAD) * PIPELINE)
            ids = [tube.incoming.readline().split()[1] for _ in range(PIPELINE)]
            tube.send(b"".join(b"reserve\r\ndelete %s\r\n" % job for job in ids))
            assert sum(tube.incoming.readline() == b"DELETED\r\n" for _ in range(3 * PIPELINE)) == PIPELINE

    port = free_port()
    with scratch() as folder, server("beanstalkd", "-l", "127.0.0.1", "-p", port, "-b", folder, "-f0"):
        tube = Connection(port)
        return jobs / seconds(work)


CAN_DO, SUBMIT_JOB, GRAB_JOB, WORK_COMPLETE = 1, 7, 9, 13
HEADER = struct.Struct("!4sII")


def packet(kind: int, *fields: bytes) -> bytes:
    body = b"\0".join(fields)
    return HEADER.pack(b"\0REQ", kind, len(body)) + body


def read_packets(connection: Connection) -> list[list[bytes]]:
    read = connection.incoming.read
    return [read(HEADER.unpack(read(HEADER.size))[2]).split(b"\0") for _ in range(PIPELINE)]


def gearmand(jobs: int) -> float:
    def work() -> None:
        for _ in range(jobs // PIPELINE):
            client.send(packet(SUBMIT_JOB, b"echo", b"", PAYLOAD) * PIPELINE)
            read_packets(client)
            worker.send(packet(GRAB_JOB) * PIPELINE)
            worker.send(b"".join(packet(WORK_COMPLETE, job, data) for job, _, data in read_packets(worker)))
            assert all(result == PAYLOAD for _, result in read_packets(client))

    port = free_port()
    with server("/usr/sbin/gearmand", "--listen", "127.0.0.1", "--port", port, "--log-file", "none"):
        client, worker = Connection(port), Connection(port)
        worker.send(packet(CAN_DO, b"echo"))
        return jobs / seconds(work)
