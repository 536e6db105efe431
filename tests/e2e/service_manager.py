"""Stands in for systemd's end of sd_notify."""

import socket

import pytest

from harness import PATIENCE


class ServiceManager:
    def __init__(self, listener):
        self._listener = listener
        self.env = {"NOTIFY_SOCKET": listener.getsockname(), "WATCHDOG_USEC": "2000000"}

    def await_message(self, text):
        while text not in self._listener.recv(4096).decode():
            pass


@pytest.fixture
def manager(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(folder / "notify"))
        listener.settimeout(PATIENCE)
        yield ServiceManager(listener)
