"""Run commands and Python functions on poold's pools."""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import Error, TaskFailed
from ._future import TaskFuture
from ._specs import call, command

__all__ = ["AsyncClient", "Client", "Error", "TaskFailed", "TaskFuture", "call", "command"]
