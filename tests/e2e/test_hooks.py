"""The file's hooks."""

import json
import subprocess

import pytest

from api import echo
from harness import BIN, eventually, is_alive

RECORD = "cat >> $POOLD_HOOK.jsonl"


def hook(name, script=RECORD, rest=""):
    return f"[hooks.{name}]\nrun = {json.dumps(['sh', '-c', script])}\n{rest}\n"


@pytest.fixture
def lines(folder):
    """The whole lines that a hook has written."""
    return lambda name: (folder / name).read_text().split("\n")[:-1] if (folder / name).exists() else []


@pytest.fixture
def told(lines):
    return lambda name="page": [int(json.loads(line)["id"]) for line in lines(f"{name}.jsonl")]


def warnings(daemon):
    return "\n".join(daemon.json("health")["warnings"])


def test_a_hook_gets_the_ends_that_it_asks_for(start, lines, told):
    daemon = start("pools.nightly = {}\npools.memory.durable = false\n" + hook("all") +
                   hook("page", RECORD + "; echo $POOLD_TASK_ID $WORD >> variables",
                        'on = ["failed", "Timed-Out"]\npools = ["nightly"]\nenv.WORD = "hi"'))
    daemon.wait(daemon.shell("false"), "FAILED")
    daemon.wait(daemon.shell("true", "--pool", "nightly"))
    failed = daemon.shell("exit 3 # $(touch never) \"\n", "--pool", "nightly", "--retries", 1, "--retry-backoff", "1ms",
                          "--env", "KEY=secret")
    as_waited = daemon.wait(failed, "FAILED")
    slow = daemon.shell("sleep 60", "--pool", "nightly", "--timeout", "10ms")
    daemon.wait(slow, "TIMED_OUT")
    daemon.wait(daemon.submit("--pool", "memory", "--handler", "echo"))
    eventually(lambda: told("all") == [1, 2, 3, 4, 5] and lines("variables") == [f"{failed} hi", f"{slow} hi"])
    assert told() == [failed, slow] and json.loads(lines("page.jsonl")[0]) == as_waited
    assert "secret" not in lines("page.jsonl")[0]
    assert daemon.count("completed_task_count") == 1 and "hook" not in warnings(daemon)


def test_an_end_is_delivered_across_servers_and_then_forgotten(start, lines, told, gate, bounce):
    daemon = start(hook("page", f"echo $$ >> pids; {gate.wait}; {RECORD}"))
    for _ in range(2):
        daemon.wait(daemon.shell("true"))
    first = int(eventually(lambda: lines("pids"))[0])
    bounce(daemon)
    eventually(lambda: not is_alive(first))
    gate.open()
    eventually(lambda: told() == [1, 2])
    daemon.ctl("restart")
    daemon.wait(daemon.shell("true"))
    eventually(lambda: 3 in told())
    assert told() == [1, 2, 3]


def test_a_stop_tells_of_the_tasks_that_it_interrupts(start, told):
    daemon = start('stop_grace = "0s"\n' + hook("page", rest='on = ["interrupted"]'))
    task = daemon.running("echo up; sleep 60")
    daemon.stop()
    assert told() == [task]


def test_a_failing_hook_is_visible_and_tried_again(start, folder, told):
    daemon = start(hook("page", f"test $POOLD_TASK_ID = 2 -o -e mended || {{ echo no route >&2; exit 7; }}; {RECORD}"))
    daemon.wait(daemon.shell("true"))
    eventually(lambda: "hook page is failing, with a backlog of 1: exited with code 7" in warnings(daemon))
    eventually(lambda: "hook page failed for task 1, and will be tried again: exited with code 7: no route" in daemon.log())
    daemon.wait(daemon.shell("true"))
    eventually(lambda: told() == [2])
    (folder / "mended").touch()
    eventually(lambda: told() == [2, 1] and "hook" not in warnings(daemon))
    assert daemon.ids() == [1, 2]


def test_a_hook_that_hangs_or_is_absent_is_given_up(start, lines, told):
    daemon = start(hook("page") + hook("hung", "echo $$ >> pids; exec yes", 'timeout = "200ms"\nretries = 1') +
                   '[hooks.absent]\nrun = ["./absent"]\nretries = 0')
    daemon.wait(daemon.shell("true"))
    eventually(lambda: "hook hung gave up on task 1: timed out after 200ms" in daemon.log())
    assert len(lines("pids")) == 2 and not any(is_alive(int(pid)) for pid in lines("pids"))
    assert "hook absent gave up on task 1: cannot run ./absent" in daemon.log()
    assert "hook hung has given up on 1 of its tasks" in warnings(daemon) and told() == [1]


def test_a_slow_hook_holds_nothing_up_and_its_backlog_is_bounded(start, gate, told):
    daemon = start("pools.other = {}\n" + hook("slow", gate.wait) + hook("page", rest='pools = ["other"]'), "--core", 1)
    _, results = daemon.api().stream([echo()] * 10_005, wait_for_result=True, wait_for_room=True)
    assert len(results) == 10_005
    task = daemon.shell("true", "--pool", "other")
    eventually(lambda: told() == [task])
    assert "hook slow has missed 6 of its tasks, as its backlog was full" in warnings(daemon)
    daemon.configure("pools.other = {}")
    daemon.ctl("reload")
    daemon.kill_server()
    assert "hook" not in warnings(daemon)


def test_retention_spares_a_task_until_it_is_delivered(start, gate, told):
    daemon = start("pools.other = {}\nretention.max_tasks = 1\n" + hook("page", f"{gate.wait}; {RECORD}", 'pools = ["other"]'))
    for pool in ("other", "other", "default", "default"):
        daemon.wait(daemon.shell("true", "--pool", pool))
    eventually(lambda: daemon.ids() == [1, 2, 4])
    gate.open()
    eventually(lambda: told() == [1, 2] and daemon.ids() == [4])


def test_a_start_without_the_hook_keeps_its_backlog(start, gate, told):
    daemon = start(hook("page", gate.wait))
    daemon.wait(daemon.shell("true"))
    daemon.configure("")
    daemon.ctl("restart")
    assert "hook page is not configured, and has a backlog of 1" in warnings(daemon)
    daemon.configure(hook("page"))
    daemon.ctl("reload")
    eventually(lambda: told() == [1])


@pytest.mark.parametrize("table, complaint", [
    ('on = ["failed"]', "hooks.page: needs run"),
    ('run = "page"', "expected a list"),
    ('run = ["page"], on = ["running"]', "page.on: a task does not end as running"),
    ('run = ["page"], on = ["broken"]', "timed_out"),
    ('run = ["page"], pools = []', "leave it out"),
    ('run = ["page"], timeout = "0s"', "needs a timeout"),
    ('run = ["page"], retries = 1001', "1000"),
])
def test_a_bad_table(folder, table, complaint):
    (folder / "poold.toml").write_text(f"hooks.page = {{{table}}}")
    done = subprocess.run([BIN / "poold", "--check-config", "--config", folder / "poold.toml"], capture_output=True)
    assert done.returncode == 2 and complaint in done.stderr.decode()


def test_a_hook_can_ask_its_daemon_and_a_mistyped_pool_is_pointed_out(start, lines):
    daemon = start(hook("mail", f"{BIN}/poolctl logs $POOLD_TASK_ID >> mail") + hook("page", rest='pools = ["nihgtly"]'))
    daemon.shell("echo said")
    eventually(lambda: lines("mail") == ["said"])
    assert warnings(daemon) == "hook page is for pool nihgtly, which does not exist"
