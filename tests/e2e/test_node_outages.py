"""What becomes of work when a node, its link or its server is away."""

import pytest

from harness import eventually, is_alive
from node_fixtures import impatient, node, numbers, output_folders, pid_of, server, with_worker  # noqa: F401
from nodes import start_server  # noqa: F401


def test_results_wait_on_the_node_while_the_server_is_stopped(server, with_worker, gate, folder):
    node = with_worker()
    command = server.running(f"echo $$; {gate.wait}; seq 50000; echo ran >> {folder}/runs")
    pid = pid_of(server, command)
    worker_call = server.submit("--handler", "py", "--payload", f"os.system('echo began; {gate.wait}') or 42")
    eventually(lambda: server.ctl("logs", worker_call).err)
    server.stop()
    gate.open()
    eventually(lambda: not is_alive(pid))
    server.start().ctl("wait", command, worker_call)
    assert server.logs(command) == f"{pid}\n" + numbers(50000) and server.logs(worker_call) == "42"
    assert (folder / "runs").read_text() == "ran\n"
    eventually(lambda: not output_folders(node))


def test_a_crash_of_the_nodes_server_costs_its_calls_but_no_command(server, node, gate):
    command = server.running(f"echo $$; {gate.wait}; exit 7")
    sleeper = server.submit("--handler", "sleep", "--payload", "10m")
    server.await_state(sleeper, "RUNNING")
    (node.state / "output/999.1").mkdir(parents=True)
    node.kill_server()
    server.wait(sleeper, "INTERRUPTED")
    gate.open()
    assert server.wait(command, "FAILED")["exit_code"] == 7
    eventually(lambda: not output_folders(node))


def test_a_cancel_takes_effect_when_the_link_is_back(server):
    node = server.add_node("one", link=server.proxy())
    task = server.running("echo $$; sleep 600")
    pid = pid_of(server, task)
    node.link.reset()
    node.link.cut()
    node.await_status("UNREACHABLE")
    server.ctl("cancel", task)
    assert server.state_of(task) == "RUNNING" and is_alive(pid)
    node.link.heal()
    server.wait(task, "CANCELLED")
    assert not is_alive(pid)


@pytest.mark.parametrize("loses_its_server", [False, True])
def test_a_node_is_given_up_and_comes_back(impatient, gate, loses_its_server):
    server = impatient
    node = server.add_node("one", "--slots", 2, link=server.proxy())
    succeeding, endless = server.running(f"echo $$; {gate.wait}; seq 50000"), server.running("echo $$; sleep 600")
    pids = [pid_of(server, task) for task in (succeeding, endless)]
    node.link.cut()
    ends = [server.wait(task, "INTERRUPTED") for task in (succeeding, endless)]
    assert node.status() == "LOST" and all(map(is_alive, pids))
    gate.open()
    eventually(lambda: not is_alive(pids[0]))
    if loses_its_server:
        node.kill_server()
    node.link.heal()
    eventually(lambda: not is_alive(pids[1]) and not output_folders(node))
    server.ctl("run", "--", "true")
    assert [server.show(task)["attempts"] for task in (succeeding, endless)] == [end["attempts"] for end in ends]
    assert server.count("active_count") == server.listed_nodes()["one"]["running_count"] == 0


def test_a_retry_starts_only_once_the_copy_behind_a_cut_link_is_dead(impatient, folder):
    server = impatient
    node = server.add_node("one", link=server.proxy())
    # The lock is held for as long as any process of the first attempt lives.
    task = server.running(f"trap '' TERM; exec 9> {folder}/lock; flock -n 9 || exit 1; echo $POOLD_NODE; "
                          "test $POOLD_ATTEMPT = 2 || sleep 600", "--retries", 1, "--retry-backoff", "1ms")
    node.link.cut()
    server.add_node("two")
    attempts = server.wait(task)["attempts"]
    assert [(attempt["node"], attempt["state"]) for attempt in attempts] == [
        ("one", "TASK_STATE_INTERRUPTED"), ("two", "TASK_STATE_SUCCEEDED")]


def test_a_device_is_given_again_only_once_the_command_that_was_given_up_is_dead(impatient, folder):
    server = impatient
    node = server.add_node("one", "--slots", 2, config='resources.gpus = ["0"]', link=server.proxy())
    script = f"trap '' TERM; exec 9> {folder}/device; flock -n 9 && echo"
    first = server.running(script + "; sleep 600", "--gpus", 1)
    second = server.shell(script, "--gpus", 1)
    node.link.cut()
    server.wait(first, "INTERRUPTED")
    node.link.heal()
    server.wait(second)
