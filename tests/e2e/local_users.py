"""A root daemon with a users' socket, and users to call it.

The daemon runs in a mount namespace with a user database of its own, so the machine's accounts stay as they are.
"""

import os
import shutil
import subprocess

import pytest

from harness import BIN, PATIENCE, in_namespaces

UIDS = {"alice": 61001, "bob": 61002}
LAB_GID = 61100  # Alice is a member.


def write_accounts(folder, uids):
    (folder / "group").write_text(f"root:x:0:\nlab:x:{LAB_GID}:alice\n")
    (folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n" + "".join(
        f"{name}:x:{uid}:{uid}::{folder}/{name}:/bin/sh\n" for name, uid in uids.items()))


def with_accounts_in(folder):
    """A prefix that runs a program with what write_accounts() put there."""
    return [*in_namespaces("--mount"), "sh", "-c",
            f'mount --bind {folder}/passwd /etc/passwd && mount --bind {folder}/group /etc/group && exec "$@"', "sh"]


class User:
    """Runs programs with a uid, in a home of its own."""

    def __init__(self, machine, name, uid):
        self.machine, self.name, self.uid = machine, name, uid
        self.home = machine.folder / name
        self.home.mkdir(mode=0o700, exist_ok=True)
        os.chown(self.home, uid, uid)
        self.options = {"user": uid, "group": uid, "extra_groups": [], "cwd": self.home, "text": True,
                        "env": {"PATH": f"{machine.folder}/bin:/usr/bin:/bin", "HOME": str(self.home),
                                "POOLD_ADDR": f"unix:{machine.socket}"}}

    def run(self, *argv, status=0, **options):
        done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=2 * PATIENCE,
                              **{**self.options, **options})
        assert status is None or done.returncode == status, f"{argv} gave {done.returncode}: {done.stderr}"
        return done

    def start(self, *argv):
        self.machine.processes.append(subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE,
                                                       stdout=subprocess.PIPE, **self.options))
        return self.machine.processes[-1]

    def ctl(self, *args, **options):
        return self.run("poolctl", *args, **options)

    def submit(self, *args, **options):
        return int(self.ctl("submit", *args, **options).stdout)

    def refusal(self, *args, status=6):
        return self.ctl(*args, status=status).stderr


# Sends the SubmitTaskRequest that it is given in hex.
CLIENT = """
import grpc, os, sys
call = grpc.insecure_channel(os.environ["POOLD_ADDR"]).unary_unary("/poold.v1.TaskService/SubmitTask")
call(bytes.fromhex(sys.argv[1]))
"""


class Machine:
    def __init__(self, folder, prepare):
        self.folder, self.prepare = folder, prepare
        self.socket = folder / "run/users.sock"
        self.processes = []
        (folder / "bin").mkdir()
        shutil.copy(BIN / "poolctl", folder / "bin")  # The build may be in a private folder.
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        write_accounts(folder, UIDS)
        self.launcher = with_accounts_in(folder)
        self.alice, self.bob = (User(self, name, uid) for name, uid in UIDS.items())

    def config(self, rest="", users='pools = ["default"]'):
        return f'{rest}\n[users]\nsocket = "{self.socket}"\n{users}\n'

    def start(self, *args, launcher=(), **options):
        self.daemon = self.prepare(self.config(*args, **options), launcher=[*self.launcher, *launcher]).start()
        return self.daemon

    def reload(self, *args, **options):
        self.daemon.configure(self.config(*args, **options))
        return self.daemon.json("reload")


@pytest.fixture
def machine(folder, prepare):
    machine = Machine(folder, prepare)
    yield machine
    for process in machine.processes:
        with process:
            process.kill()
