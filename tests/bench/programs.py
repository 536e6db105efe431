"""Starting and timing the programs under test."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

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


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a server did not start")
        time.sleep(0.01)


@contextmanager
def scratch() -> Iterator[Path]:
    """In /var/tmp, as /tmp may be memory, where a sync is free."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


@contextmanager
def server(*argv: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, argv)), stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


class Poold:
    def __init__(self, folder: Path) -> None:
        self.address = f"unix:{folder}/poold.sock"

    def ctl(self, *args: object, lines: str = "") -> str:
        return output(BIN / "poolctl", "--addr", self.address, *args, lines=lines)

    def load(self, work: str, count: int) -> list[float]:
        return list(map(float, output(TOOLS / "rpc_load", self.address, work, count).split()))

    def pids(self) -> list[int]:
        health = json.loads(self.ctl("--json", "health"))
        return [health["keeper_pid"], health["server_pid"]]


@contextmanager
def poold(*flags: object, config: str = "") -> Iterator[Poold]:
    """A new daemon whose default pool has two workers."""
    with scratch() as folder:
        (folder / "poold.toml").write_text(config)
        daemon = Poold(folder)
        with server(BIN / "poold", "--config", folder / "poold.toml", "--state-dir", folder / "state",
                    "--listen", daemon.address, "--core", 2, *flags):
            wait_until((folder / "poold.sock").exists)
            daemon.ctl("health")
            yield daemon
