"""Starts real daemons in scratch folders, and drives them with poolctl and a generated client."""

import fcntl
import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import grpc
import pytest

from api import Api

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / os.environ.get("POOLD_BUILD", "build") / "bin"
PATIENCE = 60
# A launcher for a daemon that must make do with this much memory. ASan's own reservations are far larger.
CAP = [] if "POOLD_TEST_SANITIZED" in os.environ else ["prlimit", f"--data={600 << 20}"]
# With POOLD_TEST_STORE=postgres, a Daemon keeps its state there, unless its test is marked `sqlite`.
ON_POSTGRES = {"sqlite": False, "postgres": True}[os.environ.get("POOLD_TEST_STORE", "sqlite")]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def eventually(condition, patience=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def proc_status(pid):
    try:
        return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    except (FileNotFoundError, ProcessLookupError):
        return {}


def is_alive(pid):
    return not proc_status(pid).get("State", "Z").startswith("Z")


def memory(pid, field="VmRSS"):
    return int(proc_status(pid)[field].split()[0]) * 1024


def children(pid):
    return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


def threads_named(pid, name):
    found = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        try:
            if (thread / "comm").read_text() == name + "\n":
                found.append(int(thread.name))
        except (FileNotFoundError, ProcessLookupError):  # It has ended.
            pass
    return found


def bytes_under(folder):
    return int(subprocess.run(["du", "-sb", folder], capture_output=True).stdout.split()[0])


def in_namespaces(*kinds):
    """A prefix that runs a program in new namespaces. Skips the test where that is not allowed."""
    prefix = ["unshare", *kinds] + (["--map-root-user"] if os.geteuid() != 0 else [])
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("namespaces are not available")
    return prefix


class Gate:
    """Commands that contain `gate.wait` block there until the gate is opened."""

    def __init__(self, path):
        self._file = open(path, "w")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.wait = f"flock -s {path} true"

    def open(self):
        self._file.close()


class Daemon:
    databases = None  # On PostgreSQL, the test's postgres.Databases.

    def __init__(self, folder, config="", *flags, launcher=(), env=None, program=BIN / "poold"):
        self.folder = folder
        self.state = folder / "state"
        self.socket = folder / "poold.sock"
        self.config = folder / "poold.toml"
        self.address = f"unix:{self.socket}"
        for name in ("home", "tmp"):
            (folder / name).mkdir(exist_ok=True)
        self.env = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(folder / "home"), "LANG": "C.UTF-8",
                    "TMPDIR": str(folder / "tmp"), "POOLD_ADDR": self.address}
        self.server_env = {**self.env, **(env or {})}
        self.argv = [*launcher, program, "--config", self.config, "--state-dir", self.state, *map(str, flags)]
        if "--listen" not in flags:
            self.argv += ["--listen", self.address]
        self.configure(config)
        self.process = None
        self.may_crash = False
        self._clients = []

    def configure(self, text):
        self.config.write_text(text)

    def _store_flags(self):
        config = self.config.read_text(errors="replace")
        has_chosen = {"--join", "--store"} & set(self.argv) or re.search("^(join|store) =", config, re.M)
        return ["--store", self.databases.url(self.state)] if self.databases and not has_chosen else []

    def launch(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*self.argv, *self._store_flags()], env=self.server_env, cwd=self.folder,
                                            stdin=subprocess.DEVNULL, stderr=log)
        return self.process

    def start(self):
        self.launch()

        def answers():
            assert self.process.poll() is None, self.log()
            return self.ctl("health", status=None).returncode == 0

        eventually(answers)
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def kill_clients(self):
        while self._clients:
            with self._clients.pop() as client:
                client.kill()

    def close(self):
        self.kill_clients()
        while self.process and self.process.poll() is None:
            self.process.terminate()  # Each further signal makes it less patient.
            try:
                self.process.wait(0.2)
            except subprocess.TimeoutExpired:
                pass

    def log(self):
        return (self.folder / "log").read_text()

    def stored_segments(self):
        """The size of each segment of output, in whichever store it has."""
        if self.databases:
            return [int(size) for size in self.databases.sql(self.state, "SELECT length(frames) FROM poold.output").split()]
        return [path.stat().st_size for path in self.state.glob("output/*/[0-9]*")]

    def server_pid(self):
        return self.json("health")["server_pid"]

    def find_server(self):
        """Its pid, without asking it."""
        def find():
            for pid in children(self.process.pid):
                with suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text() == "poold-server\n" and is_alive(pid):
                        return pid
        return eventually(find)

    def kill_server(self):
        pid = self.server_pid()
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_alive(pid))

    def kill_keeper_and_server(self):
        """Neither gets to act on the other's end. A stopped server would, as Linux wakes an orphaned process group."""
        server = self.find_server()
        self.process.send_signal(signal.SIGSTOP)
        os.kill(server, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        eventually(lambda: not is_alive(server))

    def api(self):
        return Api(grpc.insecure_channel(self.address, [("grpc.max_receive_message_length", -1),
                                                        ("grpc.use_local_subchannel_pool", 1)]))

    def _command(self, args):
        return [BIN / "poolctl", *(arg if isinstance(arg, bytes) else str(arg) for arg in args)]

    def ctl(self, *args, status=0, input=b"", env=None, cwd=None):
        """Runs poolctl. The result has `out` and `err` as text, beside the bytes."""
        done = subprocess.run(self._command(args), input=input, capture_output=True, timeout=2 * PATIENCE,
                              env={**self.env, **(env or {})}, cwd=cwd or self.folder)
        done.out, done.err = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        assert status is None or done.returncode == status, f"{args} gave {done.returncode}: {done.err}"
        return done

    def background(self, *args, launcher=(), **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        self._clients.append(subprocess.Popen([*launcher, *self._command(args)], env=self.env, cwd=self.folder,
                                              **streams))
        return self._clients[-1]

    def json(self, *args, **options):
        return json.loads(self.ctl("--json", *args, **options).out)

    def submit(self, *args, **options):
        return int(self.ctl("submit", *args, **options).out)

    def shell(self, script, *args):
        return self.submit(*args, "--shell", script)

    def running(self, script, *args):
        """Submits a script that prints something, and returns once it has."""
        task = self.shell(script, *args)
        eventually(lambda: self.logs(task))
        return task

    def show(self, task):
        return self.json("show", task)

    def state_of(self, task):
        return self.show(task)["state"].removeprefix("TASK_STATE_")

    def await_state(self, task, state):
        eventually(lambda: self.state_of(task) == state)

    def wait(self, task, state="SUCCEEDED"):
        ended = self.json("wait", task, status=0 if state == "SUCCEEDED" else 1)
        assert ended["state"] == "TASK_STATE_" + state, ended
        return ended

    def logs(self, task, *args):
        return self.ctl("logs", task, *args).out

    def tasks(self, *filters):
        return [json.loads(line) for line in self.ctl("--json", "list", *filters).out.splitlines()]

    def ids(self, *filters):
        return [int(task["id"]) for task in self.tasks(*filters)]

    def pool(self, name="default"):
        return self.json("stats", "--pool", name)["pools"][0]

    def count(self, figure, pool="default"):
        return int(self.pool(pool)["stats"][figure])

    def await_open_calls(self, count):
        eventually(lambda: self.json("health")["open_call_count"] == count)
