"""Schedules, under a clock that the tests set."""

import json
import re
import subprocess

import grpc
import pytest

from api import ECHO, daemon_service, echo, refusal, schedule_service
from clock import Clock
from harness import BIN, CAP, ROOT, eventually, needs_root
from local_users import machine  # noqa: F401

pytestmark = pytest.mark.unsanitized

NIGHTLY = "30 2 * * *"


@pytest.fixture
def clock(folder):
    return Clock(folder, "2040-01-01T12:00:00")


@pytest.fixture
def timed(start, clock):
    return lambda config="", *flags: start('kill_grace = "1s"\n' + config, "--core", 2, *flags, env=clock.env,
                                           launcher=CAP)


def show(daemon, name="job"):
    """A call has the daemon look at its clock, but is answered first."""
    daemon.ctl("schedule", "list")
    return daemon.json("schedule", "show", name)


def counts(daemon, name="job"):
    schedule = show(daemon, name)
    found = {kind: int(schedule[f"{kind}_count"]) for kind in ("run", "skipped", "missed", "refused")}
    return {kind: count for kind, count in found.items() if count}


def names(daemon):
    return [json.loads(line)["name"] for line in daemon.ctl("--json", "schedule", "list").out.splitlines()]


def create(daemon, *options, name="job", cron=NIGHTLY):
    return daemon.json("schedule", "create", name, cron, *options)


def night(daemon, clock, day, name="job"):
    """Lets that day's tick come, and returns the last task."""
    clock.set(f"2040-01-{day:02}T02:30:01")
    return int(show(daemon, name)["last_task_id"])


def warnings(daemon):
    return "\n".join(daemon.json("health")["warnings"])


def test_a_tick_comes_by_itself(timed, clock, folder):
    daemon = timed()
    created = create(daemon, "--tz", "Asia/Tokyo", "--env", "WORD=hello", "--shell", "echo $WORD | tee ran")
    assert created["next_time"] == "2040-01-01T17:30:00Z"
    clock.set("2040-01-01T17:29:59.5")
    daemon.ctl("schedule", "list")
    eventually((folder / "ran").exists)
    (task,) = daemon.ids("--label", "schedule=job")
    daemon.wait(task)
    assert daemon.logs(task) == "hello\n" and counts(daemon) == {"run": 1}
    assert show(daemon)["next_time"] == "2040-01-02T17:30:00Z"
    assert f"task {task}, succeeded" in daemon.ctl("schedule", "show", "job").out


@pytest.mark.parametrize("pool", ["default", "memory"])
def test_a_tick_makes_one_task_across_servers(timed, clock, folder, bounce, pool):
    daemon = timed("pools.memory.durable = false")
    create(daemon, "--pool", pool, "--shell", "echo ran >> runs")
    for day in (2, 3):
        night(daemon, clock, day)
        eventually(lambda: counts(daemon) == {"run": day - 1})
        daemon.wait(show(daemon)["last_task_id"])
        bounce(daemon)
        assert counts(daemon) == {"run": day - 1}
    assert (folder / "runs").read_text() == "ran\n" * 2


def test_the_recipe_for_a_night_that_the_daemon_slept_through(timed, clock, folder):
    page = (ROOT / "docs/schedules.md").read_text().split("## A nightly job")[1].split("\n## ")[0]
    evening, morning = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    daemon = timed()

    def run(script):
        return subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=folder / "home", env=daemon.env,
                              check=True, text=True, stdout=subprocess.PIPE).stdout

    run(evening)
    daemon.stop()
    clock.set("2040-01-02T08:00:00")
    daemon.start()
    daemon.wait(1)
    printed = run(morning)
    assert "submitted task 1 after a tick was missed" in printed and "succeeded" in printed
    assert (folder / "home/notes.tar.gz").exists() and daemon.ids() == [1]
    assert show(daemon, "nightly")["next_time"] == "2040-01-03T01:30:00Z"


def test_down_for_a_year(timed, clock):
    daemon = timed()
    create(daemon, *ECHO)
    create(daemon, "--missed", "skip", *ECHO, name="skips")
    create(daemon, "--missed", "skip", *ECHO, name="often", cron="* 13 * * *")
    daemon.stop()
    clock.set("2041-01-01T12:00:00")
    daemon.start()
    assert counts(daemon) == {"run": 1, "missed": 366} and counts(daemon, "skips") == {"missed": 366}
    assert show(daemon, "often")["last_outcome"] == "at least 1000 ticks were missed, and not made up for"
    daemon.wait(1)
    clock.set("2041-01-02T02:30:01")
    assert counts(daemon)["run"] == 2 and counts(daemon, "skips")["run"] == 1


def test_a_clock_that_goes_back(timed, clock):
    daemon = timed()
    create(daemon, *ECHO)
    daemon.wait(night(daemon, clock, 9))
    clock.set("2040-01-09T02:00:00")
    daemon.ctl("schedule", "pause", "job")
    daemon.ctl("schedule", "resume", "job")
    assert night(daemon, clock, 9) == 1
    clock.set("2040-01-02T00:00:00")  # By so much that it must have been wrong.
    assert show(daemon)["next_time"] == "2040-01-02T02:30:00Z"


def test_overlap_skip_outlives_the_server(timed, clock, gate):
    daemon = timed()
    create(daemon, "--shell", gate.wait)
    first = night(daemon, clock, 2)
    daemon.await_state(first, "RUNNING")
    daemon.ctl("restart")
    assert night(daemon, clock, 3) == first and counts(daemon) == {"run": 1, "skipped": 1}
    assert f"skipped, as task {first} had not ended" in daemon.ctl("schedule", "list").out
    assert f"task {first}, has not ended" in daemon.ctl("schedule", "run", "job", status=1).err
    gate.open()
    daemon.wait(first)
    assert night(daemon, clock, 4) == first + 1


def test_overlap_allow(timed, clock, gate):
    daemon = timed()
    create(daemon, "--overlap", "allow", "--shell", gate.wait)
    for task in [night(daemon, clock, 2), night(daemon, clock, 3)]:
        daemon.await_state(task, "RUNNING")
    assert daemon.ctl("schedule", "run", "job").out == "3\n"


def test_overlap_replace_waits_for_the_end(timed, clock, gate):
    daemon = timed()
    create(daemon, "--overlap", "replace", "--shell", f"trap 'sleep 0.2; exit' TERM; echo up; {gate.wait} & wait")
    night(daemon, clock, 2)
    eventually(lambda: daemon.logs(1))
    night(daemon, clock, 3)
    eventually(lambda: daemon.ids() == [1, 2] and daemon.logs(2))
    assert daemon.json("schedule", "run", "job")["id"] == "3"
    for task in (1, 2):
        assert daemon.wait(task, "CANCELLED")["end_time"][:22] <= daemon.show(task + 1)["submit_time"][:22]


@pytest.mark.parametrize("obstacle", ["is shut down", "handlers only"])
def test_a_run_is_not_replaced_by_one_that_would_be_refused(timed, clock, gate, obstacle):
    daemon = timed()
    create(daemon, "--overlap", "replace", "--shell", gate.wait)
    run = int(daemon.ctl("schedule", "run", "job").out)
    daemon.await_state(run, "RUNNING")
    daemon.configure(f"pools.default.handlers_only = {str(obstacle == 'handlers only').lower()}")
    daemon.ctl("reload" if obstacle == "handlers only" else "shutdown")
    assert obstacle in daemon.ctl("schedule", "run", "job", status=None).err
    clock.set("2040-01-02T02:30:01")
    eventually(lambda: counts(daemon) == {"run": 1, "refused": 1})
    gate.open()
    daemon.wait(run)


def test_pause_resume_run_and_delete(timed, clock):
    daemon = timed()
    create(daemon, *ECHO, "--payload", "hello")
    assert daemon.json("schedule", "pause", "job")["state"] == "SCHEDULE_STATE_PAUSED"
    daemon.ctl("restart")
    assert night(daemon, clock, 2) == 0
    task = int(daemon.ctl("schedule", "run", "job").out)
    daemon.wait(task)
    assert daemon.logs(task) == "hello"
    assert daemon.json("schedule", "resume", "job")["next_time"] == "2040-01-03T02:30:00Z"
    assert counts(daemon) == {"run": 1}
    daemon.ctl("schedule", "delete", "job")
    daemon.kill_server()
    clock.set("2040-01-03T02:30:01")
    assert names(daemon) == [] and daemon.ids() == [task]
    for verb in ("show", "pause", "resume", "run", "delete"):
        assert "no schedule named 'job'" in daemon.ctl("schedule", verb, "job", status=4).err


def test_a_saturated_pool(timed, clock, gate):
    daemon = timed("pools.small = {core = 1, queue = 0}")
    blocker = daemon.shell(gate.wait, "--pool", "small")
    create(daemon, "--pool", "small", *ECHO)
    create(daemon, "--pool", "small", "--wait-for-room", *ECHO, name="patient")
    waiting = night(daemon, clock, 2, "patient")
    assert counts(daemon) == {"refused": 1} and daemon.state_of(waiting) == "WAITING"
    assert "schedule job did not run at its last tick; refused: pool small is saturated" in warnings(daemon)
    daemon.ctl("schedule", "delete", "patient")
    gate.open()
    daemon.wait(blocker), daemon.wait(waiting)
    assert night(daemon, clock, 3) == waiting + 1 and "schedule" not in warnings(daemon)


def test_a_refused_run_is_not_told_to_wait_for_room(start):
    daemon = start("", "--key-queue", 1)
    daemon.submit("--hold", "--key", "a", *ECHO)
    assert "--wait-for-room" in daemon.ctl("submit", "--key", "a", *ECHO, status=3).err
    create(daemon, "--key", "a", "--wait-for-room", *ECHO)
    complaint = daemon.ctl("schedule", "run", "job", status=3).err
    assert "key_queue (1)" in complaint and "--wait-for-room" not in complaint


def test_what_cannot_be_created(daemon, folder):
    create(daemon, *ECHO)
    (folder / "large").write_bytes(bytes(129 << 10))
    for status, complaint, *arguments in [
        (1, "already", "job", "@daily", *ECHO),
        (2, "a schedule's name is", "a b", "@daily", *ECHO),
        (2, "never comes", "new", "0 0 30 2 *", *ECHO),
        (2, "no time zone 'Mars'", "new", "@daily", "--tz", "Mars", *ECHO),
        (2, "say what to run", "new", "@daily"),
        (2, "request id", "new", "@daily", "--request-id", "x", *ECHO),
        (2, "dependencies", "new", "@daily", "--after", 1, *ECHO),
        (2, "at most 128", "new", "@daily", "--payload-file", "large", *ECHO),
        (2, "could never start", "new", "@daily", "--cpus", 9999, *ECHO),
        (4, "no pool named", "new", "@daily", "--pool", "none", *ECHO),
        (4, "no handler named", "new", "@daily", "--handler", "none"),
    ]:
        assert complaint in daemon.ctl("schedule", "create", *arguments, status=status).err
    assert "only 'schedule create'" in daemon.ctl("schedule", "run", "job", "--", "true", status=2).err
    assert names(daemon) == ["job"]


class WithTokens:
    """Uses them on the Unix socket."""

    def __init__(self, daemon):
        self.daemon = daemon

    def token(self, name, role, *options):
        return self.daemon.ctl("token", "create", name, "--role", role, *options).out.strip()

    def ctl(self, token, *args, **options):
        (self.daemon.folder / "token").write_text(token)
        return self.daemon.ctl("--token-file", "token", *args, **options)


@pytest.fixture
def remote(timed):
    return WithTokens(timed("pools.other = {}"))


def test_a_schedule_has_the_rights_of_its_token(remote, clock):
    own, other = (remote.token(name, "submitter") for name in ("own", "other"))
    narrow = remote.token("narrow", "admin", "--pool", "other")
    assert "--allow-commands" in remote.ctl(own, "schedule", "create", "job", NIGHTLY, "--", "true", status=6).err
    remote.ctl(narrow, "schedule", "create", "job", NIGHTLY, *ECHO, status=6)
    remote.ctl(own, "schedule", "create", "job", NIGHTLY, *ECHO, "--payload", "secret")
    assert remote.daemon.wait(night(remote.daemon, clock, 2))["owner"] == "own"

    def payload(token):
        return json.loads(remote.ctl(token, "--json", "schedule", "show", "job").out)["spec"]["task"]["call"]["payload"]

    assert payload(own) and not payload(other)
    assert "c2VjcmV0" not in remote.ctl(other, "--json", "schedule", "list").out
    assert remote.ctl(narrow, "--json", "schedule", "list").out == ""
    remote.ctl(narrow, "schedule", "show", "job", status=6)
    for verb in ("pause", "resume", "run", "delete"):
        for token in (other, narrow):
            remote.ctl(token, "schedule", verb, "job", status=6)
    assert remote.daemon.json("schedule", "run", "job")["owner"] == "own"
    remote.ctl(own, "schedule", "delete", "job")


def test_a_schedule_stops_with_its_token(remote, clock):
    daemon = remote.daemon
    brief = daemon.api().daemon.CreateToken(daemon_service.CreateTokenRequest(
        token={"name": "brief", "role": "ROLE_SUBMITTER", "expire_time": {"seconds": 2209075200}})).secret  # 2 January
    remote.ctl(brief, "schedule", "create", "expiring", NIGHTLY, *ECHO)
    remote.ctl(remote.token("app", "submitter"), "schedule", "create", "job", NIGHTLY, *ECHO)
    daemon.ctl("token", "revoke", "app")
    remote.token("app", "admin")
    for day in (2, 3):
        assert night(daemon, clock, day) == 0 and daemon.ids() == []
        assert show(daemon)["state"] == "SCHEDULE_STATE_STOPPED" and "next_time" not in show(daemon)
        assert show(daemon, "expiring")["reason"] == "its token brief has expired"
        assert "schedule job is stopped: its token app has been revoked" in warnings(daemon)
        daemon.ctl("restart")
    for verb in ("run", "resume"):
        assert "revoked" in daemon.ctl("schedule", verb, "job", status=1).err


def test_the_limits_and_the_pages(remote, clock):
    def make(caller, name):
        request = schedule_service.CreateScheduleRequest(name=name, spec={"cron": NIGHTLY, "task": echo()})
        return api.schedules.CreateSchedule(request, metadata=caller)

    api, app = remote.daemon.api(), [("authorization", "Bearer " + remote.token("app", "submitter"))]
    for caller, numbers, complaint in [(app, range(100), "most for one owner"), ([], range(100, 1000), "1000 schedules")]:
        for number in numbers:
            make(caller, f"job{number:03}")
        code, why = refusal(lambda: make(caller, "more"))
        assert code == grpc.StatusCode.RESOURCE_EXHAUSTED and complaint in why.message
    assert names(remote.daemon) == [f"job{number:03}" for number in range(1000)]
    night(remote.daemon, clock, 2, "job000")
    eventually(lambda: remote.daemon.count("completed_task_count") == 1000)


@needs_root
def test_a_local_users_schedule(machine, clock):
    daemon = machine.daemon = machine.prepare(machine.config(), launcher=machine.launcher, env=clock.env).start()
    machine.alice.ctl("schedule", "create", "job", NIGHTLY, "--", "id", "-u")
    task = night(daemon, clock, 2)
    assert daemon.wait(task)["owner"] == "alice" and daemon.logs(task) == "61001\n"
    assert "someone else" in machine.bob.refusal("schedule", "run", "job")
    machine.reload(users="pools = []")
    assert night(daemon, clock, 3) == task
    assert "refused: pool default is not open to local users" in machine.alice.ctl("schedule", "show", "job").stdout
    assert "not open" in machine.alice.refusal("schedule", "run", "job")
    machine.reload()
    assert night(daemon, clock, 4) == task + 1
    machine.alice.ctl("schedule", "delete", "job")


FILE = """
[schedules.job]
cron = "{cron}"
tz = "UTC"
shell = "echo $WORD"
env = {{WORD = "{word}"}}
labels = {{team = "data"}}
timeout = "1h"
"""


def test_the_file(timed, clock):
    daemon = timed(FILE.format(cron=NIGHTLY, word="one"))

    def reload(text):
        daemon.configure(text)
        return daemon.json("reload")["warnings"]

    task = night(daemon, clock, 2)
    assert daemon.wait(task)["spec"]["labels"] == {"schedule": "job", "team": "data"} and daemon.logs(task) == "one\n"
    assert "configuration file" in daemon.ctl("schedule", "delete", "job", status=1).err

    daemon.stop()
    daemon.configure(FILE.format(cron=NIGHTLY, word="two"))
    clock.set("2040-01-03T09:00:00")
    daemon.start()
    daemon.wait(task + 1)
    assert daemon.logs(task + 1) == "two\n" and counts(daemon) == {"run": 2, "missed": 1}

    daemon.ctl("schedule", "pause", "job")
    reload(FILE.format(cron="@monthly", word="two"))
    assert show(daemon)["state"] == "SCHEDULE_STATE_PAUSED"
    assert daemon.json("schedule", "resume", "job")["next_time"] == "2040-02-01T00:00:00Z"
    assert reload(FILE.format(cron="@monthly", word="two") + 'pool = "typo"') == [
        "schedule job cannot run: there is no pool named 'typo'"]
    reload("")
    assert names(daemon) == []

    create(daemon, *ECHO)
    assert "the file's schedule of that name is not in force" in reload(FILE.format(cron="@monthly", word="two"))[0]
    assert not show(daemon)["from_file"]
    daemon.ctl("schedule", "delete", "job")
    assert show(daemon)["from_file"]


@pytest.mark.parametrize("table, complaint", [
    ('run = ["true"]', "schedules.job: needs cron"),
    ('cron = "@daily"', "give one of run, shell and handler"),
    ('cron = "@daily", run = ["true"], handler = "echo"', "give one of"),
    ('cron = "@daily", run = []', "job.run: needs a program"),
    ('cron = "@daily", run = ["true"], payload = "x"', "needs a handler"),
    ('cron = "0 0 30 2 *", run = ["true"]', "never comes"),
    ('cron = "@daily", run = ["true"], tz = "Mars"', "no time zone"),
    ('cron = "@daily", run = ["true"], overlap = "queue"', "job.overlap"),
])
def test_a_bad_table(folder, table, complaint):
    (folder / "poold.toml").write_text(f"schedules.job = {{{table}}}")
    done = subprocess.run([BIN / "poold", "--check-config", "--config", folder / "poold.toml"], capture_output=True)
    assert done.returncode == 2 and complaint in done.stderr.decode()
