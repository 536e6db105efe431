from google.protobuf import duration_pb2 as _duration_pb2
from poold.v1 import resource_pb2 as _resource_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
GROWTH_QUEUE_FIRST: Growth
GROWTH_THREADS_FIRST: Growth
GROWTH_UNSPECIFIED: Growth
POLICY_ABORT: Policy
POLICY_CALLER_RUNS: Policy
POLICY_DISCARD: Policy
POLICY_DISCARD_OLDEST: Policy
POLICY_UNSPECIFIED: Policy
POOL_STATE_RUNNING: PoolState
POOL_STATE_SHUTDOWN: PoolState
POOL_STATE_STOP: PoolState
POOL_STATE_TERMINATED: PoolState
POOL_STATE_TIDYING: PoolState
POOL_STATE_UNSPECIFIED: PoolState
SIZING_AUTO: Sizing
SIZING_FIXED: Sizing
SIZING_UNSPECIFIED: Sizing

class Environment(_message.Message):
    __slots__ = ["variables"]
    class VariablesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.ScalarMap[str, str]
    def __init__(self, variables: _Optional[_Mapping[str, str]] = ...) -> None: ...

class OwnerShare(_message.Message):
    __slots__ = ["owner", "resources", "running_count", "share", "unfinished_count"]
    class ResourcesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    OWNER_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RUNNING_COUNT_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_COUNT_FIELD_NUMBER: _ClassVar[int]
    owner: str
    resources: _containers.ScalarMap[str, float]
    running_count: int
    share: float
    unfinished_count: int
    def __init__(self, owner: _Optional[str] = ..., running_count: _Optional[int] = ..., unfinished_count: _Optional[int] = ..., resources: _Optional[_Mapping[str, float]] = ..., share: _Optional[float] = ...) -> None: ...

class Percentiles(_message.Message):
    __slots__ = ["p50", "p90", "p99"]
    P50_FIELD_NUMBER: _ClassVar[int]
    P90_FIELD_NUMBER: _ClassVar[int]
    P99_FIELD_NUMBER: _ClassVar[int]
    p50: _duration_pb2.Duration
    p90: _duration_pb2.Duration
    p99: _duration_pb2.Duration
    def __init__(self, p50: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., p90: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., p99: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Pool(_message.Message):
    __slots__ = ["config", "handlers_only", "name", "paused", "size_reason", "state", "stats", "target_size", "user"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    HANDLERS_ONLY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    SIZE_REASON_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    TARGET_SIZE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    config: PoolConfig
    handlers_only: bool
    name: str
    paused: bool
    size_reason: str
    state: PoolState
    stats: PoolStats
    target_size: int
    user: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[PoolState, str]] = ..., config: _Optional[_Union[PoolConfig, _Mapping]] = ..., stats: _Optional[_Union[PoolStats, _Mapping]] = ..., paused: bool = ..., user: _Optional[str] = ..., handlers_only: bool = ..., target_size: _Optional[int] = ..., size_reason: _Optional[str] = ...) -> None: ...

class PoolConfig(_message.Message):
    __slots__ = ["allow_core_timeout", "core", "cwd", "durable", "env", "fair_share", "growth", "keep_alive", "key_limit", "key_queue", "key_rate", "max", "output_limit", "owner_quota", "policy", "queue", "resources", "retries", "sizing", "start_ahead", "timeout", "unbounded_queue"]
    ALLOW_CORE_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    CORE_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARE_FIELD_NUMBER: _ClassVar[int]
    GROWTH_FIELD_NUMBER: _ClassVar[int]
    KEEP_ALIVE_FIELD_NUMBER: _ClassVar[int]
    KEY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    KEY_QUEUE_FIELD_NUMBER: _ClassVar[int]
    KEY_RATE_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    OWNER_QUOTA_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    SIZING_FIELD_NUMBER: _ClassVar[int]
    START_AHEAD_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    UNBOUNDED_QUEUE_FIELD_NUMBER: _ClassVar[int]
    allow_core_timeout: bool
    core: int
    cwd: str
    durable: bool
    env: Environment
    fair_share: bool
    growth: Growth
    keep_alive: _duration_pb2.Duration
    key_limit: int
    key_queue: int
    key_rate: Rate
    max: int
    output_limit: int
    owner_quota: int
    policy: Policy
    queue: int
    resources: _resource_pb2.Resources
    retries: int
    sizing: Sizing
    start_ahead: int
    timeout: _duration_pb2.Duration
    unbounded_queue: bool
    def __init__(self, core: _Optional[int] = ..., max: _Optional[int] = ..., queue: _Optional[int] = ..., unbounded_queue: bool = ..., keep_alive: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., policy: _Optional[_Union[Policy, str]] = ..., allow_core_timeout: bool = ..., growth: _Optional[_Union[Growth, str]] = ..., durable: bool = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., retries: _Optional[int] = ..., output_limit: _Optional[int] = ..., cwd: _Optional[str] = ..., env: _Optional[_Union[Environment, _Mapping]] = ..., start_ahead: _Optional[int] = ..., sizing: _Optional[_Union[Sizing, str]] = ..., key_limit: _Optional[int] = ..., key_rate: _Optional[_Union[Rate, _Mapping]] = ..., key_queue: _Optional[int] = ..., fair_share: bool = ..., owner_quota: _Optional[int] = ..., resources: _Optional[_Union[_resource_pb2.Resources, _Mapping]] = ...) -> None: ...

class PoolStats(_message.Message):
    __slots__ = ["active_count", "caller_runs_count", "cancelled_count", "completed_task_count", "discarded_count", "failed_count", "interrupted_count", "largest_pool_size", "owners", "pool_size", "queue_wait", "queued_count", "rejected_count", "resources", "run_time", "stored", "succeeded_count", "task_count", "timed_out_count", "waiting_count"]
    class ResourcesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ACTIVE_COUNT_FIELD_NUMBER: _ClassVar[int]
    CALLER_RUNS_COUNT_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_COUNT_FIELD_NUMBER: _ClassVar[int]
    COMPLETED_TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    DISCARDED_COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    LARGEST_POOL_SIZE_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    POOL_SIZE_FIELD_NUMBER: _ClassVar[int]
    QUEUED_COUNT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_WAIT_FIELD_NUMBER: _ClassVar[int]
    REJECTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RUN_TIME_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_COUNT_FIELD_NUMBER: _ClassVar[int]
    TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_COUNT_FIELD_NUMBER: _ClassVar[int]
    WAITING_COUNT_FIELD_NUMBER: _ClassVar[int]
    active_count: int
    caller_runs_count: int
    cancelled_count: int
    completed_task_count: int
    discarded_count: int
    failed_count: int
    interrupted_count: int
    largest_pool_size: int
    owners: _containers.RepeatedCompositeFieldContainer[OwnerShare]
    pool_size: int
    queue_wait: Percentiles
    queued_count: int
    rejected_count: int
    resources: _containers.ScalarMap[str, float]
    run_time: Percentiles
    stored: StoredCounts
    succeeded_count: int
    task_count: int
    timed_out_count: int
    waiting_count: int
    def __init__(self, pool_size: _Optional[int] = ..., active_count: _Optional[int] = ..., largest_pool_size: _Optional[int] = ..., queued_count: _Optional[int] = ..., task_count: _Optional[int] = ..., completed_task_count: _Optional[int] = ..., rejected_count: _Optional[int] = ..., discarded_count: _Optional[int] = ..., caller_runs_count: _Optional[int] = ..., waiting_count: _Optional[int] = ..., succeeded_count: _Optional[int] = ..., failed_count: _Optional[int] = ..., timed_out_count: _Optional[int] = ..., cancelled_count: _Optional[int] = ..., interrupted_count: _Optional[int] = ..., queue_wait: _Optional[_Union[Percentiles, _Mapping]] = ..., run_time: _Optional[_Union[Percentiles, _Mapping]] = ..., stored: _Optional[_Union[StoredCounts, _Mapping]] = ..., owners: _Optional[_Iterable[_Union[OwnerShare, _Mapping]]] = ..., resources: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Rate(_message.Message):
    __slots__ = ["count", "period"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    count: int
    period: _duration_pb2.Duration
    def __init__(self, count: _Optional[int] = ..., period: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class StoredCounts(_message.Message):
    __slots__ = ["cancelled_count", "discarded_count", "failed_count", "interrupted_count", "succeeded_count", "timed_out_count"]
    CANCELLED_COUNT_FIELD_NUMBER: _ClassVar[int]
    DISCARDED_COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_COUNT_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_COUNT_FIELD_NUMBER: _ClassVar[int]
    cancelled_count: int
    discarded_count: int
    failed_count: int
    interrupted_count: int
    succeeded_count: int
    timed_out_count: int
    def __init__(self, succeeded_count: _Optional[int] = ..., failed_count: _Optional[int] = ..., timed_out_count: _Optional[int] = ..., cancelled_count: _Optional[int] = ..., discarded_count: _Optional[int] = ..., interrupted_count: _Optional[int] = ...) -> None: ...

class Policy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Growth(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Sizing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PoolState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
