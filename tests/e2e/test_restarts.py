"""What survives a crash, an upgrade and a stop."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from harness import BIN, children, eventually, is_alive


@pytest.fixture(params=["crash", "restart"])
def replace_server(request):
    return lambda daemon: daemon.kill_server() if request.param == "crash" else daemon.ctl("restart")


def test_queued_tasks_come_back_in_order_even_to_a_smaller_queue(start, bounce):
    daemon = start("", "--core", 1)
    daemon.ctl("pool", "pause", "default")
    for number in range(8):
        daemon.shell(f"echo {number} >> order", "--priority", int(number == 5))
    daemon.ctl("pool", "set", "default", "--queue", 2)
    bounce(daemon)
    assert daemon.pool()["paused"] and daemon.count("queued_count") == 8
    daemon.ctl("pool", "resume", "default")
    daemon.ctl("wait", "--all")
    assert (daemon.folder / "order").read_text().split() == list("50123467")


def test_a_running_command_never_notices(start, gate, replace_server):
    daemon = start("", "--core", 1, "--queue", 0)
    run = daemon.background("run", "--shell", f"seq 100000; {gate.wait}; seq 100001 200000; exit 42")
    assert run.stdout.readline() == b"1\n"
    waiter = daemon.background("wait", 1)
    daemon.await_open_calls(2)
    replace_server(daemon)
    assert (daemon.state_of(1), daemon.count("active_count")) == ("RUNNING", 1)
    daemon.ctl("submit", "--", "true", status=3)
    gate.open()
    assert run.stdout.read().split() == [b"%d" % n for n in range(2, 200001)]
    assert (run.wait(), waiter.wait(), daemon.show(1)["attempt"]) == (42, 1, 1)


def test_a_command_that_ends_while_the_server_is_down(daemon, gate):
    task = daemon.running(f"echo $$; {gate.wait}; echo bye; exit 9")
    pid, server = int(daemon.logs(task)), daemon.server_pid()
    os.kill(server, signal.SIGSTOP)
    gate.open()
    eventually(lambda: not is_alive(pid))
    os.kill(server, signal.SIGKILL)
    assert daemon.wait(task, "FAILED")["exit_code"] == 9
    assert daemon.logs(task) == f"{pid}\nbye\n"


def test_a_reattached_command_is_cancelled_only_once_it_is_gone(start, gate, replace_server):
    daemon = start('kill_grace = "5m"')
    task = daemon.running(f"trap 'echo told; {gate.wait}; exit' TERM; echo $$; sleep 300 & wait")
    pid = int(daemon.logs(task))
    replace_server(daemon)
    daemon.ctl("cancel", task)
    eventually(lambda: "told" in daemon.logs(task))
    replace_server(daemon)
    assert daemon.state_of(task) == "RUNNING" and is_alive(pid)
    gate.open()
    daemon.wait(task, "CANCELLED")
    assert not is_alive(pid)


def test_calls_in_flight_are_interrupted(daemon, replace_server):
    task = daemon.submit("--handler", "sleep", "--payload", "1h")
    daemon.await_state(task, "RUNNING")
    replace_server(daemon)
    daemon.wait(task, "INTERRUPTED")


def test_request_ids(daemon, bounce):
    first = daemon.shell("echo once >> runs", "--request-id", "mine")
    daemon.wait(first)
    bounce(daemon)
    assert daemon.shell("echo once >> runs", "--request-id", "mine") == first
    assert f"task {first}" in daemon.ctl("submit", "--request-id", "mine", "--", "false", status=2).err
    assert (daemon.folder / "runs").read_text() == "once\n"


def test_ids_are_never_reused(start, bounce):
    daemon = start("", "--durable", "false")
    first = daemon.shell("true")
    bounce(daemon)
    daemon.ctl("show", first, status=4)
    assert daemon.shell("true") > first


def test_a_drain_outlasts_a_new_server(daemon, gate, replace_server):
    daemon.running(f"echo started; {gate.wait}")
    daemon.ctl("shutdown", "--exit")
    replace_server(daemon)
    daemon.ctl("submit", "--", "true", status=3)
    gate.open()
    assert daemon.process.wait() == 0
    daemon.start().ctl("run", "--", "true")


def test_restart_runs_the_binary_now_on_disk(start, folder):
    for name in ("poold", "poold-server"):
        shutil.copy(BIN / name, folder)
    daemon = start(program=folder / "poold")
    (folder / "poold-server").unlink()
    (folder / "poold-server").write_text(f'#!/bin/sh\ntouch {folder}/upgraded\nexec {BIN}/poold-server "$@"\n')
    (folder / "poold-server").chmod(0o755)
    daemon.ctl("restart")
    assert (folder / "upgraded").exists()


def test_restart_refuses_a_configuration_that_could_not_start(daemon):
    server = daemon.server_pid()
    daemon.configure("colour = 1")
    daemon.ctl("restart", status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.configure(f'metrics.listen = "127.0.0.1:{taken.getsockname()[1]}"')
        assert "already in use" in daemon.ctl("restart", status=1).err
    assert daemon.server_pid() == server


def test_a_server_that_keeps_crashing_is_restarted_with_back_off(daemon):
    for _ in range(4):
        daemon.kill_server()
    daemon.ctl("run", "--", "true")
    assert "starting it again in" in daemon.log()


def test_sigterm_lets_tasks_finish_and_keeps_the_queue(start, gate):
    daemon = start("", "--core", 1)
    running, queued = daemon.running(f"echo started; {gate.wait}"), daemon.shell("true")
    daemon.process.terminate()
    eventually(lambda: "stopping" in daemon.log())
    daemon.ctl("submit", "--", "true", status=3)
    gate.open()
    assert daemon.process.wait() == 0
    assert daemon.start().state_of(running) == "SUCCEEDED"
    daemon.wait(queued)


@pytest.mark.parametrize("grace, signals", [("100ms", 1), ("1h", 2)])
def test_sigterm_with_waits_and_follows_open(start, grace, signals):
    daemon = start(f'stop_grace = "{grace}"', "--core", 1)
    running, queued = daemon.running("echo started; sleep 300"), daemon.shell("true")
    interrupted = daemon.background("wait", running)
    left = [daemon.background("wait", queued), daemon.background("logs", "-f", queued)]
    daemon.await_open_calls(3)
    for _ in range(signals):
        daemon.process.terminate()
        eventually(lambda: "stopping" in daemon.log())
    assert daemon.process.wait() == 0
    assert interrupted.wait() == 1 and b"the daemon was stopped" in interrupted.stdout.read()
    for client in left:
        assert client.wait() == 5 and b"the daemon is stopping" in client.stderr.read()


@pytest.mark.parametrize("both", [False, True])
def test_losing_the_keeper_interrupts_commands_and_needs_no_clean_up(start, both):
    daemon = start("", "--core", 1)
    running = daemon.running("sleep 300 & echo $$ $!; wait")
    queued = daemon.shell("true")
    pids, server = daemon.logs(running).split(), daemon.server_pid()
    if both:
        daemon.kill_keeper_and_server()
    else:
        daemon.process.kill()
        daemon.process.wait()
    eventually(lambda: not is_alive(server))
    daemon.start()
    assert not any(map(is_alive, pids))
    assert daemon.wait(running, "INTERRUPTED")["attempt"] == 1
    daemon.wait(queued)


def test_a_stored_pid_never_gets_a_stranger_killed(daemon):
    daemon.running("echo started; sleep 300")
    boot, _, rest = (daemon.state / "processes").read_text().split(" ", 2)
    daemon.close()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (daemon.state / "processes").write_text(f"{boot} {stranger.pid} {rest}")
        daemon.start()
        assert stranger.poll() is None


@pytest.mark.parametrize("shares", ["socket", "state"])
def test_a_second_daemon_disturbs_nothing(daemon, gate, shares):
    task = daemon.running(f"echo started; {gate.wait}")
    second = subprocess.run([BIN / "poold", "--state-dir", daemon.state if shares == "state" else "other",
                             "--listen", daemon.address if shares == "socket" else "unix:other.sock"],
                            env=daemon.env, cwd=daemon.folder, capture_output=True, text=True)
    assert second.returncode == 1 and "another poold is running" in second.stderr
    gate.open()
    daemon.wait(task)
    assert children(daemon.process.pid) == {daemon.server_pid()}


def test_a_start_that_fails_costs_no_task(start, prepare):
    daemon = start('stop_grace = "0s"', "--core", 1)
    daemon.running("echo started; sleep 300")
    queued = [daemon.shell("sleep 300") for _ in range(5)]
    daemon.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for _ in range(5):
            assert prepare("", "--listen", f"127.0.0.1:{taken.getsockname()[1]}").launch().wait() == 1
    assert daemon.start().ids("--state", "queued,running") == queued


@pytest.mark.sqlite("on PostgreSQL a daemon that is stopping does not take the lead again")
def test_a_crash_during_a_stop_starts_nothing(start, gate):
    daemon = start("", "--core", 1)
    daemon.running(f"echo started; {gate.wait}")
    queued = daemon.shell("true")
    daemon.process.terminate()
    eventually(lambda: "stopping" in daemon.log())
    daemon.ctl("pool", "set", "default", "--core", 2, "--max", 2)
    server = daemon.json("health", status=1)["server_pid"]
    os.kill(server, signal.SIGKILL)
    eventually(lambda: not is_alive(server))
    assert daemon.state_of(queued) == "QUEUED"
    gate.open()
    assert daemon.process.wait() == 0


def test_enough_signals_end_a_daemon_whose_server_is_hung(daemon):
    server = daemon.server_pid()
    os.kill(server, signal.SIGSTOP)
    daemon.close()
    assert daemon.process.returncode == 128 + signal.SIGKILL and not is_alive(server)
