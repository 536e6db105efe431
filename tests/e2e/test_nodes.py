"""Tasks on nodes: every kind of work and verb, and a node's own life."""

import os
import pwd
import shutil
import signal
import socket
import subprocess

import pytest

from api import echo
from harness import BIN, PATIENCE, ROOT, eventually, is_alive, needs_root
from nodes import start_server  # noqa: F401

QUICK = 'kill_grace = "1s"\n'
WORKER = f"""
import os, sys, time
sys.dont_write_bytecode = True
sys.path.insert(0, "{ROOT}/examples")
import worker
if os.path.exists("broken"):
    sys.exit("no model")
worker.serve(lambda payload: str(eval(payload)).encode())
"""
HANDLER = '[handlers.py]\nworker = ["python3", "worker_program.py"]\n'


@pytest.fixture
def server(start_server):
    return start_server(QUICK)


@pytest.fixture
def node(server):
    return server.add_node("one", "--slots", 2)


@pytest.fixture
def with_worker(server):
    def add(name="one", config=HANDLER, **options):
        node = server.prepare_node(name, "--slots", 2, config=config, **options)
        (node.folder / "worker_program.py").write_text(WORKER)
        return node.start()

    return add


def call(server, code, *options, status=0):
    return server.ctl("run", "--handler", "py", "--payload", code, *options, status=status)


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def pid_of(server, task):
    return int(server.logs(task).split()[0])


def output_folders(daemon):
    return sorted(path.name for path in daemon.state.glob("output/*"))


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


@pytest.fixture
def impatient(start_server):
    return start_server('kill_grace = "200ms"', "--node-timeout", "2s")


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


def test_a_rebooted_node_waits_for_its_name(impatient):
    server = impatient
    node = server.add_node("one")
    task = server.running("echo; test $POOLD_ATTEMPT = 2 || sleep 600", "--retries", 1, "--retry-backoff", "1ms")
    node.kill()
    node.start()
    assert server.wait(task)["attempt"] == 2


@pytest.mark.parametrize("is_clone", [False, True])
def test_a_second_node_of_one_name_is_refused(start_server, gate, is_clone):
    server = start_server(QUICK, "--node-timeout", "6s")
    first = server.add_node("one")
    task = server.running(f"echo; {gate.wait}")
    second = server.prepare_node("one", folder="second")
    if is_clone:
        shutil.copytree(first.state, second.state)
    assert second.launch().wait(PATIENCE) == 1 and "cannot join" in second.log() and "one" in second.log().splitlines()[-1]
    gate.open()
    assert server.wait(task)["attempt"] == 1 and first.joins() == 1


def test_a_first_start_that_cannot_succeed_says_why(server, folder):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other", "-keyout", "other.key",
                    "-out", "other.crt"], cwd=folder, check=True, capture_output=True)
    for number, (options, status, words) in enumerate([
            ({"token": "forged"}, 1, "the token is unknown"),
            ({"token": server.token("boss", "admin")}, 1, "needs the node role"),
            ({"token": server.token("narrow", "node", "--pool", "other")}, 1, "limited to these pools"),
            ({"token": "two words"}, 2, "must hold one token"),
            ({"ca_cert": folder / "other.crt"}, 1, "--ca-cert"),
            ({"link": server.proxy(host="127.0.0.2")}, 1, "tls.names"),
            ({"config": HANDLER + "resources.gpus = 1"}, 2, "is for a server"),
            ({"ca_cert": folder / "other.key"}, 2, "not a certificate"),
            ({"ca_cert": folder / "absent"}, 2, "No such file")]):
        node = server.prepare_node(f"node{number}", **options)
        assert node.launch().wait(PATIENCE) == status and words in node.log().splitlines()[-1], node.log()


@pytest.mark.sqlite("it is poold.db that the node finds")
def test_a_node_leaves_a_servers_state_folder_alone(server):
    task = server.shell("seq 50000")
    server.add_node("one")
    server.wait(task)
    misplaced = server.prepare_node("two", folder="two")
    misplaced.argv[misplaced.argv.index(misplaced.state)] = server.state
    server.stop()
    assert misplaced.launch().wait(PATIENCE) == 2 and "its own --state-dir" in misplaced.log()
    assert server.start().logs(task) == numbers(50000)


def test_a_node_waits_for_its_server_and_tries_every_address(server):
    dead = server.proxy()
    dead.close()
    node = server.prepare_node("one", address=f"{dead.address},{server.tcp_address}",
                               token="\ufeff" + server.node_token() + "\r", env={"https_proxy": f"http://{dead.address}"})
    server.stop()
    node.launch()
    eventually(lambda: node.log().count("cannot join") == 2)
    assert server.start().ctl("run", "--shell", "echo $POOLD_NODE").out == "one\n"
    assert node.log().count("cannot join") == 2


def test_a_node_whose_token_is_revoked_keeps_its_commands_until_it_has_another(server, node, gate):
    task = server.running(f"echo; {gate.wait}")
    server.ctl("token", "revoke", "nodes")
    eventually(lambda: "unknown or revoked" in node.log())
    node.kill_server()
    eventually(lambda: node.log().count("unknown or revoked") == 2)
    gate.open()
    node.token_file.write_text(server.token("new", "node"))
    assert server.wait(task)["attempt"] == 1


def test_open_calls_do_not_keep_a_node_out(start_server):
    server = start_server("limits.max_open_calls = 1")
    task = server.shell("true")
    waiter = server.background("wait", task)
    server.await_open_calls(1)
    server.add_node("one")
    assert waiter.wait(PATIENCE) == 0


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


def test_the_service_manager_is_told_and_a_hung_server_replaced(server, folder, gate):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))

        def await_message(text):
            while text not in manager.recv(4096):
                pass

        node = server.add_node("one", env={"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "2000000"})
        await_message(b"READY=1")
        task = server.running(f"echo; {gate.wait}")
        os.kill(node.server_pid(), signal.SIGSTOP)
        await_message(b"READY=1")
        node.process.terminate()
        await_message(b"STATUS=stopping; 1 running")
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
