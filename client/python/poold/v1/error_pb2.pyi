from poold.v1 import pool_pb2 as _pool_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ERROR_REASON_ALREADY_EXISTS: ErrorReason
ERROR_REASON_AT_LIMIT: ErrorReason
ERROR_REASON_BAD_TOKEN: ErrorReason
ERROR_REASON_INTERNAL: ErrorReason
ERROR_REASON_INVALID_REQUEST: ErrorReason
ERROR_REASON_NOT_FOUND: ErrorReason
ERROR_REASON_NOT_LEADER: ErrorReason
ERROR_REASON_NOT_PERMITTED: ErrorReason
ERROR_REASON_REQUEST_ID_CONFLICT: ErrorReason
ERROR_REASON_RESTARTING: ErrorReason
ERROR_REASON_SATURATED: ErrorReason
ERROR_REASON_SHUT_DOWN: ErrorReason
ERROR_REASON_STOPPING: ErrorReason
ERROR_REASON_STORAGE: ErrorReason
ERROR_REASON_TOO_LARGE: ErrorReason
ERROR_REASON_UNKNOWN_METHOD: ErrorReason
ERROR_REASON_UNSPECIFIED: ErrorReason
ERROR_REASON_WRONG_STATE: ErrorReason

class Error(_message.Message):
    __slots__ = ["leader", "message", "reason", "stats"]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    leader: str
    message: str
    reason: ErrorReason
    stats: _pool_pb2.PoolStats
    def __init__(self, reason: _Optional[_Union[ErrorReason, str]] = ..., message: _Optional[str] = ..., stats: _Optional[_Union[_pool_pb2.PoolStats, _Mapping]] = ..., leader: _Optional[str] = ...) -> None: ...

class ErrorReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
