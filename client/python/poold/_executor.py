"""A concurrent.futures.Executor on a pool, and the half of it that runs in the workers."""

import base64
import concurrent.futures
import itertools
import json
import multiprocessing.spawn
import os
import sys
import time
from collections import deque
from typing import Any, Callable, Iterable, Iterator, Mapping, ParamSpec, TypeVar

from . import _encoding
from ._client import Client
from ._future import TaskFuture
from ._specs import new_request_id, spec_of
from ._stream import Stream
from .v1.task_pb2 import Call, TaskResult, TaskSpec, Worker

P = ParamSpec("P")
T = TypeVar("T")

# Enough to keep a fleet busy between round trips. The rest wait in this process, as with the standard executors.
_WINDOW = 1000
_SETUP_VARIABLE = "POOLD_EXECUTOR"

_is_importing_main = False


class Executor(concurrent.futures.Executor):
    """Runs importable functions on warm workers of this interpreter, in this folder and with this sys.path.

    At most `max_workers` calls are in the daemon at once. The options are TaskSpec's fields, such as pool and retries.
    """

    def __init__(self, max_workers: int | None = None, *, initializer: Callable[..., object] | None = None,
                 initargs: tuple[Any, ...] = (), env: Mapping[str, str] | None = None, client: Client | None = None,
                 wait_for_room: bool = True, **options: Any) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if _is_importing_main:
            raise RuntimeError('a worker imports the main module, so make the Executor under `if __name__ == "__main__":`')
        # The id keeps it from the workers of an earlier run, which may have older code.
        setup = {"id": new_request_id(), "main": _main_module()}
        if initializer is not None:
            setup["initializer"] = base64.b64encode(_encoding.encode((initializer, initargs, {}), True)).decode()
        worker = Worker(argv=[sys.executable, "-m", "poold.worker"], cwd=os.getcwd(), env={
            "PATH": os.environ.get("PATH", os.defpath), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            **(env or {}), _SETUP_VARIABLE: json.dumps(setup)})
        self._spec = spec_of(call=Call(worker=worker), **options)
        self._max_workers = max_workers
        self._stream = Stream((client or Client())._connection, wait_for_room, window=max_workers or _WINDOW)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> TaskFuture[T]:
        spec = TaskSpec()
        spec.CopyFrom(self._spec)
        spec.name = spec.name or str(getattr(fn, "__name__", ""))[:60]
        try:
            spec.call.payload = _encoding.encode((fn, args, kwargs), as_pickle=True)
        except Exception as error:
            future: TaskFuture[T] = TaskFuture(self._stream, _decode)
            future._fail(error)
            return future
        return self._stream.submit(spec, _decode)

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: float | None = None,
            chunksize: int = 1) -> Iterator[T]:
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        deadline = None if timeout is None else time.monotonic() + timeout
        rows = zip(*iterables)
        if chunksize == 1:
            return self._results(deque(self.submit(fn, *row) for row in rows), deadline)
        chunks = iter(lambda: list(itertools.islice(rows, chunksize)), [])
        return itertools.chain.from_iterable(
            self._results(deque(self.submit(_run_chunk, fn, chunk) for chunk in chunks), deadline))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._stream.refuse_more()
        if cancel_futures:
            # With the standard executors, these would have begun.
            self._stream.cancel_all(but_oldest=self._max_workers or 0)
        if wait:
            self._stream.close()

    def _results(self, futures: deque[TaskFuture[T]], deadline: float | None) -> Iterator[T]:
        """Keeps no result that it has yielded, and cancels what is left in one go."""
        try:
            while futures:
                futures[0].exception(None if deadline is None else deadline - time.monotonic())
                yield futures.popleft().result()
        finally:
            self._stream.cancel(future for future in futures if not future.done())


class Invoker:
    """In a worker. The caller's main module and initializer are run when first needed, so that a call reports their faults."""

    def __init__(self) -> None:
        if _SETUP_VARIABLE not in os.environ:
            sys.exit("usage: python3 -m poold.worker MODULE:APP")
        setup = json.loads(os.environ[_SETUP_VARIABLE])
        self._main = setup["main"]
        self._initializer = setup.get("initializer")

    def __call__(self, payload: bytes) -> Any:
        if self._initializer:
            self._run(base64.b64decode(self._initializer))
            self._initializer = None
        return self._run(payload)

    def _run(self, payload: bytes) -> Any:
        global _is_importing_main
        if self._main and b"__main__" in payload:
            _is_importing_main = True
            try:
                multiprocessing.spawn.prepare(self._main)
            finally:
                _is_importing_main = False
            self._main = None
        function, args, kwargs = _encoding.decode(payload, may_unpickle=True)
        return function(*args, **kwargs)


def _main_module() -> object:
    """Where a worker finds it, in the words of multiprocessing."""
    main = sys.modules["__main__"]
    if name := getattr(main.__spec__, "name", None):
        return {"init_main_from_name": name}
    file = getattr(main, "__file__", "")
    return {"init_main_from_path": os.path.abspath(file)} if file and os.path.isfile(file) else None


def _decode(result: TaskResult) -> Any:
    return _encoding.decode_result(result, may_unpickle=True)


def _run_chunk(function: Callable[..., T], rows: list[tuple[Any, ...]]) -> list[T]:
    return list(itertools.starmap(function, rows))
