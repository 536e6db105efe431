"""Arguments, results and exceptions as bytes. Nothing is unpickled unless the caller of a function says so."""

import base64
import json
import pickle
import sys
import traceback
from contextlib import suppress
from typing import Any

from ._errors import RemoteError, TaskFailed
from .v1.task_pb2 import TASK_STATE_FAILED, TASK_STATE_SUCCEEDED, TaskResult

_PICKLE = b"pickle "
_VERSION = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
_PICKLE_HEADER = _PICKLE + _VERSION.encode() + b"\n"
# Of each part of an exception, so that the whole stays well within the default limit on a result.
_LARGEST_PART = 64 << 10

_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class RemoteTraceback(Exception):
    """The cause of a remote exception, so that Python prints the worker's traceback with it."""


def is_pickle(data: bytes) -> bool:
    return data.startswith(_PICKLE)


def encode(value: object, as_pickle: bool) -> bytes:
    return _PICKLE_HEADER + pickle.dumps(value, pickle.HIGHEST_PROTOCOL) if as_pickle else _to_json(value).encode()


def decode(data: bytes, may_unpickle: bool) -> Any:
    if not is_pickle(data):
        return json.loads(data)
    if not may_unpickle:
        raise pickle.UnpicklingError("this is a pickle, and the app has not opted into them")
    if not data.startswith(_PICKLE_HEADER):
        # One can crash the interpreter, as by holding bytecode.
        theirs = data[len(_PICKLE):80].partition(b"\n")[0].decode(errors="replace")
        raise pickle.UnpicklingError(f"this pickle is from {theirs}, and cannot be read by {_VERSION}")
    return pickle.loads(memoryview(data)[len(_PICKLE_HEADER):])


def decode_result(result: TaskResult, may_unpickle: bool) -> Any:
    """The function's value, or raises what it raised."""
    if result.state == TASK_STATE_SUCCEEDED:
        return decode(result.result, may_unpickle)
    error: BaseException = TaskFailed(result)
    if result.state == TASK_STATE_FAILED and result.result:
        with suppress(ValueError, LookupError, TypeError):  # Another language's details.
            error = _decode_exception(json.loads(result.result), may_unpickle)
    raise error


def text_of(error: BaseException) -> str:
    try:
        return str(error)[:_LARGEST_PART]
    except Exception:
        return "(its text could not be made)"


def encode_exception(error: BaseException, as_pickle: bool) -> bytes:
    kind = type(error)
    details: dict[str, object] = {
        "module": kind.__module__, "type": kind.__qualname__, "text": text_of(error),
        "traceback": "".join(traceback.format_exception(error))[-_LARGEST_PART:],
        "attributes": {name: value for name, value in vars(error).items() if _fits_json(value)}}
    if _fits_json(arguments := _builtin_base(kind).__reduce__(error)[1]):
        details["args"] = arguments
    if as_pickle:
        with suppress(Exception):
            if len(pickled := encode(error, as_pickle=True)) <= _LARGEST_PART:
                details["pickle"] = base64.b64encode(pickled).decode()
    return encode(details, as_pickle=False)


def _decode_exception(details: dict[str, Any], may_unpickle: bool) -> BaseException:
    error: BaseException = RemoteError(f"{details['module']}.{details['type']}", details["text"])
    with suppress(Exception):
        error = _rebuild(details)
    with suppress(Exception):
        unpickled = decode(base64.b64decode(details["pickle"]), may_unpickle)
        # Unpickling calls the constructor with `args`, which garbles many a text.
        if isinstance(unpickled, BaseException) and (str(unpickled) == details["text"] or str(error) != details["text"]):
            error = unpickled
    error.__cause__ = RemoteTraceback("\n" + details["traceback"].rstrip())
    return error


def _rebuild(details: dict[str, Any]) -> Exception:
    """Imports nothing and skips the type's own constructor, as the worker chose the name and the arguments."""
    kind: Any = sys.modules[details["module"]]
    for name in details["type"].split("."):
        kind = vars(kind)[name]
    if not issubclass(kind, Exception):
        raise TypeError(kind)
    arguments = details.get("args", [details["text"]])
    base = _builtin_base(kind)
    error: Exception = base.__new__(kind, *arguments)
    base.__init__(error, *arguments)
    vars(error).update(details["attributes"])
    str(error)  # Raises if it needs an attribute that could not travel.
    return error


def _builtin_base(kind: type[BaseException]) -> Any:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))


def _fits_json(value: object) -> bool:
    try:
        return len(_to_json(value)) <= _LARGEST_PART
    except (TypeError, ValueError, RecursionError):
        return False
