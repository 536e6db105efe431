"""A warm worker. Replace handle() with your function, and do slow imports at the top."""

import socket
import struct
from typing import Callable


def handle(payload: bytes) -> bytes:
    return payload.decode().upper().encode()


def serve(function: Callable[[bytes], bytes]) -> None:
    header = struct.Struct("!cQI")  # Kind, task id, length of the body.
    channel = socket.socket(fileno=3)
    incoming = channel.makefile("rb")
    channel.sendall(header.pack(b"R", 1, 0))  # Ready, for protocol version 1.
    while head := incoming.read(header.size):
        _, task, size = header.unpack(head)
        try:
            kind, body = b"O", function(incoming.read(size))
        except Exception as error:
            kind, body = b"E", repr(error).encode()
        print(end="", flush=True)  # So that what it printed goes to this task's log.
        channel.sendall(header.pack(kind, task, len(body)) + body)


if __name__ == "__main__":
    serve(handle)
