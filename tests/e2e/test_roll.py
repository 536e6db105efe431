"""`poolctl roll`: one handler's warm workers are replaced on every node, and no call is lost."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from api import task
from harness import PATIENCE, ROOT, eventually, is_alive
from nodes import start_server  # noqa: F401

PROGRAM = """
import os, sys
sys.dont_write_bytecode = True
sys.path.insert(0, "{root}/examples")
import worker
{top}
worker.serve(lambda payload: str(eval(payload)).encode())
"""


@pytest.fixture
def deploy(folder):
    def write(top):
        (folder / "next.py").write_text(PROGRAM.format(root=ROOT, top=top))
        (folder / "next.py").rename(folder / "program.py")

    write("version = 1")
    return write


@pytest.fixture
def handlers(folder, deploy):
    return "".join(f'handlers.{name}.worker = ["python3", "{folder}/program.py"]\n' for name in ("py", "other"))


@pytest.fixture
def server(start_server, handlers):  # noqa: F811
    return start_server(handlers, "--name", "main", "--slots", 2, works=True)


@pytest.fixture
def node(server, handlers):
    return server.add_node("one", "--slots", 2, config=handlers, link=server.proxy())


def call(daemon, code, handler="py"):
    return daemon.ctl("run", "--handler", handler, "--payload", code).out


def in_flight(daemon, gate):
    made = daemon.submit("--handler", "py", "--payload", f"os.system('echo began; {gate.wait}') or version")
    eventually(lambda: daemon.ctl("logs", made).err)
    return made


@contextmanager
def load(daemon, callers=6):
    """Yields the calls that have ended so far, in the order in which they did."""
    ended, stop, api = [], threading.Event(), daemon.api()
    spec = task.TaskSpec(call={"handler": "py", "payload": b"version"})

    def keep_calling():
        for _ in range(100_000):
            if stop.is_set():
                return
            ended.append(api.submit(spec, wait_for_result=True))

    with ThreadPoolExecutor(callers) as threads:
        futures = [threads.submit(keep_calling) for _ in range(callers)]
        try:
            yield ended
        finally:
            stop.set()
    for future in futures:
        future.result()


def versions_from_now(daemon, ended, nodes):
    """What calls that are submitted from now on return, once each of the nodes has served some."""
    first = daemon.submit("--handler", "echo")

    def later():
        calls = [one for one in list(ended) if one.id > first]
        return len(calls) > 100 and {one.node for one in calls} == nodes and {one.result for one in calls}

    return eventually(later)


def test_good_then_broken_then_mended_code_under_load_loses_no_call(server, node, deploy):
    nodes = {"main", "one"}
    with load(server) as ended:
        assert versions_from_now(server, ended, nodes) == {b"1"}
        deploy("version = 2")
        assert server.ctl("roll", "py").out == "rolled py on node main\nrolled py on node one\n"
        assert versions_from_now(server, ended, nodes) == {b"2"}

        deploy(r"print('loading \x1b', flush=True); import no_such_module")
        said = server.ctl("roll", "py", status=1).err
        assert all(f"py was not rolled on node {name}: " in said for name in nodes)
        assert said.count("No module named 'no_such_module'") == said.count("  loading \\x1b\n") == 2
        assert versions_from_now(server, ended, nodes) == {b"2"}

        deploy("version = 3")
        assert server.json("roll", "py") == {"nodes": [{"node": name, "failure": ""} for name in sorted(nodes)]}
        assert versions_from_now(server, ended, nodes) == {b"3"}
    assert all(one.result and one.attempt == 1 for one in ended)


def test_it_waits_for_calls_in_flight_and_leaves_other_handlers_alone(server, deploy, gate):
    other, old = call(server, "os.getpid()", "other"), call(server, "os.getpid()")
    slow = in_flight(server, gate)
    deploy("version = 2")
    assert "carries on" in server.ctl("roll", "py", "--timeout", "200ms", status=124).err
    roll = server.background("roll", "py")
    eventually(lambda: server.log().count("asked for a roll") == 2 and call(server, "version") == "2")
    assert roll.poll() is None
    gate.open()
    assert roll.wait(PATIENCE) == 0
    assert server.logs(server.wait(slow)["id"]) == "1"
    eventually(lambda: not is_alive(old))
    assert call(server, "os.getpid()", "other") == other


def test_a_node_that_is_lost_fails_its_part(server, node, gate):
    server.ctl("node", "drain", "main")
    in_flight(server, gate)
    roll = server.background("--json", "roll", "py")
    eventually(lambda: "asked for a roll" in server.log())
    node.kill()
    assert roll.wait(PATIENCE) == 1
    assert json.load(roll.stdout)["nodes"] == [
        {"node": "main", "failure": ""}, {"node": "one", "failure": "its connection was lost during the roll"}]
    assert "on node one: it is unreachable" in server.ctl("roll", "py", status=1).err


def test_a_stopped_node_is_left_out(server, node):
    node.stop()
    node.await_status("STOPPED")
    assert server.ctl("roll", "py").out == "rolled py on node main\n"


def test_only_handlers_with_workers_are_taken_and_offered(server):
    assert "no handler named 'nosuch'" in server.ctl("roll", "nosuch", status=4).err
    assert "built in" in server.ctl("roll", "echo", status=2).err
    assert server.ctl("__complete", "roll", "").out.split() == ["other", "py"]
