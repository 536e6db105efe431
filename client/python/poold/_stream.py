"""Sends many tasks on one SubmitTasks call, each exactly once, and settles their futures."""

import atexit
import itertools
import logging
import threading
import weakref
from collections import OrderedDict
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, TypeVar

import grpc

from . import _rpcs
from ._connection import Cancellation, Connection, claim_process, is_forked, refuse_after_fork
from ._errors import Error
from ._future import Decode, TaskFuture
from ._specs import new_request_ids
from .v1 import error_pb2
from .v1.task_pb2 import TaskSpec
from .v1.task_service_pb2 import CancelTasksRequest, ReadOutputRequest, SubmitTasksRequest, SubmitTasksResponse

T = TypeVar("T")

_SPECS_PER_MESSAGE = 250
_MESSAGE_BYTES = 1 << 20
_MOST_UNANSWERED = 10_000
# An idle call ends, so that a client that nobody closes leaves no thread behind.
_IDLE_SECONDS = 5
# For a receipt that cancel() needs. One that takes longer is waiting for room.
_PATIENCE_FOR_RECEIPT = 1

_log = logging.getLogger("poold")
_open_streams: "weakref.WeakSet[Stream]" = weakref.WeakSet()


@dataclass(slots=True)
class _Submission:
    future: TaskFuture[Any]
    spec: TaskSpec
    was_sent: bool = False


class Stream:
    """Thread-safe. Its own thread reads, and one of gRPC's runs _requests().

    Whoever takes a future out of the three tables settles it, after releasing the lock. With a `window`, only that many
    tasks are unfinished in the daemon, the rest wait here, and closing waits for them all.
    """

    def __init__(self, connection: Connection, wait_for_room: bool, window: int | None = None) -> None:
        self._connection = connection
        self._wait_for_room = wait_for_room
        self._window = window
        self._cancellation = Cancellation()
        lock = threading.RLock()
        self._has_work = threading.Condition(lock)
        self._has_progressed = threading.Condition(lock)
        # Guarded by the lock.
        self._request_ids = new_request_ids()
        self._unsent: OrderedDict[TaskFuture[Any], _Submission] = OrderedDict()
        self._unanswered: dict[int, _Submission] = {}  # By position in the present call.
        self._awaited: dict[int, list[TaskFuture[Any]]] = {}  # By id, which unique tasks share.
        self._to_watch: list[int] = []
        self._call_number = 0
        self._reader: threading.Thread | None = None
        self._is_closed = False
        _open_streams.add(self)

    def submit(self, spec: TaskSpec, decode: Decode[T], may_block: bool = True) -> TaskFuture[T]:
        """Takes over the spec. Without a window, it blocks while too many tasks await their receipts."""
        claim_process()
        future = TaskFuture(self, decode)
        with self._has_work:
            if may_block and self._window is None and threading.current_thread() is not self._reader:
                self._has_progressed.wait_for(lambda: len(self._unsent) + len(self._unanswered) < _MOST_UNANSWERED)
            self._require_open()
            spec.request_id = spec.request_id or next(self._request_ids)
            self._unsent[future] = _Submission(future, spec)
            self._wake()
        return future

    def watch(self, task_id: int, decode: Decode[T]) -> TaskFuture[T]:
        claim_process()
        SubmitTasksRequest(watch_ids=[task_id])  # Raises here for what is no id.
        future = TaskFuture(self, decode)
        future.accepted.set_result(task_id)
        with self._has_work:
            self._require_open()
            self._awaited.setdefault(task_id, []).append(future)
            self._to_watch.append(task_id)
            self._wake()
        return future

    def cancel(self, futures: Iterable[TaskFuture[Any]]) -> None:
        """Cancels those that are not running. Each that goes makes room for one that has no receipt yet."""
        sent, withdrawn = [], []
        with self._has_work:
            for future in futures:
                if future in self._unsent and not self._unsent[future].was_sent:
                    withdrawn.append(self._unsent.pop(future).future)
                else:
                    sent.append(future)
            self._has_progressed.notify_all()
        for future in withdrawn:
            future._mark_cancelled()
        by_receipt = {future.accepted: future for future in sent}
        receipts = set(by_receipt)
        while receipts:
            answered, receipts = wait(receipts, _PATIENCE_FOR_RECEIPT, FIRST_COMPLETED)
            if not answered:
                return
            accepted = [by_receipt[receipt] for receipt in answered if not receipt.exception()]
            cancelled = set(self._cancel_ids([future.id for future in accepted]))
            # The reader may have taken their results first, and not have settled them yet.
            for future in accepted:
                if future.id in cancelled:
                    future._mark_cancelled()

    def cancel_all(self, but_oldest: int) -> None:
        with self._has_work:
            futures = self._futures()
        self.cancel(futures[but_oldest:])

    def refuse_more(self) -> None:
        refuse_after_fork()
        with self._has_work:
            self._is_closed = True
            self._has_work.notify()

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until every task has been accepted or, with a window, has ended."""
        with self._has_work:
            return self._has_progressed.wait_for(
                self._is_idle if self._window else lambda: not self._unsent and not self._unanswered, timeout)

    def close(self) -> None:
        self.refuse_more()
        reader = self._reader
        if reader is None or reader is threading.current_thread():
            return
        self.flush()
        if self._window is None:
            self._cancellation.cancel()
        reader.join()

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def _wake(self) -> None:
        if self._reader is None:
            self._reader = threading.Thread(target=self._read_all, name="poold", daemon=True)
            self._reader.start()
        elif self._room() > 0:
            self._has_work.notify()

    def _room(self) -> int:
        if self._window is None:
            return _SPECS_PER_MESSAGE
        return min(_SPECS_PER_MESSAGE, self._window - len(self._unanswered) - len(self._awaited))

    def _is_idle(self) -> bool:
        return not (self._unsent or self._unanswered or self._awaited)

    def _futures(self) -> list[TaskFuture[Any]]:
        return [*itertools.chain.from_iterable(self._awaited.values()),
                *(one.future for one in self._unanswered.values()), *self._unsent]

    def _cancel_ids(self, ids: list[int]) -> list[int]:
        """Returns those that the daemon cancelled."""
        all_cancelled = []
        for start in range(0, len(ids), _rpcs.MOST_IDS_PER_REQUEST):
            request = CancelTasksRequest(ids=ids[start:start + _rpcs.MOST_IDS_PER_REQUEST], spare_running=True)
            try:
                cancelled = _rpcs.call(self._connection, request, Cancellation()).cancelled_task_ids
            except Error as error:
                if error.reason != "NOT_FOUND":
                    raise
                # One has ended and left the history, which refuses the whole request.
                if len(request.ids) > 1:
                    for task_id in request.ids:
                        all_cancelled += self._cancel_ids([task_id])
                continue
            with self._has_work:
                futures = [future for task_id in cancelled for future in self._awaited.pop(task_id, ())]
                self._has_work.notify()
                self._has_progressed.notify_all()
            for future in futures:
                future._mark_cancelled()
            all_cancelled += cancelled
        return all_cancelled

    def _read_all(self) -> None:
        while True:
            with self._has_work:
                if self._is_idle():
                    self._reader = None
                    return
            try:
                self._converse()
            except Exception as error:
                if not (isinstance(error, Error) and error.reason == "NOT_PERMITTED" and self._drop_forbidden_watches()):
                    self._give_up(error)

    def _converse(self) -> None:
        link = self._connection.link(self._cancellation)
        with self._has_work:
            self._to_watch = list(self._awaited)
        rpc = link.open("stream_stream", SubmitTasksRequest, self._requests(self._call_number), self._cancellation)
        try:
            for response in rpc:
                self._take(response)
        except grpc.RpcError as failure:
            self._connection.recover(link, failure, self._cancellation)
        finally:
            rpc.cancel()
            with self._has_work:
                self._call_number += 1
                while self._unanswered:
                    _, submission = self._unanswered.popitem()
                    self._unsent[submission.future] = submission
                    self._unsent.move_to_end(submission.future, last=False)
                self._has_work.notify_all()

    def _requests(self, call_number: int) -> Iterator[SubmitTasksRequest]:
        positions = itertools.count()
        while True:
            with self._has_work:
                has_idled = False
                while call_number == self._call_number and not (self._to_watch or (self._unsent and self._room() > 0)):
                    if self._is_idle() and (has_idled or self._is_closed):
                        return
                    has_idled = not self._has_work.wait(_IDLE_SECONDS)
                if call_number != self._call_number:
                    return
                request = self._next_request(positions)
            yield request

    def _next_request(self, positions: Iterator[int]) -> SubmitTasksRequest:
        request = SubmitTasksRequest(wait_for_room=self._wait_for_room, wait_for_result=True,
                                     watch_ids=self._to_watch[:_rpcs.MOST_IDS_PER_REQUEST])
        del self._to_watch[:_rpcs.MOST_IDS_PER_REQUEST]
        size = 0
        for submission in list(itertools.islice(self._unsent.values(), max(self._room(), 0))):
            size += submission.spec.ByteSize()
            if size > _MESSAGE_BYTES and request.specs:
                break
            del self._unsent[submission.future]
            submission.was_sent = True
            request.specs.append(submission.spec)
            self._unanswered[next(positions)] = submission
        return request

    def _take(self, response: SubmitTasksResponse) -> None:
        receipts = list(response.receipts)
        with self._has_work:
            answered = [self._unanswered.pop(receipt.index).future for receipt in receipts]
            for receipt, future in zip(receipts, answered):
                if receipt.id:
                    self._awaited.setdefault(receipt.id, []).append(future)
            ended = [(result, self._awaited.pop(result.id, ())) for result in response.results]
            if self._unsent or self._is_closed:
                self._has_work.notify()
            self._has_progressed.notify_all()
        remarks = set()
        for receipt, future in zip(receipts, answered):
            if receipt.id:
                future.accepted.set_result(receipt.id)
            else:
                future._fail(Error(receipt.error))
            remarks.add(receipt.warning if receipt.id else f"a task was refused: {receipt.error.message}")
        # Nobody may be looking at the futures.
        for remark in remarks - {""}:
            _log.warning("%s", remark)
        for result, futures in ended:
            for future in futures:
                future._finish(result)

    def _drop_forbidden_watches(self) -> bool:
        """To watch another owner's task ends the whole call. To read its output needs the same right."""
        with self._has_work:
            ids = list(self._awaited)
        forbidden = {}
        for task_id in ids:
            try:
                list(_rpcs.stream(self._connection, ReadOutputRequest(id=task_id, tail_lines=0), self._cancellation))
            except Error as error:
                if error.reason == "NOT_PERMITTED":
                    forbidden[task_id] = error
        for task_id, refusal in forbidden.items():
            with self._has_work:
                futures = self._awaited.pop(task_id, [])
            for future in futures:
                future._fail(refusal)
        return bool(forbidden)

    def _give_up(self, error: Exception) -> None:
        with self._has_work:
            if isinstance(error, Error) and error.reason == "TOO_LARGE" and self._unsent:
                # A message past the limit ends the call. It had one spec, and the others can go on.
                largest = max(self._unsent.values(), key=lambda one: int(one.spec.ByteSize()))
                futures, unaccepted = [self._unsent.pop(largest.future).future], 1
            else:
                futures, unaccepted = self._futures(), len(self._unsent)
                self._unsent.clear()
                self._awaited.clear()
                if self._is_closed and self._window is None and not unaccepted:
                    error = Error(error_pb2.Error(message="the client was closed; the task goes on"))
            self._has_progressed.notify_all()
        if unaccepted:
            _log.warning("%d of the tasks got no receipt: %s", unaccepted, error)
        for future in futures:
            future._fail(error)


def flush_all(timeout: float | None = None) -> bool:
    return not _open_streams or is_forked() or all(stream.flush(timeout) for stream in list(_open_streams))


# The standard executors' hook. Unlike atexit it runs while threads can still start, and in multiprocessing's children.
with suppress(RuntimeError):  # The interpreter is past that point.
    threading._register_atexit(flush_all)  # type: ignore[attr-defined]


@atexit.register
def _close_all() -> None:
    if not is_forked():
        for stream in list(_open_streams):
            stream.close()
