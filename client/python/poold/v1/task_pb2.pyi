from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from poold.v1 import resource_pb2 as _resource_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OUTPUT_STREAM_STDERR: OutputStream
OUTPUT_STREAM_STDOUT: OutputStream
OUTPUT_STREAM_UNSPECIFIED: OutputStream
START_FAILURE_NOT_EXECUTABLE: StartFailure
START_FAILURE_PROGRAM_NOT_FOUND: StartFailure
START_FAILURE_SETUP: StartFailure
START_FAILURE_UNSPECIFIED: StartFailure
TASK_STATE_CANCELLED: TaskState
TASK_STATE_DISCARDED: TaskState
TASK_STATE_FAILED: TaskState
TASK_STATE_INTERRUPTED: TaskState
TASK_STATE_QUEUED: TaskState
TASK_STATE_RUNNING: TaskState
TASK_STATE_SUCCEEDED: TaskState
TASK_STATE_TIMED_OUT: TaskState
TASK_STATE_UNSPECIFIED: TaskState
TASK_STATE_WAITING: TaskState

class Attempt(_message.Message):
    __slots__ = ["cpu_time", "exit_code", "leftovers_killed", "node", "output_bytes", "peak_memory_bytes", "queue_wait", "reason", "resources", "run_time", "signal", "start_failure", "start_time", "state", "worker"]
    CPU_TIME_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    LEFTOVERS_KILLED_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    QUEUE_WAIT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RUN_TIME_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    START_FAILURE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    cpu_time: _duration_pb2.Duration
    exit_code: int
    leftovers_killed: bool
    node: str
    output_bytes: int
    peak_memory_bytes: int
    queue_wait: _duration_pb2.Duration
    reason: str
    resources: _containers.RepeatedCompositeFieldContainer[_resource_pb2.Grant]
    run_time: _duration_pb2.Duration
    signal: int
    start_failure: StartFailure
    start_time: _timestamp_pb2.Timestamp
    state: TaskState
    worker: str
    def __init__(self, state: _Optional[_Union[TaskState, str]] = ..., reason: _Optional[str] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., start_failure: _Optional[_Union[StartFailure, str]] = ..., worker: _Optional[str] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., queue_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., run_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., cpu_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., peak_memory_bytes: _Optional[int] = ..., output_bytes: _Optional[int] = ..., leftovers_killed: bool = ..., node: _Optional[str] = ..., resources: _Optional[_Iterable[_Union[_resource_pb2.Grant, _Mapping]]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ["handler", "payload", "worker"]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    handler: str
    payload: bytes
    worker: Worker
    def __init__(self, handler: _Optional[str] = ..., payload: _Optional[bytes] = ..., worker: _Optional[_Union[Worker, _Mapping]] = ...) -> None: ...

class CallProgress(_message.Message):
    __slots__ = ["done", "message", "total"]
    DONE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    done: int
    message: str
    total: int
    def __init__(self, done: _Optional[int] = ..., total: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ["argv", "bash", "cwd", "env", "get", "input", "linger", "memory_limit", "put", "shell", "umask"]
    class EnvEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ARGV_FIELD_NUMBER: _ClassVar[int]
    BASH_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    LINGER_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    PUT_FIELD_NUMBER: _ClassVar[int]
    SHELL_FIELD_NUMBER: _ClassVar[int]
    UMASK_FIELD_NUMBER: _ClassVar[int]
    argv: _containers.RepeatedScalarFieldContainer[str]
    bash: bool
    cwd: str
    env: _containers.ScalarMap[str, str]
    get: _containers.RepeatedScalarFieldContainer[str]
    input: bytes
    linger: _duration_pb2.Duration
    memory_limit: int
    put: _containers.RepeatedCompositeFieldContainer[File]
    shell: str
    umask: int
    def __init__(self, argv: _Optional[_Iterable[str]] = ..., shell: _Optional[str] = ..., cwd: _Optional[str] = ..., env: _Optional[_Mapping[str, str]] = ..., input: _Optional[bytes] = ..., memory_limit: _Optional[int] = ..., linger: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., bash: bool = ..., umask: _Optional[int] = ..., put: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., get: _Optional[_Iterable[str]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ["data", "executable", "path"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    executable: bool
    path: str
    def __init__(self, path: _Optional[str] = ..., data: _Optional[bytes] = ..., executable: bool = ...) -> None: ...

class OutputChunk(_message.Message):
    __slots__ = ["data", "stream"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    stream: OutputStream
    def __init__(self, stream: _Optional[_Union[OutputStream, str]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ["attempt", "attempts", "due_time", "edited", "end_time", "exit_code", "files", "held", "id", "node", "owner", "pool", "progress", "reason", "result", "retry_of", "signal", "spec", "state", "submit_time", "worker"]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    DUE_TIME_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    RETRY_OF_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    attempts: _containers.RepeatedCompositeFieldContainer[Attempt]
    due_time: _timestamp_pb2.Timestamp
    edited: bool
    end_time: _timestamp_pb2.Timestamp
    exit_code: int
    files: _containers.RepeatedCompositeFieldContainer[File]
    held: bool
    id: int
    node: str
    owner: str
    pool: str
    progress: CallProgress
    reason: str
    result: bytes
    retry_of: int
    signal: int
    spec: TaskSpec
    state: TaskState
    submit_time: _timestamp_pb2.Timestamp
    worker: str
    def __init__(self, id: _Optional[int] = ..., pool: _Optional[str] = ..., state: _Optional[_Union[TaskState, str]] = ..., reason: _Optional[str] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., attempt: _Optional[int] = ..., worker: _Optional[str] = ..., owner: _Optional[str] = ..., spec: _Optional[_Union[TaskSpec, _Mapping]] = ..., submit_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., attempts: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., result: _Optional[bytes] = ..., retry_of: _Optional[int] = ..., due_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., node: _Optional[str] = ..., files: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., held: bool = ..., edited: bool = ..., progress: _Optional[_Union[CallProgress, _Mapping]] = ...) -> None: ...

class TaskEdit(_message.Message):
    __slots__ = ["delay", "hold", "key", "labels", "name", "no_retry_on", "not_before", "output_limit", "pool", "priority", "remove_labels", "require", "resources", "retries", "retry_backoff", "timeout"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RequireEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ResourcesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    DELAY_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    NO_RETRY_ON_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    REMOVE_LABELS_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    RETRY_BACKOFF_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    delay: _duration_pb2.Duration
    hold: bool
    key: str
    labels: _containers.ScalarMap[str, str]
    name: str
    no_retry_on: _containers.RepeatedScalarFieldContainer[int]
    not_before: _timestamp_pb2.Timestamp
    output_limit: int
    pool: str
    priority: int
    remove_labels: _containers.RepeatedScalarFieldContainer[str]
    require: _containers.ScalarMap[str, str]
    resources: _containers.ScalarMap[str, float]
    retries: int
    retry_backoff: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    def __init__(self, pool: _Optional[str] = ..., name: _Optional[str] = ..., priority: _Optional[int] = ..., key: _Optional[str] = ..., hold: bool = ..., not_before: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., retries: _Optional[int] = ..., retry_backoff: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., output_limit: _Optional[int] = ..., no_retry_on: _Optional[_Iterable[int]] = ..., labels: _Optional[_Mapping[str, str]] = ..., resources: _Optional[_Mapping[str, float]] = ..., require: _Optional[_Mapping[str, str]] = ..., remove_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class TaskFilter(_message.Message):
    __slots__ = ["depends_on", "handler", "labels", "max_id", "name", "node", "owner", "pool", "reason", "search", "since", "states", "until"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DEPENDS_ON_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MAX_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    depends_on: int
    handler: str
    labels: _containers.ScalarMap[str, str]
    max_id: int
    name: str
    node: str
    owner: str
    pool: str
    reason: str
    search: str
    since: _timestamp_pb2.Timestamp
    states: _containers.RepeatedScalarFieldContainer[TaskState]
    until: _timestamp_pb2.Timestamp
    def __init__(self, pool: _Optional[str] = ..., states: _Optional[_Iterable[_Union[TaskState, str]]] = ..., labels: _Optional[_Mapping[str, str]] = ..., name: _Optional[str] = ..., owner: _Optional[str] = ..., handler: _Optional[str] = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., search: _Optional[str] = ..., reason: _Optional[str] = ..., node: _Optional[str] = ..., depends_on: _Optional[int] = ..., max_id: _Optional[int] = ...) -> None: ...

class TaskResult(_message.Message):
    __slots__ = ["exit_code", "files", "id", "leftovers_killed", "output", "output_bytes", "reason", "result", "run_time_nanos", "signal", "start_failure", "state"]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LEFTOVERS_KILLED_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    RUN_TIME_NANOS_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    START_FAILURE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    exit_code: int
    files: _containers.RepeatedCompositeFieldContainer[File]
    id: int
    leftovers_killed: bool
    output: _containers.RepeatedCompositeFieldContainer[OutputChunk]
    output_bytes: int
    reason: str
    result: bytes
    run_time_nanos: int
    signal: int
    start_failure: StartFailure
    state: TaskState
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[TaskState, str]] = ..., reason: _Optional[str] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., start_failure: _Optional[_Union[StartFailure, str]] = ..., result: _Optional[bytes] = ..., output_bytes: _Optional[int] = ..., output: _Optional[_Iterable[_Union[OutputChunk, _Mapping]]] = ..., leftovers_killed: bool = ..., files: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., run_time_nanos: _Optional[int] = ...) -> None: ...

class TaskSpec(_message.Message):
    __slots__ = ["after", "after_end", "call", "command", "delay", "hold", "key", "labels", "name", "no_retry_on", "not_before", "output_limit", "pool", "priority", "request_id", "require", "resources", "retries", "retry_backoff", "timeout", "unique"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RequireEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ResourcesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    AFTER_END_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    NO_RETRY_ON_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    RETRY_BACKOFF_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    UNIQUE_FIELD_NUMBER: _ClassVar[int]
    after: _containers.RepeatedScalarFieldContainer[int]
    after_end: _containers.RepeatedScalarFieldContainer[int]
    call: Call
    command: Command
    delay: _duration_pb2.Duration
    hold: bool
    key: str
    labels: _containers.ScalarMap[str, str]
    name: str
    no_retry_on: _containers.RepeatedScalarFieldContainer[int]
    not_before: _timestamp_pb2.Timestamp
    output_limit: int
    pool: str
    priority: int
    request_id: str
    require: _containers.ScalarMap[str, str]
    resources: _containers.ScalarMap[str, float]
    retries: int
    retry_backoff: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    unique: str
    def __init__(self, pool: _Optional[str] = ..., command: _Optional[_Union[Command, _Mapping]] = ..., call: _Optional[_Union[Call, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ..., request_id: _Optional[str] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., priority: _Optional[int] = ..., delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., after: _Optional[_Iterable[int]] = ..., retries: _Optional[int] = ..., retry_backoff: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., output_limit: _Optional[int] = ..., resources: _Optional[_Mapping[str, float]] = ..., key: _Optional[str] = ..., unique: _Optional[str] = ..., require: _Optional[_Mapping[str, str]] = ..., name: _Optional[str] = ..., hold: bool = ..., not_before: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., no_retry_on: _Optional[_Iterable[int]] = ..., after_end: _Optional[_Iterable[int]] = ...) -> None: ...

class Worker(_message.Message):
    __slots__ = ["argv", "cwd", "env"]
    class EnvEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ARGV_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    argv: _containers.RepeatedScalarFieldContainer[str]
    cwd: str
    env: _containers.ScalarMap[str, str]
    def __init__(self, argv: _Optional[_Iterable[str]] = ..., cwd: _Optional[str] = ..., env: _Optional[_Mapping[str, str]] = ...) -> None: ...

class TaskState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class StartFailure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class OutputStream(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
