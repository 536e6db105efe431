"""The console's screens for finding, steering and submitting tasks, in Chromium."""

import re

from selenium.webdriver.common.keys import Keys

from api import ECHO, echo, shell
from browser import console, panel  # noqa: F401


def test_finding_tasks(console, daemon):
    daemon.ctl("pool", "create", "other")
    api = daemon.api()
    needle, = api.submit_all([shell("echo $((6 * 7))nd", pool="other", labels={"team": "a&b"})], wait_for_result=True)
    threes = api.submit_all([shell("exit 3")] * 2, wait_for_result=True)
    four, = api.submit_all([shell("exit 4")], wait_for_result=True)
    rest = api.submit_all([echo()] * 70, wait_for_result=True)
    console.open(daemon, "tasks")
    console.lists(rest[:-51:-1])
    console.sees("All 74", "Succeeded 71", "Failed 3")
    console.click("Older")
    console.lists([*rest[-51::-1], four, *threes[::-1], needle])

    console.click("Newest")
    console.fill("Search tasks", "42ND")
    console.lists([needle])
    assert console.route() == "tasks?search=42ND"
    console.driver.refresh()
    console.lists([needle])
    assert console.find("Search tasks").get_attribute("value") == "42ND"

    console.go("tasks")
    console.fill("pool", "other")
    console.click("team=a&b")
    console.sees("label: team=a&b")
    console.lists([needle])
    console.click("Failed")
    console.sees("No task matches")

    console.go("tasks")
    console.click("Failures by reason")
    console.sees("2 exited with code 3", "1 exited with code 4")
    console.click("exited with code 3")
    console.lists(threes[::-1])
    console.click("Retry")
    console.confirm("Retry 2 tasks")
    assert [int(task["retry_of"]) for task in daemon.tasks() if int(task["retry_of"])] == threes


def test_a_mistyped_filter_matches_nothing_and_offers_no_action(console, daemon):
    task = daemon.submit(*ECHO, "--hold", "--label", "team=b")
    console.open(daemon)
    for query, fault in {"pol=other": '"pol" is not a filter', "state=sleepy": '"sleepy" is not a state',
                         "state=,": '"" is not a state', "name=": '"name" is empty', "view=all": '"all" is not a view',
                         "pool=default&pool=other": '"pool" is given twice',
                         "label=team=a&label=team=b": 'label "team" is given twice'}.items():
        console.go(f"tasks?{query}")
        console.sees(fault)
        assert not console.ids() and not console.find("Cancel"), query

    console.go("tasks?label=team=a")
    console.click("Add a filter")
    console.fill("Label", "team=b")
    console.confirm("Filter")
    console.lists([task])
    assert console.texts(".filter-bar .chip") == ["label: team=b"]


def test_a_bulk_action_covers_all_pages_and_only_what_was_counted(console, daemon):
    daemon.ctl("pool", "pause", "default")
    api = daemon.api()
    both = api.submit_all(echo(labels={"team": team}) for team in "ab" * 120)
    ours, others = both[::2], both[1::2]
    console.open(daemon, "tasks?label=team%3Da")

    console.click("Hold")
    console.confirm("Hold 120 tasks", "120 queued")
    assert daemon.ids("--state", "waiting") == ours
    console.click("Edit")
    console.fill("Priority", "high")
    console.click("Edit 120 tasks")
    console.sees('Priority: "high" is not a whole number')
    console.fill("Priority", "5")
    console.confirm("Edit 120 tasks")
    assert [int(task["id"]) for task in daemon.tasks() if task["spec"]["priority"] == 5] == ours

    for task in ours[-2:]:
        console.click(f"Select task {task}")
    console.click("Release")
    console.confirm("Release 2 tasks")
    assert daemon.ids("--state", "waiting") == ours[:-2]

    console.click("Cancel")
    console.sees("Cancel 120 tasks", "118 waiting, 2 queued")
    late = daemon.submit(*ECHO, "--label", "team=a")
    console.confirm("Cancel 120 tasks")
    console.sees("Cancelled 120 tasks")
    assert daemon.ids("--state", "cancelled") == ours and daemon.ids("--state", "queued") == [*others, late]


def test_a_bulk_action_asks_again_if_more_have_come_to_match(console, daemon):
    daemon.ctl("pool", "pause", "default")
    older, newer = daemon.submit(*ECHO, "--hold"), daemon.submit(*ECHO)
    console.open(daemon, "tasks?state=queued")
    console.click("Cancel")
    console.sees("Cancel 1 task", within="dialog")
    daemon.ctl("release", older)
    late = daemon.submit(*ECHO)
    console.click("Cancel 1 task")
    console.sees("More tasks match", within="dialog")
    assert daemon.ids("--state", "queued") == [older, newer, late]
    console.confirm("Cancel 2 tasks")
    assert daemon.ids("--state", "queued") == [late]


def test_a_task_with_its_attempts_and_relatives(console, daemon, gate):
    first = daemon.shell(gate.wait, "--name", "fetch")
    task = daemon.shell('echo "try $POOLD_ATTEMPT"; [ $POOLD_ATTEMPT = 2 ]', "--after", first, "--retries", 1,
                        "--retry-backoff", "1ms")
    last = daemon.submit(*ECHO, "--payload", "the payload", "--after", task, "--hold")
    console.open(daemon, f"tasks/{task}")
    console.sees(f"task {first}", within=".notice")
    console.lists([first], panel("Dependencies"))
    console.lists([last], panel("Dependents"))

    gate.open()
    console.sees("try 2", within=panel("Output of attempt 2"))
    console.sees("1 failed", "2 succeeded", "exited with code 1", within=panel("Attempts"))
    assert all(re.search(r"\d[mµ]?s [\d.]+ [KM]iB", row) for row in console.texts(f"{panel('Attempts')} tbody tr"))
    assert console.count(".timeline") == 2
    console.click("Output of attempt 1")
    console.sees("try 1", within=".output")

    console.click(str(last), panel("Dependents"))
    console.sees("on hold", within=".notice")
    console.click("Release")
    console.confirm("Release 1 task")
    console.sees("Result the payload")
    console.click("Retry")
    console.confirm("Retry 1 task")
    console.sees(f"Task {last + 1}", f"Retry of task {last}")

    console.go("tasks/999")
    console.sees("999", within="[role=alert]")


def test_a_batch(console, daemon, gate):
    daemon.submit(*ECHO)
    daemon.ctl("batch", "--detach", "--request-id", "my sweep/1", "--over", "n=1,2,3", "--over", "size=s,l", "--shell",
               f'[ $1 = 1 ] || {gate.wait}; echo first; echo "made $1$2"; [ $1$2 != 3l ] || {{ echo broke >&2; exit 9; }}')
    console.open(daemon, "tasks")
    console.click("batch=my sweep/1")
    console.sees("2 of 6 ended", "33% · about", " left", within=panel("Progress"))
    gate.open()
    console.sees("6 of 6 ended", "took")
    console.sees("Task n size State Exit", "2 1 s succeeded 0", "made 1s", "made 3s", "7 3 l failed 9", "broke",
                 within=panel("Results"))
    console.click("Failed", panel("Results"))
    console.lists([7])

    console.go("tasks")
    console.click("Batches")
    console.sees("my sweep/1 6 0 0 0 5 1 0")
    console.click("my sweep/1")
    console.sees("6 of 6 ended")
    console.go("batches")
    console.click("Open by name")
    console.fill("Name", "my sweep/1" + Keys.ENTER)
    console.sees("6 of 6 ended")


def test_submitting(console, daemon):
    daemon.ctl("pool", "create", "other")
    console.open(daemon, "submit")
    for name, text in {"Shell command": 'echo "$WHO in $PWD"', "Name": "greet", "Pool": "other", "Timeout": "1m30s",
                       "Retries": "2", "Labels": "a=b", "Resources": "mem=1MiB", "Directory": "/usr", "Variables": "WHO=me",
                       "After": "77"}.items():
        console.fill(name, text)
    console.click("Submit", "form")
    console.sees("77", within="[role=alert]")
    console.fill("After", Keys.DELETE)
    console.click("Submit", "form")
    console.sees("me in /usr", within=".output")
    spec = daemon.tasks()[0]["spec"]
    assert [spec[key] for key in ("name", "pool", "timeout", "retries", "labels", "resources")] == [
        "greet", "other", "90s", 2, {"a": "b"}, {"mem": 1 << 20}]

    console.go("submit")
    console.click("Call")
    console.fill("Payload", "héllo")
    console.fill("Handler", "echo")
    console.click("Submit", "form")
    console.sees("Result héllo")
