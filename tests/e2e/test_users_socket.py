"""The users' socket itself: its limits, its folder and its settings."""

import shutil
import socket
import subprocess
import sys

import pytest

from harness import BIN, CAP, PATIENCE, ROOT, eventually, in_namespaces, needs_root
from local_users import User, machine  # noqa: F401

pytestmark = needs_root

HOLD_CONNECTIONS = """
import os, socket, sys
held = [socket.socket(socket.AF_UNIX) for _ in range(int(sys.argv[1]))]
for connection in held:
    connection.connect(os.environ["POOLD_ADDR"].removeprefix("unix:"))
print(sum(bool(connection.recv(1)) for connection in held), flush=True)
sys.stdin.read()
"""
# Begins brief calls, and never sends their requests.
HOLD_CALLS = """
import asyncio, grpc, os, sys
async def hold():
    method = grpc.aio.insecure_channel(os.environ["POOLD_ADDR"]).stream_stream("/poold.v1.PoolService/GetStats")
    calls = [method() for _ in range(int(sys.argv[1]))]
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(hold())
"""


def test_one_user_cannot_take_every_connection(machine):
    daemon = machine.start(launcher=[*CAP, "prlimit", "--nofile=256"])
    alice = machine.alice
    first = alice.start(sys.executable, "-c", HOLD_CONNECTIONS, 32)
    assert first.stdout.readline() == "32\n"
    assert "alice has 32 connections open" in alice.ctl("list", status=None).stderr
    flood = alice.start(sys.executable, "-c", HOLD_CONNECTIONS, 500)
    assert int(flood.stdout.readline()) <= 16
    machine.bob.ctl("run", "--", "true")
    daemon.ctl("run", "--", "true")
    for holder in (first, flood):
        holder.communicate()
    eventually(lambda: alice.ctl("list", status=None).returncode == 0)


def test_one_user_cannot_take_every_open_call(machine):
    daemon = machine.start("limits.max_open_calls = 8", launcher=CAP)
    alice = machine.alice
    task = alice.submit("--handler", "echo", "--delay", "1h")
    waits = [alice.start("poolctl", "wait", task) for _ in range(2)]
    daemon.await_open_calls(2)
    assert "the user alice has 2 calls open" in alice.ctl("wait", task, status=None).stderr
    machine.bob.ctl("run", "--", "true")
    alice.ctl("cancel", task)
    assert [wait.wait(PATIENCE) for wait in waits] == [1, 1]
    alice.ctl("run", "--", "true")


def test_one_user_has_a_limited_number_of_brief_calls(machine):
    machine.start(launcher=CAP)
    alice = machine.alice
    holder = alice.start(sys.executable, "-c", HOLD_CALLS, 1100)
    eventually(lambda: "the user alice has 1000 calls open" in alice.ctl("stats", status=None).stderr)
    machine.bob.ctl("stats")
    holder.kill()
    eventually(lambda: alice.ctl("stats", status=None).returncode == 0)


def test_a_user_cannot_keep_the_daemon_from_starting(machine):
    daemon = machine.start()
    daemon.stop()
    holder = machine.alice.start(sys.executable, "-c", """import fcntl, sys
fcntl.lockf(file := open(sys.argv[1]), fcntl.LOCK_SH)
print(flush=True)
sys.stdin.read()""", f"{machine.socket}.lock")
    assert holder.stdout.readline() == "\n"
    daemon.start()
    machine.bob.ctl("run", "--", "true")


def test_both_sockets_can_share_a_folder_that_is_made_and_made_again(machine, folder):
    admin = folder / "run/poold.sock"
    daemon = machine.daemon = machine.prepare(machine.config(), "--listen", f"unix:{admin}", launcher=machine.launcher)
    daemon.env["POOLD_ADDR"] = f"unix:{admin}"
    daemon.start()
    for _ in range(2):
        eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
        assert [path.stat().st_mode & 0o777 for path in (admin.parent, admin, machine.socket)] == [0o755, 0o600, 0o666]
        machine.alice.ctl("run", "--", "true")
        admin.parent.rename(folder / f"old-{_}")


@pytest.mark.parametrize("client", [
    "poolctl run -- id -u",
    """python3 -c 'import poold; print(poold.Client().run(["id", "-u"]).stdout.decode(), end="")'"""], ids=["poolctl", "python"])
def test_a_client_finds_the_users_socket(machine, folder, client):
    shutil.copytree(ROOT / "client/python/poold", machine.alice.home / "poold")
    machine.prepare(machine.config(), "--listen", f"unix:{folder}/run/poold.sock", "--listen", f"unix:{folder}/poold.sock",
                    launcher=machine.launcher).start()

    def whoami(uid):
        script = f"""mount -t tmpfs none /run && ln -s {folder}/run /run/poold &&
                     setpriv --reuid {uid} --regid {uid} --clear-groups {client}"""
        env = {"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": str(machine.alice.home), "PYTHONPATH": str(machine.alice.home)}
        return subprocess.run([*in_namespaces("--mount"), "sh", "-c", script], cwd="/", text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, env=env).stdout

    assert (whoami(61001), whoami(0)) == ("61001\n", "0\n")
    (machine.alice.home / ".local/state/poold").mkdir(parents=True)  # As after trying a daemon of her own.
    assert "use the system's daemon with POOLD_ADDR=unix:/run/poold/users.sock" in whoami(61001)
    assert "use the system's daemon with POOLD_ADDR=unix:/run/poold/poold.sock" in whoami(0)


def test_the_socket_changes_only_in_a_restart(machine, folder):
    daemon = machine.start()
    old, machine.socket = machine.socket, folder / "elsewhere/users.sock"
    assert machine.reload()["needs_restart"] == ["users.socket"]
    machine.alice.ctl("list")
    daemon.ctl("restart")
    User(machine, "alice", 61001).ctl("run", "--", "true")
    with socket.socket(socket.AF_UNIX) as probe:
        assert probe.connect_ex(str(old)) != 0


@pytest.mark.parametrize("mode, complaint", [(0o700, "they may not enter"), (0o1777, "only root can change")])
def test_an_unfit_folder_is_refused_and_left_as_it_is(machine, mode, complaint):
    machine.socket.parent.mkdir()
    machine.socket.parent.chmod(mode)
    daemon = machine.prepare(machine.config())
    assert daemon.launch().wait(PATIENCE) != 0 and complaint in daemon.log()
    assert machine.socket.parent.stat().st_mode & 0o7777 == mode


@pytest.mark.parametrize("table, complaint", [
    ('pools = ["a"]', "users: needs a socket"), ('socket = "unix:/a"', "without unix:"),
    ('socket = "a"\npools = ["*"]', "users.pools: '*' is not a name"), ('socket = "a"\nhandlers = "a"', "expected a list"),
    (f'socket = "/{"a" * 200}"', "users.socket: "), ('socket = "poold.sock"', "cannot be the admin socket")])
def test_a_bad_table_is_refused(prepare, table, complaint):
    daemon = prepare("[users]\n" + table)
    assert daemon.launch().wait(PATIENCE) != 0 and complaint in daemon.log()


def test_only_root_can_serve_users(machine, folder):
    for program in ("poold", "poold-server"):
        shutil.copy(BIN / program, folder / "bin")
    (folder / "own.toml").write_text(machine.config())
    refused = machine.alice.run("poold", "--config", folder / "own.toml", "--check-config", status=2)
    assert "only a daemon that runs as root can serve local users" in refused.stderr
