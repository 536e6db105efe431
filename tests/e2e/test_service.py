"""The configuration file, reloads, the service manager's socket, and metrics."""

import http.client
import os
import re
import signal
import subprocess

import pytest

from harness import BIN, ROOT, eventually
from service_manager import manager  # noqa: F401

CLEAN = '[pools.default]\ncore = 3\nqueue = "unbounded"\npolicy = "caller_runs"\nkeep_alive = "1h30m"\n'


@pytest.mark.parametrize("text", [CLEAN, CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, CLEAN.replace("\n", "\n\n\n"),
                                  CLEAN.strip(), CLEAN.upper().replace("DEFAULT", "default")])
def test_a_file_as_people_save_it(start, text):
    config = start(text).pool()["config"]
    assert [config[key] for key in ("core", "unbounded_queue", "policy", "keep_alive")] == [
        3, True, "POLICY_CALLER_RUNS", "5400s"]


@pytest.mark.parametrize("text, says", [
    ("\n[pools.a]\ncolour = 1", "poold.toml:3: pools.a.colour: unknown key"),
    ('stop_grace = "soon"', "poold.toml:1: stop_grace: 'soon' is not a duration"),
    ("[pools.a]\ncore = 3\nmax = 2", "poold.toml:1: pools.a: core (3) must not exceed max (2)"),
    ("[pools.a]\ncore = -1", "poold.toml:2: pools.a.core"),
    ("[handlers.a]", "handlers.a: give either worker or plugin"),
    ('handlers.a.plugin = "absent.so"', "handlers.a.plugin"),
    ('state_dir = "~/x"', "poold.toml:1: state_dir: ~ is not expanded"),
    ("listen = [", "poold.toml:1: not TOML"),
])
def test_a_bad_file_is_refused_with_its_line_and_key(prepare, text, says):
    daemon = prepare(text, "--check-config")
    assert daemon.launch().wait() == 2
    assert says in daemon.log() and not daemon.state.exists()


def test_the_sample_for_docker_is_valid():
    subprocess.run([BIN / "poold", "--check-config", "--config", ROOT / "docker/poold.toml"], check=True)


def test_flags_override_the_file(start):
    config = start(CLEAN, "--core", 1).pool()["config"]
    assert (config["core"], config["policy"]) == (1, "POLICY_CALLER_RUNS")


def test_reload_is_whole_or_nothing_and_names_what_it_cannot_do(start):
    daemon = start("pools.a.core = 1\npools.b.core = 1")
    task = daemon.shell("true", "--pool", "b", "--delay", "1h")
    daemon.configure("pools.a.core = 2")
    assert "pool b has unfinished tasks (1)" in daemon.ctl("reload", status=1).err
    assert daemon.pool("a")["config"]["core"] == 1
    daemon.ctl("cancel", task)
    daemon.ctl("pool", "set", "default", "--queue", 1)
    daemon.configure('pools.a.core = 2\nmetrics.listen = "127.0.0.1:0"')
    assert daemon.json("reload") == {"needs_restart": ["metrics.listen"], "differing_pools": ["default"],
                                     "pools_not_in_file": [], "warnings": []}
    assert daemon.pool("a")["config"]["core"] == 2
    daemon.ctl("stats", "--pool", "b", status=4)
    daemon.ctl("restart")
    assert daemon.json("health")["metrics_listen"]


def test_sighup_reloads(daemon):
    daemon.configure("pools.new = {}")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "new" in daemon.ctl("stats").out)


def test_changes_by_the_api_last_until_the_file_changes(start):
    daemon = start("pools.a.core = 1")
    daemon.ctl("pool", "set", "a", "--max", 7)
    daemon.ctl("pool", "create", "made")
    daemon.stop()
    assert daemon.start().pool("a")["config"]["max"] == 7 and daemon.pool("made")
    daemon.configure("pools.a.core = 2")
    daemon.ctl("restart")
    assert daemon.pool("a")["config"]["max"] == 2


def test_tasks_of_a_pool_that_is_missing_at_start_are_kept(start):
    daemon = start("pools.a = {}")
    daemon.ctl("pool", "pause", "a")
    task = daemon.shell("true", "--pool", "a")
    daemon.configure("")
    daemon.ctl("restart")
    assert daemon.state_of(task) == "QUEUED"
    daemon.configure("pools.a = {}")
    daemon.ctl("reload")
    daemon.wait(task)


def test_the_service_manager_is_told_and_a_hung_server_replaced(manager, prepare, gate):
    daemon = prepare(env=manager.env)
    daemon.launch()
    manager.await_message("READY=1")
    task = daemon.running(f"echo started; {gate.wait}")
    manager.await_message("STATUS=1 running, 0 queued")
    manager.await_message("WATCHDOG=1")
    os.kill(daemon.server_pid(), signal.SIGSTOP)
    manager.await_message("READY=1")
    daemon.process.terminate()
    manager.await_message("STOPPING=1\nEXTEND_TIMEOUT_USEC=")
    assert daemon.state_of(task) == "RUNNING"


def test_metrics(start):
    daemon = start('metrics.listen = "127.0.0.1:0"', "--core", 1)
    daemon.ctl("run", "--", "true")
    daemon.ctl("run", "--", "false", status=1)
    connection = http.client.HTTPConnection(daemon.json("health")["metrics_listen"])
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    values = {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}
    assert values['poold_pool_workers{pool="default"}'] == 1
    assert values['poold_tasks_ended_total{pool="default",state="failed"}'] == 1
    assert values['poold_task_run_seconds_bucket{pool="default",le="+Inf"}'] == 2
    assert values["poold_store_commit_seconds_count"] > 0
    alerts = (ROOT / "config/alerts.yml").read_text()
    assert set(re.findall(r"poold_\w+", alerts)) <= {name.split("{")[0] for name in values}


def test_metrics_are_off_unless_configured(daemon):
    assert daemon.json("health")["metrics_listen"] == ""
