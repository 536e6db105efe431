"""Builds a TaskSpec from Python's own types."""

import itertools
import os
import secrets
import time
from datetime import datetime, timedelta
from typing import Any, Iterator, Mapping, Sequence

from .v1.task_pb2 import Call, Command, TaskSpec

Argv = Sequence[str | os.PathLike[str]]

_FIELDS = frozenset(TaskSpec.DESCRIPTOR.fields_by_name)


def command(argv: Argv = (), *, shell: str = "", cwd: str | os.PathLike[str] | None = None,
            env: Mapping[str, str] | None = None, input: bytes = b"", **options: Any) -> TaskSpec:
    """A program with its arguments, or a `shell` string. The options are TaskSpec's fields."""
    if isinstance(argv, (str, bytes)):
        raise TypeError("give a list of arguments, or the string as shell=")
    work = Command(argv=[os.fspath(argument) for argument in argv], shell=shell,
                   cwd=os.path.abspath(cwd) if cwd else "", env=env, input=input)
    return spec_of(command=work, **options)


def call(handler: str, payload: bytes = b"", **options: Any) -> TaskSpec:
    """A call of a handler in any language. The options are TaskSpec's fields."""
    return spec_of(call=Call(handler=handler, payload=payload), **options)


def spec_of(*, timeout: float | timedelta | None = None, delay: float | timedelta | None = None,
            retry_backoff: float | timedelta | None = None, not_before: datetime | None = None,
            **fields: Any) -> TaskSpec:
    if unknown := fields.keys() - _FIELDS:
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(sorted(_FIELDS - {'call', 'command'}))}")
    spec = TaskSpec(**fields)
    for name, duration in (("timeout", timeout), ("delay", delay), ("retry_backoff", retry_backoff)):
        if duration is not None:
            getattr(spec, name).FromTimedelta(duration if isinstance(duration, timedelta) else timedelta(0, duration))
    if not_before is not None:
        spec.not_before.FromMicroseconds(round(not_before.timestamp() * 1e6))
    return spec


def new_request_id() -> str:
    """The time comes first, so that the store's index grows at its end."""
    return f"{time.time_ns() // 1_000_000:x}-{secrets.token_hex(8)}"


def new_request_ids() -> Iterator[str]:
    return map(f"{new_request_id()}-".__add__, map(str, itertools.count()))
