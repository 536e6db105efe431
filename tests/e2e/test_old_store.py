"""A store that release 1.0 wrote is opened or imported whole, whatever goes wrong on the first try.

`./dev check-upgrade` runs this with a thousand tasks, and `./dev check-big-store` with a million.
"""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from api import listing, task, task_service
from breakpoints import Breakpoint, kill_with_children
from disks import Ext4
from harness import BIN, PATIENCE, Daemon, bytes_under, eventually, memory
from old_store import CONFIG, OldStore
from postgres import database, shared_cluster  # noqa: F401
from test_upgrade import OLD, pytestmark  # noqa: F401

COUNT = int(os.environ.get("POOLD_OLD_TASKS", 1000))
PATIENCE_TO_IMPORT = PATIENCE + COUNT // 1000
MIB = 1 << 20


@pytest.fixture(scope="module")
def store():
    with tempfile.TemporaryDirectory(prefix="poold-") as folder:
        yield OldStore(OLD / "bin", Path(folder), COUNT)


def assert_opens_whole(daemon, store):
    store.assert_is_served_by(daemon)
    daemon.stop()
    store.assert_has_its_rows_in(daemon.state)


def assert_unfinished_work_runs(daemon):
    api = daemon.api()
    waiting = list(listing(api, states=[task.TASK_STATE_WAITING]))
    due = [item.id for item in waiting if item.spec.after] + [item.id for item in listing(api, pool="paused")]
    daemon.ctl("pool", "resume", "paused")
    for at in range(0, len(due), 1000):
        ended = [item for answer in api.open_wait(*due[at:at + 1000]) for item in answer.tasks]
        assert {item.id: item.state for item in ended} == dict.fromkeys(due[at:at + 1000], task.TASK_STATE_SUCCEEDED)
    delayed = [item for item in waiting if not item.spec.after]
    assert due and delayed and list(listing(api, states=[task.TASK_STATE_WAITING])) == delayed


def test_it_opens_whole(store, prepare):
    daemon = prepare(CONFIG)
    store.copy_to(daemon.state)
    began = time.monotonic()
    daemon.start()
    seconds = time.monotonic() - began
    groups = daemon.api().tasks.GroupTasks(task_service.GroupTasksRequest(by=[task_service.GROUP_KEY_STATE])).groups
    assert sum(group.count for group in groups) == COUNT + 1
    store.assert_is_served_by(daemon)
    peak = memory(daemon.server_pid(), "VmHWM")
    daemon.stop()
    print(f"\n{ {group.values[0]: group.count for group in groups} }: served after {seconds:.1f} s, in {peak // MIB} MiB; "
          f"the folder went from {bytes_under(store.state) // MIB} to {bytes_under(daemon.state) // MIB} MiB")
    store.assert_has_its_rows_in(daemon.state)
    assert_unfinished_work_runs(daemon.start())


@pytest.mark.parametrize("point", [("read", "*/poold.db", COUNT // 50), ("write", "*/poold.db", 2),
                                   ("write", "*/poold.db-wal", 1), ("write", "*/poold.db-wal", 2)],
                         ids=["checking it", "emptying its log", "with its log emptied", "at the first commit"])
def test_it_opens_whole_after_a_kill(store, prepare, folder, point):
    victim = prepare(CONFIG, env=Breakpoint(folder, *point).env)
    store.copy_to(victim.state)
    Breakpoint.kill_there(victim.launch(), PATIENCE)
    # Nothing was committed, so there is still a way back.
    (back := folder / "back").mkdir()
    with closing(Daemon(back, CONFIG, program=OLD / "bin/poold")) as old:
        shutil.copytree(victim.state, old.state)
        assert old.start().state_of(COUNT - 1) == "SUCCEEDED"
    shutil.rmtree(back)
    assert_opens_whole(prepare(CONFIG).start(), store)


@pytest.mark.parametrize("how", ["crashed", "stopped"])
def test_release_1_0_refuses_it_after_the_first_commit(store, prepare, how):
    daemon = prepare(CONFIG)
    store.copy_to(daemon.state)
    daemon.start().ctl("token", "create", "nodes", "--role", "node")
    kill_with_children(daemon.process) if how == "crashed" else daemon.stop()
    assert prepare(CONFIG, program=OLD / "bin/poold").launch().wait(PATIENCE) == 1
    assert "has format 2, from a newer poold; this one reads 1. It was left as found" in daemon.log()
    store.assert_has_its_rows_in(daemon.state)
    assert "nodes" in daemon.start().ctl("token", "list").out


@pytest.fixture
def disk(store, folder):
    with Ext4(folder, f"{bytes_under(store.state) * 5 // 4 // MIB + 32}M") as image:
        yield image


@pytest.mark.parametrize("how", ["crashed", "stopped"])
def test_it_opens_whole_after_a_start_on_a_full_disk(store, disk, prepare, how):
    store.copy_to(disk.path)
    if how == "stopped":
        prepare(CONFIG, launcher=disk.launcher, program=OLD / "bin/poold").start().stop()
    disk.fill()
    daemon = prepare(CONFIG, launcher=disk.launcher)
    daemon.launch()
    eventually(lambda: daemon.ctl("show", COUNT, status=None).returncode == 0)
    assert "disk is full" in daemon.ctl("submit", "--", "true", status=1).err
    assert "disk is full" in daemon.ctl("health", status=1).out
    daemon.stop()
    disk.unfill()
    store.assert_is_served_by(daemon.start())
    daemon.stop()
    store.assert_has_its_rows_in(shutil.copytree(disk.path, daemon.folder / "copy"))


def test_a_history_that_expired_on_a_full_disk_is_pruned_once_there_is_room(store, disk, prepare):
    store.copy_to(disk.path)
    disk.fill()
    daemon = prepare(CONFIG + 'retention.max_age = "1ms"', launcher=disk.launcher)
    daemon.launch()
    eventually(lambda: "disk is full" in daemon.ctl("health", status=None).out)
    disk.unfill()
    eventually(lambda: not daemon.ids("--state", "succeeded", "--limit", 1), PATIENCE_TO_IMPORT)
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    assert daemon.ids("--pool", "paused", "--limit", 1)


def begin_import(store, database, scratch, launcher=(), **env):
    return subprocess.Popen([*launcher, BIN / "poold", "--store", shared_cluster().url(database), "--import", store.state],
                            env={"HOME": scratch, "TMPDIR": scratch, **env}, stderr=subprocess.PIPE, text=True)


def test_an_import_without_room_for_its_copy_says_so_and_leaves_nothing(store, database, folder):
    with Ext4(folder, "32M") as small:
        small.fill()
        refused = begin_import(store, database, folder / "state", small.launcher)
        said = refused.communicate(timeout=PATIENCE)[1]
        assert refused.returncode == 1 and "No space left on device" in said and str(folder / "state") in said, said
        assert not list(small.path.glob("poold-import-*"))
    assert shared_cluster().sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'poold'", database) == "0"


def test_it_is_imported_whole_after_a_kill(store, database, prepare, folder):
    (scratch := folder / "scratch").mkdir()
    logs = len(list(store.state.glob("output/*")))
    half_way = Breakpoint(folder, "read", f"{store.state}/output/*", logs)  # A file takes two reads or more.
    Breakpoint.kill_there(begin_import(store, database, scratch, **half_way.env), PATIENCE_TO_IMPORT)
    assert shared_cluster().sql("SELECT count(*), pg_relation_size('poold.tasks') > 0 FROM poold.tasks", database) == "0|t"
    assert not any(scratch.iterdir())

    began = time.monotonic()
    importing = begin_import(store, database, scratch)
    said = importing.communicate(timeout=PATIENCE_TO_IMPORT)[1]
    assert importing.returncode == 0, said
    size = int(shared_cluster().sql(f"SELECT pg_database_size('{database}')"))
    print(f"\nimported in {time.monotonic() - began:.1f} s; the database has {size // MIB} MiB")
    daemon = prepare(CONFIG, "--store", shared_cluster().url(database)).start()
    store.assert_is_served_by(daemon)
    assert_unfinished_work_runs(daemon)
