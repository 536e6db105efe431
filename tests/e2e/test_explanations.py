"""Reasons, errors and the log name the particulars."""

import re
from datetime import datetime, timedelta

from harness import eventually


def test_bulk_cancels_are_logged(daemon):
    ids = [daemon.shell("true", "--delay", "1h", "--label", f"late={number > 1}") for number in range(5)]
    daemon.ctl("cancel", *ids[:2])
    eventually(lambda: "cancelled 2 tasks" in daemon.log())
    daemon.ctl("cancel", "--label", "late=True")
    eventually(lambda: re.search("cancelled 3 tasks .*late.*True", daemon.log()))


def test_a_delay_says_when_it_is_due(daemon, bounce):
    made = daemon.shell("true", "--delay", "90m")
    bounce(daemon)
    shown = daemon.show(made)
    submitted, due = (datetime.fromisoformat(shown[field][:19]) for field in ("submit_time", "due_time"))
    assert due - submitted == timedelta(minutes=90)
    assert re.search(f"^due +{due}$", daemon.ctl("show", made, env={"TZ": "UTC"}).out, re.M)
    assert "due in 1h" in daemon.ctl("list").out
    daemon.ctl("cancel", made)
    assert "due" not in daemon.ctl("show", made).out + daemon.ctl("list").out


def test_a_request_id_conflict_names_what_differs(daemon):
    def submit(*args):
        return daemon.ctl("submit", "--request-id", "mine", *args, status=2).err.strip()

    daemon.submit("--request-id", "mine", "--", "true")
    assert submit("--", "false").endswith("task 1, which is different in: argv")
    assert submit("--priority", 1, "--env", "A=b", "--", "true").endswith("different in: priority, env")
    assert submit("--handler", "echo").endswith("being a command or a call")
