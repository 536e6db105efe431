"""What a task function can learn and say about its own attempt."""

from dataclasses import dataclass, field
from typing import Callable


@dataclass(frozen=True, slots=True)
class Attempt:
    id: int  # The task's.
    attempt: int  # From 1.
    _report: Callable[["Attempt", int, int, str], None] = field(repr=False)

    def progress(self, done: int, total: int = 0, message: str = "") -> None:
        """For poolctl's show, top and wait. Any thread may call it; once the attempt is over it does nothing."""
        if not (0 <= done < 1 << 64 and 0 <= total < 1 << 64):
            raise ValueError(f"{done} of {total} is not an amount of progress")
        self._report(self, int(done), int(total), message)


# A worker serves one call at a time, so every thread has the same.
running: Attempt | None = None


def current() -> Attempt:
    """Where the function was called directly, its id is 0 and its progress goes nowhere."""
    return running or Attempt(0, 1, lambda *_: None)
