"""Waiting for the tasks that a filter selects."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api import echo, refusal, shell, task_service
from harness import PATIENCE


def test_wait_all_misses_no_call_that_leaves_the_history(start):
    daemon = start("", "--durable", "false", "--queue", "unbounded")
    daemon.ctl("pool", "pause", "default")
    daemon.api().submit_all([echo()] * 200_000)
    waiter = daemon.background("wait", "--all")
    daemon.await_open_calls(1)
    daemon.ctl("pool", "resume", "default")
    assert waiter.communicate()[0] == b"200000 tasks ended: 200000 succeeded\n" and waiter.returncode == 0


@pytest.mark.parametrize("selection", [["--all"], ["--pool", "default"], ["--label", "a=b"], ["--state", "queued"]])
def test_a_failure_counts_though_it_has_left_the_history(start, selection):
    daemon = start("retention.max_memory_tasks = 10", "--durable", "false", "--core", 1, "--queue", "unbounded")
    daemon.ctl("pool", "pause", "default")
    calls = [echo(labels={"a": "b"})] * 11_000
    failing = daemon.api().submit_all([*calls, shell("exit 3", labels={"a": "b"}), *calls[:100]])[len(calls)]
    waiter = daemon.background("wait", *selection)
    daemon.await_open_calls(1)
    daemon.ctl("cancel", 1)
    assert waiter.stdout.readline().startswith(b"1 cancelled")
    daemon.ctl("pool", "resume", "default")
    assert waiter.stdout.read().decode().splitlines() == [
        f"{failing} failed: exited with code 3", "11101 tasks ended: 11099 succeeded, 2 did not"]
    assert waiter.wait() == 1
    daemon.ctl("show", failing, status=4)


def test_a_wait_carries_on_with_what_it_is_owed_after_a_reconnect(daemon):
    first, second, third = (daemon.shell("true", "--delay", "1h") for _ in range(3))
    waiter = daemon.background("wait", "--all")
    daemon.await_open_calls(1)
    daemon.ctl("cancel", first)
    assert waiter.stdout.readline() == b"1 cancelled\n"
    waiter.send_signal(signal.SIGSTOP)
    daemon.kill_server()
    daemon.ctl("cancel", second)  # A new selection would not have it.
    waiter.send_signal(signal.SIGCONT)
    assert waiter.stdout.readline() == b"2 cancelled\n"
    daemon.ctl("cancel", third)
    assert waiter.stdout.read() == b"3 cancelled\n3 tasks ended: 0 succeeded, 3 did not\n"
    assert waiter.wait() == 1


def test_tasks_that_a_crash_lost_are_no_success(start):
    daemon = start("", "--durable", "false")
    first, _ = (daemon.shell("true", "--delay", "1h") for _ in range(2))
    waiter = daemon.background("wait", "--all")
    daemon.await_open_calls(1)
    daemon.ctl("cancel", first)
    assert waiter.stdout.readline()
    daemon.kill_server()
    assert waiter.wait() == 4


def test_a_label_counts_each_task_once_while_they_end(start):
    daemon = start("", "--core", 1)
    daemon.api().submit_all([shell("true", labels={"a": "b"})] * 300)
    assert daemon.ctl("wait", "--label", "a=b").out == "300 tasks ended: 300 succeeded\n"
    assert daemon.ctl("wait", "--label", "a=b", "--timeout", "0s").out == "300 tasks ended: 300 succeeded\n"


def test_the_selection_comes_before_any_task(daemon):
    api = daemon.api()
    api.submit(echo(labels={"a": "b"}), wait_for_result=True)
    ids = api.submit_all(echo(labels={"a": label}, delay={"seconds": 3600}) for label in "bcb")
    request = task_service.WaitTasksRequest(filter={"labels": {"a": "b"}})
    stream = api.tasks.WaitTasks(request)
    first = next(stream)
    assert (first.selected_count, list(first.selected_ids), list(first.tasks)) == (2, ids[::2], [])
    daemon.ctl("cancel", "--all")
    assert sorted(task.id for message in stream for task in message.tasks) == ids[::2]
    (only,) = api.tasks.WaitTasks(request)
    assert only.HasField("selected_count") and only.selected_count == 0
    request.ids.append(1)
    assert refusal(lambda: next(api.tasks.WaitTasks(request)))[0] == grpc.StatusCode.INVALID_ARGUMENT


class WithoutWaitFilter(grpc.GenericRpcHandler):
    """Passes calls on to a daemon, less the field that release 1.0 does not know."""

    def __init__(self, channel):
        self.channel = channel
        self.waits_by_id = threading.Event()

    def service(self, details):
        def forward(request, _):
            if details.method.endswith("/WaitTasks"):
                ids = task_service.WaitTasksRequest.FromString(request).ids
                if ids:
                    self.waits_by_id.set()
                request = task_service.WaitTasksRequest(ids=ids).SerializeToString()
            yield from self.channel.unary_stream(details.method)(request)

        return grpc.unary_stream_rpc_method_handler(forward)


def test_an_older_daemon_is_not_taken_for_an_idle_one(daemon, folder):
    proxy = WithoutWaitFilter(daemon.api().channel)
    older = grpc.server(ThreadPoolExecutor(2), [proxy])
    address = f"unix:{folder}/older.sock"
    older.add_insecure_port(address)
    older.start()
    try:
        task = daemon.shell("true", "--delay", "1h")
        waiter = daemon.background("--addr", address, "wait", "--all")
        assert proxy.waits_by_id.wait(PATIENCE)
        daemon.ctl("cancel", task)
        assert waiter.stdout.read() == b"1 cancelled\n1 task ended: 0 succeeded, 1 did not\n" and waiter.wait() == 1
    finally:
        older.stop(0).wait()
