"""Keeps a channel to the server that leads, through restarts and fail-overs."""

import itertools
import os
import re
import threading
import time
import weakref
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor

from ._destination import Destination, has_keeper, lock_file_of, why_unanswered
from ._errors import Error
from .v1 import (activity_service_pb2, console_service_pb2, daemon_service_pb2, error_pb2, node_service_pb2,
                 pool_service_pb2, schedule_service_pb2, task_service_pb2)

# A standby does not listen while it takes over, so for a moment no server may.
_LONGEST_TAKE_OVER = 5
_PAUSE = 0.02
# A connection that breaks can show as any of these.
_LOST = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL}
_SERVICES = (activity_service_pb2, console_service_pb2, daemon_service_pb2, node_service_pb2, pool_service_pb2,
             schedule_service_pb2, task_service_pb2)
_METHODS = {getattr(module, method.input_type.name): (method, getattr(module, method.output_type.name))
            for module in _SERVICES for service in module.DESCRIPTOR.services_by_name.values()
            for method in service.methods}

_process_using_grpc: int | None = None


def is_forked() -> bool:
    return _process_using_grpc not in (None, os.getpid())


def refuse_after_fork() -> None:
    """gRPC's threads are gone in a child and its locks may be held, so even a new channel can hang."""
    if is_forked():
        raise RuntimeError("poold was used before this process was forked; use it only after the fork, or spawn")


def claim_process() -> None:
    global _process_using_grpc
    refuse_after_fork()
    _process_using_grpc = os.getpid()


def method_for(request_type: type) -> tuple[MethodDescriptor, Any]:
    """The RPC that takes this type, and the type of its response."""
    if request_type not in _METHODS:
        raise TypeError(f"{request_type.__name__} is not a request of poold's API")
    return _METHODS[request_type]


class Cancellation:
    """Lets another thread end an operation, whichever RPC or pause it is in."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._rpc: Any = None

    def cancel(self) -> None:
        self._event.set()
        if self._rpc is not None:
            self._rpc.cancel()

    def watch(self, rpc: Any) -> Any:
        self._rpc = rpc
        if self._event.is_set():
            rpc.cancel()
        return rpc

    def pause(self, seconds: float) -> None:
        if self._event.wait(seconds):
            raise Error(error_pb2.Error(message="the call was given up"))


class Link:
    """A channel to one server. It closes when the last call on it lets go."""

    def __init__(self, destination: Destination, address: str) -> None:
        self.address = address
        self._metadata = [("authorization", f"Bearer {destination.token}")] if destination.token else None
        options = {"max_receive_message_length": -1, "enable_http_proxy": 0, "enable_retries": 0,
                   "use_local_subchannel_pool": 1}
        if destination.socket:
            self._channel = grpc.insecure_channel(self._target_of(destination.socket), _prefixed(options))
            return
        options |= {"keepalive_time_ms": 30_000, "keepalive_timeout_ms": 20_000, "http2.max_pings_without_data": 0}
        if len(destination.addresses) > 1:
            options |= {"keepalive_time_ms": 6_000, "keepalive_timeout_ms": 6_000, "min_reconnect_backoff_ms": 4_000}
        # Recent versions of grpcio ignore the keepalive's timeout, and go by this one, which is a minute.
        options["http2.ping_timeout_ms"] = options["keepalive_timeout_ms"]
        credentials = grpc.ssl_channel_credentials(destination.certificate or None)
        self._channel = grpc.secure_channel(f"dns:///{address}", credentials, _prefixed(options))

    def method(self, shape: str, request_type: Any) -> Any:
        """`shape` is gRPC's, such as "unary_stream"."""
        method, response_type = method_for(request_type)
        return getattr(self._channel, shape)(f"/{method.containing_service.full_name}/{method.name}",
                                             request_type.SerializeToString, response_type.FromString)

    def call(self, request: Any, cancellation: Cancellation) -> Any:
        rpc = self.method("unary_unary", type(request)).future(request, metadata=self._metadata)
        try:
            return cancellation.watch(rpc).result()
        except grpc.FutureCancelledError:
            cancellation.pause(0)
            raise
        finally:
            rpc.cancel()

    def open(self, shape: str, request_type: Any, requests: Any, cancellation: Cancellation) -> Any:
        return cancellation.watch(self.method(shape, request_type)(requests, metadata=self._metadata))

    def _target_of(self, socket: Path) -> str:
        # gRPC reads a path as a URI, splits it at commas and limits its length.
        if re.fullmatch(r"(?!//)[\w./-]{1,107}", str(socket), re.ASCII):
            return f"unix:{socket}"
        try:
            descriptor = os.open(socket, os.O_PATH)
        except OSError:
            return "unix:/dev/null"  # It refuses, as the missing socket would.
        weakref.finalize(self, os.close, descriptor)
        return f"unix:/proc/self/fd/{descriptor}"


class Connection:
    """Thread-safe. Threads that find no link each look for the leader, so none waits for another."""

    def __init__(self, destination: Destination, reconnect_for: float) -> None:
        self.destination = destination
        self._reconnect_for = reconnect_for
        self._link: Link | None = None
        self._has_connected = False

    def link(self, cancellation: Cancellation) -> Link:
        claim_process()
        link = self._link or self._connect(cancellation)
        self._link = link
        return link

    def disconnect(self) -> None:
        self._link = None

    def recover(self, link: Link, failure: grpc.RpcError, cancellation: Cancellation, may_repeat: bool = True) -> None:
        """Returns if the call is worth making again, and otherwise raises its Error."""
        _drop_traceback(failure)
        cancellation.pause(0)
        error = self._error_of(link, failure)
        if failure.code() in _LOST and self._link is link:
            self._link = None  # A new channel connects at once, where this one would back off.
        may_repeat = may_repeat or error.reason == "NOT_LEADER"
        if not (may_repeat and failure.code() in _LOST and self._may_come_back(error)):
            raise error from None
        cancellation.pause(_PAUSE)

    def _connect(self, cancellation: Cancellation) -> Link:
        addresses = self.destination.addresses
        in_turn = itertools.cycle(addresses)
        start = time.monotonic()
        leader = ""
        for tried in itertools.count(1):
            link = Link(self.destination, leader or next(in_turn))
            error = self._greet(link, cancellation)
            if error is None:
                self._has_connected = True
                return link
            self._has_connected |= error.reason == "NOT_LEADER"
            # A socket's rights do not reach to another machine.
            leader = "" if leader or self.destination.socket else error.details.leader
            waited = time.monotonic() - start
            may_be_another = len(addresses) > 1 and (tried < len(addresses) or waited < _LONGEST_TAKE_OVER)
            if waited > self._reconnect_for or not (may_be_another or self._may_come_back(error)):
                break
            cancellation.pause(min(_PAUSE * tried, 0.1))
        assert error is not None
        raise error

    def _greet(self, link: Link, cancellation: Cancellation) -> Error | None:
        """Only a leader that is newer than release 1.0 refuses an empty GroupTasks as invalid."""
        try:
            link.call(task_service_pb2.GroupTasksRequest(), cancellation)
        except grpc.RpcError as failure:
            _drop_traceback(failure)
            if failure.code() == grpc.StatusCode.UNIMPLEMENTED:
                raise Error(error_pb2.Error(reason=error_pb2.ERROR_REASON_UNKNOWN_METHOD,
                                            message="this daemon is too old for the Python package")) from None
            if failure.code() in _LOST:
                return self._error_of(link, failure)
            if failure.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise self._error_of(link, failure) from None
        return None

    def _may_come_back(self, error: Error) -> bool:
        socket = self.destination.socket
        if error.reason == "STOPPING":
            return len(self.destination.addresses) > 1
        if error.reason == "NOT_LEADER":
            return not (socket and error.details.leader)
        if error.reason != "UNSPECIFIED":
            return error.reason == "RESTARTING"
        if not socket:
            return self._has_connected
        return has_keeper(socket) and (self._has_connected or not _why_no_server(socket))

    def _error_of(self, link: Link, failure: grpc.RpcError) -> Error:
        for key, value in failure.trailing_metadata() or ():
            if key == "poold-error-bin":
                return Error(error_pb2.Error.FromString(value))
        if failure.code() not in _LOST:
            return Error(error_pb2.Error(message=failure.details()))
        socket = self.destination.socket
        why = (_why_no_server(socket) or why_unanswered(socket)) if socket else failure.details()
        return Error(error_pb2.Error(message=f"cannot reach the daemon at {link.address}: {why}"))


def _drop_traceback(failure: grpc.RpcError) -> None:
    """grpcio raises the call itself. With its traceback that is a cycle, which would keep the channel open."""
    failure.__traceback__ = None


def _prefixed(options: dict[str, int]) -> list[tuple[str, int]]:
    return [(f"grpc.{name}", value) for name, value in options.items()]


def _why_no_server(socket: Path) -> str:
    """While no server can start, the keeper says why in the socket's lock file."""
    try:
        # It looks twice, since a new socket is private for a moment before it is given its mode.
        if socket.exists() and not os.access(socket, os.W_OK):
            time.sleep(0.2)
            return "" if os.access(socket, os.W_OK) or not socket.exists() else "Permission denied"
        return lock_file_of(socket).read_text(errors="replace").strip() if has_keeper(socket) else ""
    except OSError as failure:
        return str(failure.strerror)
