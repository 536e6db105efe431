"""poold.Executor, on a daemon that has no file."""

import concurrent.futures
import math
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import pytest

import poold
import python_tasks as tasks
from api import PYTHON_PACKAGE
from harness import PATIENCE, eventually

# These start `python -c "from concurrent.futures import NAME"`, and expect a call's output on its stdout.
NOT_FOR_OTHER_EXECUTORS = {"test_interpreter_shutdown", "test_submit_after_interpreter_shutdown", "test_hang_gh83386"}


def cpython(module, name):
    """From CPython's tests of executors, which were one module until Python 3.12."""
    return pkgutil.resolve_name(f"test.test_concurrent_futures{'.' + module if sys.version_info >= (3, 12) else ''}:{name}")


@pytest.fixture
def daemon(start, monkeypatch):
    made = start("", "--workers", 5, "--keep-alive", "10m")
    monkeypatch.setenv("POOLD_ADDR", made.address)
    return made


@pytest.mark.parametrize("module, group", [("executor", "ExecutorTest"), ("test_shutdown", "ExecutorShutdownTest"),
                                           ("test_wait", "WaitTests"), ("test_as_completed", "AsCompletedTests")])
def test_cpythons_own_tests(daemon, monkeypatch, folder, module, group):
    class Case(cpython(module, group), cpython("util", "ExecutorMixin"), unittest.TestCase):
        executor_type = poold.Executor
        executor_kwargs = {"initializer": cpython("executor", "mul"), "initargs": (0, 0)}

        def create_event(self):
            return tasks.Event(Path(tempfile.mkdtemp(dir=folder), "is-set"))

    # Some allow a call only a second, which a busy machine may spend on starting a worker. So they share warm ones.
    monkeypatch.setattr(poold._executor, "new_request_id", str)
    with poold.Executor(**Case.executor_kwargs) as executor:
        eventually(lambda: len({f.result() for f in [executor.submit(os.getpid) for _ in range(200)]}) == 5)
    names = set(unittest.TestLoader().getTestCaseNames(Case)) - NOT_FOR_OTHER_EXECUTORS
    result = unittest.TestResult()
    unittest.TestSuite(map(Case, sorted(names))).run(result)
    assert result.testsRun == len(names) >= 3 and not result.skipped
    assert result.wasSuccessful(), "".join(text for _, text in result.errors + result.failures)


def test_futures_are_cancelled_on_return_even_if_their_results_overtake_the_answer(daemon, monkeypatch):
    daemon.ctl("pool", "pause", "default")
    executor = poold.Executor()
    futures = [executor.submit(abs, number) for number in range(5)]
    is_settling, may_go_on, call = threading.Event(), threading.Event(), poold._rpcs.call
    for future in futures:
        assert future.id
        future.add_done_callback(lambda _: is_settling.is_set() or is_settling.set() or may_go_on.wait(PATIENCE))

    def call_with_late_answer(*args):
        answer = call(*args)
        assert is_settling.wait(PATIENCE)
        return answer

    monkeypatch.setattr(poold._rpcs, "call", call_with_late_answer)
    executor.shutdown(wait=False, cancel_futures=True)
    not_done = concurrent.futures.wait(futures, timeout=0).not_done
    may_go_on.set()
    assert not not_done


@pytest.mark.parametrize("max_workers", [None, 2])
def test_wait_and_as_completed_see_what_shutdown_cancelled(daemon, gate, folder, max_workers):
    executor = poold.Executor(max_workers)
    futures = [executor.submit(tasks.pass_gate, folder / "gate-0") for _ in range(1500)]
    running = max_workers or 5
    eventually(lambda: len(daemon.ids("--state", "running")) == running)
    executor.shutdown(wait=False, cancel_futures=True)
    assert concurrent.futures.wait(futures, timeout=0).not_done == set(futures[:running])
    gate.open()
    assert len(list(concurrent.futures.as_completed(futures))) == 1500
    assert sum(not future.cancelled() and future.result() > 0 for future in futures) == running
    assert daemon.json("health")["unfinished_task_count"] == "0"


def test_a_call_that_goes_wrong_fails_alone(daemon):
    with poold.Executor(1) as executor:
        with pytest.raises(poold.TaskFailed, match="worker"):
            executor.submit(os._exit, 3).result()
        assert "local object" in str(executor.submit(lambda: 1).exception())
        assert "pickle" in str(executor.submit(open, os.devnull).exception())
        assert isinstance(executor.submit(tasks.throw, "locked").exception(), tasks.Locked)
        assert executor.submit(sys.exit, 4).exception().code == 4
        assert executor.submit(math.factorial, 5).result() == 120


def test_a_long_map_is_never_rejected_and_keeps_the_daemon_small(daemon):
    count = int(os.environ.get("POOLD_MAP_ITEMS", 10_000))
    daemon.ctl("pool", "create", "fast", "--workers", 2, "--queue", 2000, "--durable", "false")
    daemon.ctl("pool", "create", "tight", "--workers", 1, "--queue", 1)
    daemon.ctl("pool", "pause", "fast")
    with poold.Executor(pool="fast") as executor:
        results = executor.map(abs, range(-count, 0))
        eventually(lambda: daemon.count("queued_count", "fast") == 1000)
        daemon.ctl("pool", "resume", "fast")
        assert list(results) == list(range(count, 0, -1))
    with poold.Executor(pool="tight") as executor:
        assert list(executor.map(abs, range(100))) == list(range(100))
    assert daemon.count("rejected_count", "fast") == daemon.count("rejected_count", "tight") == 0


def test_a_map_that_times_out_cancels_the_rest_however_small_the_queue(daemon, gate, folder):
    daemon.ctl("pool", "create", "tight", "--workers", 1, "--queue", 5)
    with poold.Executor(pool="tight") as executor:
        results = executor.map(tasks.pass_gate, [folder / "gate-0"] * 500, timeout=0)
        eventually(lambda: daemon.count("queued_count", "tight") == 5)
        with pytest.raises(TimeoutError):
            next(results)
        gate.open()
    assert len(daemon.ids("--state", "succeeded", "--limit", 500)) < 250


def test_it_is_only_for_callers_who_may_run_commands(daemon):
    def outcome(role):
        token = daemon.ctl("token", "create", role, "--role", role).out
        with poold.Executor(client=poold.Client(token=token)) as executor:
            return executor.submit(abs, -1).exception()

    assert "--allow-commands" in str(outcome("submitter"))
    assert outcome("admin") is None


def test_a_script_uses_its_own_functions_and_waits_for_them_at_exit(daemon, folder):
    def run_script(factor, guard='__name__ == "__main__"'):
        (folder / "script.py").write_text(f"""
import dataclasses, pathlib, poold
@dataclasses.dataclass
class Box: value: int
def set_up(number):
    global offset
    offset = number
def scale(box): return Box({factor} * box.value + offset)
if {guard}:
    executor = poold.Executor(initializer=set_up, initargs=(1,))
    print(executor.submit(scale, Box(10)).result(), end="")
    executor.submit(pathlib.Path("last-{factor}").touch)
""")
        done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True,
                              env={**daemon.env, "PYTHONPATH": PYTHON_PACKAGE}, timeout=PATIENCE)
        return done.stdout + done.stderr

    for factor in (2, 3):
        assert run_script(factor) == f"Box(value={10 * factor + 1})" and (folder / f"last-{factor}").exists()
    assert 'under `if __name__ == "__main__":`' in run_script(4, guard="True")


@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest", "caller_runs"])
def test_its_futures_under_each_policy(start, gate, policy):
    daemon = start("", "--workers", 1, "--queue", 1, "--policy", policy)
    daemon.running(f"echo up; {gate.wait}")
    with poold.Client(daemon.address) as client, poold.Executor(client=client, wait_for_room=False) as executor:
        first, second = (executor.submit(math.factorial, n) for n in (3, 4))
        surplus = next(concurrent.futures.as_completed([first, second]))
        gate.open()
        assert surplus is (first if policy == "discard_oldest" else second)
        if policy == "caller_runs":
            assert surplus.result() == 24
        else:
            assert surplus.exception().reason == "SATURATED" if policy == "abort" else surplus.exception().state == "DISCARDED"
        assert second.result() == 24 if surplus is first else first.result() == 6
