"""Retries, delays, priorities and dependencies."""

import pytest

from api import echo, shell, task_service
from harness import eventually

FLAKY = "echo x >> tries; n=$(wc -l < tries); echo try $n; [ $n -ge 3 ]"


def test_retries_keep_each_attempt_and_back_off(daemon):
    done = daemon.ctl("run", "--retries", 5, "--retry-backoff", "50ms", "--shell", FLAKY)
    assert done.out == "try 1\ntry 2\ntry 3\n"
    attempts = daemon.api().tasks.GetTask(task_service.GetTaskRequest(id=1)).task.attempts
    assert [attempt.exit_code for attempt in attempts] == [1, 1, 0]
    starts = [attempt.start_time.ToMilliseconds() for attempt in attempts]
    assert starts[1] - starts[0] >= 50 and starts[2] - starts[1] >= 100
    assert daemon.logs(1, "--attempt", 2) == "try 2\n"


def test_a_pool_gives_the_default_timeout_and_retries(start):
    daemon = start("", "--timeout", "50ms", "--retries", 1)
    assert daemon.wait(daemon.shell("sleep 300", "--retry-backoff", "1ms"), "TIMED_OUT")["attempt"] == 2
    assert daemon.wait(daemon.shell("false", "--retries", 0, "--timeout", 0), "FAILED")["attempt"] == 1


def test_waiting_tasks_survive(daemon, bounce):
    flaky = daemon.shell(FLAKY, "--retries", 2, "--retry-backoff", "500ms")
    delayed = daemon.shell("true", "--delay", "1s")
    both = daemon.shell("true", "--after", f"{flaky},{delayed}")
    far_off = daemon.shell("true", "--delay", "1h")
    eventually(lambda: daemon.show(flaky)["attempt"] >= 1)
    bounce(daemon)
    daemon.wait(both)
    assert daemon.show(flaky)["attempt"] == 3 and daemon.logs(flaky, "--attempt", 1) == "try 1\n"
    assert daemon.state_of(far_off) == "WAITING"


def test_an_interrupted_attempt_is_retried_at_the_next_start(start):
    daemon = start('stop_grace = "0s"')
    task = daemon.running("echo started; [ -e again ] || { touch again; sleep 300; }", "--retries", 1,
                          "--retry-backoff", "1ms")
    eventually((daemon.folder / "again").exists)
    daemon.stop()
    assert [attempt["state"][11:] for attempt in daemon.start().wait(task)["attempts"]] == ["INTERRUPTED", "SUCCEEDED"]


def test_a_due_task_waits_for_room_ahead_of_newcomers(start, gate):
    daemon = start("", "--core", 1, "--queue", 1, "--policy", "discard_oldest")
    daemon.running(f"echo started; {gate.wait}")
    daemon.shell("true")
    due = daemon.shell("echo due >> order", "--delay", "1ms")
    eventually(lambda: "room" in daemon.show(due)["reason"])
    newcomer = daemon.background("run", "--wait-for-room", "--shell", "echo new >> order")
    daemon.await_open_calls(1)
    gate.open()
    assert newcomer.wait() == 0
    assert (daemon.folder / "order").read_text() == "due\nnew\n"


def test_discard_oldest_drops_the_oldest_of_the_lowest_priority(start):
    daemon = start("", "--queue", 3, "--policy", "discard_oldest")
    daemon.ctl("pool", "pause", "default")
    for priority in (5, -1, -1, 0):
        daemon.shell("true", f"--priority={priority}")
    assert daemon.ids("--state", "discarded") == [2]


def test_dependencies_cross_pools_and_retry_renews_them(daemon, bounce):
    daemon.ctl("pool", "create", "deploy")
    build = daemon.shell("test -e fixed")
    test = daemon.shell("true", "--after", build)
    deploy = daemon.shell("true", "--pool", "deploy", "--after", test)
    assert f"dependency {test}" in daemon.wait(deploy, "CANCELLED")["reason"]
    bounce(daemon)
    (daemon.folder / "fixed").touch()
    renewed = daemon.ctl("retry", build).out.split()
    assert [int(daemon.wait(task)["retry_of"]) for task in renewed] == [build, test, deploy]
    assert daemon.show(renewed[2])["spec"]["after"] == [renewed[1]]


def test_what_cannot_be_depended_on(daemon):
    daemon.ctl("pool", "create", "fast", "--durable", "false")
    daemon.ctl("submit", "--after", 99, "--", "true", status=4)
    fleeting = daemon.shell("true", "--pool", "fast")
    assert "not durable" in daemon.ctl("submit", "--after", fleeting, "--", "true", status=2).err


@pytest.mark.parametrize("outcome", ["SUCCEEDED", "CANCELLED"])
def test_a_chain_and_a_fan_in_of_10000(daemon, gate, outcome):
    api = daemon.api()
    head = api.submit(shell(gate.wait)).id
    chain = [head]
    for _ in range(10_000):
        chain.append(api.submit(echo(after=chain[-1:])).id)
    fan_in = api.submit(echo(after=chain[1:])).id
    daemon.kill_server()
    gate.open() if outcome == "SUCCEEDED" else daemon.ctl("cancel", head)
    daemon.wait(fan_in, outcome)
    assert daemon.count(outcome.lower() + "_count") == 10_002
