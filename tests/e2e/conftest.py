import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # Children only exec.
os.environ["no_grpc_proxy"] = "localhost,127.0.0.1"

import pytest

pytest.register_assert_rewrite("chaos", "harness")

from harness import ON_POSTGRES, Daemon, Gate, eventually
from postgres import Databases

# A shell's `&` and nohup leave these ignored, in every program that a test would send them to. A handler is not inherited.
for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, lambda *_: None)


@pytest.fixture(autouse=ON_POSTGRES)
def postgres_as_the_store(request, monkeypatch):
    if mark := request.node.get_closest_marker("sqlite"):
        pytest.skip(f"only on SQLite: {mark.args[0]}")
    monkeypatch.setattr(Daemon, "databases", databases := Databases())
    yield
    databases.drop()


@pytest.fixture
def folder():
    """Short enough for a socket's path, unlike tmp_path."""
    path = Path(tempfile.mkdtemp(prefix="poold-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def prepare(folder):
    """Makes a Daemon without starting it."""
    made = []

    def make(*args, **options):
        made.append(Daemon(folder, *args, **options))
        return made[-1]

    yield make
    for daemon in made:
        daemon.close()
    log = (folder / "log").read_text() if (folder / "log").exists() else ""
    print(log[-4000:])
    assert "Sanitizer" not in log and "runtime error" not in log, log
    # Tests send SIGKILL. Any other end of the server is a crash that its restart would hide.
    assert not any(f"ended by signal {number}\n" in log for number in (4, 6, 7, 8, 11)) or made[0].may_crash


@pytest.fixture
def start(prepare):
    return lambda *args, **options: prepare(*args, **options).start()


@pytest.fixture
def daemon(start):
    return start('kill_grace = "1s"', "--core", 2)


@pytest.fixture
def new_gate(folder):
    numbers = itertools.count()
    return lambda: Gate(folder / f"gate-{next(numbers)}")


@pytest.fixture
def gate(new_gate):
    return new_gate()


@pytest.fixture(params=["crash", "restart", "stop"])
def bounce(request):
    """Each way in which a daemon gets a new server."""
    return {"crash": lambda daemon: daemon.kill_server(),
            "restart": lambda daemon: daemon.ctl("restart"),
            "stop": lambda daemon: (daemon.stop(), daemon.start())}[request.param]


@pytest.fixture
def cgroup_launcher(folder):
    """Starts a daemon in a cgroup of its own, made for it below the test's. Ask for it before `start`."""
    own = next((line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")), "")
    mounts = [Path(mount + own) for mount in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")]
    parent = next((m for m in mounts if (m / "cgroup.controllers").exists() and os.access(m, os.W_OK)), None)
    if parent is None:
        pytest.skip("no cgroup v2 is delegated to this user")
    cgroup = parent / folder.name
    cgroup.mkdir()
    yield ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh"]
    (cgroup / "cgroup.kill").write_text("1")
    eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for path, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(path)


def pytest_collection_modifyitems(items):
    """A test that only waits for minutes goes first, so that the others run meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_keepalive.py")
