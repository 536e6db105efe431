"""Today's server under the keeper of release 1.0. `./dev check-upgrade` builds that and runs this."""

import os
import shutil
from pathlib import Path

import pytest

from harness import BIN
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
