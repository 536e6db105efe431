from google.protobuf import timestamp_pb2 as _timestamp_pb2
from poold.v1 import error_pb2 as _error_pb2
from poold.v1 import task_pb2 as _task_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
GROUP_KEY_HANDLER: GroupKey
GROUP_KEY_NAME: GroupKey
GROUP_KEY_NODE: GroupKey
GROUP_KEY_OWNER: GroupKey
GROUP_KEY_POOL: GroupKey
GROUP_KEY_REASON: GroupKey
GROUP_KEY_STATE: GroupKey
GROUP_KEY_UNSPECIFIED: GroupKey
OBSTACLE_DEPENDENCY: Obstacle
OBSTACLE_HOLD: Obstacle
OBSTACLE_KEY: Obstacle
OBSTACLE_NODE: Obstacle
OBSTACLE_PAUSE: Obstacle
OBSTACLE_RESOURCE: Obstacle
OBSTACLE_ROOM: Obstacle
OBSTACLE_TIME: Obstacle
OBSTACLE_UNSPECIFIED: Obstacle
OBSTACLE_WORKER: Obstacle

class CancelTasksRequest(_message.Message):
    __slots__ = ["filter", "ids", "spare_running"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    SPARE_RUNNING_FIELD_NUMBER: _ClassVar[int]
    filter: _task_pb2.TaskFilter
    ids: _containers.RepeatedScalarFieldContainer[int]
    spare_running: bool
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ..., spare_running: bool = ...) -> None: ...

class CancelTasksResponse(_message.Message):
    __slots__ = ["cancelled_task_ids"]
    CANCELLED_TASK_IDS_FIELD_NUMBER: _ClassVar[int]
    cancelled_task_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, cancelled_task_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class CleanTasksRequest(_message.Message):
    __slots__ = ["filter", "ids"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    filter: _task_pb2.TaskFilter
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ...) -> None: ...

class CleanTasksResponse(_message.Message):
    __slots__ = ["kept_count", "removed_count"]
    KEPT_COUNT_FIELD_NUMBER: _ClassVar[int]
    REMOVED_COUNT_FIELD_NUMBER: _ClassVar[int]
    kept_count: int
    removed_count: int
    def __init__(self, removed_count: _Optional[int] = ..., kept_count: _Optional[int] = ...) -> None: ...

class EditTasksRequest(_message.Message):
    __slots__ = ["edit", "filter", "ids"]
    EDIT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    edit: _task_pb2.TaskEdit
    filter: _task_pb2.TaskFilter
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ..., edit: _Optional[_Union[_task_pb2.TaskEdit, _Mapping]] = ...) -> None: ...

class EditTasksResponse(_message.Message):
    __slots__ = ["edited_task_ids", "refused", "refused_count"]
    EDITED_TASK_IDS_FIELD_NUMBER: _ClassVar[int]
    REFUSED_COUNT_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    edited_task_ids: _containers.RepeatedScalarFieldContainer[int]
    refused: _containers.RepeatedCompositeFieldContainer[RefusedEdit]
    refused_count: int
    def __init__(self, edited_task_ids: _Optional[_Iterable[int]] = ..., refused_count: _Optional[int] = ..., refused: _Optional[_Iterable[_Union[RefusedEdit, _Mapping]]] = ...) -> None: ...

class ExplainTaskRequest(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class ExplainTaskResponse(_message.Message):
    __slots__ = ["explanation", "id", "obstacle", "position", "state"]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OBSTACLE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    explanation: str
    id: int
    obstacle: Obstacle
    position: int
    state: _task_pb2.TaskState
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[_task_pb2.TaskState, str]] = ..., obstacle: _Optional[_Union[Obstacle, str]] = ..., explanation: _Optional[str] = ..., position: _Optional[int] = ...) -> None: ...

class GetTaskRequest(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class GetTaskResponse(_message.Message):
    __slots__ = ["task"]
    TASK_FIELD_NUMBER: _ClassVar[int]
    task: _task_pb2.Task
    def __init__(self, task: _Optional[_Union[_task_pb2.Task, _Mapping]] = ...) -> None: ...

class GroupTasksRequest(_message.Message):
    __slots__ = ["by", "filter"]
    BY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    by: _containers.RepeatedScalarFieldContainer[GroupKey]
    filter: _task_pb2.TaskFilter
    def __init__(self, filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ..., by: _Optional[_Iterable[_Union[GroupKey, str]]] = ...) -> None: ...

class GroupTasksResponse(_message.Message):
    __slots__ = ["groups", "other_task_count", "searched"]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    OTHER_TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    groups: _containers.RepeatedCompositeFieldContainer[TaskGroup]
    other_task_count: int
    searched: SearchExtent
    def __init__(self, groups: _Optional[_Iterable[_Union[TaskGroup, _Mapping]]] = ..., other_task_count: _Optional[int] = ..., searched: _Optional[_Union[SearchExtent, _Mapping]] = ...) -> None: ...

class ListTasksRequest(_message.Message):
    __slots__ = ["filter", "newest_first", "page_size", "page_token", "queue_order"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    QUEUE_ORDER_FIELD_NUMBER: _ClassVar[int]
    filter: _task_pb2.TaskFilter
    newest_first: bool
    page_size: int
    page_token: str
    queue_order: bool
    def __init__(self, filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., newest_first: bool = ..., queue_order: bool = ...) -> None: ...

class ListTasksResponse(_message.Message):
    __slots__ = ["next_page_token", "searched", "tasks"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    searched: SearchExtent
    tasks: _containers.RepeatedCompositeFieldContainer[_task_pb2.Task]
    def __init__(self, tasks: _Optional[_Iterable[_Union[_task_pb2.Task, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., searched: _Optional[_Union[SearchExtent, _Mapping]] = ...) -> None: ...

class ReadOutputRequest(_message.Message):
    __slots__ = ["attempt", "follow", "id", "offset", "tail_lines"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TAIL_LINES_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    follow: bool
    id: int
    offset: int
    tail_lines: int
    def __init__(self, id: _Optional[int] = ..., attempt: _Optional[int] = ..., offset: _Optional[int] = ..., tail_lines: _Optional[int] = ..., follow: bool = ...) -> None: ...

class ReadOutputResponse(_message.Message):
    __slots__ = ["attempt", "chunks", "missing_bytes", "next_offset", "result"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    MISSING_BYTES_FIELD_NUMBER: _ClassVar[int]
    NEXT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    chunks: _containers.RepeatedCompositeFieldContainer[_task_pb2.OutputChunk]
    missing_bytes: int
    next_offset: int
    result: _task_pb2.TaskResult
    def __init__(self, attempt: _Optional[int] = ..., next_offset: _Optional[int] = ..., missing_bytes: _Optional[int] = ..., chunks: _Optional[_Iterable[_Union[_task_pb2.OutputChunk, _Mapping]]] = ..., result: _Optional[_Union[_task_pb2.TaskResult, _Mapping]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ["error", "id", "index", "warning"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    id: int
    index: int
    warning: str
    def __init__(self, index: _Optional[int] = ..., id: _Optional[int] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., warning: _Optional[str] = ...) -> None: ...

class RefusedEdit(_message.Message):
    __slots__ = ["error", "id"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    id: int
    def __init__(self, id: _Optional[int] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ...) -> None: ...

class Renewal(_message.Message):
    __slots__ = ["error", "id", "retry_of"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_OF_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    id: int
    retry_of: int
    def __init__(self, retry_of: _Optional[int] = ..., id: _Optional[int] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ...) -> None: ...

class RetryTasksRequest(_message.Message):
    __slots__ = ["edit", "filter", "ids"]
    EDIT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    edit: _task_pb2.TaskEdit
    filter: _task_pb2.TaskFilter
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ..., edit: _Optional[_Union[_task_pb2.TaskEdit, _Mapping]] = ...) -> None: ...

class RetryTasksResponse(_message.Message):
    __slots__ = ["renewals"]
    RENEWALS_FIELD_NUMBER: _ClassVar[int]
    renewals: _containers.RepeatedCompositeFieldContainer[Renewal]
    def __init__(self, renewals: _Optional[_Iterable[_Union[Renewal, _Mapping]]] = ...) -> None: ...

class SearchExtent(_message.Message):
    __slots__ = ["back_to", "others_task_count", "partial_output_count", "task_count"]
    BACK_TO_FIELD_NUMBER: _ClassVar[int]
    OTHERS_TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_OUTPUT_COUNT_FIELD_NUMBER: _ClassVar[int]
    TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    back_to: _timestamp_pb2.Timestamp
    others_task_count: int
    partial_output_count: int
    task_count: int
    def __init__(self, task_count: _Optional[int] = ..., back_to: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., partial_output_count: _Optional[int] = ..., others_task_count: _Optional[int] = ...) -> None: ...

class SubmitTaskRequest(_message.Message):
    __slots__ = ["spec", "wait_for_result", "wait_for_room"]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_RESULT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_ROOM_FIELD_NUMBER: _ClassVar[int]
    spec: _task_pb2.TaskSpec
    wait_for_result: bool
    wait_for_room: bool
    def __init__(self, spec: _Optional[_Union[_task_pb2.TaskSpec, _Mapping]] = ..., wait_for_room: bool = ..., wait_for_result: bool = ...) -> None: ...

class SubmitTaskResponse(_message.Message):
    __slots__ = ["task", "warning"]
    TASK_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    task: _task_pb2.Task
    warning: str
    def __init__(self, task: _Optional[_Union[_task_pb2.Task, _Mapping]] = ..., warning: _Optional[str] = ...) -> None: ...

class SubmitTasksRequest(_message.Message):
    __slots__ = ["specs", "wait_for_result", "wait_for_room", "watch_ids"]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_RESULT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_ROOM_FIELD_NUMBER: _ClassVar[int]
    WATCH_IDS_FIELD_NUMBER: _ClassVar[int]
    specs: _containers.RepeatedCompositeFieldContainer[_task_pb2.TaskSpec]
    wait_for_result: bool
    wait_for_room: bool
    watch_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, specs: _Optional[_Iterable[_Union[_task_pb2.TaskSpec, _Mapping]]] = ..., wait_for_room: bool = ..., wait_for_result: bool = ..., watch_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class SubmitTasksResponse(_message.Message):
    __slots__ = ["receipts", "results"]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    results: _containers.RepeatedCompositeFieldContainer[_task_pb2.TaskResult]
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ..., results: _Optional[_Iterable[_Union[_task_pb2.TaskResult, _Mapping]]] = ...) -> None: ...

class TaskGroup(_message.Message):
    __slots__ = ["count", "first_time", "last_time", "latest_id", "latest_work", "state_counts", "values"]
    class StateCountsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FIRST_TIME_FIELD_NUMBER: _ClassVar[int]
    LAST_TIME_FIELD_NUMBER: _ClassVar[int]
    LATEST_ID_FIELD_NUMBER: _ClassVar[int]
    LATEST_WORK_FIELD_NUMBER: _ClassVar[int]
    STATE_COUNTS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    count: int
    first_time: _timestamp_pb2.Timestamp
    last_time: _timestamp_pb2.Timestamp
    latest_id: int
    latest_work: str
    state_counts: _containers.ScalarMap[str, int]
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, values: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., state_counts: _Optional[_Mapping[str, int]] = ..., first_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., last_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., latest_id: _Optional[int] = ..., latest_work: _Optional[str] = ...) -> None: ...

class WaitTasksRequest(_message.Message):
    __slots__ = ["filter", "ids"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    filter: _task_pb2.TaskFilter
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., filter: _Optional[_Union[_task_pb2.TaskFilter, _Mapping]] = ...) -> None: ...

class WaitTasksResponse(_message.Message):
    __slots__ = ["selected_count", "selected_ids", "tasks"]
    SELECTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    SELECTED_IDS_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    selected_count: int
    selected_ids: _containers.RepeatedScalarFieldContainer[int]
    tasks: _containers.RepeatedCompositeFieldContainer[_task_pb2.Task]
    def __init__(self, tasks: _Optional[_Iterable[_Union[_task_pb2.Task, _Mapping]]] = ..., selected_count: _Optional[int] = ..., selected_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class Obstacle(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class GroupKey(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
