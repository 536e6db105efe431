from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from poold.v1 import pool_pb2 as _pool_pb2
from poold.v1 import resource_pb2 as _resource_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ActivityPeriod(_message.Message):
    __slots__ = ["cancelled_count", "failed_count", "mean_queue_wait", "rejected_count", "start_time", "succeeded_count"]
    CANCELLED_COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    MEAN_QUEUE_WAIT_FIELD_NUMBER: _ClassVar[int]
    REJECTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_COUNT_FIELD_NUMBER: _ClassVar[int]
    cancelled_count: int
    failed_count: int
    mean_queue_wait: _duration_pb2.Duration
    rejected_count: int
    start_time: _timestamp_pb2.Timestamp
    succeeded_count: int
    def __init__(self, start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., succeeded_count: _Optional[int] = ..., failed_count: _Optional[int] = ..., cancelled_count: _Optional[int] = ..., rejected_count: _Optional[int] = ..., mean_queue_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetActivityRequest(_message.Message):
    __slots__ = ["pool", "span"]
    POOL_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    pool: str
    span: _duration_pb2.Duration
    def __init__(self, pool: _Optional[str] = ..., span: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetActivityResponse(_message.Message):
    __slots__ = ["periods", "step"]
    PERIODS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    periods: _containers.RepeatedCompositeFieldContainer[ActivityPeriod]
    step: _duration_pb2.Duration
    def __init__(self, step: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., periods: _Optional[_Iterable[_Union[ActivityPeriod, _Mapping]]] = ...) -> None: ...

class WatchChangesRequest(_message.Message):
    __slots__ = ["interval"]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    interval: _duration_pb2.Duration
    def __init__(self, interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class WatchChangesResponse(_message.Message):
    __slots__ = ["any_task", "nodes_changed", "pools", "resources", "schedules_changed", "task_ids"]
    ANY_TASK_FIELD_NUMBER: _ClassVar[int]
    NODES_CHANGED_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULES_CHANGED_FIELD_NUMBER: _ClassVar[int]
    TASK_IDS_FIELD_NUMBER: _ClassVar[int]
    any_task: bool
    nodes_changed: bool
    pools: _containers.RepeatedCompositeFieldContainer[_pool_pb2.Pool]
    resources: _containers.RepeatedCompositeFieldContainer[_resource_pb2.Resource]
    schedules_changed: bool
    task_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, task_ids: _Optional[_Iterable[int]] = ..., any_task: bool = ..., pools: _Optional[_Iterable[_Union[_pool_pb2.Pool, _Mapping]]] = ..., resources: _Optional[_Iterable[_Union[_resource_pb2.Resource, _Mapping]]] = ..., nodes_changed: bool = ..., schedules_changed: bool = ...) -> None: ...
