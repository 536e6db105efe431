"""Removing ended tasks from the history."""

from api import echo
from harness import eventually
from history_fixtures import call, daemon, ended, on_each_store, token  # noqa: F401
from postgres import database  # noqa: F401


def test_clean_removes_ended_tasks_and_their_output(on_each_store, gate):
    daemon = on_each_store
    many = daemon.api().submit_all([echo(labels={"k": "v"})] * 600 + [echo(labels={"k": "v"}, pool="light")] * 300)
    daemon.ctl("wait", "--all")
    loud = [ended(daemon, "--pool", pool, "--request-id", pool, "--", "seq", 100000) for pool in ("default", "light")]
    running = daemon.running(f"echo; {gate.wait}")
    assert daemon.ctl("clean", "--label", "k=v").out == "removed 900 tasks\n"
    assert "has not ended" in daemon.ctl("clean", loud[0], running, status=1).err
    assert daemon.ids() == [*loud, running]
    assert daemon.json("clean", "--all") == {"removed_count": "2", "kept_count": "0"}
    daemon.ctl("show", many[0], status=4)
    daemon.ctl("clean", loud[0], status=4)
    eventually(lambda: not [path for made in loud for path in daemon.state.glob(f"output/{made}.*")])
    daemon.ctl("restart")
    assert daemon.ids() == [running]
    assert daemon.submit("--request-id", "default", "--", "true") > running
    assert int(daemon.pool()["stats"]["stored"]["succeeded_count"]) <= 1


def test_clean_keeps_what_is_in_use_and_what_belongs_to_others(daemon, folder):
    alice = token(daemon, "alice")
    own, needed = call(daemon, "x", *alice), call(daemon, "x")
    dependent = daemon.shell("true", "--after", needed, "--hold")
    mended = ended(daemon, "--", "test", "-e", folder / "mended")
    (folder / "mended").touch()
    renewal = int(daemon.ctl("retry", mended).out)
    daemon.wait(renewal)
    daemon.ctl("clean", needed, *alice, status=6)
    daemon.ctl("clean", "--all", *token(daemon, "eve", "viewer"), status=6)
    assert daemon.ctl("clean", "--all", *alice).out == "removed 1 task\n"
    assert daemon.ctl("clean", "--state", "succeeded").out == "removed 0 tasks; kept 2 still in use\n"
    assert own not in daemon.ids() and daemon.ctl("retry", "--failed").out == ""
    daemon.ctl("clean", "--all")
    assert daemon.ids() == [needed, dependent]
