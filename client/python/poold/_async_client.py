"""The client for asyncio. Tasks share Client's streams; any other RPC waits on a thread of its own."""

import asyncio
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, AsyncGenerator, AsyncIterator, Iterator

from google.protobuf.message import Message

from . import _rpcs
from ._client import Client, completed, has_whole_output, require_exit
from ._connection import Cancellation
from ._future import TaskFuture, require_success, wait_for
from ._specs import Argv, command
from .v1.task_pb2 import OutputChunk, Task, TaskFilter, TaskResult, TaskSpec
from .v1.task_service_pb2 import CancelTasksRequest, GetTaskRequest, ListTasksRequest, ReadOutputRequest


class AsyncClient:
    """Has Client's methods, and never blocks the event loop. Cancelling an await leaves the task alone, except in run()."""

    def __init__(self, address: str | None = None, *, ca_cert: str | os.PathLike[str] | None = None,
                 token: str | None = None, context: str | None = None, reconnect_for: float = 60) -> None:
        self._client = Client(address, ca_cert=ca_cert, token=token, context=context, reconnect_for=reconnect_for)

    async def submit(self, spec: TaskSpec, *, wait_for_room: bool = True) -> TaskFuture[TaskResult]:
        """Returns once the task has been accepted. Await the future for its result."""
        future = self._client._submit(self._client._prepared(spec), require_success, wait_for_room, may_block=False)
        await wait_for(future.accepted)
        return future

    def future(self, task_id: int) -> TaskFuture[TaskResult]:
        return self._client.future(task_id)

    async def run(self, argv: Argv = (), *, check: bool = False, **options: Any) -> subprocess.CompletedProcess[bytes]:
        spec = self._client._prepared(command(argv, **options))
        future = self._client._submit(spec, require_exit, may_block=False)
        try:
            result = await future
        except asyncio.CancelledError:
            await asyncio.to_thread(self._client._stop, future)
            raise
        output = list(result.output) if has_whole_output(result) else [chunk async for chunk in self.output(result.id)]
        return completed(spec, result, output, check)

    async def get(self, task_id: int) -> Task:
        task: Task = (await self.call(GetTaskRequest(id=task_id))).task
        return task

    async def tasks(self, **conditions: Any) -> AsyncIterator[Task]:
        request = ListTasksRequest(filter=TaskFilter(**conditions), page_size=1000)
        while True:
            page = await self.call(request)
            for task in page.tasks:
                yield task
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def cancel(self, *task_ids: int) -> list[int]:
        return list((await self.call(CancelTasksRequest(ids=task_ids))).cancelled_task_ids) if task_ids else []

    async def output(self, task_id: int, *, follow: bool = False) -> AsyncIterator[OutputChunk]:
        async for response in self.stream(ReadOutputRequest(id=task_id, follow=follow)):
            for chunk in response.chunks:
                yield chunk

    async def call(self, request: Message) -> Any:
        with _operation() as (thread, cancellation):
            return await wait_for(thread.submit(_rpcs.call, self._client._connection, request, cancellation))

    async def stream(self, request: Message) -> AsyncGenerator[Any, None]:
        with _operation() as (thread, cancellation):
            responses = _rpcs.stream(self._client._connection, request, cancellation)
            while (response := await wait_for(thread.submit(lambda: next(responses, None)))) is not None:
                yield response

    async def close(self) -> None:
        await asyncio.to_thread(self._client.close)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@contextmanager
def _operation() -> Iterator[tuple[ThreadPoolExecutor, Cancellation]]:
    """Not the loop's own executor, which a few long waits would fill."""
    thread, cancellation = ThreadPoolExecutor(1, "poold"), Cancellation()
    try:
        yield thread, cancellation
    finally:
        cancellation.cancel()
        thread.shutdown(wait=False)
