"""The client for threads."""

import copy
import os
import subprocess
import threading
from typing import Any, Generator, Iterable, Iterator, TypeVar

from google.protobuf.message import Message

from . import _destination, _rpcs
from ._connection import Cancellation, Connection, refuse_after_fork
from ._errors import TaskFailed
from ._future import Decode, TaskFuture, require_success
from ._specs import Argv, command
from ._stream import Stream
from .v1 import task_pb2
from .v1.task_pb2 import OutputChunk, Task, TaskFilter, TaskResult, TaskSpec
from .v1.task_service_pb2 import CancelTasksRequest, GetTaskRequest, ListTasksRequest, ReadOutputRequest

T = TypeVar("T")


class Client:
    """Thread-safe. It connects when it is first used, and keeps trying for `reconnect_for` seconds after a restart."""

    def __init__(self, address: str | None = None, *, ca_cert: str | os.PathLike[str] | None = None,
                 token: str | None = None, context: str | None = None, reconnect_for: float = 60) -> None:
        self._connection = Connection(_destination.find(address, ca_cert, token, context), reconnect_for)
        self._lock = threading.Lock()
        self._streams: dict[object, Stream] = {}
        self._is_closed = False

    def submit(self, spec: TaskSpec, *, wait_for_room: bool = True) -> TaskFuture[TaskResult]:
        """The future raises TaskFailed unless the task succeeds. Without `wait_for_room`, a full pool's policy applies."""
        return self._submit(self._prepared(spec), require_success, wait_for_room)

    def future(self, task_id: int) -> TaskFuture[TaskResult]:
        """The future of a task that was submitted earlier, by any process."""
        return self._watch(task_id, require_success)

    def run(self, argv: Argv = (), *, check: bool = False, **options: Any) -> subprocess.CompletedProcess[bytes]:
        """Like subprocess.run() with capture_output. Takes the options of command(). Ctrl-C cancels the task."""
        spec = self._prepared(command(argv, **options))
        future = self._submit(spec, require_exit)
        try:
            result = future.result()
        except KeyboardInterrupt:
            self._stop(future)
            raise
        return completed(spec, result, result.output if has_whole_output(result) else self.output(result.id), check)

    def get(self, task_id: int) -> Task:
        task: Task = self.call(GetTaskRequest(id=task_id)).task
        return task

    def tasks(self, **conditions: Any) -> Iterator[Task]:
        """Those that meet the conditions, which are TaskFilter's fields, in order of id."""
        request = ListTasksRequest(filter=TaskFilter(**conditions), page_size=1000)
        while True:
            page = self.call(request)
            yield from page.tasks
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def cancel(self, *task_ids: int) -> list[int]:
        """Stops running tasks too. Returns the ids of those that had not ended."""
        return list(self.call(CancelTasksRequest(ids=task_ids)).cancelled_task_ids) if task_ids else []

    def output(self, task_id: int, *, follow: bool = False) -> Iterator[OutputChunk]:
        """Of the latest attempt, and with `follow` until the task has ended."""
        for response in self.stream(ReadOutputRequest(id=task_id, follow=follow)):
            yield from response.chunks

    def call(self, request: Message) -> Any:
        """Makes the RPC that takes this request, such as a GetStatsRequest, and returns its response."""
        return _rpcs.call(self._connection, request, Cancellation())

    def stream(self, request: Message) -> Generator[Any, None, None]:
        """The responses to a request for a stream, such as a WaitTasksRequest or a WatchChangesRequest."""
        return _rpcs.stream(self._connection, request, Cancellation())

    def close(self) -> None:
        """Waits until what was submitted has been accepted. Those tasks go on, but their futures raise."""
        refuse_after_fork()
        with self._lock:
            self._is_closed = True
        for stream in self._streams.values():
            stream.close()
        self._connection.disconnect()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop(self, future: TaskFuture[Any]) -> None:
        """One that is still waiting for room is cancelled as soon as it has an id."""
        if not future.cancel():
            future.accepted.add_done_callback(lambda receipt: receipt.exception() or self.cancel(receipt.result()))

    def _prepared(self, spec: TaskSpec) -> TaskSpec:
        spec = copy.deepcopy(spec)
        if spec.HasField("command") and self._connection.destination.runs_commands_as_caller():
            work = spec.command
            if not (work.cwd or work.put or work.get):
                work.cwd = os.getcwd()
            if "PATH" not in work.env and "PATH" in os.environ:
                work.env["PATH"] = os.environ["PATH"]
        return spec

    def _submit(self, spec: TaskSpec, decode: Decode[T], wait_for_room: bool = True,
                may_block: bool = True) -> TaskFuture[T]:
        # The server stops reading a stream whose tasks wait for room, so each pool has its own.
        lane = (spec.pool or ("default of", spec.call.handler)) if wait_for_room else None
        return self._stream(lane).submit(spec, decode, may_block)

    def _watch(self, task_id: int, decode: Decode[T]) -> TaskFuture[T]:
        return self._stream(None).watch(task_id, decode)

    def _stream(self, lane: object) -> Stream:
        refuse_after_fork()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the client is closed")
            if lane not in self._streams:
                self._streams[lane] = Stream(self._connection, wait_for_room=lane is not None)
            return self._streams[lane]


def require_exit(result: TaskResult) -> TaskResult:
    """A command that ran and failed is no error to run(), as it is none to subprocess."""
    has_exited = not result.start_failure and (result.exit_code != 0 or result.signal != 0)
    if result.state != task_pb2.TASK_STATE_SUCCEEDED and not (result.state == task_pb2.TASK_STATE_FAILED and has_exited):
        raise TaskFailed(result)
    return result


def has_whole_output(result: TaskResult) -> bool:
    return sum(len(chunk.data) for chunk in result.output) == result.output_bytes


def completed(spec: TaskSpec, result: TaskResult, output: Iterable[OutputChunk],
              check: bool) -> subprocess.CompletedProcess[bytes]:
    chunks = list(output)
    stdout, stderr = (b"".join(chunk.data for chunk in chunks if chunk.stream == stream)
                      for stream in (task_pb2.OUTPUT_STREAM_STDOUT, task_pb2.OUTPUT_STREAM_STDERR))
    process = subprocess.CompletedProcess(spec.command.shell or list(spec.command.argv),
                                          -result.signal or result.exit_code, stdout, stderr)
    if check:
        process.check_returncode()
    return process
