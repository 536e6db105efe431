"""Deploying, watching and stopping warm workers."""

import pytest

from api import task
from harness import ROOT, children, eventually, is_alive

# The example's protocol loop, around a function that does as its payload says.
PROGRAM = """
import os, signal, sys, threading, time
sys.dont_write_bytecode = True
sys.path.insert(0, "{root}/examples")
import worker
{top}
worker.serve(lambda payload: str(eval(payload)).encode())
"""
BAD_IMPORT = "import no_such_module"


@pytest.fixture
def deploy(folder):
    def write(top):
        (folder / "next.py").write_text(PROGRAM.format(root=ROOT, top=top))
        (folder / "next.py").rename(folder / "program.py")

    return write


@pytest.fixture
def with_worker(start, deploy):
    def make(top="version = 1", settings="", core=1):
        deploy(top)
        return start(f'kill_grace = "5m"\n[handlers.py]\nworker = ["python3", "program.py"]\n{settings}', "--core", core)

    return make


def call(daemon, code):
    return daemon.ctl("run", "--handler", "py", "--payload", code).out


def submit(daemon, code, *options):
    return daemon.submit("--handler", "py", "--payload", code, *options)


def in_flight(daemon, gate):
    """A call that has begun, and returns its worker's version once the gate opens."""
    made = submit(daemon, f"os.system('echo began; {gate.wait}') or version")
    eventually(lambda: daemon.ctl("logs", made).err)
    return made


def warnings(daemon):
    return "\n".join(daemon.json("health").get("warnings", []))


def test_old_workers_serve_on_through_a_bad_deploy(with_worker, deploy):
    daemon = with_worker()
    pid = call(daemon, "os.getpid()")
    deploy(BAD_IMPORT)
    assert "no_such_module" in daemon.ctl("reload").err
    assert "no_such_module" in warnings(daemon) and "no_such_module" in daemon.log()
    assert [call(daemon, "os.getpid()") for _ in range(5)] == [pid] * 5
    deploy("version = 2")
    assert daemon.ctl("reload").err == ""
    assert call(daemon, "version") == "2" and warnings(daemon) == ""
    eventually(lambda: not is_alive(int(pid)))


def test_old_workers_serve_until_a_slow_new_one_is_ready(with_worker, deploy, gate, folder):
    daemon = with_worker()
    call(daemon, "version")
    deploy(f"os.system('touch loading; {gate.wait}')\nversion = 2")
    reload = daemon.background("reload")
    eventually((folder / "loading").exists)
    assert call(daemon, "version") == "1"
    gate.open()
    assert reload.wait() == 0
    eventually(lambda: call(daemon, "version") == "2")


def test_calls_stay_queued_for_the_start_grace(with_worker, deploy):
    daemon = with_worker(BAD_IMPORT, 'start_grace = "1h"', core=2)
    calls = [submit(daemon, "version") for _ in range(4)]
    eventually(lambda: "no_such_module" in warnings(daemon) and daemon.ids("--state", "queued") == calls)
    assert "no_such_module" in daemon.ctl("pool", "prestart", "default").err
    assert daemon.ctl("run", "--", "echo", "passes them").out == "passes them\n"
    deploy("version = 2")
    assert [daemon.wait(made)["attempt"] for made in calls] == [1] * 4
    assert warnings(daemon) == ""


def test_calls_fail_when_the_start_grace_is_over(with_worker):
    daemon = with_worker(BAD_IMPORT, 'start_grace = "200ms"')
    made = submit(daemon, "version")
    assert "could not start" in daemon.wait(made, "FAILED")["reason"]
    assert "no_such_module" in daemon.ctl("logs", made).err


def test_a_reload_replaces_each_worker_as_it_finishes(with_worker, deploy, gate):
    daemon = with_worker(core=2)
    busy = in_flight(daemon, gate)
    idle = int(call(daemon, "os.getpid()"))
    deploy("version = 2")
    daemon.ctl("reload")
    eventually(lambda: not is_alive(idle))
    assert call(daemon, "version") == "2"
    gate.open()
    assert daemon.wait(busy)["attempt"] == 1 and daemon.logs(busy) == "1"
    assert {call(daemon, "version") for _ in range(4)} == {"2"}


def test_a_reload_adds_only_one_worker_while_the_old_ones_are_busy(with_worker, gate):
    daemon = with_worker(core=4)

    def workers():
        return children(daemon.process.pid) - {daemon.server_pid()}

    for _ in range(4):
        in_flight(daemon, gate)
    old = workers()
    daemon.ctl("reload")  # It returns once no worker is starting.
    assert len(workers() - old) == 1
    gate.open()
    eventually(lambda: len(workers()) == 4 and not workers() & old)


def test_a_restart_waits_for_calls_in_flight_and_says_so(with_worker, deploy, gate):
    daemon = with_worker(core=2)
    busy, server = in_flight(daemon, gate), daemon.server_pid()
    deploy("version = 2")
    restart = daemon.background("restart")
    assert b"waiting for calls in flight" in restart.stderr.readline()
    held = submit(daemon, "version")
    daemon.ctl("run", "--", "sleep", 1.5)  # Commands are served, and this outlasts the grace of other calls.
    assert (daemon.server_pid(), daemon.state_of(busy), daemon.state_of(held)) == (server, "RUNNING", "QUEUED")
    gate.open()
    assert restart.wait() == 0 and daemon.server_pid() != server
    assert [daemon.wait(made)["attempt"] for made in (busy, held)] == [1, 1]
    assert [daemon.logs(made) for made in (busy, held)] == ["1", "2"]


def test_no_call_fails_under_reloads_and_restarts(with_worker):
    daemon = with_worker(core=2)
    daemon.api().submit_all([task.TaskSpec(call={"handler": "py", "payload": b"time.sleep(0.005)"})] * 400)
    for verb in ("reload", "restart", "reload", "reload", "restart"):
        daemon.ctl(verb)
    daemon.ctl("wait", "--all")
    assert [(made["state"], made["attempt"]) for made in daemon.tasks()] == [("TASK_STATE_SUCCEEDED", 1)] * 400


def test_output_is_live_and_outlasts_a_crash(with_worker, new_gate):
    daemon = with_worker()
    gates = [new_gate() for _ in range(3)]
    made = submit(daemon, "os.system('" + "; ".join(f"echo {n}; {gate.wait}" for n, gate in enumerate(gates)) + "')")
    follower = daemon.background("logs", "-f", made)
    for number, gate in enumerate(gates):
        assert follower.stderr.readline() == b"%d\n" % number
        if gate is not gates[-1]:
            gate.open()
    daemon.kill_server()
    daemon.wait(made, "INTERRUPTED")
    assert daemon.ctl("logs", made).err.startswith("0\n1\n2\n")


def test_output_that_nobody_follows_reaches_the_disk(with_worker, gate):
    daemon = with_worker()
    made = submit(daemon, f"os.system('echo unread; {gate.wait}')")
    eventually(lambda: any(path.is_file() and b"unread" in path.read_bytes() for path in daemon.state.glob("output/**/*")))
    daemon.kill_server()
    daemon.wait(made, "INTERRUPTED")
    assert daemon.ctl("logs", made).err.startswith("unread\n")


def test_a_worker_can_print_much_while_starting_and_idle(with_worker, gate, folder):
    daemon = with_worker(f"""
def chatter():
    os.system("{gate.wait}; head -c 8M /dev/zero; touch chattered")
os.system("head -c 8M /dev/zero")
threading.Thread(target=chatter).start()""")
    assert daemon.ctl("pool", "prestart", "default").err == ""
    pid = call(daemon, "os.getpid()")
    gate.open()
    eventually((folder / "chattered").exists)
    assert call(daemon, "os.getpid()") == pid


@pytest.mark.parametrize("pause", ["pass", "select.select([3], [], [])", "time.sleep(os.getpid() % 10 / 5000)"],
                         ids=["at-once", "with-a-call-unread", "at-any-moment"])
def test_a_worker_that_ends_between_calls_fails_none(start, folder, pause):
    (folder / "once.py").write_text(f"""
import os, select, time
os.write(3, b"R" + (1).to_bytes(8, "big") + bytes(4))
os.write(3, b"O" + os.read(3, 13)[1:])
{pause}
os._exit(0)""")
    daemon = start('handlers.once.worker = ["python3", "-S", "once.py"]', "--core", 2)
    _, results = daemon.api().stream([task.TaskSpec(call={"handler": "once"})] * 40, wait_for_result=True)
    assert [(result.state, result.reason) for result in results] == [(task.TASK_STATE_SUCCEEDED, "")] * 40


@pytest.mark.parametrize("state", ["CANCELLED", "TIMED_OUT"])
def test_a_stopped_worker_can_clean_up(with_worker, gate, folder, state):
    daemon = with_worker(f"""
def clean_up(*_):
    os.system("touch told; {gate.wait}; echo cleaned")
    sys.exit()
signal.signal(signal.SIGTERM, clean_up)""")
    call(daemon, "1")
    made = submit(daemon, "print('began', flush=True) or [time.sleep(0.01) for _ in range(30000)]",
                  "--timeout", "300ms" if state == "TIMED_OUT" else "0s")
    if state == "CANCELLED":
        eventually(lambda: daemon.ctl("logs", made).err)
        daemon.ctl("cancel", made)
    eventually((folder / "told").exists)
    assert daemon.state_of(made) == "RUNNING"
    gate.open()
    daemon.wait(made, state)
    assert "cleaned\n" in daemon.ctl("logs", made).err


def test_a_worker_that_ignores_sigterm_is_killed(start, deploy, gate):
    deploy("signal.signal(signal.SIGTERM, signal.SIG_IGN)\nversion = 1")
    daemon = start('kill_grace = "100ms"\nhandlers.py.worker = ["python3", "program.py"]', "--core", 1)
    pid = int(call(daemon, "os.getpid()"))
    made = in_flight(daemon, gate)
    daemon.ctl("cancel", made)
    daemon.wait(made, "CANCELLED")
    assert not is_alive(pid)
