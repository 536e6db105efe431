"""Runs a container's command line as the image would, but from this machine's own files: with the image's entry point,
user and folders, in namespaces of its own, and on a bridge with the others. For scripts/check-manifests.sh."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BIN, PATIENCE, ROOT, children, eventually

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])
UID = int(re.search(r"useradd --uid (\d+)", DOCKERFILE)[1])
IMAGE_ENV = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/bin", "HOME": "/home/poold",
             **dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.M))}
IMAGE_FILES = {f"/etc/poold/{name}": (ROOT / "docker" / name).read_bytes() for name in ("poold.toml", "node.toml")}
AS_USER = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]

# With the container's folder, its host name, the programs and the hosts file.
ENTER = """set -e
hostname "$2"
mount --bind "$3" /usr/local/bin
mount -t overlay -o "lowerdir=$1/etc:/etc" none /etc
mount --bind "$4" /etc/hosts
for folder in /var/lib /run /home /sys/fs/cgroup; do mount --bind "$1$folder" $folder; done
shift 4
cd /home/poold
exec "$@"
"""


def ip(*args):
    subprocess.run(["ip", *args], check=True)


class Network:
    """A bridge, and a hosts file that all on it share."""

    address = "192.0.2.1"
    launcher = []  # So that it can be the host of a postgres.Cluster.

    def __init__(self, folder):
        assert os.getpid() == 1, "run this with ./dev check-manifests, which makes namespaces for it"
        self.folder, self.containers = folder, []
        self.hosts = folder / "hosts"
        self._names = {"localhost": "127.0.0.1"}
        ip("link", "set", "lo", "up")
        ip("link", "add", "fleet", "up", "type", "bridge")
        ip("address", "add", f"{self.address}/24", "dev", "fleet")

    def name(self, name, address):
        self._names[name] = address
        self.hosts.write_text("".join(f"{address} {name}\n" for name, address in self._names.items()))

    def close(self):
        for container in self.containers:
            container.close()
        ip("link", "delete", "fleet")


class Container:
    """`files` are added to the image's, by path."""

    def __init__(self, network, name, args, env, files):
        self.name, self.env = name, {**IMAGE_ENV, **env}
        self.root = network.folder / name
        number = len(network.containers) + 2
        self.address, self._link = f"192.0.2.{number}", f"port{number}"
        self._lay_out(files)
        network.name(name, self.address)
        with open(self.root / "log", "wb") as log:
            # It waits for a line, until it has its network.
            self.process = subprocess.Popen(
                ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
                 "read -r _\n" + ENTER, "sh", self.root, name, BIN, network.hosts, *AS_USER, *ENTRYPOINT, *args],
                env=self.env, stdin=subprocess.PIPE, stdout=log, stderr=log)
        network.containers.append(self)
        self.pid, = eventually(lambda: children(self.process.pid))
        ip("link", "add", self._link, "up", "master", "fleet", "type", "veth", "peer", "eth0", "netns", str(self.pid))
        subprocess.run(["nsenter", f"--target={self.pid}", "--net", "ip", "-batch", "-"], check=True, text=True,
                       input=f"link set lo up\naddress add {self.address}/24 dev eth0\nlink set eth0 up\n")
        self.process.stdin.write(b"\n")
        self.process.stdin.close()
        eventually(lambda: self.log())

    def _lay_out(self, files):
        for folder in ("var/lib/poold", "run/poold", "home/poold"):
            (self.root / folder).mkdir(0o700, parents=True)
            shutil.chown(self.root / folder, UID, UID)
        (self.root / "sys/fs/cgroup").mkdir(parents=True)
        account = f"poold:x:{UID}:{UID}::/home/poold:/bin/sh\n".encode()
        for path, content in {**IMAGE_FILES, "/etc/passwd": account, "/etc/resolv.conf": b"", **files}.items():
            file = self.root / Path(path).relative_to("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def log(self):
        return (self.root / "log").read_text()

    def exec(self, *command, check=True):
        done = subprocess.run(["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount", "--pid", "--wd", *AS_USER,
                               *command], env=self.env, text=True, capture_output=True, timeout=PATIENCE)
        assert not check or done.returncode == 0, done.stderr
        return done

    def passes(self, command):
        return self.process.poll() is None and self.exec(*command, check=False).returncode == 0

    def terminate(self):
        os.kill(self.pid, signal.SIGTERM)

    def kill(self):
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGKILL)  # The first process takes its namespace with it.
        self.process.wait()

    def close(self):
        self.kill()
        subprocess.run(["ip", "link", "delete", self._link], capture_output=True)  # It may have gone with its peer.
        print(f"---- {self.name}\n{self.log()[-3000:]}")
