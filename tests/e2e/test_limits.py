"""Each limit refuses by name, in a daemon whose memory is capped."""

import grpc
import pytest

from api import echo, refusal, task_service
from harness import CAP


@pytest.fixture
def capped(start):
    return lambda config="", *flags: start(config, "--core", 1, *flags, launcher=CAP)


def test_payload_and_input(capped):
    daemon = capped()
    api = daemon.api()
    assert len(api.submit(echo(bytes(16 << 20)), wait_for_result=True).result) == 16 << 20
    assert "limits.max_payload_bytes" in refusal(lambda: api.submit(echo(bytes((16 << 20) + 1))))[1].message
    assert refusal(lambda: api.submit(echo(bytes(100 << 20))))[0] == grpc.StatusCode.RESOURCE_EXHAUSTED
    for args in (["submit", "--stdin", "/dev/zero", "--", "cat"], ["batch", "/dev/zero"],
                 ["submit", "--handler", "echo", "--payload-file", "/dev/zero"]):
        client = daemon.background(*args, launcher=CAP)
        assert client.wait() == 2 and b"limits.max_payload_bytes" in client.stderr.read()
    assert daemon.ids() == [1]


@pytest.mark.parametrize("spec, setting", [
    (lambda: echo(labels={"big": "x" * (1 << 20)}), "max_spec_bytes"),
    (lambda: echo(after=range(1, 10_002)), "max_dependencies"),
])
def test_the_size_of_a_spec(capped, spec, setting):
    assert "limits." + setting in refusal(lambda: capped().api().submit(spec()))[1].message


@pytest.mark.parametrize("setting, value, options", [
    ("max_unfinished_tasks", 2, []),
    ("max_unfinished_bytes", 2500, []),
    ("max_waiting_tasks", 2, ["--delay", "1h"]),
])
def test_unfinished_tasks(capped, setting, value, options):
    daemon = capped(f"limits.{setting} = {value}")
    daemon.ctl("pool", "pause", "default")
    submit = ["submit", "--handler", "echo", "--payload", "x" * 1000, *options]
    for _ in range(2):
        daemon.ctl(*submit)
    assert "limits." + setting in daemon.ctl(*submit, status=3).err
    daemon.ctl("cancel", 1)
    daemon.ctl(*submit)


def test_those_who_wait_for_room_count_against_the_bytes(capped):
    daemon = capped("limits.max_unfinished_bytes = 1500", "--queue", 0)
    daemon.ctl("pool", "pause", "default")
    submit = ["submit", "--wait-for-room", "--handler", "echo", "--payload", "x" * 1000]
    first = daemon.background(*submit)
    daemon.await_open_calls(1)
    assert "limits.max_unfinished_bytes" in daemon.ctl(*submit, status=3).err
    daemon.ctl("pool", "resume", "default")
    assert first.wait() == 0


def test_pools_and_workers(capped):
    daemon = capped("limits.max_pools = 2")
    assert "limits.max_workers" in daemon.ctl("pool", "create", "huge", "--max", 5000, status=2).err
    daemon.ctl("pool", "create", "second")
    assert "limits.max_pools" in daemon.ctl("pool", "create", "third", status=3).err


def test_open_calls_leave_an_admin_able_to_act(capped):
    daemon = capped("limits.max_open_calls = 5")
    task = daemon.shell("true", "--delay", "1h")
    waits = [daemon.api().open_wait(task) for _ in range(5)]
    daemon.await_open_calls(5)
    assert "limits.max_open_calls" in daemon.ctl("wait", task, status=3).err
    daemon.ctl("shutdown-now")
    assert [next(wait).tasks[0].id for wait in waits] == [task] * 5


def test_output(capped):
    daemon = capped('limits.max_output_bytes = "1MiB"')
    task = daemon.shell("head -c 1G /dev/zero")
    daemon.wait(task)
    read = daemon.ctl("logs", task)
    assert len(read.stdout) <= 1 << 20 and "output limit" in read.err


def test_items_in_one_request(capped):
    api = capped().api()
    assert "at most 10000" in refusal(lambda: next(api.open_wait(*range(10_001))))[1].message
    request = task_service.SubmitTasksRequest(specs=[echo()] * 10_001)
    assert "at most 10000" in refusal(lambda: next(api.tasks.SubmitTasks(iter([request]))))[1].message


def test_a_request_of_countless_empty_items_is_not_unpacked(capped):
    daemon = capped()
    server = daemon.server_pid()
    submit = daemon.api().channel.stream_stream("/poold.v1.TaskService/SubmitTasks")
    assert "at most" in refusal(lambda: next(submit(iter([b"\x0a\x00" * (30 << 20)]))))[1].message
    assert daemon.server_pid() == server
