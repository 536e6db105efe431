"""Writes tests/released/VERSION from the built programs: /usr/bin/python3 tests/e2e/record_release.py"""

import hashlib
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from api import PROTO, echo, shell, task
from harness import ROOT, Daemon

CONFIG = 'stop_grace = "0s"\nretention.max_age = "36500d"\n\n[pools.default]\ncore = 2\n'


def current_api():
    return subprocess.run(["protoc", "-I", PROTO, "-o", "/dev/stdout", *sorted(PROTO.rglob("*.proto"))],
                          check=True, capture_output=True).stdout


def everything_in(daemon):
    def output(item, attempt):
        read = daemon.ctl("logs", item["id"], "--attempt", attempt)
        return hashlib.sha256(read.stdout).hexdigest()

    tasks = [daemon.show(task_id) for task_id in daemon.ids()]
    return {"tasks": [{**item, "outputs": [output(item, n + 1) for n in range(item["attempt"])]} for item in tasks],
            "pools": [{key: pool[key] for key in ("name", "config", "paused")} for pool in daemon.json("stats")["pools"]],
            "tokens": [daemon.json("token", "list")]}


def fill(daemon):
    """With a task in each state that a stopped daemon can hold. Returns a token's secret."""
    api = daemon.api()
    for spec in [shell(r"printf 'out\377'; echo err >&2", labels={"kind": "small"}),
                 shell("yes | head -c 100000"),
                 shell("yes | head -c 100000", output_limit=20000),
                 shell("echo trying; exit 3", retries=1, retry_backoff={"nanos": 1}),
                 shell("true", after=[4]),
                 shell("sleep 300", timeout={"nanos": 10_000_000}),
                 task.TaskSpec(command={"argv": ["cat"], "input": b"\0in", "env": {"A": "b"}, "cwd": "/"}),
                 echo(b"\0result")]:
        api.submit(spec, wait_for_result=True)
    daemon.ctl("wait", *daemon.ctl("retry", 4).out.split(), status=1)
    daemon.ctl("pool", "create", "held", "--core", 1, "--queue", 2, "--policy", "discard", "--env", "C=d")
    daemon.ctl("pool", "pause", "held")
    queued = api.submit_all(echo(pool="held", priority=priority) for priority in (0, 5, 0))
    api.submit(echo(delay={"seconds": 3_000_000_000}, after=queued[:1]))
    secret = daemon.ctl("token", "create", "app", "--role", "submitter", "--pool", "default").out.strip()
    daemon.ctl("--addr", daemon.json("health")["listen"][1], "--ca-cert", daemon.state / "tls/server.crt",
               "run", "--handler", "echo", "--request-id", "once", env={"POOLD_TOKEN": secret})
    daemon.await_state(api.submit(shell("sleep 300")).id, "RUNNING")
    return secret


def record(folder):
    daemon = Daemon(folder, CONFIG, "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0").start()
    release = ROOT / "tests/released" / daemon.json("health")["version"]
    secret = fill(daemon)
    daemon.stop()
    contents = everything_in(daemon.start())
    daemon.stop()
    shutil.rmtree(daemon.state / "tls")  # A private key, and the names of one machine.
    release.mkdir(parents=True)
    with tarfile.open(release / "state.tar.gz", "w:gz") as archive:
        archive.add(daemon.state, "state")
    (release / "api.binpb").write_bytes(current_api())
    (release / "poold.toml").write_text(CONFIG)
    (release / "expected.json").write_text(json.dumps({"token": secret, "contents": contents}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
