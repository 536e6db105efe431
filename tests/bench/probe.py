"""How long stats and a durable submission to another pool take while the default pool is busy."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Iterator

from .programs import TOOLS, Poold
from .table import Table

OTHER_POOL = "pools.other = { core = 2, durable = true }\n"  # For the daemon's configuration.
INTERVAL_MS = 4
TARGET = 0.020


@dataclass
class Sample:
    request: str  # "stats" or "submit".
    sent: float  # By time.monotonic.
    answered: float
    stored: int  # For stats, the default pool's succeeded tasks in the history.


@contextmanager
def probing(daemon: Poold) -> Iterator[list[Sample]]:
    """The list is filled when the block ends."""
    samples: list[Sample] = []
    argv = [str(TOOLS / "rpc_load"), daemon.address, "probe", str(INTERVAL_MS)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:
        assert probe.stdout and probe.stdout.readline() == "ready\n"
        try:
            yield samples
        finally:
            lines = probe.communicate()[0].splitlines()
    assert probe.returncode == 0, "a request of the probe failed"
    for request, sent, answered, stored in map(str.split, lines):
        samples.append(Sample(request, float(sent), float(answered), int(stored)))


class Latencies:
    """The two rows about one operation. The samples of all its runs are taken together."""

    def __init__(self, operation: str) -> None:
        self.rows = [f"p99 of stats during {operation}", f"p99 of a submission to another pool during {operation}"]
        self._seconds: dict[str, list[float]] = {"stats": [], "submit": []}

    def add(self, samples: list[Sample], start: float, end: float) -> None:
        """Keeps the requests that were open at some time while the operation was under way."""
        for sample in samples:
            if sample.answered >= start and sample.sent <= end:
                self._seconds[sample.request].append(sample.answered - sample.sent)

    def report(self, table: Table) -> None:
        for row, seconds in zip(self.rows, self._seconds.values()):
            table.report_p99(row, seconds, TARGET)
