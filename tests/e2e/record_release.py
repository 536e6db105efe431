"""Writes tests/released/VERSION from the built programs, for `./dev record-release`."""

import gzip
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from api import PROTO, activity_service, echo, shell, task
from harness import BIN, ROOT
from nodes import Server
from postgres import NOBODY, programs, shared_cluster

CONFIG = 'stop_grace = "0s"\nretention.max_age = "36500d"\n\n[pools.default]\ncore = 2\n'
# The hook fails, and so stays owed, until there is a file "deliver".
RECORDED_CONFIG = 'name = "server"\n' + CONFIG + """
[pools.hooked]
core = 1

[resources]
cpus = 4
mem = "4GiB"
gpus = []
licences = 2

[hooks.note]
pools = ["hooked"]
run = ["sh", "-c", "test -e deliver && echo $POOLD_TASK_ID >> delivered"]

[schedules.from-file]
cron = "0 0 29 2 *"
tz = "UTC"
missed = "skip"
handler = "echo"
"""
NODE_CONFIG = 'pool = ["remote"]\nslots = 2\nnode_label.rack = "a"\nresources = { cpus = 2, mem = "1GiB", gpus = ["0", "1"] }'
# What one release's programs say to another's, or store for them.
PROTOCOLS = ["keeper/protocol.proto", "fleet/protocol.proto", "store/records.proto"]


def descriptors_of(*arguments):
    return subprocess.run(["protoc", "-I", PROTO, "-o", "/dev/stdout", *arguments], check=True, capture_output=True).stdout


def current_api():
    return descriptors_of(*sorted(PROTO.rglob("*.proto")))


def current_protocols():
    return descriptors_of("-I", ROOT / "daemon", *PROTOCOLS)


def listed(daemon, what):
    return [json.loads(line) for line in daemon.ctl("--json", what, "list").out.splitlines()]


def with_token(daemon, secret, *args):
    return daemon.ctl("--addr", daemon.json("health")["listen"][1], "--ca-cert", daemon.state / "tls/server.crt", *args,
                      env={"POOLD_TOKEN": secret})


def everything_in(daemon):
    def output(item, attempt):
        read = daemon.ctl("logs", item["id"], "--attempt", attempt)
        return hashlib.sha256(read.stdout).hexdigest()

    tasks = [daemon.show(task_id) for task_id in daemon.ids()]
    return {"tasks": [{**item, "outputs": [output(item, n + 1) for n in range(item["attempt"])]} for item in tasks],
            "pools": [{key: pool[key] for key in ("name", "config", "paused")} for pool in daemon.json("stats")["pools"]],
            "tokens": listed(daemon, "token")}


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
    with_token(daemon, secret, "run", "--handler", "echo", "--request-id", "once")
    daemon.await_state(api.submit(shell("sleep 300")).id, "RUNNING")
    return secret


def timed_state_of(daemon):
    """The rest of what a store holds. It reads the same only on the day of the recording."""
    periods = daemon.api().activity.GetActivity(activity_service.GetActivityRequest()).periods
    return {"schedules": [daemon.json("schedule", "show", schedule["name"]) for schedule in listed(daemon, "schedule")],
            "nodes": [{key: value for key, value in node.items() if key != "last_seen_time"}
                      for node in listed(daemon, "node") if not node["server"]],
            "activity": [counts for counts in map(MessageToDict, periods) if len(counts) > 1]}


def add_tasks(server):
    """With the fields that release 1.0 lacks, and output of each size that is stored differently."""
    api = server.api()
    for spec in [task.TaskSpec(name="files", command={"shell": "cat in > out", "bash": True, "umask": 0o27, "get": ["out"],
                                                      "put": [{"path": "in", "data": b"\0file"}]}),
                 shell("yes segments | head -c 1200000", resources={"cpus": 0.5, "licences": 1}),
                 shell("exit 7", retries=3, no_retry_on=[7], after_end=[4]),
                 task.TaskSpec(command={"shell": "sleep 300 &", "linger": {"nanos": 1_000_000}}),
                 echo(pool="hooked"), shell("false", pool="hooked")]:
        api.submit(spec, wait_for_result=True)
    server.ctl("pool", "create", "keyed", "--workers", 2, "--key-limit", 1, "--key-rate", "1/30d", "--fair-share", "true",
               "--owner-quota", 5)
    api.submit(echo(pool="keyed", key="used"), wait_for_result=True)
    edited = api.submit(echo(hold=True, unique="only", request_id="edited", not_before={"seconds": 4_000_000_000})).id
    server.ctl("edit", edited, "--priority", 3, "--name", "renamed", "--label", "edited=yes")
    server.ctl("batch", "--over", "n=1,2", "--then", "echo done", "--", "echo", "{n}", env={"PATH": "/usr/bin:/bin"}, cwd="/")


def add_local_user(server):
    shutil.copy(BIN / "poolctl", server.folder)
    for verb in (["run"], ["submit", "--hold"]):
        subprocess.run([server.folder / "poolctl", *verb, "--", "id", "-u"], user=NOBODY, group=NOBODY, cwd="/", check=True,
                       env={"PATH": "/usr/bin:/bin", "POOLD_ADDR": f"unix:{server.folder}/users.sock"}, stdout=subprocess.DEVNULL)


def add_schedules(server, secret):
    with_token(server, secret, "schedule", "create", "paused", "*/5 9 29 2 *", "--tz", "Europe/Paris", "--overlap", "replace",
               "--retries", 2, "--handler", "echo", "--payload", "tick")
    server.ctl("schedule", "pause", "paused")
    for name in ("paused", "from-file"):
        server.wait(server.ctl("schedule", "run", name).out.strip())


def add_node(server):
    server.ctl("pool", "create", "remote", "--workers", 2)
    node = server.add_node("gpu1", config=NODE_CONFIG)
    spec = shell("echo $CUDA_VISIBLE_DEVICES; yes remote | head -c 50000", pool="remote", require={"rack": "a"},
                 resources={"gpus": 1})
    server.api().submit(spec, wait_for_result=True)
    server.ctl("node", "drain", "gpu1")
    server.api().submit(spec)
    node.stop()


def record_store(folder, *flags):
    """Fills a store, and returns what a later release must find in it."""
    folder.mkdir()
    users = f'[users]\nsocket = "{folder}/users.sock"\npools = ["default"]\n'
    with closing(Server(folder, RECORDED_CONFIG + users, *flags)) as server:
        secret = fill(server.start())
        server.token("watcher", "viewer", "--expires", "36500d")
        add_tasks(server)
        add_local_user(server)
        add_schedules(server, secret)
        add_node(server)
        server.stop()
        server.start()
        expected = {"token": secret, "contents": everything_in(server), "timed_state": timed_state_of(server),
                    "time": datetime.now(timezone.utc).replace(tzinfo=None).isoformat()}
        server.stop()
    return expected


def checked(data):
    assert bytes(ROOT) not in data, "the recording names this checkout"
    return data


def record_sqlite(folder, release):
    expected = record_store(folder)
    shutil.rmtree(folder / "state/tls")  # A private key, and the addresses of one machine.
    (folder / "state/last-good.toml").unlink()
    with tarfile.open(folder / "state.tar", "w") as archive:
        archive.add(folder / "state", "state")
    (release / "state.tar.gz").write_bytes(gzip.compress(checked((folder / "state.tar").read_bytes())))
    (release / "expected.json").write_bytes(checked(json.dumps(expected).encode() + b"\n"))


def record_postgres(folder, release):
    url = shared_cluster().url(shared_cluster().new_database())
    expected = record_store(folder, "--store", url)
    expected["authority"] = (folder / "state/tls/server.crt").read_text()
    dump = subprocess.check_output([programs() / "pg_dump", "--no-owner", url])
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump)  # An older psql does not know these.
    assert bytes(ROOT).hex().encode() not in dump, "the dump names this checkout"
    (release / "postgres.sql.gz").write_bytes(gzip.compress(dump))
    (release / "postgres-expected.json").write_bytes(checked(json.dumps(expected).encode() + b"\n"))


def record(scratch):
    version = subprocess.check_output([BIN / "poold", "--version"], text=True).split()[1]
    release = ROOT / "tests/released" / version
    if release.exists():
        sys.exit(f"{release} is there already; remove it first if that version is not released yet")
    (draft := scratch / version).mkdir(parents=True)
    record_sqlite(scratch / "sqlite", draft)
    record_postgres(scratch / "postgres", draft)
    (draft / "api.binpb").write_bytes(current_api())
    (draft / "protocols.binpb").write_bytes(current_protocols())
    (draft / "poold.toml").write_text(RECORDED_CONFIG)
    shutil.copytree(draft, release)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
