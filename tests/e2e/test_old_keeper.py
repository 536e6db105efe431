"""Today's server under the keeper of release 1.0. `./dev check-upgrade` builds that and runs this."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIN, needs_root
from test_server_trouble import finishes_once, make_every_start_fail, warnings

pytestmark = pytest.mark.skipif("POOLD_OLD_RELEASE" not in os.environ, reason="is for ./dev check-upgrade")


@pytest.fixture
def daemon(start, folder):
    shutil.copy(Path(os.environ["POOLD_OLD_RELEASE"]) / "bin/poold", folder)
    shutil.copy(BIN / "poold-server", folder)
    return start(program=folder / "poold")


def test_the_daemon_says_what_needs_a_newer_keeper_and_how_to_get_one(daemon):
    assert "stop the daemon and start it" in warnings(daemon)
    assert "linger needs a newer keeper" in daemon.ctl("submit", "--linger", "2s", "--", "true", status=1).err
    assert daemon.ctl("run", "--bash", "--shell", "echo $BASH").out == "/bin/bash\n"


def test_servers_that_fail_do_not_make_it_give_up(daemon, gate):
    task = daemon.running(f"echo started; {gate.wait}")
    daemon.configure("colour = 1")
    make_every_start_fail(daemon, tries=6)()
    assert "colour" in warnings(daemon)
    finishes_once(daemon, gate, task)


@needs_root
def test_it_runs_no_command_of_a_local_user(daemon, folder):
    daemon.configure(f'users = {{socket = "{folder}/users.sock", pools = ["default"]}}')
    daemon.ctl("restart")
    shutil.copy(BIN / "poolctl", folder)  # The build may be in a private folder.
    done = subprocess.run([folder / "poolctl", "--addr", f"unix:{folder}/users.sock", "run", "--", "true"],
                          user="nobody", cwd="/", capture_output=True, text=True)
    assert done.returncode != 0 and "local users need a newer keeper" in done.stderr


def test_a_whole_daemon_of_that_release_is_left_no_token_that_should_expire(start):
    daemon = start(program=Path(os.environ["POOLD_OLD_RELEASE"]) / "bin/poold")
    refused = daemon.ctl("token", "create", "ci", "--role", "viewer", "--expires", "1d", status=1)
    assert "too old for --expires" in refused.err and daemon.ctl("--json", "token", "list").out == ""


def test_a_command_keeps_its_slot_through_a_crash(daemon, gate):
    daemon.ctl("pool", "create", "two", "--core", 2)
    daemon.running(f"echo started; {gate.wait}", "--pool", "two")
    daemon.kill_server()
    assert daemon.ctl("run", "--pool", "two", "--shell", "echo $POOLD_SLOT").out == "1\n"
    gate.open()
