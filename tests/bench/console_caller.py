"""console_caller.py ADDRESS WORK COUNT, with client/python on the path.

The work `ended` or `queued` adds that many calls to the default pool, which must have room for them. Otherwise it is
one of console.QUERIES, and this prints the median seconds of that many answers.
"""

import statistics
import sys
from typing import Any, Iterator

import grpc
from poold import Client
from poold.v1 import activity_service_pb2, pool_service_pb2, task_service_pb2
from poold.v1.task_service_pb2_grpc import TaskServiceStub

from .console import BATCH, QUERIES
from .programs import seconds

PER_MESSAGE = 500


def messages(count: int, first: int) -> Iterator[Any]:
    """Calls of one batch. One in each message depends on the first task, and one in ten messages has a failure."""
    call: dict[str, Any] = {"call": {"handler": "echo", "payload": b"x"}, "labels": BATCH}
    calls = task_service_pb2.SubmitTasksRequest(specs=[{**call, "after_end": [first]}] + [call] * (PER_MESSAGE - 2))
    for number in range(count // PER_MESSAGE):
        last = call if number % 10 else {"command": {"shell": f"exit {1 + number % 3}"}, "labels": BATCH}
        message = task_service_pb2.SubmitTasksRequest(specs=[last], wait_for_room=True)
        message.MergeFrom(calls)
        yield message


def fill(client: Client, address: str, count: int, is_queued: bool) -> None:
    first = client.call(task_service_pb2.SubmitTaskRequest(spec={"command": {"argv": ["true"]}}, wait_for_result=True))
    if is_queued:
        client.call(pool_service_pb2.PausePoolRequest(pool="default"))
    with grpc.insecure_channel(address) as channel:
        tasks = TaskServiceStub(channel)  # type: ignore[no-untyped-call]
        for response in tasks.SubmitTasks(messages(count, first.task.id)):
            assert response.receipts[-1].id, response.receipts[-1].error.message
    for update in client.stream(pool_service_pb2.WatchStatsRequest(pool="default")):
        stats = update.pools[0].stats
        if is_queued or stats.queued_count + stats.active_count + stats.waiting_count == 0:
            return


def ask(client: Client, method: str, fields: dict[str, Any]) -> None:
    """A list is read until it has a whole page."""
    (request,) = (getattr(module, method + "Request")(**fields)
                  for module in (activity_service_pb2, pool_service_pb2, task_service_pb2)
                  if hasattr(module, method + "Request"))
    response = client.call(request)
    while method == "ListTasks" and response.next_page_token and len(response.tasks) < 100:
        request.page_token, response.next_page_token = response.next_page_token, ""
        response.MergeFrom(client.call(request))


def main(address: str, work: str, count: int) -> None:
    with Client(address) as client:
        if work in QUERIES:
            print(statistics.median(seconds(lambda: ask(client, *QUERIES[work])) for _ in range(count)))
        else:
            fill(client, address, count, {"ended": False, "queued": True}[work])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
