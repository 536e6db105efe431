"""The trivial function, for Celery's workers. Its settings are the defaults."""

import os

import celery

app = celery.Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])


def _double(number: int) -> int:
    return 2 * number


double = app.task(name="double")(_double)
