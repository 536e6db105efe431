"""The trivial function, for poold's workers."""

import poold

app = poold.App("python")


@app.task
def double(number: int) -> int:
    return 2 * number
