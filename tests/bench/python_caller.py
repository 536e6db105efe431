"""python_caller.py SYSTEM together|singly COUNT: prints calls a second, or the median seconds for one call."""

import operator
import statistics
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Callable, Sequence

from .programs import seconds

CallAll = Callable[[Sequence[int]], list[int]]


def through_app() -> CallAll:
    from .python_tasks import double
    return lambda numbers: [future.result() for future in list(map(double.submit, numbers))]


def through_celery() -> CallAll:
    from .celery_tasks import double
    return lambda numbers: [result.get() for result in list(map(double.delay, numbers))]


def through(executor: Executor) -> CallAll:
    return lambda numbers: list(executor.map(operator.add, numbers, numbers, chunksize=1))


def through_executor() -> CallAll:
    import poold
    return through(poold.Executor())


SYSTEMS: dict[str, Callable[[], CallAll]] = {"app": through_app, "celery": through_celery, "executor": through_executor,
                                             "processes": lambda: through(ProcessPoolExecutor(2))}


def main() -> None:
    system, manner, count = sys.argv[1:]
    call_all = SYSTEMS[system]()

    def checked(numbers: range) -> None:
        assert call_all(numbers) == [2 * number for number in numbers]

    for _ in range(5):
        checked(range(200))  # The workers start.
    if manner == "together":
        print(int(count) / seconds(lambda: checked(range(int(count)))))
    else:
        print(statistics.median(seconds(lambda: checked(range(1))) for _ in range(int(count))))


if __name__ == "__main__":
    main()
