"""Warm workers that hold resources. No GPU is real."""

import os
import random
import signal

import pytest

from harness import ROOT, children, eventually, is_alive

# The example's protocol loop, around a function that does as its payload says. While the file
# `stubborn` exists, a worker that is told to leave says so and stays, as if slow to free its device.
PROGRAM = f"""
import os, signal, sys, time
sys.dont_write_bytecode = True
sys.path.insert(0, "{ROOT}/examples")
import worker
if os.path.exists("broken"):
    sys.exit("no model")
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try:
    worker.serve(lambda payload: str(eval(payload)).encode())
finally:
    open(f"leaving-{{os.getpid()}}", "w").close()
    while os.path.exists("stubborn"):
        time.sleep(0.01)
"""


@pytest.fixture
def with_workers(start, folder):
    """Has the handlers a and b, which have the same settings."""
    def make(settings="resources = {gpus = 1}", gpus=1, core=4, more=""):
        (folder / "program.py").write_text(PROGRAM)
        handlers = "".join(f'[handlers.{name}]\nworker = ["python3", "program.py"]\n{settings}\n' for name in "ab")
        return start(f'kill_grace = "5m"\n[resources]\ncpus = 4\ngpus = {gpus}\n{handlers}{more}', "--core", core)

    return make


def call(daemon, code, *options, handler="a"):
    return daemon.ctl("run", "--handler", handler, "--payload", code, *options).out


def pid(daemon, *options, handler="a"):
    return int(call(daemon, "os.getpid()", *options, handler=handler))


def workers(daemon):
    return children(daemon.process.pid) - {daemon.server_pid()}


def test_a_worker_has_its_calls_variables_and_stays_warm(with_workers):
    daemon = with_workers("resources = {gpus = 1, cpus = 2}", more="[pools.default]\nresources = {cpus = 3, mem = '1GiB'}")
    names = ["CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "POOLD_RESOURCE_MEM"]
    assert call(daemon, f"[os.environ[name] for name in {names}]") == str(["0", "2", str(1 << 30)])
    assert len({pid(daemon) for _ in range(5)}) == 1
    assert call(daemon, f"[os.environ[name] for name in {names[:2]}]", "--gpus", 0, "--cpus", 1) == str(["", "1"])


def test_calls_at_once_get_workers_on_different_devices(with_workers, gate):
    daemon = with_workers(gpus=2)
    code = f"os.system('echo $CUDA_VISIBLE_DEVICES; {gate.wait}')"
    calls = [daemon.submit("--handler", "a", "--payload", code) for _ in range(2)]
    assert [eventually(lambda: daemon.ctl("logs", task).err) for task in calls] == ["0\n", "1\n"]
    gate.open()


def test_workers_with_other_grants_stay_only_within_the_pools_size(with_workers):
    daemon = with_workers("", core=2)
    one, two = pid(daemon, "--cpus", 1), pid(daemon, "--cpus", 2)
    assert one != two and (pid(daemon, "--cpus", 1), pid(daemon, "--cpus", 2)) == (one, two)
    for cpus in (3, 4, 0.5, 1.5):
        latest = pid(daemon, "--cpus", cpus)
    eventually(lambda: len(workers(daemon)) == 2)
    assert latest in workers(daemon)
    daemon.ctl("pool", "set", "default", "--core", 1, "--max", 1)
    eventually(lambda: len(workers(daemon)) == 1)


@pytest.mark.parametrize("kind", ["command", "handler", "pool"])
def test_an_idle_worker_is_gone_before_another_starts_on_its_device(with_workers, folder, kind):
    daemon = with_workers(more="[pools.other]")
    idle = pid(daemon)
    (folder / "stubborn").touch()
    check = ["--payload", f"os.path.exists('/proc/{idle}') and 1 / 0"]
    task = daemon.submit(*{"command": ["--gpus", 0.25, "--shell", f"! test -e /proc/{idle}"],
                           "handler": ["--handler", "b", *check],
                           "pool": ["--handler", "a", "--pool", "other", *check]}[kind])
    eventually((folder / f"leaving-{idle}").exists)
    daemon.ctl("run", "--", "true")
    assert workers(daemon) == {idle} and daemon.state_of(task) == "RUNNING"
    (folder / "stubborn").unlink()
    daemon.wait(task)


def test_only_as_many_workers_leave_as_are_in_the_way(with_workers):
    daemon = with_workers("resources = {gpus = 0.25}")
    a, b = pid(daemon), pid(daemon, handler="b")
    daemon.ctl("run", "--gpus", 0.5, "--", "true")
    assert is_alive(a) and is_alive(b)
    daemon.ctl("run", "--gpus", 0.75, "--", "true")
    assert not is_alive(a) and pid(daemon, handler="b") == b


@pytest.mark.parametrize("work", [["--gpus", 1, "--", "true"], ["--handler", "b", "--payload", "1"]], ids=["command", "call"])
def test_a_task_can_be_cancelled_while_a_worker_leaves_for_it(with_workers, folder, work):
    daemon = with_workers()
    idle = pid(daemon)
    (folder / "stubborn").touch()
    task = daemon.submit(*work)
    eventually((folder / f"leaving-{idle}").exists)
    daemon.ctl("cancel", task)
    daemon.wait(task, "CANCELLED")
    later = daemon.submit("--gpus", 1, "--shell", f"! test -e /proc/{idle}")
    (folder / "stubborn").unlink()
    daemon.wait(later)
    assert workers(daemon) == set()


def test_a_command_that_outlives_the_server_still_counts_on_its_device(with_workers, gate):
    daemon = with_workers("resources = {gpus = 0.5}")
    daemon.running(f"echo began; {gate.wait}", "--gpus", 0.5)
    daemon.kill_server()
    a = pid(daemon)
    pid(daemon, handler="b")
    assert not is_alive(a)
    gate.open()


def test_prestart_warms_no_device(with_workers):
    daemon = with_workers(core=2, more='[handlers.c]\nworker = ["python3", "program.py"]\nresources = {cpus = 1}')
    daemon.ctl("pool", "prestart", "default")
    warm = workers(daemon)
    assert len(warm) == 2 and pid(daemon, handler="c") in warm


def test_a_reload_never_puts_two_workers_on_one_device(with_workers):
    daemon = with_workers()
    old = pid(daemon)
    daemon.ctl("reload")
    assert call(daemon, f"os.path.exists('/proc/{old}')") == "False"


def test_a_worker_that_dies_frees_its_device(with_workers):
    daemon = with_workers()
    old = pid(daemon)
    os.kill(old, signal.SIGKILL)
    eventually(lambda: not is_alive(old))
    assert pid(daemon) != old


def test_a_call_keeps_its_device_through_the_start_grace(with_workers, folder):
    daemon = with_workers('resources = {gpus = 1}\nstart_grace = "5m"')
    (folder / "broken").touch()
    task = daemon.submit("--handler", "a", "--payload", "1")
    eventually(lambda: "no model" in str(daemon.json("health").get("warnings")))
    (folder / "broken").unlink()
    assert len(daemon.wait(task)["attempts"]) == 1


def test_two_handlers_stay_warm_on_two_devices(with_workers):
    daemon = with_workers(gpus=2)
    assert len({pid(daemon, handler=handler) for handler in "ababab"}) == 2


# Fails if the shares of the live processes on this one's device, its own among them, are above 1.
# `share` is in quarters. A worker writes its file at its first call, and never removes it.
AUDIT = """
import glob, os

def audit(share):
    device = os.environ["CUDA_VISIBLE_DEVICES"]
    open(f"on_{device}_{share}_{os.getpid()}", "w").close()
    users = [name.split("_") for name in glob.glob(f"on_{device}_*")]
    assert sum(int(share) for _, _, share, pid in users if os.path.exists(f"/proc/{pid}")) <= 4, users
"""


def test_no_device_is_ever_overfilled_by_a_mix_of_calls_commands_and_reloads(with_workers, folder):
    (folder / "audit.py").write_text(AUDIT)
    daemon = with_workers("", gpus=2, core=6, more="[pools.other]\ncore = 3")
    choose = random.Random(1).choice
    tasks = []
    for number in range(90):
        share = choose([1, 2, 2, 4])
        code = f"__import__('audit').audit({share})"
        work = choose([["--handler", "a", "--payload", code], ["--handler", "b", "--payload", code],
                       ["--", "python3", "-c", code]])
        tasks.append(daemon.submit("--pool", choose(["default", "other"]), "--gpus", share / 4, *work))
        if number % 30 == 15:
            daemon.ctl("reload")
    daemon.ctl("wait", *tasks)
