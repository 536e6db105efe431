"""The variables that tell a command where and which it is."""

import socket

import pytest

from harness import eventually


def occupy(daemon, gate, *options):
    """A command that runs until the gate opens, and its slot."""
    task = daemon.running(f"echo $POOLD_SLOT; {gate.wait}", *options)
    return task, int(daemon.logs(task))


def test_a_command_knows_its_attempt_and_node(daemon):
    task = daemon.shell("echo $POOLD_ATTEMPT $POOLD_NODE $POOLD_SLOT; test $POOLD_ATTEMPT = 2", "--retries", 1,
                        "--env", "POOLD_ATTEMPT=9", "--env", "POOLD_NODE=other", "--env", "POOLD_SLOT=9")
    assert len(daemon.wait(task)["attempts"]) == 2
    assert daemon.logs(task).split() == ["2", socket.gethostname(), "0"]


def test_a_slot_is_the_lowest_that_is_free_in_the_pool(start, gate, new_gate):
    daemon = start("[pools.other]", "--core", 4)
    early = new_gate()
    tasks, slots = zip(*(occupy(daemon, each) for each in (gate, early, gate)))
    assert slots == (0, 1, 2)
    assert occupy(daemon, gate, "--pool", "other")[1] == 0
    early.open()
    daemon.wait(tasks[1])
    assert [occupy(daemon, gate)[1] for _ in range(2)] == [1, 3]
    gate.open()


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_commands_keep_their_slots_under_a_new_server(start, gate, new_gate, how):
    daemon = start("", "--core", 5)
    early, late = new_gate(), new_gate()
    tasks = [occupy(daemon, each)[0] for each in (late, early, gate)]
    early.open()
    daemon.wait(tasks[1])
    for expected in (1, 3):
        daemon.kill_server() if how == "crash" else daemon.ctl("restart")
        assert occupy(daemon, gate)[1] == expected
    late.open()
    daemon.wait(tasks[0])
    assert occupy(daemon, gate)[1] == 0
    gate.open()


def test_slots_stay_unique_among_commands_that_start_ahead(start, folder):
    daemon = start("", "--core", 3, "--start-ahead", 8)
    script = "test $POOLD_SLOT -lt 3 && mkdir slot-$POOLD_SLOT && rmdir slot-$POOLD_SLOT\n"
    daemon.ctl("batch", "--detach", "-", input=script.encode() * 400)
    eventually(lambda: daemon.ids("--state", "succeeded"))
    daemon.kill_server()
    eventually(lambda: not daemon.ids("--state", "queued") and not daemon.ids("--state", "running"))
    assert len(daemon.ids("--state", "succeeded")) == 400
