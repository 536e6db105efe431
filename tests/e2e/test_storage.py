"""Damaged stores, retention, and running out of things."""

import os
import resource
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest

from api import echo, task_service
from harness import BIN, bytes_under, eventually, in_namespaces


def zero_8_kib(database):
    with open(database, "r+b") as file:
        file.seek(database.stat().st_size // 8192 * 4096)
        file.write(bytes(8192))


def from_the_future(database):
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 99")
    connection.close()


@pytest.mark.parametrize("spoil, says", [
    (zero_8_kib, "damaged"),
    (lambda database: database.write_bytes(bytes(8192) + database.read_bytes()[8192:]), "damaged"),
    (lambda database: database.write_bytes(b""), "damaged"),
    (from_the_future, "newer poold"),
])
@pytest.mark.sqlite("it spoils poold.db")
def test_a_bad_store_is_refused_by_name_and_left_as_found(daemon, spoil, says):
    daemon.api().stream((echo(b"x" * 100) for _ in range(2000)), wait_for_result=True)
    daemon.stop()
    database = daemon.state / "poold.db"
    spoil(database)
    found = database.read_bytes()
    assert daemon.launch().wait() == 1
    assert str(database) in daemon.log() and says in daemon.log()
    assert database.read_bytes() == found


def test_retention_by_count_spares_what_is_depended_on(start):
    daemon = start("retention.max_tasks = 3")
    needed = daemon.shell("true")
    daemon.wait(needed)
    dependent = daemon.shell("true", "--after", needed, "--delay", "1h")
    later = [daemon.wait(daemon.shell("true"))["id"] for _ in range(6)]
    eventually(lambda: daemon.ids() == [needed, dependent, *map(int, later[-3:])])
    assert "history" in daemon.ctl("show", later[0], status=4).err


@pytest.mark.sqlite("it measures poold.db")
def test_retention_by_age_returns_the_disk(start):
    daemon = start('retention.max_age = "1h"')
    daemon.api().stream((echo(b"x" * 10_000) for _ in range(1000)), wait_for_result=True)
    last = daemon.shell("head -c 5M /dev/zero")
    daemon.wait(last)
    assert bytes_under(daemon.state) > 20 << 20
    daemon.configure('retention.max_age = "1ms"')
    daemon.ctl("reload")
    eventually(lambda: bytes_under(daemon.state) < 1 << 20)
    daemon.kill_server()
    assert daemon.shell("true") > last


def test_retention_by_bytes(start):
    daemon = start('retention.max_bytes = "5MiB"')
    for _ in range(4):
        daemon.wait(daemon.shell("head -c 2M /dev/zero"))
    eventually(lambda: daemon.ids() == [3, 4])
    assert bytes_under(daemon.state / "output") < 5 << 20


@pytest.mark.sqlite("it reads poold.db")
def test_a_pool_that_is_not_durable_has_a_bounded_history_and_no_rows(start):
    daemon = start("retention.max_memory_tasks = 10", "--durable", "false")
    daemon.api().stream((echo() for _ in range(100)), wait_for_result=True)
    assert len(daemon.ids()) == 10
    daemon.stop()
    assert sqlite3.connect(daemon.state / "poold.db").execute("SELECT count(*) FROM tasks").fetchone() == (0,)


def test_a_common_label_does_not_slow_the_search_for_a_rare_state(start):
    daemon = start("", "--queue", 30_000)
    api = daemon.api()
    api.stream((echo(labels={"run": "big"}) for _ in range(25_000)), wait_for_result=True)
    failed, unlabelled = daemon.shell("false", "--label", "run=big"), daemon.shell("false")
    daemon.wait(failed, "FAILED")
    daemon.wait(unlabelled, "FAILED")
    # A page gives up after looking at 20,000 tasks, so this one cannot have looked at those that succeeded.
    page = api.tasks.ListTasks(task_service.ListTasksRequest(filter={"labels": {"run": "big"}, "states": ["TASK_STATE_FAILED"]}))
    assert ([task.id for task in page.tasks], page.next_page_token) == ([failed], "")


@pytest.mark.sqlite("PostgreSQL has the output too")
def test_a_removed_output_folder_costs_only_that_output(daemon):
    task = daemon.submit("--", "seq", 100000)
    daemon.wait(task)
    shutil.rmtree(daemon.state / "output")
    assert "missing" in daemon.ctl("logs", task).err
    assert daemon.ctl("run", "--", "seq", 100000).out.endswith("\n100000\n")


@pytest.mark.sqlite("it fills the disk under poold.db")
def test_a_full_disk_costs_only_the_work_concerned(start, folder, new_gate):
    mount = f'mkdir {folder}/state && mount -t tmpfs -o size=8m tmpfs {folder}/state && exec "$@"'
    daemon = start("pools.fast.durable = false", "--core", 2,
                   launcher=[*in_namespaces("--mount"), "sh", "-c", mount, "sh"])
    gate = new_gate()
    until_its_file_is_tried = "until [ -e state/output/$POOLD_TASK_ID.1/0 ]; do sleep 0.05; done"
    quiet = daemon.shell(f"{gate.wait}; echo little; {until_its_file_is_tried}; echo more")
    noisy = daemon.shell(f"{gate.wait}; head -c 1M /dev/zero")
    daemon.await_state(noisy, "RUNNING")
    daemon.ctl("run", "--pool", "fast", "--", "true")
    filler = Path(f"/proc/{daemon.process.pid}/root{daemon.state}/filler")
    with pytest.raises(OSError):
        filler.write_bytes(bytes(8 << 20))

    refused = daemon.ctl("submit", "--handler", "echo", "--payload-file", "-", input=bytes(4 << 20), status=1)
    assert "full" in refused.err
    daemon.ctl("run", "--pool", "fast", "--", "true")
    gate.open()
    assert "No space left" in daemon.wait(noisy, "FAILED")["reason"]
    daemon.wait(quiet)
    assert daemon.logs(quiet) == "little\nmore\n"

    filler.unlink()
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    last = daemon.shell("true")
    daemon.wait(last)
    daemon.kill_server()
    assert [task["state"][11:] for task in daemon.tasks()] == ["SUCCEEDED", "FAILED", "SUCCEEDED"]


@pytest.mark.sqlite("it limits the size of poold.db")
def test_what_could_not_be_stored_is_not_reported_as_done(start):
    daemon = start("pools.fast.durable = false")
    task = daemon.shell("true", "--delay", "1h")
    resource.prlimit(daemon.server_pid(), resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert "not stored" in daemon.ctl("cancel", task, status=1).err
    assert "could not be stored" in daemon.ctl("submit", "--pool", "fast", "--", "true", status=1).err
    assert "not stored" in daemon.ctl("shutdown-now", status=1).err


def exhaust_descriptors(pid):
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(set(range(len(used) + 1)) - used), limits[1]))
    return lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


@pytest.mark.unsanitized  # UBSan checks a virtual call with a pipe, and reports an error if it can open none.
def test_a_keeper_without_descriptors_fails_the_command(daemon):
    daemon.ctl("run", "--", "true")
    restore = exhaust_descriptors(daemon.process.pid)
    assert "Too many open files" in daemon.ctl("run", "--", "true", status=125).err
    restore()
    daemon.ctl("run", "--", "true")


@pytest.mark.unsanitized
def test_a_server_without_descriptors_accepts_again_later(daemon):
    api = daemon.api()
    api.submit(echo())
    restore = exhaust_descriptors(daemon.server_pid())
    callers = [socket.socket(socket.AF_UNIX) for _ in range(20)]
    for caller in callers:
        caller.connect(str(daemon.socket))
    eventually(lambda: "cannot accept a connection" in daemon.log())
    assert api.submit(echo(b"still"), wait_for_result=True).result == b"still"
    restore()
    daemon.ctl("run", "--", "true")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a user of its own, since the limit counts all of a user's")
def test_running_out_of_threads_and_pids(start, folder):
    user = 60000 + os.getpid() % 4000
    for name in ("poold", "poold-server"):
        shutil.copy(BIN / name, folder)
    os.chown(folder, user, user)
    as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    daemon = start("pools.spare.core = 1", "--core", 1, launcher=as_user, program=folder / "poold",
                   env={"TMPDIR": str(folder)})
    daemon.ctl("run", "--", "true")

    def limit(soft):
        for pid in (daemon.process.pid, daemon.server_pid()):
            subprocess.run([*as_user, "prlimit", f"--pid={pid}", f"--nproc={soft}:"], check=True)

    limit(1)
    assert "cannot start a process" in daemon.ctl("run", "--", "true", status=125).err
    assert daemon.ctl("run", "--pool", "spare", "--handler", "echo", "--payload", "served").out == "served"
    limit(1000)
    daemon.ctl("run", "--pool", "spare", "--", "true")
