"""A wall clock that a test can set, for a daemon."""

import ctypes
import mmap
import subprocess
import time
from datetime import datetime
from pathlib import Path


class Clock:
    def __init__(self, folder, start):
        library, offset = folder / "clock.so", folder / "clock"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
        offset.write_bytes(bytes(8))
        with open(offset, "r+b") as file:
            self._offset = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 8))
        self.set(start)
        self.env = {"LD_PRELOAD": str(library), "POOLD_TEST_CLOCK": str(offset), "TZ": "UTC"}

    def set(self, moment):
        """To a time in UTC, from which it runs on."""
        self._offset.value = int(datetime.fromisoformat(moment + "Z").timestamp() * 1e9) - time.time_ns()
