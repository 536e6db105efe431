"""The future of one task."""

import asyncio
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Callable, Generator, Iterable, Protocol, TypeVar

from ._connection import refuse_after_fork
from ._errors import Error, TaskFailed
from .v1 import error_pb2, task_pb2

T = TypeVar("T")
Decode = Callable[[task_pb2.TaskResult], T]

_notifying = threading.Lock()  # Guards each future's _has_notified.


class Canceller(Protocol):
    def cancel(self, futures: Iterable["TaskFuture[Any]"]) -> None: ...


class TaskFuture(Future[T]):
    """A concurrent.futures.Future that has its task's id, and can be awaited.

    Callbacks run on the thread that reads results, so they must not wait for another task or its id.
    """

    def __init__(self, canceller: Canceller, decode: Decode[T]) -> None:
        super().__init__()
        self._canceller = canceller
        self._decode = decode
        self._has_notified = False
        self.accepted: Future[int] = Future()
        self.accepted.set_running_or_notify_cancel()  # So that nobody can cancel it.

    @property
    def id(self) -> int:
        """Waits until the daemon has accepted the task, and raises if it has not."""
        refuse_after_fork()
        return self.accepted.result()

    def result(self, timeout: float | None = None) -> T:
        refuse_after_fork()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        refuse_after_fork()
        return super().exception(timeout)

    def cancel(self) -> bool:
        """Cancels the task unless it is running. This asks the daemon, if the task has been sent."""
        refuse_after_fork()
        if not self.done():
            self._canceller.cancel([self])
        return self.cancelled()

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        def guarded(future: Future[T]) -> None:
            try:
                fn(future)
            except (SystemExit, asyncio.CancelledError) as error:  # These would end the thread that reads results.
                raise RuntimeError("a callback was cut short") from error

        super().add_done_callback(guarded)

    def __await__(self) -> Generator[Any, None, T]:
        return wait_for(self).__await__()

    def _finish(self, result: task_pb2.TaskResult) -> None:
        if result.state == task_pb2.TASK_STATE_CANCELLED:
            return self._mark_cancelled()
        if result.state == task_pb2.TASK_STATE_UNSPECIFIED:
            return self._fail(Error(error_pb2.Error(reason=error_pb2.ERROR_REASON_NOT_FOUND,
                                                    message=f"the daemon does not know task {result.id}")))
        try:
            value = self._decode(result)
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(value)

    def _fail(self, error: BaseException) -> None:
        if not self.accepted.done():
            self.accepted.set_exception(error)
        with suppress(InvalidStateError):  # Another thread has just cancelled it.
            self.set_exception(error)

    def _mark_cancelled(self) -> None:
        """The thread that cancels and the one that reads results may both call this."""
        if not self.accepted.done():
            self.accepted.set_exception(Error(error_pb2.Error(message="the task was cancelled before it was sent")))
        if not super().cancel():
            return
        with _notifying:
            if not self._has_notified:
                self._has_notified = True
                self.set_running_or_notify_cancel()  # Only this wakes wait() and as_completed().


def require_success(result: task_pb2.TaskResult) -> task_pb2.TaskResult:
    if result.state != task_pb2.TASK_STATE_SUCCEEDED:
        raise TaskFailed(result)
    return result


async def wait_for(future: Future[T]) -> T:
    """Unlike asyncio.wrap_future(), it leaves the future alone if the waiter is cancelled."""
    loop = asyncio.get_running_loop()
    is_done = asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(is_done.set)

    refuse_after_fork()
    if not future.done():
        future.add_done_callback(wake)
        await is_done.wait()
    return future.result()
