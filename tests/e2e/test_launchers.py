"""Nodes that come from Slurm when tasks wait. Slurm is a stand-in, unless scripts/check-slurm.sh has made a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from harness import BIN, eventually
from nodes import start_server  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401

REAL_CLUSTER = os.environ.get("POOLD_TEST_SLURM_CONF")


class Slurm:
    """The three commands, in a folder that goes first in the server's PATH."""

    def __init__(self, folder):
        self.folder = folder / "slurm"
        (self.folder / "jobs").mkdir(parents=True)
        self.env = {"PATH": f"{self.folder}:{BIN}:/usr/bin:/bin", "SLURM_CONF": REAL_CLUSTER or ""}
        for command in ("sbatch", "squeue", "scancel"):
            self.wrap(command, '"$@"')

    def wrap(self, command, script):
        """In the script, "$@" runs the command."""
        program = shutil.which(command) if REAL_CLUSTER else \
            f"{sys.executable} -S {Path(__file__).with_name('fake_slurm.py')} {self.folder}/jobs {command}"
        draft = self.folder / "draft"
        draft.write_text(f'#!/bin/sh\nset -- {program} "$@"\n{script}\n')
        draft.chmod(0o755)
        draft.rename(self.folder / command)

    def run(self, command, *args):
        return subprocess.run([self.folder / command, *args], env=self.env, check=True, text=True,
                              stdout=subprocess.PIPE).stdout

    def jobs(self):
        """The ids of those that have not ended, by name."""
        lines = self.run("squeue", "--noheader", "--format=%i|%T|%L|%r|%j").splitlines()
        return {line.split("|")[4]: line.split("|")[0] for line in lines}


@pytest.fixture
def slurm(folder):
    made = Slurm(folder)
    yield made
    for command in ("squeue", "scancel"):
        made.wrap(command, '"$@"')
    for job in made.jobs().values():
        made.run("scancel", job)
    eventually(lambda: not made.jobs())


def launcher(name="cluster", **keys):
    keys = {"kind": "slurm", "max": 3, "keep_alive": "1h", **keys}
    return f"[launchers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@pytest.fixture
def start_cluster(slurm, start_server):
    return lambda config, env={}, **options: start_server('kill_grace = "1s"\n' + config, env={**slurm.env, **env},
                                                          **options)


def tokens_of(server):
    return {token["name"]: token for token in map(json.loads, server.ctl("--json", "token", "list").out.splitlines())}


def await_nothing_left(server, slurm):
    eventually(lambda: not slurm.jobs() and not server.listed_nodes() and not tokens_of(server))


def await_warning(server, text):
    return eventually(lambda: next((line for line in server.json("health").get("warnings", []) if text in line), None))


def ready_nodes(server):
    return [name for name, node in server.listed_nodes().items() if node["state"] == "NODE_STATE_READY"]


def test_nodes_come_when_tasks_wait_and_leave_when_idle(start_cluster, slurm, gate):
    server = start_cluster("[pools.train]\n" + launcher(pools=["train"], max=2, keep_alive="300ms",
                                                        args=["--cpus-per-task=2", "--time=10"]))
    tasks = [server.shell(f"{gate.wait}; echo $POOLD_NODE", "--pool", "train") for _ in range(7)]
    eventually(lambda: server.count("active_count", "train") == 4)
    jobs, nodes = slurm.jobs(), server.listed_nodes()
    assert len(jobs) == 2 and jobs.keys() == nodes.keys() == tokens_of(server).keys()
    for name, node in nodes.items():
        assert (node["slots"], node["labels"]) == (2, {"launcher": "cluster", "slurm_job": jobs[name]})
    gate.open()
    for task in tasks:
        server.wait(task)
    assert {server.logs(task).strip() for task in tasks} == jobs.keys()
    await_nothing_left(server, slurm)
    eventually(lambda: not list((server.state / "launchers").iterdir()))
    assert server.log().count("submitted job") == 2 and not server.json("health").get("warnings")


def test_only_tasks_that_its_nodes_could_run_count(start_cluster, slurm, gate):
    server = start_cluster(launcher(node_label=["note=it's $(plain) text"], keep_alive="300ms"))
    hopeless = [server.submit("--require", "zone=west", "--", "true"), server.submit("--gpus", 64, "--", "true")]
    # The second costs one launch, as nothing is known of the nodes' resources before one has joined.
    eventually(lambda: "letting cluster-" in server.log())
    await_nothing_left(server, slurm)
    server.wait(server.submit("--require", "note=it's $(plain) text", "--", "true"))
    await_nothing_left(server, slurm)
    assert server.log().count("submitted job") == 2
    assert [server.state_of(task) for task in hopeless] == ["QUEUED"] * 2
    assert "launcher cluster starts one if its nodes have" in server.ctl("why", hopeless[0]).out


def test_a_node_gets_no_task_that_would_outlast_it(start_cluster, slurm):
    server = start_cluster(launcher(min=1, args=["--time=10"]))
    too_long = server.submit("--timeout", "10m", "--", "true")
    server.wait(server.submit("--timeout", "9m", "--", "true"))
    for _ in range(2):
        eventually(lambda: re.search(r"ends in 9m.*may need 10m", server.ctl("why", too_long).out))
        server.kill_server()
    assert server.state_of(too_long) == "QUEUED"


def test_a_job_of_more_than_a_year_gets_tasks(start_cluster):
    server = start_cluster(launcher(args=[f"--time={400 * 24 * 60}"]))
    assert server.ctl("run", "--timeout", "1h", "--", "echo", "hi").out == "hi\n"


def test_sbatch_gets_no_variable_that_would_hide_its_job(start_cluster, slurm, folder):
    variables = {"SBATCH_ARRAY_INX": "1-2", "SBATCH_CLUSTERS": "other", "SBATCH_WAIT": "1", "SBATCH_TIMELIMIT": "10"}
    slurm.wrap("sbatch", f'env >{folder}/variables; "$@"')
    start_cluster(launcher(), env=variables).ctl("run", "--timeout", "1m", "--", "true")
    assert re.findall("^SBATCH_.*", (folder / "variables").read_text(), re.MULTILINE) == ["SBATCH_TIMELIMIT=10"]


def test_allocations_outlive_the_server(start_cluster, slurm, gate, bounce):
    server = start_cluster(launcher(max=1, keep_alive="300ms"))
    task = server.running(f"echo $POOLD_NODE; {gate.wait}")
    jobs = slurm.jobs()
    bounce(server)
    next_task = server.shell("echo $POOLD_NODE")
    gate.open()
    assert len(server.wait(task)["attempts"]) == 1
    server.wait(next_task)
    assert {server.logs(task).strip(), server.logs(next_task).strip()} == jobs.keys()
    await_nothing_left(server, slurm)


def test_the_next_leader_takes_the_allocations_up(database, slurm, new_fleet, gate):
    fleet = new_fleet(shared_cluster().url(database), leader_timeout="1s")
    first, second = (fleet.prepare_server(name) for name in "ab")
    addresses = f"{first.tcp_address},{second.tcp_address}"
    for server in (first, second):
        server.server_env.update(slurm.env)
        server.configure(launcher(max=1, keep_alive="300ms", join=addresses))
        server.start()
    task = first.running(f"echo $POOLD_NODE; {gate.wait}")
    jobs = slurm.jobs()
    first.kill()
    eventually(second.leads)
    next_task = second.shell("echo $POOLD_NODE")
    gate.open()
    assert len(second.wait(task)["attempts"]) == 1
    second.wait(next_task)
    assert {second.logs(task).strip(), second.logs(next_task).strip()} == jobs.keys()
    await_nothing_left(second, slurm)
    assert "submitted job" not in second.log()


def test_a_job_is_found_though_the_server_died_before_it_heard_of_it(start_cluster, slurm, folder):
    slurm.wrap("sbatch", f'"$@" && mkdir {folder}/once && kill -KILL $PPID')
    server = start_cluster(launcher(max=1, keep_alive="300ms"))
    task = server.submit("--", "true")
    eventually((folder / "once").exists)
    server.wait(task)
    await_nothing_left(server, slurm)
    assert "submitted job" not in server.log()


def test_the_token_is_limited_and_in_no_command_line(start_cluster, slurm, folder, gate):
    slurm.wrap("sbatch", f'echo "$@" >{folder}/argv; env >{folder}/env; tee {folder}/script | "$@"')
    server = start_cluster("[pools.train]\n" + launcher(pools=["train"]), env={"PGPASSWORD": "not for jobs"})
    task = server.running(f"umask; {gate.wait}", "--pool", "train")
    script = (folder / "script").read_text()
    secret = re.search("poold_[0-9a-f]{64}", script)[0]
    assert "PRIVATE KEY" not in script and "not for jobs" not in (folder / "env").read_text()
    assert secret not in (folder / "argv").read_text() + (folder / "env").read_text() + server.log()
    (name, job), = slurm.jobs().items()
    assert (tokens_of(server)[name]["role"], tokens_of(server)[name]["pools"]) == ("ROLE_NODE", ["train"])
    commands = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            commands += [words for words in [file.read_bytes().decode(errors="replace").split("\0")]
                         if f"--name={name}" in words]
    assert commands and secret not in str(commands)
    token_file = Path(commands[0][commands[0].index("--token-file") + 1])
    assert token_file.stat().st_mode & 0o077 == 0 and server.logs(task) == "0022\n"

    gate.open()
    server.wait(task)
    slurm.run("scancel", job)
    await_nothing_left(server, slurm)
    assert not token_file.parent.exists()


def test_a_reload_changes_the_bounds_and_a_removed_launcher_finishes_its_tasks(start_cluster, slurm, gate):
    server = start_cluster("")
    server.configure(launcher(min=2))
    server.ctl("reload")
    eventually(lambda: len(ready_nodes(server)) == 2)
    task = server.running(f"echo $POOLD_NODE; {gate.wait}")
    server.configure("")
    server.ctl("reload")
    eventually(lambda: list(slurm.jobs()) == server.logs(task).split())
    assert server.node_state(server.logs(task).strip()) == "DRAINING"
    gate.open()
    server.wait(task)
    await_nothing_left(server, slurm)


def test_a_drained_node_is_replaced(start_cluster, slurm):
    server = start_cluster(launcher(min=1, max=1))
    first, = eventually(lambda: ready_nodes(server))
    server.ctl("node", "drain", first)
    second, = eventually(lambda: ready_nodes(server))
    assert list(slurm.jobs()) == [second] != [first]


def test_a_job_that_is_no_longer_needed_leaves_the_clusters_queue(start_cluster, slurm):
    server = start_cluster(launcher(keep_alive="300ms", args=["--hold"]))
    task = server.submit("--", "true")
    eventually(lambda: "is PENDING: JobHeldUser" in server.log())
    assert len(slurm.jobs()) == 1
    server.ctl("cancel", task)
    await_nothing_left(server, slurm)


@pytest.mark.parametrize("fault, words", [
    ({"args": ["--partition=none"]}, "Invalid partition name"),
    ({"command": ["/no/poold"]}, "before its node joined: .*/no/poold: not found"),
    ({"command": ["sh", "-c", "echo waiting; exec sleep 600"], "start_timeout": "500ms"},
     "did not join within 500ms: waiting"),
], ids=["sbatch", "program", "silence"])
def test_a_failed_launch_says_why_and_backs_off(start_cluster, slurm, fault, words):
    server = start_cluster(launcher(**fault))
    task = server.submit("--", "true")
    assert re.search(words, await_warning(server, "launcher cluster is backing off"))
    eventually(lambda: "the next launch waits for 2s" in server.log())
    assert server.log().count("the next launch waits for 1s") == 1
    server.configure(launcher(keep_alive="300ms"))
    server.ctl("reload")
    server.wait(task)
    await_nothing_left(server, slurm)
    assert not server.json("health").get("warnings")


def test_nothing_is_forgotten_while_slurm_does_not_answer(start_cluster, slurm):
    server = start_cluster(launcher(min=1))
    server.wait(server.submit("--", "true"))
    jobs = slurm.jobs()
    for command in ("squeue", "scancel"):
        slurm.wrap(command, "echo 'Unable to contact slurm controller' >&2; exit 1")
    await_warning(server, "cannot list their jobs: squeue exited with code 1: Unable to contact")
    server.wait(server.submit("--", "true"))
    assert ready_nodes(server) == list(jobs) == list(tokens_of(server))


@pytest.mark.skipif(not REAL_CLUSTER, reason="takes the minute of Slurm's shortest time limit")
@pytest.mark.timeout(300)
def test_a_task_is_retried_on_a_new_node_after_the_time_limit(start_cluster, slurm):
    server = start_cluster(launcher(max=1, args=["--time=1"]))
    task = server.running('echo $POOLD_NODE; [ $POOLD_ATTEMPT = 2 ] || exec sleep 600', "--retries", 1)
    eventually(lambda: "ended as TIMEOUT" in server.log(), patience=200)
    assert len({attempt["node"] for attempt in server.wait(task)["attempts"]}) == 2
    assert not server.json("health").get("warnings")


def test_a_pool_that_does_not_exist_is_a_warning(start_cluster):
    await_warning(start_cluster(launcher(pools=["trian"])), "serves trian, which is no pool")


@pytest.mark.parametrize("config, words", [
    (launcher(kind="pbs"), 'launchers.cluster.kind: the only kind is "slurm"'),
    ("[launchers.a]\nmax = 1", "needs kind"),
    ('[launchers.a]\nkind = "slurm"', "needs max"),
    (launcher(min=4), "min (4) is above max (3)"),
    (launcher(max=2001), "limits.max_nodes (2000)"),
    (launcher(pools=[]), "at least one pool"),
    (launcher(args=["--array=1-9"]), "cannot use sbatch's --array"),
    (launcher(args=["--cluster", "other"]), "cannot use sbatch's --cluster"),
    (launcher(args=["-c1", ":", "-c2"]), "cannot use sbatch's :"),
    (launcher(args=["job.sh"]), "expected options of sbatch"),
    (launcher(args="--time=1"), "expected a list"),
    (launcher(join="head"), "not a server's HOST:PORT"),
    (launcher(node_label=["launcher=x"]), "itself"),
    (launcher("x" * 49), "at most 48"),
    ('listen = "unix:a.sock"\n' + launcher(), "join over TCP"),
])
def test_bad_settings(folder, config, words):
    (folder / "poold.toml").write_text(config if "listen" in config else 'listen = "127.0.0.1:0"\n' + config)
    done = subprocess.run([BIN / "poold", "--check-config", "--config", folder / "poold.toml"], text=True,
                          capture_output=True)
    assert done.returncode == 2 and words in done.stderr


def test_the_metric_of_wanted_nodes(start_server, gate):
    server = start_server('[metrics]\nlisten = "127.0.0.1:0"')

    def wanted():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = opener.open(f"http://{server.json('health')['metrics_listen']}/metrics").read().decode()
        return float(re.search(r'^poold_pool_wanted_nodes{pool="default"} (.*)', page, re.M)[1])

    assert wanted() == 0
    tasks = [server.shell(gate.wait) for _ in range(5)]
    assert wanted() == 1
    server.add_node("first", "--slots", 2)
    eventually(lambda: wanted() == 3)
    gate.open()
    for task in tasks:
        server.wait(task)
    assert wanted() == 0


def test_nodes_that_have_left_make_room_for_new_names(start_server):
    server = start_server("[limits]\nmax_nodes = 2")
    server.add_node("stays")
    for name in ("pod-1", "pod-2"):
        pod = server.add_node(name)
        pod.stop()
        pod.await_status("STOPPED")
    assert list(server.listed_nodes()) == ["pod-2", "stays"]
