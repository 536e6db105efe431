"""The store on a disk that is full, slow or failing."""

import http.client
import os
import shutil
import signal

import grpc
import pytest

from api import echo, task_service
from disks import Ext4, FaultySyncs
from harness import BIN, eventually, is_alive

pytestmark = pytest.mark.sqlite("it fills or breaks the disk under poold.db")


@pytest.fixture
def disk(folder):
    with Ext4(folder, "32M") as image:
        yield image


def submit_until_refused(api, payload_bytes):
    """Returns the ids that were accepted."""
    ids = []
    with pytest.raises(grpc.RpcError, match="full"):
        for _ in range(1000):
            ids += [api.submit(echo(bytes(payload_bytes))).id]
    return ids


def is_healthy(daemon):
    return daemon.ctl("health", status=None).returncode == 0


def metric(address, name):
    connection = http.client.HTTPConnection(address)
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    connection.close()
    return next(float(line.split()[1]) for line in lines if line.startswith(name + " "))


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_commands_carry_on_through_a_restart_on_a_full_disk(disk, start, folder, gate, how):
    user = 60000 + os.getpid() % 4000
    for name in ("poold", "poold-server"):
        shutil.copy(BIN / name, folder)
    for path in (folder, disk.path):
        os.chown(path, user, user)
    daemon = start("", "--core", 1, program=folder / "poold", env={"TMPDIR": str(folder)},
                   launcher=[*disk.launcher, "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"])
    running = daemon.running(f"echo once; {gate.wait}")
    queued = daemon.shell("true")
    server = daemon.server_pid()
    disk.fill()
    daemon.kill_server() if how == "crash" else daemon.ctl("restart")
    assert not is_alive(server)
    assert [daemon.state_of(running), daemon.state_of(queued)] == ["RUNNING", "QUEUED"]
    assert "damaged" not in daemon.log() and "move the state folder" not in daemon.log()

    disk.unfill()
    gate.open()
    assert daemon.wait(running)["attempt"] == 1 and daemon.logs(running) == "once\n"
    daemon.wait(queued)


@pytest.mark.parametrize("payload_bytes", [50_000, 3_000_000])
def test_a_history_that_filled_the_disk_is_pruned_when_it_expires(disk, start, payload_bytes):
    daemon = start("", launcher=disk.launcher)
    api = daemon.api()
    assert len(submit_until_refused(api, payload_bytes)) * payload_bytes > 4_000_000
    disk.fill()
    daemon.configure('retention.max_age = "1ms"')
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.ids() == [])
    eventually(lambda: is_healthy(daemon))
    daemon.ctl("run", "--", "true")
    eventually(lambda: (disk.path / "poold.db").stat().st_size < 1 << 20)


def test_health_reports_a_full_disk_until_submissions_are_taken_again(disk, start):
    daemon = start('metrics.listen = "127.0.0.1:0"', launcher=disk.launcher)
    address = daemon.json("health")["metrics_listen"]
    daemon.ctl("pool", "pause", "default")
    disk.fill()
    submit_until_refused(daemon.api(), 100_000)

    tries = metric(address, "poold_store_commit_seconds_count")

    def has_tried_again():
        health = daemon.ctl("health", status=1)
        assert "full" in health.out + health.err and metric(address, "poold_store_failing") == 1
        return metric(address, "poold_store_commit_seconds_count") >= tries + 3

    eventually(has_tried_again)
    disk.unfill()
    eventually(lambda: is_healthy(daemon))
    assert metric(address, "poold_store_failing") == 0
    daemon.api().submit(echo(bytes(100_000)))


def test_submissions_are_served_while_a_large_store_is_halved(start, folder):
    syncs = FaultySyncs(folder)
    daemon = start("pools.other = {}", env=syncs.env)
    api = daemon.api()
    database = daemon.state / "poold.db"

    def count():
        return len(api.tasks.ListTasks(task_service.ListTasksRequest(filter={"pool": "default"})).tasks)

    def is_served_between_slices():
        """A busy machine can keep the test from looking in time, so it may take another try."""
        daemon.configure("pools.other = {}")
        daemon.ctl("reload")
        for _ in range(48 - count()):
            api.submit(echo(bytes(1 << 19)), wait_for_result=True)
        syncs.slow_down()
        daemon.configure('pools.other = {}\nretention.max_bytes = "24MiB"')
        daemon.ctl("reload")
        counts_seen = set()

        def is_halved():
            api.submit(echo(pool="other"))
            counts_seen.add(count())
            assert (daemon.state / "poold.db-wal").stat().st_size < 10 << 20
            return min(counts_seen) <= 24

        eventually(is_halved)
        return any(24 < seen < 48 for seen in counts_seen)

    eventually(is_served_between_slices)
    eventually(lambda: database.stat().st_size < 28 << 20)


def test_a_submission_refused_for_a_failed_sync_does_not_run_after_a_crash(start, folder):
    syncs = FaultySyncs(folder)
    daemon = start("", "--core", 1, env=syncs.env)
    server = daemon.server_pid()
    for n in range(10):  # The failure may hit other writing.
        syncs.fail_next()
        answer = daemon.ctl("submit", "--label", f"n={n}", "--", "touch", f"ran-{n}", status=None)
        if answer.returncode != 0:
            break
    os.kill(server, signal.SIGKILL)
    assert "Input/output error" in answer.err
    eventually(lambda: not is_alive(server))
    daemon.ctl("run", "--", "true")
    assert daemon.ids("--label", f"n={n}") == [] and not (folder / f"ran-{n}").exists()
