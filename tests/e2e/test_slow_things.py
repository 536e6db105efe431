"""One slow thing holds up only the task that needs it."""

import fcntl
import os
import re
import signal
import subprocess

import pytest

from api import health, shell
from harness import eventually, in_namespaces, needs_root


def on_hung_mount(path):
    """A launcher that mounts a FUSE file system which nobody serves, for the daemon alone."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("FUSE is not available")
    path.mkdir(parents=True, exist_ok=True)
    options = "fd=9,rootmode=40000,user_id=0,group_id=0"
    return [*in_namespaces("--mount"), "sh", "-c",
            f'exec 9<>/dev/fuse && mount -i -t fuse -o {options} hung {path} && exec "$@"', "sh"]


@needs_root
@pytest.mark.parametrize("where", ["cwd", "program", "path"])
def test_a_hung_mount_holds_up_only_its_task(start, folder, where):
    hung = folder / "hung"
    daemon = start('kill_grace = "0s"', "--core", 3, launcher=on_hung_mount(hung))
    args = {"cwd": ["--cwd", hung, "--", "true"], "program": ["--", hung / "program"],
            "path": ["--env", f"PATH={hung}", "--", "true"]}[where]
    cancelled, timed = daemon.submit(*args), daemon.submit("--timeout", "200ms", *args)
    # Two that look up one name leave the second beyond even SIGKILL.
    daemon.wait(timed, "TIMED_OUT")
    assert daemon.ctl("run", "--", "echo", "served").out == "served\n"
    assert daemon.state_of(cancelled) == "RUNNING"
    daemon.ctl("cancel", cancelled)
    daemon.wait(cancelled, "CANCELLED")


@needs_root
def test_a_hung_home_holds_up_nobody_who_does_not_use_it(start, folder):
    daemon = start(launcher=on_hung_mount(folder / "hung"), env={"HOME": str(folder / "hung")})
    assert daemon.ctl("run", "--shell", "echo $HOME").out == f"{folder}/hung\n"


@needs_root
def test_a_hung_tmpdir_holds_up_only_tasks_that_need_a_scratch_folder(start, folder):
    daemon = start("", "--core", 2, launcher=on_hung_mount(folder / "hung"), env={"TMPDIR": str(folder / "hung")})
    stuck = daemon.api().submit(shell("true")).id
    daemon.await_state(stuck, "RUNNING")
    daemon.ctl("run", "--", "true")
    daemon.ctl("cancel", stuck)
    daemon.wait(stuck, "CANCELLED")
    daemon.process.kill()  # A stop would wait a while for the folder's removal.


def test_output_that_the_disk_does_not_take_delays_no_start_or_timeout(start, gate):
    daemon = start("", "--core", 2)
    task = daemon.shell(f"{gate.wait}; head -c 20000 /dev/zero; touch printed; sleep 300")
    segment = daemon.state / f"output/{task}.1/0"
    segment.parent.mkdir(parents=True)
    os.mkfifo(segment)  # Opening it blocks, as a frozen disk would.
    gate.open()
    eventually((daemon.folder / "printed").exists)
    daemon.ctl("run", "--timeout", "100ms", "--", "sleep", 300, status=124)
    with open(segment, "rb") as disk:
        daemon.ctl("cancel", task)
        assert len(disk.read()) > 20000
    daemon.wait(task, "CANCELLED")


def test_others_are_served_while_a_large_scratch_folder_is_removed(start, folder):
    daemon = start("", "--core", 1)
    links = "import os\nfor n in range(60000): os.link('file', str(n))"
    api = daemon.api()
    api.submit(shell(f'touch file; python3 -c "{links}"'))
    # With one worker, this runs next, and looks at once.
    looked = api.submit(shell(f"set -- {folder}/tmp/*; echo $#"), wait_for_result=True)
    assert daemon.logs(looked.id) == "2\n"
    eventually(lambda: not list((folder / "tmp").iterdir()))


def test_a_log_that_nobody_reads_stops_nothing_and_is_counted(prepare):
    daemon = prepare()
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    daemon.process = subprocess.Popen(daemon.argv, env=daemon.server_env, cwd=daemon.folder, stderr=writing)
    os.close(writing)
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    daemon.configure("x" * 100_000 + " = 1")
    for _ in range(6):
        daemon.ctl("reload", status=2)
    daemon.ctl("run", "--", "true")
    assert re.search(r"\d+ log lines were dropped", daemon.json("health")["warnings"][0])

    daemon.configure("")
    daemon.kill_server()  # The keeper logs this.
    daemon.ctl("run", "--", "true")
    daemon.configure("x" * 100_000 + " = 1")
    for _ in range(6):
        daemon.ctl("reload", status=2)
    with open(reading, "rb") as log:
        assert any(b"log lines were dropped" in line for line in log)


def test_health_notices_a_stuck_keeper(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: "the keeper has not answered" in daemon.ctl("health", status=None).out)
        daemon.ctl("health", status=1)
        standard = daemon.api().channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
        assert health.HealthCheckResponse.FromString(standard).status == health.HealthCheckResponse.NOT_SERVING
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
