"""A node that is out of touch ends the work that may be retried elsewhere, and no other."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from harness import ROOT, eventually, is_alive
from nodes import start_server  # noqa: F401
from test_handlers import OBEDIENT

OUT_OF_TOUCH = "interrupted because its node was out of touch with the server for too long"
RETRY = ("--retries", 1)
# It makes the file in its payload, and the first time never returns. A name that ends in ! keeps it from stopping.
PLUGIN = r"""
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include "plugin.h"
static int handle(poold_call* call) {
  char path[256];
  int size = snprintf(path, sizeof path, "%.*s", (int)call->payload_size, (const char*)call->payload);
  if (open(path, O_CREAT | O_EXCL, 0600) < 0) return 0;
  while (path[size - 1] == '!' || !call->should_stop(call)) usleep(10000);
  return 1;
}
const poold_plugin_info poold_plugin = {POOLD_PLUGIN_ABI_VERSION, handle};
"""


@pytest.fixture
def fleet(start_server, folder):
    """A server and its one node. With a long kill_grace, the lease ends well before the node is given up."""
    (folder / "obedient.py").write_text(OBEDIENT)

    def make(kill_grace, config="", node_timeout="2s"):
        server = start_server(f'kill_grace = "{kill_grace}"\nstop_grace = "0s"', "--node-timeout", node_timeout)
        config = f'stop_grace = "0s"\nhandlers.py.worker = ["python3", "{folder}/obedient.py"]\n{config}'
        return server, server.add_node("n1", "--slots", 4, config=config, link=server.proxy())

    return make


@pytest.fixture
def with_plugin(folder):
    subprocess.run(["cc", "-shared", "-fPIC", "-I", ROOT / "daemon/node", "-xc", "-", "-o", folder / "spin.so"],
                   input=PLUGIN, text=True, check=True)
    return f'handlers.spin.plugin = "{folder}/spin.so"'


def first_attempt_does(server, script, *options):
    """Returns the task, and the pid that the script prints."""
    task = server.running(f'[ "$POOLD_ATTEMPT" = 1 ] || exit 0; {script}', *options)
    return task, int(server.logs(task))


def hang_a_worker(server, *options, ignoring_sigterm=False):
    """Returns the task and the worker's pid. A retry succeeds."""
    mark = server.folder / "worker-has-begun"
    prelude = "__import__('signal').signal(15, lambda *_: None), " if ignoring_sigterm else ""
    code = f"os.path.exists('{mark}') or ({prelude}open('{mark}', 'w'), print(os.getpid(), flush=True), time.sleep(600))"
    task = server.submit("--handler", "py", "--payload", code, *options)
    return task, int(eventually(lambda: server.ctl("logs", task).err))


def reason_of_first_attempt(server, task):
    first = server.wait(task) and server.show(task)["attempts"][0]
    assert first["state"] == "TASK_STATE_INTERRUPTED"
    return first["reason"]


@pytest.mark.parametrize("fate", ["cut off", "stopped", "replaced"])
def test_only_commands_with_retries_are_stopped_when_the_nodes_server_is(fleet, gate, fate):
    server, node = fleet("1m")
    retried, pid = first_attempt_does(server, "echo $$; exec sleep 600", *RETRY)
    only_chance, other_pid = first_attempt_does(server, f"echo $$; {gate.wait}")
    nodes_server = node.server_pid()

    os.kill(nodes_server, signal.SIGSTOP) if fate == "stopped" else node.link.cut()
    eventually(lambda: not is_alive(pid))
    assert is_alive(other_pid) and is_alive(nodes_server)
    os.kill(nodes_server, signal.SIGKILL if fate == "replaced" else signal.SIGCONT)
    node.link.heal()

    assert reason_of_first_attempt(server, retried) == OUT_OF_TOUCH
    gate.open()
    assert server.wait(only_chance)["attempt"] == 1


def test_a_tree_that_ignores_sigterm_is_dead_before_its_node_is_lost(fleet):
    server, node = fleet("300ms")
    _, child = first_attempt_does(server, "trap '' TERM; sleep 600 & echo $!; wait", *RETRY)
    os.kill(node.server_pid(), signal.SIGSTOP)
    node.await_status("LOST")
    assert not is_alive(child)


def test_a_keeper_that_wakes_late_gives_no_new_grace_and_spawns_nothing(fleet, folder):
    server, node = fleet("2s", node_timeout="5s")  # It takes work for a third of that after its keeper stops.
    _, pid = first_attempt_does(server, f"trap 'sleep 1; touch {folder}/had-grace' TERM; echo $$; sleep 600 & wait", *RETRY)
    node.process.send_signal(signal.SIGSTOP)
    late = server.shell(f"touch {folder}/ran-$POOLD_ATTEMPT", *RETRY)
    server.await_state(late, "RUNNING")
    server.ctl("run", "--handler", "echo", "--payload", "so the node has had the order before this one")
    node.link.cut()
    node.await_status("LOST")

    node.process.send_signal(signal.SIGCONT)
    eventually(lambda: not is_alive(pid))
    node.link.heal()
    server.wait(late)
    assert not (folder / "had-grace").exists()
    assert [path.name for path in folder.glob("ran-*")] == ["ran-2"]


def test_a_node_whose_keeper_alone_is_stopped_is_lost_and_comes_back(fleet):
    server, node = fleet("200ms")
    task, pid = first_attempt_does(server, "echo $$; exec sleep 600", *RETRY, "--retry-backoff", "1ms")
    node.process.send_signal(signal.SIGSTOP)
    node.await_status("LOST")
    server.add_node("n2")
    assert server.wait(task)["node"] == "n2" and is_alive(pid)
    assert node.status() == "LOST" and "keeper does not answer" in node.log()
    shown = [line for line in server.ctl("show", task).out.splitlines() if line.startswith("attempt")]
    assert " at n1 " in shown[0] and " at n2 " in shown[1]

    node.process.send_signal(signal.SIGCONT)
    eventually(lambda: not is_alive(pid))
    node.await_status("READY")


def test_a_live_node_stops_its_calls_with_retries_and_no_others(fleet, with_plugin, folder):
    server, node = fleet("1m", with_plugin)
    sleeps = [server.submit("--handler", "sleep", "--payload", "10m", *options) for options in (RETRY, ())]
    plugin = server.submit("--handler", "spin", "--payload", folder / "spinning", *RETRY)
    eventually((folder / "spinning").exists)
    worker, pid = hang_a_worker(server, *RETRY)
    nodes_server = node.server_pid()

    node.link.cut()
    eventually(lambda: not is_alive(pid))
    node.link.heal()
    assert reason_of_first_attempt(server, worker) == reason_of_first_attempt(server, plugin) == OUT_OF_TOUCH
    assert [server.show(task)["attempts"][0]["reason"] for task in sleeps] == [OUT_OF_TOUCH, ""]
    assert node.server_pid() == nodes_server


def test_a_worker_that_ignores_sigterm_is_dead_before_its_node_is_lost(fleet):
    server, node = fleet("300ms")
    _, pid = hang_a_worker(server, *RETRY, ignoring_sigterm=True)
    node.link.cut()
    node.await_status("LOST")
    assert not is_alive(pid)


@pytest.mark.parametrize("options", [RETRY, ()], ids=["with retries", "without"])
def test_a_stopped_server_is_killed_only_for_a_call_with_retries(fleet, options):
    server, node = fleet("300ms")
    server.ctl("run", "--handler", "py", "--payload", "'one that has ended does not count'", *RETRY)
    _, worker = hang_a_worker(server, *options)
    nodes_server = node.server_pid()
    node.link.cut()
    os.kill(nodes_server, signal.SIGSTOP)
    node.await_status("LOST")
    assert is_alive(nodes_server) == is_alive(worker) == (not options)


def test_a_plugin_that_will_not_stop_costs_its_server_but_no_command(fleet, with_plugin, folder, gate):
    server, node = fleet("300ms", with_plugin)
    _, command = first_attempt_does(server, f"echo $$; {gate.wait}")
    server.submit("--handler", "spin", "--payload", folder / "deaf!", *RETRY)
    eventually((folder / "deaf!").exists)
    nodes_server = node.server_pid()
    node.link.cut()
    node.await_status("LOST")
    assert not is_alive(nodes_server) and is_alive(command)
    assert "have outlasted the lease" in node.log()


def test_a_command_dies_with_the_keeper_though_no_server_can_kill_it(fleet):
    server, node = fleet("300ms")
    _, pid = first_attempt_does(server, "echo $$; exec sleep 600", *RETRY)
    nodes_server = node.server_pid()
    os.kill(nodes_server, signal.SIGSTOP)
    node.process.kill()
    try:
        eventually(lambda: not is_alive(pid))
    finally:
        with suppress(ProcessLookupError):
            os.kill(nodes_server, signal.SIGKILL)


def test_retry_warns_that_the_task_of_a_lost_node_may_still_be_running(fleet, gate):
    server, node = fleet("300ms")
    failed = server.shell("exit 1")
    server.wait(failed, "FAILED")
    lost, pid = first_attempt_does(server, f"echo $$; {gate.wait}")
    node.link.cut()
    server.wait(lost, "INTERRUPTED")
    assert is_alive(pid)
    (warning,) = server.ctl("retry", failed, lost).err.splitlines()
    assert f"task {lost} may still be running on node n1" in warning
