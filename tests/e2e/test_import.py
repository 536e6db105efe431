"""poold --store URL --import STATE_DIR."""

import json
import signal
import subprocess
import tarfile

import pytest

from harness import BIN, PATIENCE, Daemon, eventually
from postgres import PASSWORD, database, shared_cluster  # noqa: F401
from record_release import CONFIG, everything_in, fill
from test_released import RELEASES, assert_includes

pytestmark = pytest.mark.sqlite("the folders that it imports are SQLite's")


def contents_of(state):
    return {path: (path.stat().st_mtime_ns, path.stat().st_mode, path.is_file() and path.read_bytes())
            for path in [state, *state.rglob("*")]}


def begin_import(state, database, scratch):
    scratch.mkdir(exist_ok=True)
    return subprocess.Popen([BIN / "poold", "--store", shared_cluster().url(database), "--import", state],
                            env={"HOME": scratch, "TMPDIR": scratch}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run_import(state, database, status=0):
    scratch = state.parent / "scratch"
    before = contents_of(state) if status == 0 else None
    importing = begin_import(state, database, scratch)
    said = importing.communicate(timeout=PATIENCE)[0]
    assert importing.returncode == status and PASSWORD not in said, said
    assert status != 0 or contents_of(state) == before
    assert not any(scratch.iterdir())
    return said


def listening(folder):
    return ["--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0"]


@pytest.fixture
def old(folder):
    """A daemon on SQLite, in a folder of its own."""
    (folder / "old").mkdir()
    daemon = Daemon(folder / "old", CONFIG, *listening(folder / "old"))
    yield daemon
    daemon.close()


def test_a_folder_moves_whole(database, old, start, folder):
    secret = fill(old.start())
    old.stop()
    expected = everything_in(old.start())
    old.stop()
    assert f"imported {len(expected['tasks'])} tasks" in run_import(old.state, database)

    daemon = start(CONFIG, *listening(folder), "--store", shared_cluster().url(database))
    assert everything_in(daemon) == expected
    assert daemon.ids("--label", "kind=small") == [1]
    # A client's copy of the old certificate is still good, as are its token and its request id.
    for certificate in (old.state / "tls/server.crt", daemon.state / "tls/server.crt"):
        again = daemon.ctl("--addr", daemon.json("health")["listen"][1], "--ca-cert", certificate, "submit", "--handler", "echo",
                           "--request-id", "once", env={"POOLD_TOKEN": secret})
        assert int(again.out) <= len(expected["tasks"])
    assert daemon.shell("true") > len(expected["tasks"])
    queued = daemon.ids("--state", "queued")
    daemon.ctl("pool", "resume", "held")
    daemon.ctl("wait", *queued)


def test_a_server_with_another_name_gets_a_certificate_of_its_own(database, old, start, folder):
    secret = old.start().ctl("token", "create", "app", "--role", "viewer").out.strip()
    old.stop()
    run_import(old.state, database)
    daemon = start("", "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.2:0", "--advertise", "127.0.0.2:1",
                   "--store", shared_cluster().url(database))
    trusted = daemon.state / "tls/server.crt"
    daemon.ctl("--addr", daemon.json("health")["listen"][1], "--ca-cert", trusted, "list", env={"POOLD_TOKEN": secret})
    assert (old.state / "tls/server.crt").read_text() in trusted.read_text()


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_release_s_folder_moves_whole(database, release, start, folder):
    with tarfile.open(release / "state.tar.gz") as archive:
        archive.extractall(folder / "old")
    run_import(folder / "old/state", database)
    daemon = start((release / "poold.toml").read_text(), "--store", shared_cluster().url(database))
    assert_includes(everything_in(daemon), json.loads((release / "expected.json").read_text())["contents"])


def test_what_a_crash_left_in_the_log_moves_too(database, old, start):
    ended = old.start().shell("seq 100000")
    old.wait(ended)
    old.kill_keeper_and_server()
    assert (old.state / "poold.db-wal").stat().st_size > 0
    run_import(old.state, database)
    assert start("", "--store", shared_cluster().url(database)).logs(ended).endswith("\n99999\n100000\n")


def test_what_cannot_be_imported_is_refused(database, old, start, folder):
    assert "has no poold.db" in run_import(folder / "absent", database, status=1)
    old.start().ctl("run", "--", "true")
    assert "is in use; stop its daemon" in run_import(old.state, database, status=1)
    old.stop()
    whole = (old.state / "poold.db").read_bytes()
    (old.state / "poold.db").write_bytes(b"not a database" * 100)
    (old.state / "poold.db-wal").rename(folder / "wal")
    assert "not a database" in run_import(old.state, database, status=1)
    assert shared_cluster().sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'poold'", database) == "0"

    (old.state / "poold.db").write_bytes(whole)
    (folder / "wal").rename(old.state / "poold.db-wal")
    daemon = start("", "--store", shared_cluster().url(database))
    assert "is not empty" in run_import(old.state, database, status=1)
    assert daemon.ids() == []
    alone = subprocess.run([BIN / "poold", "--import", old.state], env=old.env, capture_output=True, text=True)
    assert alone.returncode == 2 and "needs --store" in alone.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
def test_a_killed_import_can_be_repeated(database, old, prepare, folder, how):
    cluster = shared_cluster()
    old.start().ctl("run", "--", "seq", 100000)
    old.stop()
    # The first import makes the schema. Emptied again, it lets a lock stop the second half-way.
    run_import(old.state, database)
    assert "is not empty" in run_import(old.state, database, status=1)
    cluster.sql("TRUNCATE poold.tasks, poold.labels, poold.records, poold.output", database)
    with cluster.session(database) as psql:
        print("BEGIN; LOCK poold.output; SELECT 1;", file=psql.stdin)
        assert psql.stdout.readline()
        importing = begin_import(old.state, database, folder / "old/scratch")
        eventually(lambda: cluster.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1")
        assert old.launch().wait(PATIENCE) == 1, "a daemon started on the folder meanwhile"
        importing.send_signal(how)
        importing.communicate(timeout=PATIENCE)
        assert importing.returncode == -how and not any((folder / "old/scratch").iterdir())
    assert cluster.sql("SELECT count(*) FROM poold.tasks", database) == "0"
    run_import(old.state, database)
    assert prepare("", "--store", cluster.url(database)).start().logs(1).endswith("\n100000\n")
