"""Admission, policies, live changes and the two shutdowns, over the network."""

import json

import grpc
import pytest

from api import echo, error, refusal
from harness import eventually


@pytest.fixture
def saturated(start, gate):
    """Task 1 runs and task 2 is queued, which is all that the pool can hold."""
    def make(policy, config=""):
        daemon = start(config, "--core", 1, "--queue", 1, "--policy", policy)
        daemon.running(f"echo started; {gate.wait}")
        daemon.shell("true")
        return daemon
    return make


def test_the_textbook_pool(start, gate):
    daemon = start("", "--core", 2, "--max", 5, "--queue", 3, "--keep-alive", "100ms")
    for _ in range(8):
        daemon.shell(gate.wait)
    eventually(lambda: daemon.ids("--state", "running") == [1, 2, 6, 7, 8])
    assert daemon.ids("--state", "queued") == [3, 4, 5]
    assert "pool size 5, active 5, queued 3, completed 0" in daemon.ctl("submit", "--", "true", status=3).err
    gate.open()
    daemon.ctl("wait", "--all")
    eventually(lambda: daemon.count("pool_size") == 2)
    stats = daemon.pool()["stats"]
    assert [int(stats[name]) for name in ("largest_pool_size", "completed_task_count", "rejected_count")] == [5, 8, 1]


def test_abort(saturated):
    daemon = saturated("abort")
    code, details = refusal(lambda: daemon.api().submit(echo()))
    assert (code, details.reason) == (grpc.StatusCode.RESOURCE_EXHAUSTED, error.ERROR_REASON_SATURATED)
    assert (details.stats.pool_size, details.stats.queued_count) == (1, 1)
    assert daemon.ids() == [1, 2]


def test_discard(saturated):
    daemon = saturated("discard")
    done = daemon.ctl("submit", "--", "true")
    assert (done.out, daemon.state_of(3)) == ("3\n", "DISCARDED") and "will not run" in done.err
    daemon.ctl("run", "--", "true", status=125)


def test_discard_oldest_wakes_the_evicted_tasks_waiters(saturated):
    daemon = saturated("discard_oldest")
    waiter = daemon.background("wait", 2)
    daemon.await_open_calls(1)
    assert daemon.state_of(daemon.shell("true")) == "QUEUED"
    assert waiter.wait() == 1 and b"discarded" in waiter.stdout.read()


def test_caller_runs_returns_when_the_task_ends(saturated):
    daemon = saturated("caller_runs")
    task = daemon.json("submit", "--", "true")
    assert task["state"] == "TASK_STATE_SUCCEEDED" and task["worker"].startswith("caller")
    assert (daemon.count("caller_runs_count"), daemon.count("pool_size")) == (1, 1)


def test_a_caller_run_is_bounded_outlives_its_caller_and_delays_termination(saturated, gate, new_gate):
    daemon = saturated("caller_runs", "limits.max_caller_runs = 1")
    own_gate = new_gate()
    caller = daemon.background("submit", "--shell", own_gate.wait)
    eventually(lambda: daemon.ids("--state", "running") == [1, 3])
    caller.kill()
    assert "max_caller_runs" in daemon.ctl("submit", "--", "true", status=3).err
    gate.open()
    daemon.wait(2)
    daemon.ctl("shutdown")
    assert daemon.pool()["state"] == "POOL_STATE_SHUTDOWN"
    daemon.ctl("shutdown-now", "--wait")
    daemon.wait(3, "INTERRUPTED")


def test_waiting_for_room_is_first_come_first_served(saturated, gate):
    daemon = saturated("discard")
    waiting = []
    for number in range(4):
        waiting.append(daemon.background("submit", "--wait-for-room", "--", "echo", number))
        daemon.await_open_calls(number + 1)
    waiting.pop(1).kill()
    daemon.await_open_calls(3)
    code, _ = refusal(lambda: daemon.api().submit(echo(), wait_for_room=True, timeout=0.1))
    assert code == grpc.StatusCode.DEADLINE_EXCEEDED
    daemon.await_open_calls(3)
    gate.open()
    assert [int(client.stdout.read()) for client in waiting] == [3, 4, 5]
    assert daemon.ids() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("policy", ["abort", "caller_runs", "discard", "discard_oldest"])
def test_shutdown_refuses_under_any_policy_and_runs_the_queue(saturated, gate, policy):
    daemon = saturated(policy)
    in_line = daemon.background("submit", "--wait-for-room", "--", "true")
    daemon.await_open_calls(1)
    daemon.ctl("shutdown")
    assert in_line.wait() == 3
    assert refusal(lambda: daemon.api().submit(echo()))[0] == grpc.StatusCode.FAILED_PRECONDITION
    gate.open()
    assert daemon.json("shutdown", "--wait")["pools"][0]["state"] == "POOL_STATE_TERMINATED"
    assert daemon.ids("--state", "succeeded") == [1, 2]
    assert daemon.json("pool", "create", "default")["pool"]["config"]["queue"] == 1
    daemon.ctl("run", "--", "true")


def test_shutdown_now_lists_the_queue_in_order(start):
    daemon = start("", "--core", 1)
    daemon.running("echo started; sleep 300")
    waiting = daemon.shell("true", "--delay", "1h")
    low, high = daemon.shell("true"), daemon.shell("true", "--priority", 5)
    answer = daemon.json("shutdown-now", "--wait", "--exit")
    assert list(map(int, answer["cancelled_task_ids"])) == [high, low, waiting]
    assert daemon.process.wait() == 0
    daemon.start()
    assert [daemon.state_of(task) for task in (1, low)] == ["INTERRUPTED", "CANCELLED"]


def test_changes_apply_together_or_not_at_all(saturated):
    daemon = saturated("abort")
    assert "core (9)" in daemon.ctl("pool", "set", "default", "--core", 9, "--queue", 5, status=2).err
    assert "discard_oldest" in daemon.ctl("pool", "set", "default", "--policy", "discard_oldest", "--queue", 0,
                                          status=2).err
    assert daemon.pool()["config"]["queue"] == 1
    daemon.ctl("pool", "set", "default", "--core", 2, "--max", 2)
    daemon.wait(2)


def test_threads_first_and_hand_off(daemon, gate):
    daemon.ctl("pool", "create", "eager", "--core", 1, "--max", 3, "--growth", "threads_first")
    daemon.ctl("pool", "create", "direct", "--core", 0, "--max", 1, "--queue", 0)
    for _ in range(4):
        daemon.shell(gate.wait, "--pool", "eager")
    assert (daemon.count("pool_size", "eager"), daemon.count("queued_count", "eager")) == (3, 1)
    daemon.shell(gate.wait, "--pool", "direct")
    daemon.ctl("submit", "--pool", "direct", "--", "true", status=3)


def test_the_list_has_a_line_for_each_pool(daemon):
    daemon.ctl("pool", "create", "builds", "--workers", 3)
    assert [line.split()[0] for line in daemon.ctl("pool", "list").out.splitlines()] == ["POOL", "builds", "default"]
    pools = map(json.loads, daemon.ctl("--json", "pool", "list").out.splitlines())
    assert [(pool["name"], pool["config"]["core"]) for pool in pools] == [("builds", 3), ("default", 2)]


def test_pause_prestart_and_delete(daemon):
    daemon.ctl("pool", "create", "extra", "--core", 3)
    daemon.ctl("pool", "create", "extra", status=1)
    assert daemon.json("pool", "prestart", "extra")["started_count"] == 3
    daemon.ctl("pool", "pause", "extra")
    task = daemon.shell("true", "--pool", "extra")
    assert "unfinished" in daemon.ctl("pool", "delete", "extra", status=1).err
    assert daemon.state_of(task) == "QUEUED"
    daemon.ctl("pool", "resume", "extra")
    daemon.wait(task)
    daemon.ctl("pool", "delete", "extra")
    daemon.ctl("submit", "--pool", "extra", "--", "true", status=4)


def test_cancelling_a_queued_task_makes_room(saturated):
    daemon = saturated("abort")
    assert daemon.json("cancel", "--state", "queued")["cancelled_task_ids"] == ["2"]
    assert daemon.state_of(daemon.shell("true")) == "QUEUED"
