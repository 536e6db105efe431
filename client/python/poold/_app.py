"""Named functions that a handler's warm workers serve."""

import functools
import threading
from typing import Any, Callable, Coroutine, Generic, ParamSpec, TypeVar, overload

from . import _encoding
from ._client import Client
from ._errors import Fail
from ._future import TaskFuture
from ._specs import call
from .v1.task_pb2 import TaskResult, TaskSpec

P = ParamSpec("P")
R = TypeVar("R")  # What the function returns, which for an async one is a coroutine.
T = TypeVar("T")  # What its task gives.


class App:
    """`handler` is its name in the daemon's file. With `pickle`, whoever may call it can run any code in its workers."""

    def __init__(self, handler: str, *, pickle: bool = False, client: Client | None = None) -> None:
        self.handler = handler
        self.pickle = pickle
        self._client = client
        self._lock = threading.Lock()
        self._functions: dict[str, Callable[..., Any]] = {}

    @property
    def client(self) -> Client:
        """Made when it is first needed, as a worker may have no use for one."""
        if self._client is None:
            with self._lock:
                self._client = self._client or Client()
        return self._client

    @overload
    def task(  # type: ignore[misc]
            self, function: Callable[P, Coroutine[Any, Any, T]], /) -> "Function[P, Coroutine[Any, Any, T], T]": ...

    @overload
    def task(self, function: Callable[P, T], /) -> "Function[P, T, T]": ...

    @overload
    def task(self, /, **options: Any) -> "_Decorator": ...

    def task(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Registers a function. The options are defaults for its tasks: TaskSpec's fields, such as pool and retries.

        Workers know it by `name`, or else by its own.
        """
        decorator = _Decorator(self, options)
        return decorator(function) if function else decorator

    def future(self, task_id: int) -> TaskFuture[Any]:
        """The future of a call that was submitted earlier, by any process."""
        # Anyone can have `echo` return a pickle.
        if self.pickle and self.client.get(task_id).spec.call.handler != self.handler:
            raise ValueError(f"task {task_id} is not a call of {self.handler}")
        return self.client._watch(task_id, self._decode)

    def _decode(self, result: TaskResult) -> Any:
        return _encoding.decode_result(result, self.pickle)

    def _invoke(self, payload: bytes) -> Any:
        """In a worker."""
        try:
            request = _encoding.decode(payload, self.pickle)
            name, args, kwargs = request["function"], request.get("args", []), request.get("kwargs", {})
            if not (isinstance(name, str) and isinstance(args, (list, tuple)) and isinstance(kwargs, dict)):
                raise TypeError
        except (ValueError, LookupError, TypeError) as error:
            if _encoding.is_pickle(payload):
                raise
            raise Fail('the payload is not JSON like {"function": "NAME", "args": [], "kwargs": {}}') from error
        if name not in self._functions:
            # Not for good, since a retry may meet newer code.
            raise LookupError(f"{self.handler} has no function {name!r}; it has {', '.join(self._functions)}")
        return self._functions[name](*args, **kwargs)


class Function(Generic[P, R, T]):
    """Calling it runs it here, and submit() runs it on a worker."""

    def __init__(self, app: App, function: Callable[P, R], name: str, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._app = app
        self._function = function
        self._name = name
        self._options = options
        fields: dict[str, Any] = {"name": name, **options}
        self._wait_for_room = bool(fields.pop("wait_for_room", True))
        self._spec = call(app.handler, **fields)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def options(self, **options: Any) -> "Function[P, R, T]":
        """The same function with other options: `charge.options(key="ann", delay=60).submit(7)`."""
        return Function(self._app, self._function, self._name, {**self._options, **options})

    def submit(self, /, *args: P.args, **kwargs: P.kwargs) -> TaskFuture[T]:
        spec = TaskSpec()
        spec.CopyFrom(self._spec)
        spec.call.payload = _encoding.encode({"function": self._name, "args": args, "kwargs": kwargs}, self._app.pickle)
        return self._app.client._submit(spec, self._app._decode, self._wait_for_room)

    def future(self, task_id: int) -> TaskFuture[T]:
        return self._app.future(task_id)


class _Decorator:
    def __init__(self, app: App, options: dict[str, Any]) -> None:
        self._app = app
        self._options = options

    @overload
    def __call__(  # type: ignore[misc]
            self, function: Callable[P, Coroutine[Any, Any, T]]) -> Function[P, Coroutine[Any, Any, T], T]: ...

    @overload
    def __call__(self, function: Callable[P, T]) -> Function[P, T, T]: ...

    def __call__(self, function: Callable[..., Any]) -> Any:
        name = self._options.get("name") or function.__name__
        if name in self._app._functions:
            raise ValueError(f"{self._app.handler} has two functions called {name!r}; give one a name=")
        task: Function[..., Any, Any] = Function(self._app, function, name, self._options)
        self._app._functions[name] = function
        return task
