"""Clients that do not read, and tasks that are gone, hold a bounded amount of memory."""

import os

import grpc
import pytest

from api import Api, echo, task, task_service
from harness import ROOT, eventually, memory, threads_named

pytestmark = pytest.mark.unsanitized
MIB = 1 << 20


def with_small_window(daemon):
    """A client whose own buffers take next to nothing off the daemon's hands."""
    return Api(grpc.insecure_channel(daemon.address, [
        ("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024), ("grpc.max_receive_message_length", -1)]))


def test_stalled_readers_of_output(daemon):
    made = daemon.shell("head -c 8M /dev/zero")
    daemon.wait(made)
    server, api = daemon.server_pid(), with_small_window(daemon)
    # As on a busy machine, the thread that sends falls behind those that read.
    [sender] = threads_named(server, "rpc")
    os.setpriority(os.PRIO_PROCESS, sender, os.nice(0) + 10)
    before = memory(server)
    readers = [api.tasks.ReadOutput(task_service.ReadOutputRequest(id=made)) for _ in range(500)]
    for reader in readers:
        reader.initial_metadata()  # It comes with the first message.
    assert len(daemon.ctl("logs", made).stdout) == 8 * MIB
    assert memory(server, "VmHWM") - before < 100 * MIB
    assert sum(len(chunk.data) for message in readers[-1] for chunk in message.chunks) == 8 * MIB


def test_a_stream_that_does_not_read_its_results(start, folder):
    (folder / "large.py").write_text(f"""
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, "{ROOT}/examples")
import worker
worker.serve(lambda _: bytes({MIB}))""")
    daemon = start('handlers.large.worker = ["python3", "large.py"]', "--core", 1)
    server, count = daemon.server_pid(), 250
    before = memory(server)
    request = task_service.SubmitTasksRequest(specs=[task.TaskSpec(call={"handler": "large"})] * count, wait_for_result=True)
    api = with_small_window(daemon)
    stream = api.tasks.SubmitTasks(iter([request]))
    eventually(lambda: int(daemon.pool()["stats"]["stored"]["succeeded_count"]) == count)
    assert memory(server) - before < 130 * MIB
    results = {result.id: len(result.result) for message in stream for result in message.results}
    assert results == {made: MIB for made in range(1, count + 1)}


def test_delayed_tasks_that_are_cancelled_behind_a_blocked_one(start):
    daemon = start('retention.max_memory_bytes = "1MiB"', "--durable", "false", "--queue", 0)
    daemon.ctl("pool", "pause", "default")
    server, api = daemon.server_pid(), daemon.api()
    head = api.submit(echo(delay={"nanos": 1000})).id
    before = memory(server)
    for _ in range(30):
        ids = [api.submit(echo(bytes(MIB), delay=delay)).id for delay in [{"nanos": 1000}, {"seconds": 3600}] * 5]
        assert len(api.tasks.CancelTasks(task_service.CancelTasksRequest(ids=ids)).cancelled_task_ids) == 10
    assert memory(server) - before < 80 * MIB
    daemon.ctl("pool", "resume", "default")
    daemon.wait(head)
