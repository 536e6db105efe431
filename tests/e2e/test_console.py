"""Each screen of the console does its job, in Chromium. Those of tasks are in test_console_tasks.py."""

import gzip
import urllib.request

from selenium.webdriver.common.keys import Keys

from api import ECHO
from browser import console, panel  # noqa: F401
from harness import eventually, needs_root
from local_users import machine  # noqa: F401
from nodes import start_server  # noqa: F401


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


@needs_root
def test_a_local_user_runs_a_command_as_herself_and_cannot_read_anothers(console, machine):
    machine.start()
    private = machine.bob.submit("--shell", "echo $((6 * 7))nd")
    console.sign_in(machine.alice.ctl("console", "--print").stdout, "submit")
    console.sees("alice · submitter")
    console.fill("Shell command", "echo uid $(id -u)")
    console.click("Submit", "form")
    console.sees("uid 61001")
    console.go(f"tasks/{private}")
    console.sees("The output is private")
    assert "42nd" not in console.text()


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
