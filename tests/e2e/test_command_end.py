"""How a command ends: what it leaves running, and stops that come late."""

import signal

import pytest

from harness import eventually, is_alive


@pytest.fixture(params=["process group", "cgroup"])
def either_daemon(request, folder):
    launcher = request.getfixturevalue("cgroup_launcher") if request.param == "cgroup" else ()
    return request.getfixturevalue("start")("", "--core", 2, launcher=launcher)


def test_output_through_tee_is_whole_every_time(either_daemon):
    script = 'exec > >(tee "log$1") 2>&1; echo "$1"'
    items = "".join(f"{n}\n" for n in range(100))
    done = either_daemon.ctl("batch", "-k", "--bash", "--linger", "1m", "--shell", script, "-", input=items.encode())
    assert done.out == items and "leftover" not in done.err
    assert all((either_daemon.folder / f"log{n}").read_text() == f"{n}\n" for n in range(100))


def test_a_leftover_that_holds_no_pipe_is_awaited_too(either_daemon, gate):
    task = either_daemon.running(f"({gate.wait}; touch late) >/dev/null 2>&1 & echo $$", "--linger", "1h")
    eventually(lambda: not is_alive(int(either_daemon.logs(task))))
    assert either_daemon.state_of(task) == "RUNNING"
    gate.open()
    assert either_daemon.wait(task)["reason"] == "exited with code 0"
    assert (either_daemon.folder / "late").exists()


def test_by_default_what_outlives_the_main_process_gets_to_end(daemon):
    daemon.ctl("run", "--bash", "--shell", "seq 20000 > >(gzip > packed)")
    assert daemon.ctl("run", "--shell", "gunzip < packed | tail -1").out == "20000\n"


def test_leftovers_that_outlast_the_linger_are_killed_and_named(either_daemon):
    done = either_daemon.ctl("run", "--linger", "10ms", "--shell", "sleep 300 & echo $!")
    assert not is_alive(int(done.out)) and "leftover processes" in done.err
    task = either_daemon.wait(1)
    assert "leftover processes, which were killed" in task["reason"] and task["attempts"][0]["leftovers_killed"]


def test_a_batch_says_that_dash_put_its_work_in_the_background(daemon):
    summary = daemon.ctl("batch", "--linger", "0", "-", input=b"(sleep 300) &> log\ntrue\n").err
    assert "1 task had leftover processes" in summary and "--bash" in summary
    assert "leftover" not in daemon.ctl("batch", "--bash", "-", input=b"(echo work) &> log\n").err
    assert (daemon.folder / "log").read_text() == "work\n"


def test_bash_is_refused_for_a_program(daemon):
    assert "shell string" in daemon.ctl("submit", "--bash", "--", "true", status=2).err


@pytest.mark.parametrize("late", ["timeout", "cancel", "shutdown-now"])
def test_a_stop_while_leftovers_linger_does_not_undo_a_success(daemon, late):
    task = daemon.running("sleep 300 & echo $$", "--linger", "1h", "--timeout", "2s" if late == "timeout" else "0")
    eventually(lambda: not is_alive(int(daemon.logs(task))))
    if late != "timeout":
        daemon.ctl(*(["cancel", task] if late == "cancel" else [late]))
    assert daemon.wait(task)["attempts"][0]["leftovers_killed"]


def test_a_stop_that_reaches_the_keeper_with_the_exit_does_not_undo_a_success(daemon, gate):
    task = daemon.running(f"echo $$; {gate.wait}")
    pid = int(daemon.logs(task))
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        daemon.ctl("cancel", task)
        gate.open()
        eventually(lambda: not is_alive(pid))
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    daemon.wait(task)


def test_a_command_that_exits_0_because_it_was_told_to_stop_has_not_succeeded(daemon):
    task = daemon.running("trap 'exit 0' TERM; echo started; sleep 300 & wait")
    daemon.ctl("cancel", task)
    assert daemon.wait(task, "CANCELLED")["exit_code"] == 0


def test_following_says_that_a_stop_interrupted_the_task(start):
    daemon = start('stop_grace = "0s"')
    follower = daemon.background("logs", "-f", daemon.shell("echo started; sleep 300"))
    assert follower.stdout.readline() == b"started\n"
    daemon.stop()
    assert b"task 1 interrupted because the daemon was stopped" in follower.stderr.read()
