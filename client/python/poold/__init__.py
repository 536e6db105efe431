"""Run commands and Python functions on poold's pools. docs/python.md is the manual."""

from ._app import App, Function
from ._async_client import AsyncClient
from ._attempt import Attempt, current
from ._client import Client
from ._errors import Error, Fail, RemoteError, Retry, TaskFailed
from ._executor import Executor
from ._future import TaskFuture
from ._specs import call, command

__all__ = ["App", "AsyncClient", "Attempt", "Client", "Error", "Executor", "Fail", "Function", "RemoteError", "Retry",
           "TaskFailed", "TaskFuture", "call", "command", "current"]
