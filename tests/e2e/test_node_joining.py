"""How a node joins, and when it is refused."""

import shutil
import subprocess

import pytest

from harness import PATIENCE, eventually
from node_fixtures import HANDLER, QUICK, impatient, node, numbers, server  # noqa: F401
from nodes import start_server  # noqa: F401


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
