"""Starting and timing the programs under test."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
TOOLS = ROOT / "build/tests/bench"


def output(*argv: object, lines: str = "") -> str:
    done = subprocess.run(list(map(str, argv)), input=lines, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{argv} failed: {done.stderr}")
    return done.stdout


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wait_until(condition: Callable[[], bool], interval: float = 0.01) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} is still false")
        time.sleep(interval)


@contextmanager
def scratch() -> Iterator[Path]:
    """In /var/tmp, as /tmp may be memory, where a sync is free."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


@contextmanager
def server(*argv: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, argv)), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


class Poold:
    def __init__(self, folder: Path) -> None:
        self.address = f"unix:{folder}/poold.sock"
        self.config_file = folder / "poold.toml"

    def ctl(self, *args: object, lines: str = "") -> str:
        return output(BIN / "poolctl", "--addr", self.address, *args, lines=lines)

    def load(self, work: str, count: int) -> list[float]:
        return list(map(float, output(TOOLS / "rpc_load", self.address, work, count).split()))

    def json(self, *args: object) -> Any:
        return json.loads(self.ctl("--json", *args))

    def count(self, name: str) -> int:
        """A figure of the default pool, such as "queued"."""
        return int(self.json("stats", "--pool", "default")["pools"][0]["stats"][f"{name}_count"])

    def pids(self) -> list[int]:
        health = self.json("health")
        return [health["keeper_pid"], health["server_pid"]]


@contextmanager
def poold(*flags: object, config: str = "", workers: int = 2, launcher: Sequence[object] = ()) -> Iterator[Poold]:
    """A new daemon. `launcher` is put before its command line, and must exec it."""
    with scratch() as folder:
        daemon = Poold(folder)
        daemon.config_file.write_text(config)
        with server(*launcher, BIN / "poold", "--config", daemon.config_file, "--state-dir", folder / "state",
                    "--listen", daemon.address, "--core", workers, *flags):
            wait_until((folder / "poold.sock").exists)
            daemon.ctl("health")
            yield daemon
