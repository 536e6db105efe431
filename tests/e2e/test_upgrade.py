"""Upgrades release 1.0 under load. `./dev check-upgrade` builds that release and runs this."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIN

OLD = Path(os.environ.get("POOLD_OLD_RELEASE", ""))  # Holds bin/ and source/.
pytestmark = pytest.mark.skipif("POOLD_OLD_RELEASE" not in os.environ, reason="is for ./dev check-upgrade")


def install(programs, folder):
    """As a package does it: each file is replaced, not written to."""
    folder.mkdir(exist_ok=True)
    for name in ("poold", "poold-server"):
        shutil.copy(programs / name, folder / "new")
        (folder / "new").rename(folder / name)


def runs_program(pid, program):
    return Path(f"/proc/{pid}/exe").read_bytes() == program.read_bytes()


@pytest.fixture
def old_daemon(prepare, folder):
    """Release 1.0 with its example handlers, driven by its own poolctl."""
    install(OLD / "bin", folder / "bin")
    (folder / "poold").symlink_to(OLD / "source/daemon/exec")
    subprocess.run(["cc", "-shared", "-fPIC", "-I.", OLD / "source/examples/plugin.c", "-o", "primes.so"],
                   cwd=folder, check=True)
    daemon = prepare(f'''kill_grace = "1s"
        pools.calls.core = 1
        handlers.primes.plugin = "primes.so"
        handlers.upper.worker = ["python3", "{OLD}/source/examples/worker.py"]''',
                     "--core", 3, "--max", 3, program=folder / "bin/poold")
    daemon._command = lambda args: [OLD / "bin/poolctl", *map(str, args)]
    return daemon.start()


def upgrade(daemon, how="restart"):
    install(BIN, daemon.folder / "bin")
    daemon.ctl("restart") if how == "restart" else daemon.kill_server()
    assert runs_program(daemon.server_pid(), BIN / "poold-server")
    assert runs_program(daemon.process.pid, OLD / "bin/poold")


def assert_handlers_work(daemon):
    assert daemon.ctl("run", "--pool", "calls", "--handler", "upper", "--payload", "abc").out == "ABC"
    assert daemon.ctl("run", "--pool", "calls", "--handler", "primes", "--payload", 100).out == "25"


@pytest.mark.parametrize("how", ["restart", "crash"])
def test_no_command_notices_the_upgrade(old_daemon, folder, gate, how):
    daemon = old_daemon
    assert_handlers_work(daemon)
    history = daemon.wait(daemon.shell("seq 20000; exit 3", "--label", "era=old"), "FAILED")
    noted = "echo $POOLD_TASK_ID >> runs"
    running = daemon.running(f"{noted}; trap 'echo signalled' HUP INT TERM; echo $$; {gate.wait}; seq 20000; echo $$")
    doomed = daemon.running(f"{noted}; echo ready; sleep 600")
    attached = daemon.background("run", "--shell", f"{noted}; echo before; {gate.wait}; echo after; exit 7")
    assert attached.stdout.readline() == b"before\n"
    queued = [daemon.shell(noted, "--request-id", f"queued-{n}") for n in range(3)]
    dependent = daemon.shell(noted, "--after", running)
    delayed = daemon.shell(noted, "--delay", "1h")
    before = {task["id"]: task["state"] for task in daemon.tasks()}
    assert {"TASK_STATE_RUNNING", "TASK_STATE_QUEUED", "TASK_STATE_WAITING"} <= set(before.values())

    upgrade(daemon, how)
    assert {task["id"]: task["state"] for task in daemon.tasks()} == before
    assert daemon.wait(history["id"], "FAILED") == history and daemon.logs(history["id"]).endswith("\n20000\n")
    assert daemon.ids("--label", "era=old") == [int(history["id"])]
    assert daemon.shell(noted, "--request-id", "queued-0") == queued[0]
    daemon.ctl("cancel", doomed)
    daemon.wait(doomed, "CANCELLED")
    gate.open()
    for task in (running, *queued, dependent):
        assert daemon.wait(task)["attempt"] == 1
    pid, *lines, same_pid = daemon.logs(running).split()
    assert (pid, lines) == (same_pid, [str(n) for n in range(1, 20001)])
    assert (attached.stdout.read(), attached.wait()) == (b"after\n", 7)
    assert daemon.state_of(delayed) == "WAITING"
    assert sorted(map(int, (folder / "runs").read_text().split())) == list(range(running, delayed))


def test_the_old_keeper_runs_new_work_until_it_is_replaced(old_daemon):
    daemon = old_daemon
    upgrade(daemon)
    assert_handlers_work(daemon)
    done = daemon.ctl("run", "--env", "WORD=set", "--shell", "echo $WORD; seq 100000 >&2; exit 5", status=5)
    assert done.out == "set\n" and done.err.count("\n") >= 100000
    daemon.ctl("run", "--", "/no/such/program", status=127)
    daemon.wait(daemon.shell("sleep 600", "--timeout", "50ms"), "TIMED_OUT")
    tasks = daemon.tasks()

    daemon.stop()
    daemon.start()
    assert runs_program(daemon.process.pid, BIN / "poold")
    assert daemon.tasks() == tasks
    assert_handlers_work(daemon)


def test_the_old_embedding_example_builds_against_the_new_libraries(daemon, folder):
    example = shutil.copytree(OLD / "source/examples/embedding", folder / "source")
    project = (example / "CMakeLists.txt").read_text()
    assert "find_package(poold " in project
    (example / "CMakeLists.txt").write_text(project.replace("find_package(poold ", "find_package(poold 1.0 "))
    for command in (["cmake", "--install", BIN.parent, "--prefix", "prefix"],
                    ["cmake", "-S", example, "-B", "example", "-G", "Ninja",
                     f"-DCMAKE_PREFIX_PATH={folder}/prefix"],
                    ["ninja", "-C", "example"]):
        subprocess.run(command, cwd=folder, check=True)
    assert subprocess.check_output(folder / "example/use_pool") == b"385\n"
    assert subprocess.check_output(folder / "example/use_client", env=daemon.env) == b"hello\n"
