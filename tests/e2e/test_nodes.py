"""Tasks on nodes: every kind of work and verb."""

import os
import pwd
import signal
import subprocess

import pytest

from api import echo
from harness import PATIENCE, ROOT, eventually, is_alive, needs_root
from node_fixtures import HANDLER, QUICK, call, node, pid_of, server, with_worker  # noqa: F401
from nodes import start_server  # noqa: F401


def test_a_command_runs_on_a_node(server, node):
    done = server.ctl("run", "--env", "WORD=set", "--stdin", "-", "--shell",
                      "cat; echo $WORD $POOLD_NODE $PPID; echo oops >&2; exit 3", input=b"\xff\x00in ", status=3)
    assert done.stdout == b"\xff\x00in set one %d\n" % node.process.pid and done.err.startswith("oops\n")
    (task,) = server.tasks()
    assert (task["node"], task["exit_code"]) == ("one", 3)
    assert "one" in server.ctl("show", task["id"]).out
    server.ctl("run", "--", "/no/such/program", status=127)
    assert server.wait(server.shell("kill -USR1 $$"), "FAILED")["signal"] == signal.SIGUSR1


def test_a_node_has_no_store_and_no_open_port(server, node):
    server.ctl("run", "--", "true")
    assert not list(node.folder.glob("**/*.db")) and not [path for path in node.folder.rglob("*") if path.is_socket()]
    sockets = {os.readlink(fd.path) for fd in os.scandir(f"/proc/{node.server_pid()}/fd")}
    for table in ("tcp", "tcp6"):
        for row in map(str.split, open(f"/proc/net/{table}").readlines()[1:]):
            assert row[3] != "0A" or f"socket:[{row[9]}]" not in sockets  # 0A is LISTEN.


def test_tasks_queue_until_a_node_joins_and_then_share_the_nodes(server, gate):
    tasks = [server.shell(f"echo; {gate.wait}") for _ in range(4)]
    assert "node" in server.ctl("why", tasks[0]).out
    server.add_node("one", "--slots", 1)
    server.add_node("two", "--slots", 2)
    eventually(lambda: server.count("active_count") == 3)
    assert sorted(server.show(task).get("node", "") for task in tasks) == ["", "one", "two", "two"]
    assert {name: node["running_count"] for name, node in server.listed_nodes().items() if not node["server"]} == {
        "one": 1, "two": 2}
    gate.open()
    server.ctl("wait", *tasks)


def test_the_server_works_beside_its_nodes(start_server, gate):
    server = start_server(QUICK, "--name", "head", "--slots", 1, works=True)
    server.add_node("one", "--slots", 1)
    tasks = [server.running(f"echo $POOLD_NODE; {gate.wait}") for _ in range(2)]
    assert sorted(server.logs(task) for task in tasks) == ["head\n", "one\n"]


def test_a_node_serves_only_its_pools_with_their_settings(server):
    server.add_node("one")
    server.add_node("two", "--pool", "later")
    server.ctl("pool", "create", "later", "--env", "WORD=first")
    script = ("run", "--pool", "later", "--shell", "echo $POOLD_NODE $WORD")
    assert server.ctl(*script).out == "two first\n"
    server.ctl("pool", "set", "later", "--env", "WORD=second")
    assert server.ctl(*script).out == "two second\n"
    assert {server.ctl("run", "--shell", "echo $POOLD_NODE").out for _ in range(3)} == {"one\n"}


@needs_root
def test_the_pools_user_comes_from_the_server(start_server):
    server = start_server('pools.default.user = "nobody"')
    node = server.add_node("one")
    (node.folder / "tmp").chmod(0o1777)
    assert int(server.ctl("run", "--", "id", "-u").out) == pwd.getpwnam("nobody").pw_uid


def test_many_calls_and_large_payloads(server, node):
    api = server.api()
    _, results = api.stream((echo(b"%d" % number) for number in range(500)), wait_for_result=True)
    assert sorted(int(result.result) for result in results) == list(range(500))
    large = os.urandom(16 << 20)
    assert api.submit(echo(large), wait_for_result=True).result == large
    assert server.ctl("run", "--stdin", "-", "--", "cat", input=large[:3 << 20]).stdout == large[:3 << 20]


def test_files_go_to_a_node_and_come_back_up_to_the_limit(start_server, folder):
    server = start_server('limits.max_payload_bytes = "1MiB"')
    server.add_node("one")
    data = os.urandom(1 << 20)
    (folder / "in").write_bytes(data)
    server.ctl("run", "--put", "in", "--get", "out", "--shell", "mkdir out && mv in out/copy")
    assert (folder / "out/copy").read_bytes() == data


def test_calls_go_to_the_node_that_has_the_handler_and_its_worker_stays_warm(server, with_worker):
    server.add_node("bare")
    node = with_worker(link=server.proxy())
    pid = call(server, "os.getpid()").out
    assert "ZeroDivisionError" in call(server, "1 / 0", status=1).err
    assert call(server, "print('x' * 99999) or 1").err == "x" * 99999 + "\n"
    node.link.reset()
    eventually(lambda: node.joins() == 2)
    assert call(server, "os.getpid()").out == pid
    assert {task["node"] for task in server.tasks()} == {"one"}
    call(server, "time.sleep(600)", "--timeout", "50ms", status=124)


def test_a_worker_that_cannot_start_is_in_the_nodes_log_and_its_call_waits(server, with_worker):
    node = with_worker(config=HANDLER + 'start_grace = "10m"')
    (node.folder / "broken").touch()
    task = server.submit("--handler", "py", "--payload", "6 * 7")
    eventually(lambda: "could not start" in node.log() and "no model" in node.log())
    server.await_state(task, "QUEUED")
    (node.folder / "broken").unlink()
    assert server.wait(task)["attempt"] == 1 and server.logs(task) == "42"


def test_a_plugin_on_a_node(server, folder):
    (folder / "poold").symlink_to(ROOT / "daemon/node")
    subprocess.run(["cc", "-shared", "-fPIC", "-I.", ROOT / "examples/plugin.c", "-o", "primes.so"], cwd=folder, check=True)
    server.add_node("one", config=f'handlers.primes.plugin = "{folder}/primes.so"')
    assert server.ctl("run", "--handler", "primes", "--payload", 100).out == "25"
    endless = server.submit("--handler", "primes", "--payload", 10**18)
    server.await_state(endless, "RUNNING")
    server.ctl("cancel", endless)
    server.wait(endless, "CANCELLED")


def test_cancel_timeout_retries_and_dependencies(server, node, folder):
    cancelled = server.running("echo $$; sleep 600")
    server.ctl("cancel", cancelled)
    server.wait(cancelled, "CANCELLED")
    assert not is_alive(pid_of(server, cancelled))
    server.wait(server.shell("sleep 600", "--timeout", "50ms"), "TIMED_OUT")

    flaky = server.shell("echo try $POOLD_ATTEMPT; test $POOLD_ATTEMPT = 3", "--retries", 5, "--retry-backoff", "1ms")
    dependent = server.shell("true", "--after", flaky)
    server.wait(dependent)
    assert [server.logs(flaky, "--attempt", number) for number in (1, 3)] == ["try 1\n", "try 3\n"]


def test_two_dependencies_end_at_once_on_different_nodes(server, gate, folder):
    for name in ("one", "two"):
        server.add_node(name, "--slots", 1)
    first, second = (server.running(f"echo; {gate.wait}") for _ in range(2))
    dependent = server.shell(f"echo ran >> {folder}/runs", "--after", f"{first},{second}")
    gate.open()
    assert server.wait(dependent)["attempt"] == 1 and (folder / "runs").read_text() == "ran\n"


def test_labels_and_resources_pick_the_node(server, gate):
    server.add_node("plain", "--slots", 4, "--node-label", "zone=a")
    server.add_node("big", "--slots", 4, "--node-label", "zone=b", config='[resources]\ngpus = ["4", "7"]')
    for zone, name in (("a", "plain"), ("b", "big")):
        assert server.ctl("run", "--require", f"zone={zone}", "--shell", "echo $POOLD_NODE").out == name + "\n"
    script = f"echo $POOLD_NODE $CUDA_VISIBLE_DEVICES; {gate.wait}"
    assert sorted(server.logs(server.running(script, "--gpus", 1)) for _ in range(2)) == ["big 4\n", "big 7\n"]
    third = server.shell(script, "--gpus", 1)
    assert "gpus" in server.ctl("why", third).out
    gate.open()
    server.wait(third)


def test_a_keys_limit_covers_every_node(server, gate):
    for name in ("one", "two"):
        server.add_node(name, "--slots", 1)
    server.ctl("pool", "set", "default", "--key-limit", 1)
    server.running(f"echo; {gate.wait}", "--key", "same")
    second = server.shell("true", "--key", "same")
    server.ctl("run", "--key", "other", "--", "true")
    assert server.state_of(second) == "QUEUED"
    gate.open()
    server.wait(second)


@pytest.mark.parametrize("policy, status, state", [("abort", 3, None), ("discard", None, "DISCARDED")])
def test_core_and_queue_are_the_whole_fleets(server, node, gate, policy, status, state):
    server.ctl("pool", "set", "default", "--workers", 1, "--queue", 0, "--policy", policy)
    server.running(f"echo; {gate.wait}")
    done = server.ctl("submit", "--", "true", status=status)
    assert state is None or server.state_of(int(done.out)) == state


def test_caller_runs_on_a_node(server, node, gate):
    server.ctl("pool", "set", "default", "--workers", 1, "--queue", 0, "--policy", "caller_runs")
    server.running(f"echo; {gate.wait}")
    assert server.ctl("run", "--shell", "echo $POOLD_NODE").out == "one\n"


def test_shutdown_waits_for_nodes_and_shutdown_now_interrupts_them(server, node, gate):
    finishing, endless = server.running(f"echo; {gate.wait}"), server.running("echo $$; sleep 600")
    server.ctl("shutdown")
    gate.open()
    server.wait(finishing)
    server.ctl("shutdown-now")
    server.wait(endless, "INTERRUPTED")
    assert not is_alive(pid_of(server, endless))


def test_drain_resume_and_remove(server, node, gate):
    running = server.running(f"echo; {gate.wait}")
    draining = server.background("node", "drain", "one", "--wait")
    node.await_status("DRAINING")
    queued = server.shell("true")
    assert draining.poll() is None
    gate.open()
    assert draining.wait(PATIENCE) == 0 and server.state_of(running) == "SUCCEEDED"
    assert (node.status(), server.state_of(queued)) == ("DRAINED", "QUEUED")
    server.ctl("node", "resume", "one")
    server.wait(queued)
    assert server.ctl("node", "remove", "one", status=None).returncode != 0
    node.stop()
    node.await_status("STOPPED")
    server.ctl("node", "remove", "one")
    assert "one" not in server.listed_nodes()


def test_why_names_the_node_that_comes_nearest(start_server):
    server = start_server("resources.gpus = 4", "--name", "head", works=True)
    for name, side, gpus in (("none", "left", 0), ("two", "left", 2), ("one", "left", 1), ("right", "right", 8)):
        server.add_node(name, "--node-label", f"side={side}", config=f"resources.gpus = {gpus}")
    task = server.shell("true", "--require", "side=left", "--gpus", 3)
    assert "node two has 2 gpus, and the task asks for 3" in server.ctl("why", task).out


def test_run_and_submit_say_when_no_node_could_run_the_task(server, gate):
    assert "none serves pool default" in server.ctl("submit", "--", "true").err
    server.add_node("one", "--slots", 1, "--node-label", "side=left")
    server.running(f"echo; {gate.wait}")
    assert server.ctl("submit", "--require", "side=left", "--", "true").err == ""
    done = server.ctl("submit", "--delay", "1h", "--resource", "typo=1", "--", "true")
    assert done.err == (f"poolctl: task {int(done.out)} waits for a node that can run it; "
                        "node one has no resource named 'typo'\n")
    waiting = server.background("run", "--require", "side=lfet", "--", "echo", "ran")
    assert waiting.stderr.readline().endswith(b"node one has no label side=lfet\n")
    server.add_node("two", "--node-label", "side=lfet")
    assert waiting.communicate(timeout=PATIENCE) == (b"ran\n", b"")
    assert server.ctl("run", "--require", "side=lfet", "--", "true").err == ""
