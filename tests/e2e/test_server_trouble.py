"""A server that cannot start costs no command."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from api import shell
from harness import BIN, Daemon, eventually, in_namespaces, is_alive


def install(release):
    release.mkdir()
    for name in ("poold", "poold-server"):
        shutil.copy(BIN / name, release)
    return release


def replace_file(path, content):
    path.unlink(missing_ok=True)
    if content is not None:
        path.write_bytes(content)
        path.chmod(0o755)


def warnings(daemon):
    return "\n".join(daemon.json("health").get("warnings", []))


def finishes_once(daemon, gate, task):
    gate.open()
    assert daemon.wait(task)["attempt"] == 1


@pytest.mark.parametrize("text, named", [
    ("colour = 1", "colour"),
    ("listen = [", "not TOML"),
    ('handlers.a.plugin = "absent.so"', "handlers.a.plugin"),
    ('metrics.listen = "127.0.0.1:{taken}"', "already in use"),
    (None, "No such file"),
])
def test_a_crash_under_a_bad_file_comes_back_on_the_last_good_settings(start, gate, text, named):
    daemon = start("pools.kept.core = 3")
    task = daemon.running(f"echo started; {gate.wait}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.configure(text.format(taken=taken.getsockname()[1])) if text else daemon.config.unlink()
        daemon.kill_server()
        assert named in warnings(daemon) and named in daemon.ctl("health").out
    assert daemon.pool("kept")["config"]["core"] == 3
    finishes_once(daemon, gate, task)
    daemon.configure("pools.kept.core = 4")
    daemon.ctl("reload")
    assert warnings(daemon) == ""
    daemon.configure("colour = 1")
    daemon.kill_server()
    assert daemon.pool("kept")["config"]["core"] == 4


def test_a_plugin_that_crashes_on_loading_falls_back_too(daemon, gate):
    daemon.may_crash = True
    task = daemon.running(f"echo started; {gate.wait}")
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", daemon.folder / "bad.so"], text=True, check=True,
                   input="#include <stdlib.h>\n__attribute__((constructor)) void crash(void) { abort(); }")
    daemon.configure('handlers.bad.plugin = "bad.so"')
    daemon.kill_server()
    assert "last settings that worked" in warnings(daemon) and "signal 6" in warnings(daemon)
    finishes_once(daemon, gate, task)


def test_a_first_start_does_not_fall_back(daemon):
    daemon.stop()
    daemon.configure("colour = 1")
    assert daemon.launch().wait() == 2


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "failing"])
def test_a_broken_server_is_refused_by_restart_and_survived_in_a_crash(start, folder, gate, damage):
    release = install(folder / "release")
    daemon = start(program=release / "poold")
    daemon.may_crash = True
    task, server = daemon.running(f"echo started; {gate.wait}"), daemon.server_pid()
    good = (BIN / "poold-server").read_bytes()
    replace_file(release / "poold-server", {"missing": None, "empty": b"", "truncated": good[:100_000],
                                            "failing": b"#!/bin/sh\nexit 0\n"}[damage])
    assert f"{release}/poold-server cannot run" in daemon.ctl("restart", status=1).err
    assert daemon.server_pid() == server

    daemon.kill_server()
    assert "last server that worked" in warnings(daemon)
    assert Path(f"/proc/{daemon.server_pid()}/comm").read_text() == "poold-server\n"
    replace_file(release / "poold-server", good)
    daemon.ctl("restart")
    assert warnings(daemon) == ""
    finishes_once(daemon, gate, task)


def test_restart_follows_a_link_that_was_repointed(start, folder):
    old, new = install(folder / "1"), install(folder / "2")
    (folder / "current").symlink_to(old)
    daemon = start(program=folder / "current/poold")
    (folder / "next").symlink_to(new)
    (folder / "next").rename(folder / "current")
    daemon.ctl("restart")
    assert Path(f"/proc/{daemon.server_pid()}/exe").readlink() == new / "poold-server"


def make_every_start_fail(daemon, tries=3):
    """Returns the function that puts it right."""
    server = daemon.server_pid()
    os.kill(server, signal.SIGSTOP)
    daemon.socket.unlink()
    daemon.socket.write_text("")
    os.kill(server, signal.SIGKILL)
    eventually(lambda: daemon.log().count("starting it again in") >= tries)
    return daemon.socket.unlink


def test_while_no_server_can_start_poolctl_says_why_and_commands_carry_on(daemon, gate):
    task = daemon.running(f"echo started; {gate.wait}; echo ended")
    repair = make_every_start_fail(daemon)
    said = daemon.ctl("health", status=5).err
    assert "no server can start" in said and "is not a socket" in said
    gate.open()
    repair()
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    assert daemon.wait(task)["attempt"] == 1 and daemon.logs(task) == "started\nended\n"
    eventually(lambda: Path(f"{daemon.socket}.lock").read_text() == "")


def test_a_stop_with_no_server_waits_for_the_commands(daemon, gate):
    daemon.running(f"echo started; {gate.wait}; touch finished")
    make_every_start_fail(daemon)
    daemon.process.terminate()
    tries = daemon.log().count("starting it again in")
    eventually(lambda: daemon.log().count("starting it again in") > tries + 1)
    gate.open()
    assert daemon.process.wait() == 1 and (daemon.folder / "finished").exists()


@pytest.mark.sqlite("it looks for poold.db")
def test_a_start_that_cannot_listen_leaves_the_store_unopened(prepare):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = prepare("", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
        assert daemon.launch().wait() == 1
    assert not (daemon.state / "poold.db").exists()


@pytest.mark.sqlite("it looks for poold.db")
@pytest.mark.parametrize("config, flags", [("", ["--listen", "0.0.0.0:0"]), ('http.listen = "0.0.0.0:0"', [])],
                         ids=["grpc", "http"])
def test_a_start_that_cannot_make_its_certificate_leaves_the_store_unopened(prepare, config, flags):
    daemon = prepare(config, *flags, launcher=in_namespaces("--net"))
    daemon.state.mkdir(0o700)
    (daemon.state / "tls").touch()
    assert daemon.launch().wait() == 1 and f"{daemon.state}/tls" in daemon.log()
    assert not (daemon.state / "poold.db").exists()


@pytest.mark.sqlite("it copies poold.db")
def test_a_daemon_on_a_copy_of_a_live_state_folder_leaves_the_original_alone(daemon, gate):
    task = daemon.api().submit(shell(f"touch kept; echo $$; {gate.wait}; test -e kept")).id
    pid = int(eventually(lambda: daemon.logs(task)))
    (daemon.folder / "copy").mkdir()
    copy = Daemon(daemon.folder / "copy")
    subprocess.run(["cp", "-a", daemon.state, copy.state], check=True)
    try:
        copy.start().wait(task, "INTERRUPTED")
    finally:
        copy.close()
    assert is_alive(pid)
    finishes_once(daemon, gate, task)
