"""Much work at once holds up nobody else, and takes no threads."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from api import echo, pool_service, shell, task, task_service
from harness import BIN, PATIENCE, ROOT, children, eventually, needs_root, proc_status


def call(handler, payload=b""):
    return task.TaskSpec(call={"handler": handler, "payload": payload})


def stats_of(api):
    return api.pools.GetStats(pool_service.GetStatsRequest(pool="default"), timeout=PATIENCE).pools[0].stats


def is_served(api):
    return api.submit(echo(b"served", pool="other"), wait_for_result=True, timeout=PATIENCE).result == b"served"


@contextmanager
def keeper_stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_calls_are_served_during_a_large_cancel(start):
    daemon = start("pools.other.durable = false", "--queue", "unbounded")
    daemon.ctl("pool", "pause", "default")
    api, count = daemon.api(), 200_000
    api.submit_all([echo()] * count)
    cancel = api.tasks.CancelTasks.future(task_service.CancelTasksRequest(filter={"pool": "default"}))
    seen = set()
    while not cancel.done():
        assert is_served(api)
        seen.add(stats_of(api).cancelled_count)
    assert len(cancel.result().cancelled_task_ids) == count
    assert len(seen - {0, count}) >= 2


def test_calls_are_served_while_many_commands_wait_to_be_spawned(start):
    daemon = start("pools.other.core = 1", "--core", 400)
    api = daemon.api()
    with keeper_stopped(daemon):
        # Far more than the keeper's socket holds.
        api.submit_all([task.TaskSpec(command={"argv": ["true"], "input": bytes(8192)})] * 400)
        assert stats_of(api).active_count == 400 and is_served(api)
    daemon.ctl("wait", "--all")
    assert stats_of(api).succeeded_count == 400


def test_calls_are_served_while_many_commands_are_spawned(start, folder):
    daemon = start("pools.other.durable = false", "--core", count := 2000)
    (started := folder / "started").touch()
    daemon.ctl("pool", "pause", "default")
    api = daemon.api()
    api.submit_all([shell(f"printf x >> {started}")] * count)
    resume = api.pools.ResumePool.future(pool_service.ResumePoolRequest(pool="default"))
    seen = set()
    while stats_of(api).completed_task_count < count:
        assert is_served(api)
        seen.add(started.stat().st_size)
    assert resume.result() and len(seen - {0, count}) >= 2


def test_a_cancel_while_the_keeper_is_being_sent_a_large_input(start):
    daemon = start("pools.other.core = 1", "--core", 2)
    api = daemon.api()
    running = daemon.running("echo started; exec sleep 300")
    with keeper_stopped(daemon):
        made = api.submit(task.TaskSpec(command={"argv": ["sleep", "300"], "input": bytes(16 << 20)})).id
        daemon.await_state(made, "RUNNING")
        assert is_served(api)
        cancel = api.tasks.CancelTasks(task_service.CancelTasksRequest(ids=[running, made]), timeout=PATIENCE)
        assert list(cancel.cancelled_task_ids) == [running, made] and is_served(api)
    daemon.wait(running, "CANCELLED")
    daemon.wait(made, "CANCELLED")


def test_running_commands_warm_calls_and_sleeps_hold_no_threads(start, folder):
    (folder / "stuck.sh").write_text(r"""printf 'R\0\0\0\0\0\0\0\1\0\0\0\0' >&3
        read -r _ <&3 && echo >> called && exec sleep 300""")
    daemon = start('handlers.stuck.worker = ["sh", "stuck.sh"]', "--core", 600)
    server, each = daemon.server_pid(), 200

    def threads():
        return sum(int(proc_status(pid)["Threads"]) for pid in (server, daemon.process.pid))

    before = threads()
    (folder / "called").touch()
    daemon.api().submit_all([shell("exec sleep 300"), call("stuck", b"\n"), call("sleep", b"1h")] * each)
    eventually(lambda: len((folder / "called").read_text()) == each and len(children(daemon.process.pid)) > 2 * each)
    assert daemon.count("active_count") == 3 * each
    assert threads() < before + 10  # A few come and go for the disk.
    daemon.ctl("shutdown-now", "--wait")


@needs_root
@pytest.mark.parametrize("handler", ["sleep", "nap"])
def test_a_restart_with_more_workers_than_pids(start, folder, handler):
    user = 60000 + os.getpid() % 4000  # The limit counts all of a user's.
    for name in ("poold", "poold-server"):
        shutil.copy(BIN / name, folder)
    subprocess.run(["cc", "-shared", "-fPIC", "-include", ROOT / "daemon/node/plugin.h", "-xc", "-", "-o", folder / "nap.so"],
                   text=True, check=True, input="""#include <unistd.h>
                       static int nap(poold_call* call) { return usleep(100000); }
                       const poold_plugin_info poold_plugin = {POOLD_PLUGIN_ABI_VERSION, nap};""")
    os.chown(folder, user, user)
    settings = 'handlers.nap.plugin = "nap.so"\npools.default.core = '
    daemon = start(settings + "1", program=folder / "poold", env={"TMPDIR": str(folder)},
                   launcher=["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "prlimit", "--nproc=100"])
    daemon.api().submit_all([call(handler, b"100ms")] * 500)
    daemon.configure(settings + "200")
    daemon.ctl("restart")
    assert daemon.pool()["config"]["core"] == 200
    server = daemon.server_pid()
    daemon.ctl("wait", "--all")
    assert len(daemon.ids("--state", "succeeded")) == 500
    assert daemon.server_pid() == server and "starting it again" not in daemon.log()
