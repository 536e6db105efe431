"""The output of tasks on nodes, while they run and afterwards."""

import pytest

from harness import PATIENCE, eventually
from node_fixtures import QUICK, node, numbers, output_folders, server  # noqa: F401
from nodes import start_server  # noqa: F401


def test_output_moves_to_the_server_and_outlives_the_node(server, node):
    whole = server.shell("seq 400000; echo oops >&2")
    cut = server.shell("seq 400000", "--output-limit", "100KiB")
    server.ctl("wait", whole, cut)
    eventually(lambda: not output_folders(node))
    node.stop()
    done = server.ctl("logs", whole)
    assert (done.out, done.err) == (numbers(400000), "oops\n")
    kept = server.logs(cut)
    assert kept.startswith(numbers(1000)) and kept.endswith("399999\n400000\n") and 80_000 < len(kept) <= 100 << 10


def test_live_output(server, node, gate):
    task = server.shell(f"seq 200000; {gate.wait}; echo last")
    eventually(lambda: server.logs(task, "--tail", 1) == "200000\n")
    assert server.logs(task) == numbers(200000)
    follower = server.background("logs", task, "--follow", "--tail", 2)
    assert [follower.stdout.readline() for _ in range(2)] == [b"199999\n", b"200000\n"]
    gate.open()
    assert follower.stdout.read() == b"last\n"


@pytest.mark.parametrize("trouble", ["link", "node's server", "server"])
def test_a_command_and_its_follower_carry_on_through(server, new_gate, trouble):
    node = server.add_node("one", link=server.proxy())
    middle, end = new_gate(), new_gate()
    follower = server.background("run", "--shell", f"seq 5000; {middle.wait}; seq 5001 90000; {end.wait}; echo 90001")
    seen = follower.stdout.read(len(numbers(5000)))
    {"link": node.link.reset, "node's server": node.kill_server, "server": server.kill_server}[trouble]()
    middle.open()
    seen += follower.stdout.read(len(numbers(90000)) - len(seen))
    end.open()
    assert (seen + follower.stdout.read()).decode() == numbers(90001) and follower.wait(PATIENCE) == 0
    assert server.tasks()[0]["attempt"] == 1


def test_logs_says_that_the_node_is_unreachable(server, gate):
    node = server.add_node("one", link=server.proxy())
    task = server.running(f"echo started; {gate.wait}")
    node.link.reset()
    node.link.cut()
    node.await_status("UNREACHABLE")
    done = server.ctl("logs", task, status=None)
    assert done.returncode != 0 and "node one, which is unreachable" in done.err


def test_a_slow_transfer_starves_no_heartbeat_and_survives_a_broken_link(start_server):
    server = start_server(QUICK, "--node-timeout", "6s")
    node = server.add_node("one", link=server.proxy(rate=1 << 20))
    task = server.shell("head -c 4000000 /dev/zero")
    eventually(lambda: len(server.stored_segments()) >= 6)
    assert node.joins() == 1
    node.link.reset()
    server.wait(task)
    assert server.ctl("logs", task).stdout == bytes(4_000_000)
