"""Features that meet on a fleet."""

from concurrent.futures import wait

import pytest

import poold
from harness import PATIENCE, is_alive
from nodes import start_server  # noqa: F401


@pytest.fixture
def server(start_server):  # noqa: F811
    """It works too, beside two nodes that each have a GPU."""
    made = start_server('kill_grace = "300ms"', "--workers", 3, "--name", "own", "--node-label", "is=own", works=True)
    for name, device in (("a", 4), ("b", 7)):
        made.add_node(name, "--slots", 2, "--node-label", f"is={name}",
                      config=f'kill_grace = "300ms"\nresources.gpus = ["{device}"]')
    return made


def test_a_draining_node_keeps_its_gpu_for_its_task_and_gives_it_to_no_other(server, gate):
    where = "echo $POOLD_NODE $CUDA_VISIBLE_DEVICES"
    running = server.running(f"{where}; {gate.wait}", "--gpus", 1, "--require", "is=a")
    server.ctl("node", "drain", "a")
    bound = server.shell(where, "--gpus", 1, "--require", "is=a")
    assert "node a is draining" in server.ctl("why", bound).out
    assert server.ctl("run", "--gpus", 1, "--shell", where).out == "b 7\n"
    server.kill_server()
    gate.open()
    assert len(server.wait(running)["attempts"]) == 1 and server.logs(running) == "a 4\n"
    server.nodes[0].await_status("DRAINED")
    assert server.state_of(bound) == "QUEUED"
    server.ctl("node", "resume", "a")
    server.wait(bound)
    assert server.logs(bound) == "a 4\n"


def test_shutdown_now_reaches_every_node_and_every_future(server):
    running = [server.running("echo $$; exec sleep 600", "--require", f"is={name}", "--retries", 3)
               for name in ("own", "a", "b")]
    server.ctl("node", "drain", "b")
    with poold.Client(server.address) as client:
        unstarted = [client.submit(poold.call("echo", hold=is_held)) for is_held in (False, True)]
        assert all(future.id for future in unstarted)
        server.ctl("shutdown-now")
        assert not wait(unstarted, PATIENCE).not_done
        assert [server.state_of(future.id) for future in unstarted] == ["CANCELLED"] * 2
    for task in running:
        assert len(server.wait(task, "INTERRUPTED")["attempts"]) == 1 and not is_alive(int(server.logs(task)))
