"""A cgroup for a daemon, made below the benchmark's own."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from .programs import wait_until


def delegated() -> Path | None:
    """This process's cgroup v2, if it may make others below it."""
    own = next((line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")), "")
    folders = [Path(mount + own) for mount in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")]
    return next((f for f in folders if (f / "cgroup.controllers").exists() and os.access(f, os.W_OK)), None)


@contextmanager
def launcher() -> Iterator[Sequence[object]]:
    """The words to put before a command line to run it in a new cgroup."""
    parent = delegated()
    assert parent
    cgroup = parent / f"poold-bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)
