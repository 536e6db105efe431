"""python3 -m poold.worker MODULE:APP serves an App's functions as a warm worker. Without one, it serves an Executor."""

import asyncio
import functools
import importlib
import os
import pickle
import socket
import stat
import struct
import sys
import threading
import traceback
from contextlib import suppress
from types import CoroutineType
from typing import Any, Callable

from . import _attempt, _encoding
from ._app import App
from ._errors import Fail, Retry
from ._executor import Invoker
from ._stream import flush_all

_USAGE = """poold starts its workers itself. Put this in its configuration file, and run 'poolctl reload':

[handlers.NAME]
worker = ["python3", "-m", "poold.worker", "MODULE:APP"]"""
_CHANNEL = 3  # The descriptor of the socket to the daemon.
_PROTOCOL_VERSION = 2
_HEADER = struct.Struct("!cQI")  # Kind, task id, length of the body.
_LONGEST_TEXT = 1000
# It holds a slot meanwhile, which may be the one that would make room.
_PATIENCE_FOR_SUBMISSIONS = 60


class _Worker:
    def __init__(self, invoke: Callable[[bytes], Any], may_pickle: bool) -> None:
        self._invoke = invoke
        self._may_pickle = may_pickle
        self._channel = socket.socket(fileno=_CHANNEL)
        self._channel.set_inheritable(False)
        self._sending = threading.Lock()  # Any thread may report progress.

    @functools.cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One for all calls, so that async functions can keep their connections."""
        return asyncio.new_event_loop()

    def serve(self) -> None:
        incoming = self._channel.makefile("rb")
        self._channel.sendall(_frame(b"R", _PROTOCOL_VERSION, b""))
        while len(head := incoming.read(_HEADER.size)) == _HEADER.size:
            _, task, size = _HEADER.unpack(head)
            number, payload = int.from_bytes(incoming.read(4), "big"), incoming.read(size - 4)
            if len(payload) < size - 4:
                return
            _attempt.running = _attempt.Attempt(task, number, self._report)
            answer = self._answer(task, payload)
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()  # So that what it printed goes to this task's log.
            with self._sending:
                _attempt.running = None
                self._channel.sendall(answer)

    def _answer(self, task: int, payload: bytes) -> bytes:
        as_pickle = self._may_pickle and _encoding.is_pickle(payload)
        try:
            value = self._invoke(payload)
            if isinstance(value, CoroutineType):
                value = self._loop.run_until_complete(value)
            # The worker may be ended as soon as it has answered.
            if not flush_all(_PATIENCE_FOR_SUBMISSIONS):
                raise TimeoutError(f"a task that it submitted was not accepted within {_PATIENCE_FOR_SUBMISSIONS} seconds")
            return _frame(b"O", task, _encoding.encode(value, as_pickle))
        except BaseException as error:
            if not isinstance(error, Retry):
                traceback.print_exception(error)
            return _frame(b"D", task, _encoding.encode_exception(error, as_pickle)) + _failure(task, error)

    def _report(self, attempt: _attempt.Attempt, done: int, total: int, message: str) -> None:
        with self._sending:
            if attempt is _attempt.running:
                self._channel.sendall(_frame(b"P", attempt.id, struct.pack("!QQ", done, total) + _bytes_of(message)))


def _failure(task: int, error: BaseException) -> bytes:
    text = _encoding.text_of(error)
    if isinstance(error, Retry):
        return _frame(b"L", task, struct.pack("!Q", round(error.after * 1000)) + _bytes_of(text or "it asked for a retry"))
    if isinstance(error, Fail):
        return _frame(b"F", task, _bytes_of(text or "it failed for good"))
    reason = f"{type(error).__qualname__}: {text}" if text else type(error).__qualname__
    return _frame(b"F" if isinstance(error, pickle.UnpicklingError) else b"E", task, _bytes_of(reason))


def _frame(kind: bytes, task: int, body: bytes) -> bytes:
    return _HEADER.pack(kind, task, len(body)) + body


def _bytes_of(text: str) -> bytes:
    return text[:_LONGEST_TEXT].encode(errors="backslashreplace")


def _load(name: str) -> App:
    module, _, attribute = name.partition(":")
    app = getattr(importlib.import_module(module), attribute or "app", None)
    if not isinstance(app, App):
        sys.exit(f"{module} has no poold.App called {attribute or 'app'!r}")
    return app


def _was_started_by_daemon() -> bool:
    try:
        return stat.S_ISSOCK(os.fstat(_CHANNEL).st_mode)
    except OSError:
        return False


def main() -> None:
    if not _was_started_by_daemon():
        sys.exit(_USAGE)
    if len(sys.argv) == 1:
        worker = _Worker(Invoker(), may_pickle=True)
    elif len(sys.argv) == 2 and not sys.argv[1].startswith("-"):
        app = _load(sys.argv[1])
        worker = _Worker(app._invoke, app.pickle)
    else:
        sys.exit(_USAGE)
    worker.serve()


if __name__ == "__main__":
    main()
