"""Asking the history: filters, search, order, groups, columns and logs."""

import csv
import io
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import grpc
import pytest

from api import echo, error, refusal, task, task_service
from harness import eventually
from history_fixtures import call, daemon, ended, on_each_store, token  # noqa: F401
from postgres import database  # noqa: F401


def groups(daemon, *args):
    return [(*group["values"], int(group["count"])) for group in daemon.tasks(*args)]


def test_filters_agree_with_a_plain_look_before_and_after_a_restart(on_each_store):
    daemon = on_each_store
    chance = random.Random(1)
    names = ["", "", "train lr=0.1", "train lr=0.01", "é", "a*b", "[x]", "eval-7"]
    specs = [task.TaskSpec(name=chance.choice(names) if 300 < i < 900 else "", labels={"odd": str(i % 2)},
                           delay={"seconds": 3600 * (i % 7 == 0)},
                           call={"handler": "sleep", "payload": b"0ms"} if i % 97 == 0 else {"handler": "echo"})
             for i in range(1200)]
    ids = daemon.api().submit_all(specs)
    alice = call(daemon, "x", *token(daemon, "alice"))
    eventually(lambda: daemon.count("queued_count") + daemon.count("active_count") == 0)

    def where(test):
        return [made for made, spec in zip(ids, specs) if test(spec)]

    for _ in range(2):
        for glob in ("train*", "*lr=0.0?", "?", "*", "[[]x]", "[a-e]*7", "train lr=0.1", "rain", "*0.1"):
            expected = where(lambda spec: spec.name and fnmatchcase(spec.name, glob))
            assert daemon.ids("--name", glob) == expected, glob
            assert daemon.ids("--name", glob, "--last", 3) == expected[-3:], glob
        assert daemon.ids("--name", r"a\*b") == where(lambda spec: spec.name == "a*b")
        assert daemon.ids("--handler", "sleep") == where(lambda spec: spec.call.handler == "sleep")
        assert daemon.ids("--handler", "sleep", "--label", "odd=1", "--state", "waiting") == where(
            lambda spec: spec.call.handler == "sleep" and spec.labels["odd"] == "1" and spec.delay.seconds)
        assert daemon.ids("--owner", "alice") == [alice]
        assert daemon.ids("--owner", "(admin)", "--last", 1) == ids[-1:]
        assert groups(daemon, "--group-by", "owner") == [("", 1200), ("alice", 1)]
        daemon.ctl("restart")


def test_a_task_is_found_by_the_name_that_an_edit_gave_it(daemon):
    made = daemon.submit("--name", "before", "--hold", "--", "true")
    daemon.ctl("edit", made, "--name", "after")
    assert (daemon.ids("--name", "before"), daemon.ids("--name", "after")) == ([], [made])
    daemon.ctl("release", "--name", "aft*")
    assert daemon.ctl("wait", "--name", "after").out == "1 task ended: 1 succeeded\n"
    daemon.ctl("wait", "--name", "before", status=4)


def test_since_goes_by_the_end_or_else_the_submission(daemon):
    old, ends_late, waits = call(daemon, "x"), *(daemon.shell("true", "--hold") for _ in range(2))
    marker = call(daemon, "x", "--pool", "light")
    then = daemon.show(marker)["submit_time"]
    daemon.ctl("cancel", ends_late)
    assert daemon.ids("--since", then) == [ends_late, marker]
    assert daemon.ids("--until", then) == [old, waits]
    assert daemon.ids("--since", "1h") == daemon.ids("--since", "00:00", "--until", "2199-01-01") == daemon.ids()
    assert daemon.ids("--until", "1h") == []
    assert daemon.ctl("cancel", "--since", then).out == "cancelled 0 tasks\n"


@pytest.mark.parametrize("args, complaint", [
    (["cancel", "--owner", ""], "must not be empty"),
    (["clean", "--search", "", "--state", "failed"], "must not be empty"),
    (["clean"], "--all"),
    (["logs"], "--all"),
    (["clean", "--state", "queued"], "cancel the queued ones first"),
    (["list", "--name", "x" * 257], "at most 256 bytes"),
    (["list", "--since", "yesterday"], "such as 2h"),
    (["list", "--columns", "id,colour"], "no column 'colour'"),
    (["list", "--group-by", "colour"], "reason"),
    (["list", "--group-by", "pool,pool"], "twice"),
    (["list", "--group-by", "pool", "--last", 1], "goes with none"),
    (["list", "--queue-order", "--state", "failed"], "running, queued and waiting"),
    (["--json", "list", "--csv"], "neither"),
])
def test_bad_questions_are_refused(daemon, args, complaint):
    done = daemon.ctl(*args, status=2)
    assert complaint in done.err and done.out == ""


def test_a_search_finds_text_anywhere_and_says_how_far_it_looked(on_each_store):
    daemon = on_each_store
    found = [call(daemon, "a NEEDLE here"), call(daemon, "x", "--name", "needle"),
             call(daemon, "x", "--label", "k=needle"), ended(daemon, "--", "true", "needles"),
             ended(daemon, "--shell", "printf nee; printf dle >&2"),
             ended(daemon, "--shell", "seq 300000; printf 'nee%s' dle"),
             call(daemon, "needle", "--pool", "light")]
    ended(daemon, "--shell", "printf 'nee%s' dle; seq 300000")
    ended(daemon, "--env", "SECRET=needle", "--", "true")
    assert daemon.ids("--search", "Needle") == found
    assert re.fullmatch(r"poolctl: searched 9 tasks, back to [\d :-]+; in 1, only part of the output\n",
                        daemon.ctl("list", "--search", "needle").err)
    assert "searched 3 tasks" in daemon.ctl("list", "--search", "needle", "--last", 1).err


def test_a_search_reveals_nothing_that_the_caller_may_not_read(daemon):
    alice, bob = token(daemon, "alice"), token(daemon, "bob")
    viewer, limited = token(daemon, "eve", "viewer"), token(daemon, "pat", "admin", "--pool", "light")
    own = call(daemon, "secret", *alice)
    ended(daemon, "--shell", "printf 'sec%s' ret")
    held = daemon.submit("--hold", "--handler", "echo", "--payload", "secret", *alice)
    assert daemon.ids("--search", "secret", *alice) == [own, held]
    for caller in (bob, viewer):
        hit, miss = (daemon.ctl("list", "--search", text, *caller) for text in ("secret", "nosuch"))
        assert (hit.out, hit.err) == (miss.out, miss.err) and "in 3 of other owners" in hit.err
        assert groups(daemon, "--search", "secret", "--group-by", "owner", *caller) == []
        daemon.ctl("wait", "--search", "secret", *caller, status=4)
    assert groups(daemon, "--group-by", "reason", *limited) == []
    assert "searched 0 tasks" in daemon.ctl("list", "--search", "echo", *limited).err
    assert daemon.ctl("cancel", "--search", "secret", *bob).out == "cancelled 0 tasks\n"
    spared = daemon.submit("--hold", "--handler", "echo", *alice)
    assert daemon.json("cancel", "--search", "secret", *alice)["cancelled_task_ids"] == [str(held)]
    assert daemon.state_of(spared) == "WAITING"


def test_groups_say_what_is_failing_since_when_and_why(daemon):
    threes = [ended(daemon, "--name", f"job {i}", "--shell", "exit 3") for i in range(3)]
    ended(daemon, "--timeout", "10ms", "--", "sleep", 300)
    call(daemon, "x")
    largest, other = daemon.tasks("--state", "failed,timed_out", "--group-by", "reason")
    assert largest == {"values": ["exited with code 3"], "count": "3", "state_counts": {"failed": "3"},
                       "first_time": daemon.show(threes[0])["end_time"],
                       "last_time": daemon.show(threes[2])["end_time"],
                       "latest_id": str(threes[2]), "latest_work": "[job 2] exit 3"}
    assert other["state_counts"] == {"timed_out": "1"}
    assert groups(daemon, "--group-by", "handler,pool") == [("", "default", 4), ("echo", "default", 1)]
    done = daemon.ctl("list", "--group-by", "handler", "--limit", 1)
    assert re.fullmatch(r"HANDLER +COUNT +FIRST +LAST +STATES +LATEST +WORK\n- +4 .* 3 failed, 1 timed_out +4 +sleep 300\n",
                        done.out)
    assert "left out: 1 task" in done.err


def test_groups_cover_every_scan_and_are_bounded(daemon):
    daemon.ctl("pool", "pause", "light")
    daemon.api().submit_all(echo(pool="light", name=str(min(i, 10500))) for i in range(21000))
    answer = daemon.api().tasks.GroupTasks(task_service.GroupTasksRequest(by=["GROUP_KEY_NAME"]))
    assert [group.count for group in answer.groups] == [10500] + [1] * 999
    assert answer.other_task_count == 21000 - 10500 - 999


def test_the_queue_is_listed_in_the_order_in_which_it_starts(start, gate):
    daemon = start("pools.default = { core = 1, max = 1, queue = 100000 }")
    running = daemon.running(f"echo; {gate.wait}")
    waiting = daemon.shell("true", "--hold")
    chance = random.Random(2)
    queued = daemon.api().submit_all(echo(priority=chance.randrange(-2, 3)) for _ in range(1100))
    daemon.ctl("edit", queued[-1], "--priority", 9)
    order = daemon.ids("--queue-order")
    assert order[0] == queued[-1] and sorted(order) == queued
    assert daemon.ids("--queue-order", "--limit", 5) == order[:5]
    assert daemon.ids("--queue-order", "--state", "running,queued,waiting") == [running, *order, waiting]
    assert daemon.json("why", order[700])["position"] == "701"
    request = task_service.ListTasksRequest(queue_order=True, page_token="7")
    assert refusal(lambda: daemon.api().tasks.ListTasks(request))[0] == grpc.StatusCode.INVALID_ARGUMENT
    gate.open()
    daemon.ctl("wait", *order)
    starts = {listed.id: listed.attempts[0].start_time.ToNanoseconds() for listed in
              daemon.api().tasks.ListTasks(task_service.ListTasksRequest(page_size=1000)).tasks if listed.attempts}
    in_order = [starts[made] for made in order if made in starts]
    assert in_order == sorted(in_order)


def test_csv_stays_text_in_a_spreadsheet(daemon):
    for name in ("=1+1", "@SUM(A1)", " -2+3", '"a", b; c', "-0.5"):
        ended(daemon, f"--name={name}", "--shell", "true\n# é")
    rows = list(csv.DictReader(io.StringIO(daemon.ctl("list", "--csv").out)))
    assert [row["name"] for row in rows] == ["'=1+1", "'@SUM(A1)", "' -2+3", '"a", b; c', "-0.5"]
    assert {(row["owner"], row["exit"], row["work"]) for row in rows} == {("(admin)", "0", "true\\n# é")}
    assert all(float(row["time"]) < 60 for row in rows)
    assert daemon.ctl("list", "--columns", "State, ID", "--limit", 1).out == "STATE      ID\nsucceeded  1\n"
    assert daemon.ctl("list", "--csv", "--group-by", "name", "--name", "=*").out.splitlines()[1].startswith("'=1+1,1,")


def test_logs_take_filters(daemon):
    alice = token(daemon, "alice")
    first = ended(daemon, "--shell", "seq 3; exit 1")
    second = call(daemon, "hello\n", "--name", "greet", *alice)
    daemon.shell("true", "--hold")
    headings = [f"==> task {first}: seq 3; exit 1; failed: exited with code 1 <==\n",
                f"==> task {second}: [greet] call echo; succeeded: the handler returned <==\n"]
    assert daemon.ctl("logs", "--all", "--tail", 1).out == f"{headings[0]}3\n\n{headings[1]}hello\n"
    assert daemon.ctl("logs", first, second).out == daemon.ctl("logs", "--since", "1h").out
    own = daemon.ctl("logs", "--all", *alice)
    assert own.out == headings[1] + "hello\n" and "left out: 1 task" in own.err
    assert daemon.ctl("logs", "--state", "failed", *alice, status=6).out == ""
    assert json.loads(daemon.ctl("--json", "logs", "--name", "greet").out.splitlines()[0])["id"] == str(second)


def test_show_gives_a_readable_payload_to_its_owner(daemon):
    texts = [b'{"order": 7}\n\x1b[2J', b"\xff\x00", "é".encode() * 2000]
    shown = [daemon.ctl("show", daemon.api().submit(echo(text)).id).out for text in texts]
    assert '{"order": 7}\\n\\x1b[2J\n' in shown[0]
    assert re.search(r"payload +ff00 \(2 ?B, not text\)", shown[1])
    assert "é" * 997 + "... (" in shown[2]
    assert "payload" not in daemon.ctl("show", 1, *token(daemon, "eve", "viewer")).out


@pytest.mark.parametrize("args", [
    ["cancel", "--name", "x"], ["cancel", "--owner", "(admin)"], ["cancel", "--state", "queued", "--since", "1h"],
    ["retry", "--handler", "x"], ["wait", "--search", "x"], ["list", "--until", "1h"], ["list", "--queue-order"],
    ["logs", "--name", "x"], ["clean", "--all"], ["list", "--group-by", "pool"], ["backup", "file"]])
def test_a_daemon_that_would_ignore_a_filter_never_gets_it(prepare, args):
    """It stands in for release 1.0, and answers each of that release's methods with an empty message."""
    asked = []

    def refuse(request, context):
        unknown = error.Error(reason="ERROR_REASON_UNKNOWN_METHOD", message="there is no such method")
        context.set_trailing_metadata([("poold-error-bin", unknown.SerializeToString())])
        context.abort(grpc.StatusCode.UNIMPLEMENTED, unknown.message)

    class Old(grpc.GenericRpcHandler):
        def service(self, details):
            method = details.method.rpartition("/")[2]
            if method in ("GetHealth", "GetStats", "ListTasks", "WaitTasks", "CancelTasks", "RetryTasks"):
                asked.append(method)
                return grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
            return grpc.unary_unary_rpc_method_handler(refuse)

    daemon = prepare()
    server = grpc.server(ThreadPoolExecutor(2), [Old()])
    server.add_insecure_port(daemon.address)
    server.start()
    try:
        assert "upgrade the daemon" in daemon.ctl(*args, status=1).err
        assert set(asked) <= {"GetHealth", "GetStats"} and not list(daemon.folder.glob("file*"))
        daemon.ctl("cancel", "--state", "queued")
        assert asked[-1] == "CancelTasks"
    finally:
        server.stop(None).wait()
