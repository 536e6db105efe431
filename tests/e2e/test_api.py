"""The gRPC interface as a program in another language meets it."""

import grpc
import pytest

from api import echo, error, health, pool_service, refusal, shell, task, task_service
from harness import eventually, proc_status


@pytest.mark.parametrize("durable", ["true", "false"])
def test_a_stream_returns_every_result(start, durable):
    api = start("", "--queue", 50, "--durable", durable).api()
    receipts, results = api.stream((echo(b"%d" % n) for n in range(5000)), wait_for_room=True, wait_for_result=True)
    payloads = {receipt.id: b"%d" % receipt.index for receipt in receipts}
    assert len(payloads) == 5000
    assert {result.id: result.result for result in results} == payloads


def test_a_bad_spec_fails_alone(daemon):
    receipts, _ = daemon.api().stream([echo(), task.TaskSpec(), echo(pool="absent"), shell("a\0b"), echo()])
    reasons = [receipt.error.reason for receipt in sorted(receipts, key=lambda receipt: receipt.index)]
    assert reasons == [0, error.ERROR_REASON_INVALID_REQUEST, error.ERROR_REASON_NOT_FOUND,
                       error.ERROR_REASON_INVALID_REQUEST, 0]


def test_a_string_that_is_not_utf8_is_refused_by_name(daemon):
    request = task_service.SubmitTaskRequest(spec={"command": {"argv": ["?"]}}).SerializeToString()
    submit = daemon.api().channel.unary_unary("/poold.v1.TaskService/SubmitTask")
    code, details = refusal(lambda: submit(request.replace(b"?", b"\xff")))
    assert code == grpc.StatusCode.INVALID_ARGUMENT and "argv" in details.message


def test_lists_are_paged_across_memory_and_disk(daemon):
    daemon.ctl("pool", "create", "fast", "--durable", "false")
    api = daemon.api()
    ids = api.submit_all(echo(pool=["default", "fast"][n % 2], labels={"third": str(n % 3)}) for n in range(300))
    request = task_service.ListTasksRequest(page_size=7, filter={"labels": {"third": "0"}})
    listed = []
    while True:
        page = api.tasks.ListTasks(request)
        listed += [item.id for item in page.tasks]
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
    assert listed == ids[::3]
    assert daemon.ids("--pool", "fast", "--limit", 2) == ids[1:4:2]
    assert daemon.ids("--last", 2) == ids[-2:]
    request.page_token = "nonsense"
    assert refusal(lambda: api.tasks.ListTasks(request))[0] == grpc.StatusCode.INVALID_ARGUMENT


def test_pages_fit_a_default_client(daemon):
    daemon.api().submit_all(echo(labels={"big": "x" * 500_000}) for _ in range(20))
    plain = type(daemon.api())(grpc.insecure_channel(daemon.address))
    assert plain.tasks.ListTasks(task_service.ListTasksRequest()).next_page_token


def test_open_waits_cost_no_threads_and_end_with_their_client(daemon, gate):
    held = daemon.running(f"echo started; {gate.wait}")
    server = daemon.server_pid()
    threads = int(proc_status(server)["Threads"])
    api = daemon.api()
    waits = [api.open_wait(held) for _ in range(3000)]
    daemon.await_open_calls(3000)
    assert int(proc_status(server)["Threads"]) < threads + 5
    for wait in waits[1000:]:
        wait.cancel()
    daemon.await_open_calls(1000)
    gate.open()
    assert {next(wait).tasks[0].state for wait in waits[:1000]} == {task.TASK_STATE_SUCCEEDED}


def test_statistics_as_a_stream(daemon):
    updates = daemon.api().pools.WatchStats(pool_service.WatchStatsRequest(interval={"nanos": 10_000_000}))
    assert next(updates).pools[0].stats.completed_task_count == 0
    daemon.ctl("run", "--", "true")
    eventually(lambda: next(updates).pools[0].stats.run_time.p50.nanos > 0)
    updates.cancel()


def test_standard_health_and_reflection(daemon):
    channel = daemon.api().channel
    answer = health.HealthCheckResponse.FromString(channel.unary_unary("/grpc.health.v1.Health/Check")(b""))
    assert answer.status == answer.SERVING
    for version in ("v1", "v1alpha"):
        assert "SubmitTask" in daemon.api().reflected_methods(version)["poold.v1.TaskService"]
    assert refusal(lambda: channel.unary_unary("/poold.v1.TaskService/Later")(b""))[0] == grpc.StatusCode.UNIMPLEMENTED
