"""Makes any RPC, and repeats or resumes it after a reconnect where that is safe."""

import copy
import itertools
from typing import Any, Generator

import grpc

from ._connection import Cancellation, Connection, method_for
from ._specs import new_request_id
from .v1.activity_service_pb2 import WatchChangesRequest
from .v1.daemon_service_pb2 import BackupRequest, GetHealthRequest
from .v1.pool_service_pb2 import WatchStatsRequest
from .v1.task_service_pb2 import ReadOutputRequest, SubmitTaskRequest, SubmitTasksRequest, WaitTasksRequest

MOST_IDS_PER_REQUEST = 10_000
# To make one of these twice would do its work twice, or fail although the first call worked.
_AT_MOST_ONCE = {"RetryTasks", "CreatePool", "DeletePool", "Restart", "CreateToken", "RevokeToken", "RemoveNode",
                 "CreateSchedule", "RunSchedule", "DeleteSchedule"}
_STREAMED = (BackupRequest, ReadOutputRequest, WaitTasksRequest, WatchChangesRequest, WatchStatsRequest)


def call(connection: Connection, request: Any, cancellation: Cancellation) -> Any:
    if isinstance(request, (*_STREAMED, SubmitTasksRequest)):
        raise TypeError(f"{type(request).__name__} is for a stream; use stream() or submit()")
    if isinstance(request, SubmitTaskRequest) and not request.spec.request_id:
        request = copy.deepcopy(request)
        request.spec.request_id = new_request_id()
    may_repeat = method_for(type(request))[0].name not in _AT_MOST_ONCE
    if not may_repeat:
        _await_leader(connection, cancellation)
    while True:
        link = connection.link(cancellation)
        try:
            return link.call(request, cancellation)
        except grpc.RpcError as failure:
            connection.recover(link, failure, cancellation, may_repeat)


def stream(connection: Connection, request: Any, cancellation: Cancellation) -> Generator[Any, None, None]:
    if not isinstance(request, _STREAMED):
        raise TypeError(f"{type(request).__name__} is not for a stream of responses; use call()")
    request = copy.deepcopy(request)
    if isinstance(request, WaitTasksRequest):
        return _wait(connection, request, cancellation)
    return _read(connection, request, cancellation)


def _await_leader(connection: Connection, cancellation: Cancellation) -> None:
    call(connection, GetHealthRequest(of_leader=True), cancellation)


def _read(connection: Connection, request: Any, cancellation: Cancellation) -> Generator[Any, None, None]:
    may_repeat = not isinstance(request, BackupRequest)
    if not may_repeat:
        _await_leader(connection, cancellation)
    while True:
        link = connection.link(cancellation)
        rpc = link.open("unary_stream", type(request), request, cancellation)
        try:
            for response in rpc:
                if isinstance(request, ReadOutputRequest):
                    request.attempt, request.offset = response.attempt, response.next_offset
                    request.ClearField("tail_lines")
                yield response
            return
        except grpc.RpcError as failure:
            connection.recover(link, failure, cancellation, may_repeat)
        finally:
            rpc.cancel()


def _wait(connection: Connection, request: WaitTasksRequest, cancellation: Cancellation) -> Generator[Any, None, None]:
    """A selection that was cut short is made again. After a whole one, only its ids are waited for."""
    owed = set(request.ids)
    is_selected = not request.HasField("filter")
    count = 0
    while owed or not is_selected:
        if is_selected:
            request = WaitTasksRequest(ids=itertools.islice(owed, MOST_IDS_PER_REQUEST))
        link = connection.link(cancellation)
        rpc = link.open("unary_stream", WaitTasksRequest, request, cancellation)
        try:
            for response in rpc:
                if response.HasField("selected_count"):
                    owed, count = set(), response.selected_count
                owed.update(response.selected_ids)
                is_selected = is_selected or len(owed) == count
                owed.difference_update(task.id for task in response.tasks)
                yield response
        except grpc.RpcError as failure:
            connection.recover(link, failure, cancellation)
        finally:
            rpc.cancel()
