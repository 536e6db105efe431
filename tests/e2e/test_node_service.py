"""A node as a service: its reloads, its watchdog and its stop."""

import os
import shutil
import signal

import pytest

from harness import BIN, PATIENCE, eventually, is_alive
from node_fixtures import HANDLER, call, node, numbers, pid_of, server, with_worker  # noqa: F401
from nodes import start_server  # noqa: F401
from service_manager import manager  # noqa: F401


def test_a_reload_changes_the_offer_and_a_bad_file_changes_nothing(server, with_worker, gate):
    node = with_worker(config="")
    task = server.running(f"echo; {gate.wait}")
    node.configure("nonsense")
    node.process.send_signal(signal.SIGHUP)
    eventually(lambda: "was not reloaded" in node.log())
    node.configure(HANDLER)
    node.reload()
    assert call(server, "6 * 7").out == "42"
    gate.open()
    assert server.wait(task)["attempt"] == 1


def test_a_node_that_stops_serving_a_pool_finishes_its_calls_and_dismisses_their_workers(server, with_worker, gate):
    node = with_worker()
    busy = server.submit("--handler", "py", "--payload", f"os.system('echo began; {gate.wait}') or os.getpid()")
    eventually(lambda: server.ctl("logs", busy).err)
    idle = int(call(server, "os.getpid()").out)
    node.configure('pool = "other"\n' + HANDLER)
    node.reload()
    eventually(lambda: not is_alive(idle))
    gate.open()
    assert server.wait(busy)["attempt"] == 1
    eventually(lambda: not is_alive(pid_of(server, busy)))


@pytest.mark.parametrize("verb", [("pool", "delete", "brief"), ("shutdown", "--pool", "brief")])
def test_workers_that_were_retired_while_the_link_was_down_exit_when_it_is_back(server, with_worker, verb):
    server.ctl("pool", "create", "brief")
    node = with_worker(config='pool = ["default", "brief"]\n' + HANDLER, link=server.proxy())
    kept, retired = (int(call(server, "os.getpid()", "--pool", pool).out) for pool in ("default", "brief"))
    node.link.cut()
    node.link.reset()
    node.await_status("UNREACHABLE")
    server.ctl(*verb)
    node.link.heal()
    eventually(lambda: not is_alive(retired))
    server.kill_server()
    assert int(call(server, "os.getpid()").out) == kept


def test_a_reload_takes_up_a_new_program_and_loses_nothing(server, with_worker, new_gate, folder):
    def install(name):
        shutil.copy(BIN / name, folder / "bin/next")
        (folder / "bin/next").rename(folder / "bin" / name)

    (folder / "bin").mkdir()
    for name in ("poold", "poold-server"):
        install(name)
    node = with_worker(program=folder / "bin/poold")
    old_pid, command_gate, call_gate = node.server_pid(), new_gate(), new_gate()
    command = server.running(f"echo; {command_gate.wait}")
    worker_call = server.submit("--handler", "py", "--payload", f"os.system('echo began; {call_gate.wait}')")
    eventually(lambda: server.ctl("logs", worker_call).err)
    install("poold-server")
    node.process.send_signal(signal.SIGHUP)
    eventually(lambda: "restarting" in node.log())
    call_gate.open()
    eventually(lambda: node.joins() == 2)
    assert node.server_pid() != old_pid and call(server, "6 * 7").out == "42"
    command_gate.open()
    assert [server.wait(task)["attempt"] for task in (command, worker_call)] == [1, 1]


def test_the_service_manager_is_told_and_a_hung_server_replaced(manager, server, gate):
    node = server.add_node("one", env=manager.env)
    manager.await_message("READY=1")
    task = server.running(f"echo; {gate.wait}")
    os.kill(node.server_pid(), signal.SIGSTOP)
    manager.await_message("READY=1")
    node.process.terminate()
    manager.await_message("STATUS=stopping; 1 running")
    gate.open()
    assert node.process.wait(PATIENCE) == 0 and server.wait(task)["attempt"] == 1


def test_a_stopping_node_finishes_its_work_and_takes_no_more(server, node, gate):
    task = server.running(f"echo; {gate.wait}; seq 300000")
    node.process.terminate()
    node.await_status("DRAINING")
    queued = server.shell("true")
    gate.open()
    assert node.process.wait(PATIENCE) == 0
    assert (server.state_of(task), server.state_of(queued)) == ("SUCCEEDED", "QUEUED")
    assert server.logs(task) == "\n" + numbers(300000)
    node.await_status("STOPPED")
    node.start()
    server.wait(queued)


def test_a_stopping_node_interrupts_what_outlasts_its_grace(server):
    node = server.add_node("one", config='stop_grace = "50ms"')
    task = server.running("trap 'echo cleaned up; exit 1' TERM; echo; sleep 600 & wait")
    node.stop()
    assert server.state_of(task) == "INTERRUPTED" and server.logs(task) == "\ncleaned up\n"


def test_a_node_stops_without_its_server(server):
    node = server.add_node("one", config='stop_grace = "0s"')
    pid = pid_of(server, server.running("echo $$; sleep 600"))
    server.stop()
    node.stop()
    assert not is_alive(pid) and "have not reached the server" in node.log()
