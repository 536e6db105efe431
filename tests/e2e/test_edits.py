"""Names, holds, start times, edits, and what decides whether a task is tried again."""

import datetime
import time

import pytest

from api import echo, error, refusal, shell, task_service
from harness import eventually

POOLS = """
[pools.default]
core = 1
[pools.other]
core = 1
queue = 2
[pools.memory]
durable = false
"""


@pytest.fixture
def paused(start):
    daemon = start(POOLS)
    daemon.ctl("pool", "pause", "default")
    return daemon


def order_of_runs(daemon):
    daemon.ctl("pool", "resume", "default")
    daemon.ctl("wait", "--all")
    return (daemon.folder / "order").read_text().split()


def noting(daemon, word, *options):
    return daemon.shell(f"echo {word} >> order", *options)


def test_a_name_is_shown_as_text(daemon):
    task = daemon.shell("true", "--name", "nightly \x1b[2J", "--key", "k")
    assert daemon.wait(task)["spec"]["name"] == "nightly \x1b[2J"
    for text in (daemon.ctl("list").out, daemon.ctl("show", task).out):
        assert "nightly" in text and "\x1b" not in text
    assert "256" in daemon.ctl("submit", "--name", "n" * 257, "--", "true", status=2).err


def test_a_held_task_waits_through_a_new_server(daemon, bounce):
    task = daemon.shell("true", "--hold")
    dependent = daemon.shell("true", "--after", task)
    bounce(daemon)
    assert daemon.state_of(task) == "WAITING" and daemon.show(task)["held"]
    assert daemon.json("why", task)["obstacle"] == "OBSTACLE_HOLD" and "hold" in daemon.ctl("why", task).out
    assert daemon.ctl("release", "--all").out == "released 1 task\n"
    daemon.wait(dependent)


def test_edits_keep_the_id_dependents_and_request_id(paused, bounce):
    first = ("--request-id", "r", "--label", "a=1", "--label", "b=1", "--stdin", "-", "--", "cat")
    task = paused.submit(*first, input=b"data")
    dependent = paused.shell("true", "--pool", "other", "--after", task)
    paused.ctl("edit", task, "--label", "a=2", "--remove-label", "b", "--timeout", "1h", "--set-name", "x")
    assert paused.submit(*first, input=b"data") == task
    bounce(paused)
    paused.ctl("edit", task, "--pool", "other", "--retries", 2, "--hold")
    bounce(paused)
    spec = paused.show(task)["spec"]
    assert (spec["labels"], spec["timeout"], spec["retries"], spec["name"]) == ({"a": "2"}, "3600s", 2, "x")
    assert paused.ids("--label", "a=2", "--pool", "other") == [task] and paused.ids("--label", "a=1") == []
    paused.ctl("release", task)
    paused.wait(dependent)
    assert paused.logs(task) == "data" and paused.show(task)["edited"]
    assert paused.submit(*first, input=b"data") == task
    assert "priority" in paused.ctl("submit", "--priority", 1, *first, input=b"data", status=2).err


def test_a_priority_moves_a_task_and_other_edits_keep_its_place(paused):
    a, b, c, d = (noting(paused, word) for word in "abcd")
    paused.ctl("edit", d, "--priority", 5)
    paused.ctl("edit", b, "--timeout", "1h")
    paused.ctl("hold", a)
    paused.ctl("release", a)
    assert order_of_runs(paused) == ["d", "b", "c", "a"]


def test_what_has_started_is_refused_by_id_and_passed_over_by_filter(start, gate):
    daemon = start(POOLS)
    running = daemon.running(f"echo up; {gate.wait}")
    queued = daemon.shell("true")
    done = daemon.ctl("hold", running, queued, status=1)
    assert done.out == "held 1 task\n" and f"task {running} was not held: it is running" in done.err
    assert daemon.json("edit", "--all", "--priority", 1)["edited_task_ids"] == [str(queued)]
    gate.open()
    daemon.wait(running)
    assert "it has ended" in daemon.ctl("edit", running, "--priority", 1, status=1).err
    daemon.ctl("hold", 99, status=4)


@pytest.mark.parametrize("options, status, says", [
    ((), 2, "what to change"), (("--pool", "nowhere"), 4, "nowhere"), (("--pool", "memory"), 2, "durable"),
    (("--retries", 5000), 2, "1000"), (("--gpus", 64), 2, "never start"), (("--at", "25:00"), 2, "not a time"),
    (("--no-retry-on", 0), 2, "1 to 255")])
def test_a_bad_edit_changes_nothing(paused, options, status, says):
    task = paused.shell("true")
    before = paused.show(task)
    assert says in paused.ctl("edit", task, *options, status=status).err
    assert paused.show(task) == before


def test_a_move_obeys_the_queue_and_quota_of_the_new_pool(paused):
    paused.ctl("pool", "set", "other", "--owner-quota", 4)
    paused.ctl("pool", "pause", "other")
    for _ in range(5):
        paused.shell("true")
    assert "owner_quota" in paused.ctl("edit", "--pool", "default", "--set-pool", "other", status=3).err
    assert [paused.count(figure, "other") for figure in ("queued_count", "waiting_count")] == [2, 2]
    paused.ctl("pool", "resume", "other")
    paused.ctl("wait", "--pool", "other")
    assert paused.count("succeeded_count", "other") == 4 and paused.count("queued_count") == 1


def test_a_new_key_frees_a_throttled_task(start, gate):
    daemon = start("[pools.default]\ncore = 2\nkey_limit = 1")
    daemon.running(f"echo up; {gate.wait}", "--key", "a")
    task = daemon.shell("true", "--key", "a")
    assert daemon.json("why", task)["obstacle"] == "OBSTACLE_KEY"
    daemon.ctl("edit", task, "--key", "b")
    daemon.wait(task)
    gate.open()


def test_an_empty_key_takes_the_key_off_for_good(start, gate):
    daemon = start("[pools.default]\ncore = 2\nkey_limit = 1")
    daemon.running(f"echo up; {gate.wait}", "--key", "a")
    freed, throttled = daemon.shell("true", "--key", "a", "--hold"), daemon.shell("true", "--key", "a")
    daemon.ctl("edit", freed, "--key", "")
    daemon.kill_server()
    daemon.ctl("release", freed)
    assert not daemon.wait(freed)["spec"].get("key")
    assert daemon.json("why", throttled)["obstacle"] == "OBSTACLE_KEY"
    gate.open()
    daemon.wait(throttled)


def test_a_hold_stops_thousands_of_reserved_calls(start):
    daemon = start("[pools.default]\ncore = 2\nqueue = 5000\nstart_ahead = 8")
    daemon.ctl("pool", "pause", "default")
    daemon.ctl("batch", "--detach", "--handler", "sleep", "-", input=b"2ms\n" * 3000)
    daemon.ctl("pool", "resume", "default")
    eventually(lambda: daemon.count("succeeded_count") > 20)
    held = daemon.json("hold", "--all")["edited_task_ids"]
    eventually(lambda: daemon.count("active_count") == 0)
    assert daemon.count("succeeded_count") + len(held) == 3000 and daemon.count("waiting_count") == len(held) > 0
    daemon.kill_server()
    assert daemon.json("release", "--all")["edited_task_ids"] == held


def test_holds_count_against_the_limit_on_waiting_tasks(start):
    daemon = start("[limits]\nmax_waiting_tasks = 2")
    daemon.ctl("pool", "pause", "default")
    daemon.ctl("batch", "--detach", "--handler", "echo", "-", input=b"x\n" * 110)
    done = daemon.ctl("hold", "--all", status=3)
    assert done.out == "held 2 tasks\n" and "max_waiting_tasks" in done.err and "nor were 8 more" in done.err


def test_an_edit_checks_the_caller_and_the_owner(paused):
    def acting_as(name, *options):
        (paused.folder / name).write_text(paused.ctl("token", "create", name, "--role", "submitter", *options).out)
        return "--token-file", name

    narrow, stranger = acting_as("narrow", "--pool", "default"), acting_as("stranger")
    task = paused.submit(*narrow, "--handler", "echo")
    paused.ctl(*stranger, "hold", task, status=6)
    assert paused.ctl(*stranger, "hold", "--all").out == "held 0 tasks\n"
    for caller in (narrow, ()):
        assert "limited to" in paused.ctl(*caller, "edit", task, "--pool", "other", status=6).err
    paused.ctl(*narrow, "edit", task, "--priority", 1)
    paused.ctl("cancel", task)
    assert "limited to" in paused.ctl("retry", task, "--pool", "other", status=6).err
    assert paused.show(int(paused.ctl("retry", task).out))["owner"] == "narrow"


def due_time(daemon, text, zone="UTC"):
    task = daemon.json("submit", "--at", text, "--", "true", env={"TZ": zone})
    return datetime.datetime.fromisoformat(task["due_time"])


def test_the_forms_of_a_time(daemon):
    moment = datetime.datetime(2099, 1, 31, 8, tzinfo=datetime.timezone.utc)
    for text, zone in (("2099-01-31 08:00", "UTC"), ("2099-01-31 09:00", "Europe/Paris"),
                       ("2099-01-31T08:00:00Z", "Asia/Tokyo"), ("2099-01-31T10:00:00+02:00", "UTC")):
        assert due_time(daemon, text, zone) == moment
    now = datetime.datetime.now(datetime.timezone.utc).replace(second=0, microsecond=0)
    for hours, ahead in ((2, 2), (-2, 22)):
        clock = now + datetime.timedelta(hours=hours)
        assert due_time(daemon, f"{clock:%H:%M}") == now + datetime.timedelta(hours=ahead)
    for text in ("noon", "2099-02-30 08:00", "9999-01-01 00:00", "infinite-future", ""):
        daemon.ctl("submit", "--at", text, "--", "true", status=2)


def test_an_edit_replaces_the_delay(daemon):
    task = daemon.shell("true", "--at", "2099-01-01 00:00")
    soon = time.time() + 0.5
    daemon.ctl("edit", task, "--at", datetime.datetime.fromtimestamp(soon, datetime.timezone.utc).isoformat())
    assert datetime.datetime.fromisoformat(daemon.wait(task)["attempts"][0]["start_time"]).timestamp() >= soon - 0.01
    backing_off = daemon.shell('test "$POOLD_ATTEMPT" = 2', "--retries", 1, "--retry-backoff", "1h")
    eventually(lambda: "due_time" in daemon.show(backing_off))
    daemon.ctl("edit", backing_off, "--delay", 0)
    daemon.wait(backing_off)


def test_some_exit_codes_get_no_retry(daemon):
    task = daemon.shell("exit $POOLD_ATTEMPT", "--retries", 5, "--retry-backoff", "1ms", "--no-retry-on", "2,9")
    assert daemon.wait(task, "FAILED")["attempt"] == 2
    assert "commands" in daemon.ctl("submit", "--handler", "echo", "--no-retry-on", 1, status=2).err


def test_after_end_waits_for_any_end(daemon, bounce):
    failing, cancelled = daemon.shell("false", "--hold"), daemon.shell("true", "--hold")
    last = daemon.shell("true", "--after-end", f"{failing},{cancelled}")
    strict = daemon.shell("true", "--after", failing, "--after-end", cancelled)
    daemon.ctl("release", failing)
    daemon.wait(strict, "CANCELLED")
    bounce(daemon)
    assert f"task {cancelled}" in daemon.ctl("why", last).out
    daemon.ctl("cancel", cancelled)
    daemon.wait(last)
    daemon.wait(daemon.shell("true", "--after-end", failing))
    daemon.ctl("submit", "--after-end", 10**15, "--", "true", status=4)


def test_retry_failed_leaves_what_was_cancelled_on_purpose(start):
    daemon = start(POOLS)
    failed = daemon.shell("test -e mended", "--hold", "--name", "flaky")
    dependent = daemon.shell("true", "--after", failed)
    daemon.ctl("cancel", daemon.shell("true", "--hold"))
    daemon.ctl("release", failed)
    daemon.wait(dependent, "CANCELLED")
    (daemon.folder / "mended").touch()
    renewed = daemon.ctl("retry", "--failed", "--set-pool", "other", "--priority", 3).out.split()
    first, second = (daemon.wait(task) for task in renewed)
    assert (first["retry_of"], first["pool"], first["spec"]["priority"]) == (str(failed), "other", 3)
    assert (second["retry_of"], second["pool"]) == (str(dependent), "default")
    daemon.ctl("retry", "--failed", "--state", "cancelled", status=2)


def test_a_retry_does_not_release_a_held_dependent(daemon, bounce):
    failed = daemon.shell("test -e mended", "--hold")
    deploy = daemon.shell("true", "--after", failed, "--hold")
    daemon.ctl("release", failed)
    assert not daemon.wait(deploy, "CANCELLED")["held"]
    bounce(daemon)
    (daemon.folder / "mended").touch()
    first, second = daemon.ctl("retry", failed).out.split()
    daemon.wait(first)
    assert "on hold" in daemon.ctl("why", second).out


def test_the_api_refuses_an_empty_edit_and_a_bad_time(daemon):
    api = daemon.api()
    for call in (lambda: api.tasks.EditTasks(task_service.EditTasksRequest(ids=[1])),
                 lambda: api.tasks.EditTasks(task_service.EditTasksRequest(edit={"hold": True})),
                 lambda: api.submit(echo(not_before={"seconds": 2**62})),
                 lambda: api.submit(shell("true", no_retry_on=[256]))):
        assert refusal(call)[1].reason == error.ERROR_REASON_INVALID_REQUEST
