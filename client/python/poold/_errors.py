"""What the package raises, and what a task function raises to steer its task."""

from datetime import timedelta

from .v1 import error_pb2, task_pb2


class Error(Exception):
    """A request was refused, or the daemon could not be reached."""

    def __init__(self, details: error_pb2.Error) -> None:
        super().__init__(details)
        self.details = details

    def __str__(self) -> str:
        return self.details.message

    @property
    def reason(self) -> str:
        """Such as "SATURATED". It is "UNSPECIFIED" if the error is not the daemon's answer."""
        return _word(error_pb2.Error, "reason", self.details.reason).removeprefix("ERROR_REASON_")


class TaskFailed(Exception):
    """A task ended without success, and without an exception of its own."""

    def __init__(self, result: task_pb2.TaskResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        text = f"task {self.result.id} {self.state.lower().replace('_', ' ')}: {self.result.reason}"
        return f"{text}; see 'poolctl logs {self.result.id}'" if self.state == "FAILED" else text

    @property
    def state(self) -> str:
        """Such as "TIMED_OUT"."""
        return _word(task_pb2.TaskResult, "state", self.result.state).removeprefix("TASK_STATE_")


class RemoteError(Exception):
    """Stands for a remote exception whose type cannot be made in this process."""

    def __init__(self, type_name: str, text: str) -> None:
        super().__init__(type_name, text)
        self.type_name = type_name
        self.text = text

    def __str__(self) -> str:
        return f"{self.type_name}: {self.text}"


class Fail(Exception):
    """Raise it in a task function to fail for good, whatever retries are left."""


class Retry(Exception):
    """Raise it in a task function to use one of the task's retries after this many seconds."""

    def __init__(self, reason: str = "", *, after: float | timedelta = 0) -> None:
        super().__init__(reason)
        self.after = after.total_seconds() if isinstance(after, timedelta) else float(after)
        if not 0 <= self.after < 1e15:
            raise ValueError(f"cannot retry after {after}")


def _word(message: type[error_pb2.Error | task_pb2.TaskResult], field: str, number: int) -> str:
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    return str(value.name if value else number)  # A newer daemon may know more values.
