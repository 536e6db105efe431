"""Machines on a switch, made of network namespaces. The host's network is not touched, nor can they reach it."""

import os
import shutil
import subprocess

import pytest

from harness import in_namespaces

IP = shutil.which("ip", path="/usr/sbin:/usr/bin:/sbin:/bin")


class Namespace:
    """Lasts as long as a process that ends with the test's."""

    def __init__(self, prefix):
        self._holder = subprocess.Popen([*prefix, "sh", "-c", "echo; read _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "no namespace was made"
        self.pid = self._holder.pid
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() != 0 else []
        self.launcher = ["nsenter", "--target", str(self.pid), "--net", *as_user]

    def ip(self, *commands):
        subprocess.run([*self.launcher, IP, "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self):
        self._holder.communicate()


class Host(Namespace):
    def __init__(self, switch, number):
        super().__init__([*switch.launcher, "unshare", "--net"])
        self.address = f"10.0.0.{number}"
        self._switch, self._port = switch, f"port{number}"
        switch.ip(f"link add {self._port} type veth peer name eth0 netns {self.pid}", f"link set {self._port} up")
        self.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up")
        self.reconnect()

    def partition(self):
        """Its packets vanish, and its link stays up."""
        self._switch.ip(f"link set {self._port} nomaster")

    def reconnect(self):
        self._switch.ip(f"link set {self._port} master switch")


@pytest.fixture
def new_host():
    """Makes a Host. They all share a switch."""
    made = [switch := Namespace(in_namespaces("--net"))]
    try:
        switch.ip("link add switch type bridge", "link set switch up", "link add probe type veth")
    except subprocess.CalledProcessError:
        switch.close()
        pytest.skip("bridges and veth pairs are not available")

    def make():
        made.append(Host(switch, len(made)))
        return made[-1]

    yield make
    for namespace in made:
        namespace.close()
