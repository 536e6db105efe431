"""Each screen of the console does its job, in Chromium."""

import gzip
import re
import urllib.request

from selenium.webdriver.common.keys import Keys

from api import echo, shell
from browser import console, panel  # noqa: F401
from harness import eventually
from nodes import start_server  # noqa: F401

ECHO = ("--handler", "echo")


def token(daemon, name, role, *options):
    return daemon.ctl("token", "create", name, "--role", role, *options).out.strip()


def acting_as(daemon, secret):
    """poolctl's flags for that."""
    (file := daemon.folder / secret[-8:]).write_text(secret)
    return "--token-file", file


def test_the_script_is_small(daemon):
    url = daemon.ctl("console", "--print").out.partition("#")[0]
    request = urllib.request.Request(url + "console.js", headers={"Accept-Encoding": "gzip"})
    script = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    assert len(script) < 150_000 < len(gzip.decompress(script))


def test_signing_in_and_out(console, daemon):
    link = console.open(daemon)
    console.sees("Overview", "Nothing is running")
    assert "code" not in console.driver.current_url and not console.driver.get_cookies()
    fetched = console.js("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(url.startswith(console.url) for url in fetched)

    console.click("Sign out")
    console.sees("paste a token")
    console.driver.get(link)
    console.sees("code", within="[role=alert]")

    console.fill("Token", "wrong" + Keys.ENTER)
    console.sees("token", within="form [role=alert]")
    console.fill("Token", token(daemon, "eve", "viewer") + Keys.ENTER)
    console.sees("eve · viewer", "Nothing is running")
    daemon.ctl("token", "revoke", "eve")
    console.sees("paste a token")


def test_the_overview_shows_admission_at_work(console, daemon, gate):
    daemon.ctl("pool", "create", "small", "--core", 1, "--max", 2, "--queue", 1)
    daemon.wait(daemon.shell("exit 1"), "FAILED")
    console.open(daemon)
    card = panel("small")
    for step, workers, queue in (("core", 0, 0), ("queue", 1, 0), ("max", 1, 1), ("abort", 2, 1)):
        console.sees(f"{workers} busy · core 1 · max 2", f"Queue {queue} of 1", within=card)
        assert console.text(f"{card} [aria-current=step]") == step
        daemon.ctl("submit", "--pool", "small", "--shell", gate.wait, status=3 if step == "abort" else 0)
    console.sees("1 rejected", within=card)
    console.until(lambda: console.texts(".problem")[0].startswith("Pool small is saturated"))
    console.sees("1 task failed in the last hour", within=panel("Problems"))
    assert console.texts(".card h2") == ["small", "default"]

    gate.open()
    console.sees("Succeeded per 1m 3 in all", "Failed per 1m 1 in all", "lately", within=panel("Activity"))
    console.click("Day")
    console.sees("Succeeded per 15m 3 in all")
    assert console.count(".chart canvas") == 3 and "saturated" not in console.text()


def test_steering_a_pool(console, daemon, gate):
    tasks = [daemon.shell(gate.wait) for _ in range(6)]
    held = daemon.submit(*ECHO, "--hold")
    console.open(daemon, "pools/default")

    console.click("Change settings")
    console.fill("Core", "3")
    console.click("Save")
    console.sees("max", within="dialog [role=alert]")
    console.fill("Max", "3")
    console.fill("Policy", "discard")
    daemon.ctl("pool", "set", "default", "--retries", 7)
    console.confirm("Save", "2 running tasks will carry on", "Up to 1 queued task will start")
    config = daemon.pool()["config"]
    assert (config["core"], config["max"], config["policy"], config["retries"]) == (3, 3, "POLICY_DISCARD", 7)

    console.click("Pause")
    console.confirm("Pause", "3 running tasks will finish", "3 queued tasks will not start")
    assert daemon.pool()["paused"]
    console.click("Resume")
    console.confirm("Resume", "3 queued tasks will start")
    assert not daemon.pool()["paused"]
    console.click("Shut down")
    console.confirm("Shut down", "3 queued tasks will still run", "1 waiting task")
    assert daemon.pool()["state"] == "POOL_STATE_SHUTDOWN"
    console.click("Shut down now")
    console.confirm("Shut down now", "3 running tasks will be interrupted", "3 queued tasks and 1 waiting task will be cancelled")
    console.sees("terminated", within=".heading")
    assert [daemon.state_of(task) for task in (tasks[0], tasks[-1], held)] == ["INTERRUPTED", "CANCELLED", "CANCELLED"]
    console.click("Start again")
    console.confirm("Start again")
    daemon.wait(daemon.submit(*ECHO))


def test_a_setting_is_not_rounded(console, daemon):
    daemon.ctl("pool", "set", "default", "--timeout", "25h30m")
    console.open(daemon, "pools/default")
    console.sees("Timeout 1d 1h 30m")
    console.click("Change settings")
    console.fill("Timeout", "1d 1h")
    console.confirm("Save")
    assert daemon.pool()["config"]["timeout"] == "90000s"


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


def test_nodes(console, start_server, gate):
    server = start_server()
    console.open(server, "nodes")
    console.sees("No node has joined")
    node = server.add_node("gpu-box", config='[resources]\ngpus = ["0", "1"]')
    task = server.shell(gate.wait, "--gpus", 1)
    console.sees("ready", "gpus 1 of 2", within=panel("gpu-box"))
    console.click("Drain")
    console.confirm("Drain", "1 running task will finish")
    console.sees("draining")
    gate.open()
    server.wait(task)
    console.sees("drained", "gpus 0 of 2")
    console.click("Resume")
    node.await_status("READY")

    console.go("")
    node.kill()
    console.sees("Node gpu-box is", within=panel("Problems"))


def test_schedules_and_tokens(console, daemon):
    console.open(daemon, "schedules")
    console.sees("No schedules")
    daemon.ctl("schedule", "create", "yearly", "30 2 1 1 *", "--tz", "UTC", *ECHO)
    console.until(lambda: console.driver.find_element("css selector", "button.link").click() or True)
    console.confirm("Close", "-01-01 02:30:00")
    console.click("Run now")
    console.sees("yearly made task 1")
    assert daemon.ids("--label", "schedule=yearly") == [1]
    console.click("Pause")
    console.sees("paused")

    console.go("tokens")
    console.click("Create a token")
    for name, text in {"Name": "ci", "Role": "submitter", "Pools": "default", "Expires after": "90d"}.items():
        console.fill(name, text)
    console.click("Create")
    as_ci = acting_as(daemon, console.until(lambda: console.text(".secret")))
    console.confirm("Close")
    console.sees("ci submitter default", "in 89d")
    assert daemon.show(daemon.submit(*ECHO, *as_ci))["owner"] == "ci"
    console.click("Revoke")
    console.confirm("Revoke")
    console.sees("No tokens")
    assert daemon.ctl("stats", *as_ci, status=None).returncode != 0
    token(daemon, "elsewhere", "viewer")
    daemon.submit(*ECHO)  # Spares the wait for a heartbeat.
    console.sees("elsewhere viewer")


def test_a_double_click_acts_once(console, daemon):
    daemon.ctl("schedule", "create", "yearly", "@yearly", "--overlap", "allow", *ECHO)
    console.open(daemon, "schedules")
    console.click("Run now")
    console.sees("yearly made task 1")
    console.ready()
    # The daemon may well have answered before the second click comes.
    console.js("arguments[0].dispatchEvent(new MouseEvent('click', { detail: 2 }))", console.find("Run now"))
    console.ready()
    assert daemon.ids() == [1]


def test_a_refusal_is_shown_although_its_dialog_was_closed(console, daemon):
    token(daemon, "taken", "viewer")
    console.open(daemon, "tokens")
    console.click("Create a token")
    console.fill("Name", "taken")
    console.js("arguments[0].click(); arguments[1].click()", console.find("Create"), console.find("Back"))
    console.sees("taken", within=".toast[data-tone=bad]")


def test_a_role_sees_only_what_it_may_do(console, daemon):
    daemon.ctl("pool", "create", "hidden")
    daemon.ctl("schedule", "create", "yearly", "@yearly", *ECHO)
    private = daemon.running("echo $((6 * 7))nd")
    others = daemon.submit(*ECHO, "--hold")
    submitter = acting_as(daemon, token(daemon, "sam", "submitter", "--pool", "default"))
    own = daemon.submit(*ECHO, "--hold", *submitter)

    def buttons(route):
        console.go(route)
        return console.texts("main :is(.heading, .toolbar, td, footer) button:not(.link)")

    console.open(daemon, caller=acting_as(daemon, token(daemon, "eve", "viewer")))
    console.sees("eve · viewer")
    assert console.texts(".top-bar nav a") == ["Overview", "Tasks", "Nodes", "Schedules"]
    for route in ("pools/default", "tasks", f"tasks/{own}", "nodes", "schedules", "tokens", "submit", f"tasks/{private}"):
        assert buttons(route) == [], route
    console.sees("The output is private")
    assert "42nd" not in console.text()

    console.open(daemon, caller=submitter)
    console.sees("sam · submitter", "Last hour")
    assert console.texts(".card h2") == ["default"]
    for route in ("pools/default", f"tasks/{others}", "nodes", "schedules", "tokens"):
        assert buttons(route) == [], route
    assert buttons("submit") == ["Submit"]
    assert console.find("Handler") and not console.find("Shell command", selector="textarea")
    assert buttons(f"tasks/{own}") == ["Release", "Edit", "Cancel"]
    console.go("tasks")
    console.click("Cancel")
    console.confirm("Cancel 1 task")
    assert daemon.ids("--state", "cancelled") == [own]
    console.click("Edit")
    console.sees("No task of yours", within="dialog")
    assert not console.count("dialog input")


def test_keys_themes_and_a_phone(console, daemon):
    daemon.ctl("schedule", "create", "yearly", "@yearly", *ECHO)
    long = "long" * 60
    done = daemon.shell(f"echo {long}", "--name", long, "--label", "batch=b")
    daemon.wait(done)
    held = daemon.submit(*ECHO, "--hold")
    console.open(daemon)
    console.press("gt")
    console.lists([held, done])
    console.press("j")
    console.press("x")
    console.sees("1 selected")
    console.press("?")
    console.sees("Next row")
    console.press(Keys.ESCAPE)
    console.until(lambda: not console.count("dialog"))
    console.press("j")
    console.press(Keys.ENTER)
    eventually(lambda: console.route() == f"tasks/{done}")

    def background():
        return console.js("return getComputedStyle(document.documentElement).backgroundColor")

    light = background()
    console.click("Light or dark")
    console.driver.refresh()
    console.ready()
    assert background() != light

    console.resize(375, 700)
    for route in ("", "pools/default", "tasks", f"tasks/{done}", "batches", "batches/b", "submit", "nodes", "schedules",
                  "tokens"):
        console.go(route)
        assert console.js("return document.documentElement.scrollWidth") <= 375, route
