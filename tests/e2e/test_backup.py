"""poolctl backup, and the restore that the manual gives."""

import os
import signal
import subprocess
import tarfile
import threading

import pytest

from api import daemon_service, echo
from harness import Daemon, eventually
from postgres import database, shared_cluster  # noqa: F401

pytestmark = pytest.mark.sqlite("PostgreSQL has its own tools")


@pytest.fixture
def restore(folder):
    """Starts a second daemon on a backup."""
    made = []

    def start(file, *args):
        home = folder / f"restored-{len(made)}"
        (home / "state").mkdir(0o700, parents=True)
        subprocess.run(["tar", "-xf", file, "-C", home / "state"], check=True)
        made.append(Daemon(home, "pools.default.queue = 1000000", "--listen", f"unix:{home}/poold.sock", *args))
        return made[-1].start()

    yield start
    for daemon in made:
        daemon.close()


def fill(daemon):
    """With more than gRPC buffers, so that a backup that is not read stays under way."""
    daemon.api().stream([echo(b"x" * 500_000)] * 30, wait_for_result=True)


def test_a_restored_daemon_has_the_tasks_output_tokens_and_identity(start, restore, folder, gate):
    daemon = start("", "--core", 1, "--max", 1, "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0")
    secret = daemon.ctl("token", "create", "ci", "--role", "viewer").out.strip()
    daemon.ctl("pool", "create", "made")
    loud, quiet = daemon.submit("--", "seq", 300000), daemon.shell("echo small")
    running = daemon.running(f"seq 20000; {gate.wait}")
    eventually(lambda: daemon.logs(running).endswith("20000\n"))
    queued = daemon.shell("echo later")
    assert daemon.ctl("backup", "b.tar").out.startswith("wrote b.tar: ")
    assert (folder / "b.tar").stat().st_mode & 0o777 == 0o600 and not (daemon.state / "backup-draft").exists()
    daemon.shell("echo too late")

    restored = restore(folder / "b.tar", "--listen", "127.0.0.1:0")
    restored.wait(running, "INTERRUPTED")
    restored.wait(queued)
    assert restored.ids() == [loud, quiet, running, queued] and restored.pool("made")
    assert [restored.logs(task) == daemon.logs(task) for task in (loud, quiet, running)] == [True] * 3
    restored.ctl("--addr", restored.json("health")["listen"][1], "--ca-cert", daemon.state / "tls/server.crt", "stats",
                 env={"POOLD_TOKEN": secret})


def test_a_backup_under_load_holds_one_moment(start, restore, folder):
    daemon = start("pools.default.queue = 1000000")
    fill(daemon)
    acknowledged = []
    is_over = threading.Event()

    def load():
        api = daemon.api()
        while not is_over.is_set() and len(acknowledged) < 20000:
            acknowledged.extend(api.submit_all([echo(b"y" * 1000, labels={"k": "v"})] * 20))

    loader = threading.Thread(target=load)
    loader.start()
    try:
        eventually(lambda: acknowledged)
        before = acknowledged[-1]
        daemon.ctl("backup", "b.tar")
    finally:
        is_over.set()
        loader.join()
    restored = restore(folder / "b.tar")
    eventually(lambda: not restored.ids("--state", "queued") and not restored.ids("--state", "running"))
    ids, interrupted = restored.ids(), restored.ids("--state", "interrupted")
    assert ids == list(range(1, len(ids) + 1)) and ids[-1] >= before
    # Those that were running at that moment.
    assert len(interrupted) <= restored.pool()["config"]["max"]
    assert sorted(restored.ids("--state", "succeeded") + interrupted) == ids
    assert restored.ids("--label", "k=v") == ids[30:]


def test_nothing_is_removed_while_a_backup_is_read(start):
    daemon = start()
    loud = daemon.submit("--", "seq", 100000)
    daemon.wait(loud)
    fill(daemon)
    api = daemon.api()
    pieces = api.daemon.Backup(daemon_service.BackupRequest())
    assert next(pieces).path == "poold.db"
    assert "a backup is under way" in daemon.ctl("clean", "--all", status=1).err
    assert "another backup" in daemon.ctl("backup", "b.tar", status=1).err
    daemon.configure("retention.max_tasks = 1")
    daemon.ctl("reload")
    daemon.ctl("run", "--", "true")
    assert f"output/{loud}.1/0" in [piece.path for piece in pieces]
    eventually(lambda: daemon.ctl("run", "--", "true") and loud not in daemon.ids())


def test_a_reader_that_leaves_frees_the_draft(daemon):
    fill(daemon)
    api = daemon.api()
    pieces = api.daemon.Backup(daemon_service.BackupRequest())
    next(pieces)
    assert (daemon.state / "backup-draft").exists()
    pieces.cancel()
    eventually(lambda: not (daemon.state / "backup-draft").exists())
    eventually(lambda: daemon.ctl("backup", "b.tar", status=None).returncode == 0)


@pytest.mark.parametrize("trouble", ["interrupt", "crash", "no room"])
def test_a_backup_that_fails_leaves_the_earlier_file_alone(daemon, folder, trouble):
    daemon.ctl("backup", "b.tar")
    earlier = (folder / "b.tar").read_bytes()
    fill(daemon)
    server = daemon.server_pid()
    if trouble == "no room":
        client = daemon.background("backup", "b.tar", launcher=["prlimit", "--fsize=1000000"])
    elif trouble == "interrupt":
        os.kill(server, signal.SIGSTOP)
        client = daemon.background("backup", "b.tar")
        eventually(lambda: list(folder.glob("b.tar.*")))
        client.terminate()
        client.wait()
        os.kill(server, signal.SIGCONT)
    else:
        client = daemon.background("backup", "b.tar")
        while not (daemon.state / "backup-draft").exists():
            assert client.poll() is None
        client.send_signal(signal.SIGSTOP)
        daemon.kill_server()
        client.send_signal(signal.SIGCONT)
    assert client.wait() == (5 if trouble == "crash" else 1), client.stderr.read()
    assert (folder / "b.tar").read_bytes() == earlier and not list(folder.glob("b.tar.*"))
    eventually(lambda: not (daemon.state / "backup-draft").exists())


def test_only_an_admin_of_every_pool_may_and_only_to_a_file(daemon, folder):
    for name, role in (("a", ["submitter"]), ("b", ["admin", "--pool", "default"])):
        (folder / name).write_text(daemon.ctl("token", "create", name, "--role", *role).out)
        daemon.ctl("--token-file", name, "backup", "b.tar", status=6)
    for name in ("-", "home", ""):
        assert "regular file" in daemon.ctl("backup", name, status=2).err
    assert "state folder" in daemon.ctl("backup", daemon.state / "poold.db", status=2).err
    assert "No such file" in daemon.ctl("backup", "missing/b.tar", status=1).err
    assert not list(folder.glob("b.tar*"))
    assert daemon.json("backup", "b.tar")["file"] == str(folder / "b.tar")
    with tarfile.open(folder / "b.tar") as archive:
        assert archive.getnames() == ["poold.db"]


def test_postgresql_has_its_own_tools(start, database, folder):  # noqa: F811
    daemon = start("", "--store", shared_cluster().url(database))
    assert "pg_dump" in daemon.ctl("backup", "b.tar", status=1).err
    assert not list(folder.glob("b.tar*"))
