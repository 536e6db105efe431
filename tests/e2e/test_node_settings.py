"""The flags and keys of a node, and where it keeps its files by default."""

import subprocess

import pytest

from harness import BIN, ROOT
from nodes import start_server  # noqa: F401

JOIN = ["--join", "127.0.0.1:7433", "--ca-cert", "server.crt", "--token-file", "node.token"]
JOIN_KEYS = 'join = "127.0.0.1:7433"\nca_cert = "server.crt"\ntoken_file = "node.token"\n'


@pytest.fixture
def check(folder):
    """Returns what poold has against these flags and this file."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=server", "-keyout", "key",
                    "-out", "server.crt"], cwd=folder, check=True, capture_output=True)
    (folder / "node.token").write_text("secret\n")

    def run(*flags, file=None):
        if file is not None:
            (folder / "given.toml").write_text(file)
            flags += ("--config", "given.toml")
        done = subprocess.run([BIN / "poold", "--check-config", *flags], cwd=folder, env={"HOME": folder},
                              capture_output=True, text=True)
        assert done.returncode == (2 if done.stderr else 0), done.stderr
        return done.stderr

    return run


def test_each_flag_is_a_key_too(check):
    assert not check(*JOIN, "--name", "n1", "--pool", "a", "--pool", "b", "--slots", "3", "--node-label", "os=a=b",
                     "--node-label", "fast=", "--join", "127.0.0.1:7434,[::1]:7433")
    assert not check(file=JOIN_KEYS + 'name = "n1"\npool = ["a", "b"]\nslots = 3\nnode_label = { os = "a", rack = 4 }')
    assert not check(file=JOIN_KEYS + 'pool = "a"\nnode_label = ["os=a"]')
    assert not check("--no-work", "--node-timeout", "1s", "--name", "head")
    assert not check(file='no_work = true\nnode_timeout = "5m"')


@pytest.mark.parametrize("flags, complaint", [
    ([*JOIN, "--listen", "127.0.0.1:0"], "--listen is for a server"),
    ([*JOIN, "--core", "0"], "setting up a pool is for a server"),
    ([*JOIN, "--no-work"], "--no-work is for a server"),
    ([*JOIN, "--node-timeout", "5s"], "--node-timeout is for a server"),
    (JOIN[:4], "needs --token-file"),
    (JOIN[:2] + JOIN[4:], "needs --ca-cert"),
    (["--join", "127.0.0.1", *JOIN[2:]], "--join: '127.0.0.1' is not a server's HOST:PORT"),
    (["--join", "127.0.0.1:1,", *JOIN[2:]], "is not a server's HOST:PORT"),
    (["--join", "unix:/a", *JOIN[2:]], "is not a server's HOST:PORT"),
    ([*JOIN, "--pool", "a b"], "--pool: 'a b' is not a name"),
    (["--pool", "a"], "--pool is for a node"),
    (["--no-work", "--slots", "1"], "not both"),
    (["--slots", "0"], "--slots: must be at least 1"),
    (["--name", "../up"], "--name: '../up' is not a name"),
    (["--node-timeout", "500ms"], "--node-timeout: must be from 1s"),
    (["--node-label", "fast"], "is not KEY=VALUE"),
    (["--node-label", "a=1", "--node-label", "a=2"], "given twice"),
    (["--node-label", "a=\x1b[2J"], "of plain text"),
    (["--node-label", "a=" + "x" * 257], "up to 256 bytes"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_makes_no_sense_is_refused(check, flags, complaint):
    assert complaint in check(*flags)


def test_the_files_that_are_shipped(check):
    assert not check(*JOIN[2:], "--config", ROOT / "config/node.toml")
    assert not check(*JOIN, "--config", ROOT / "docker/node.toml")


def test_the_file_is_held_to_the_same_rules(check):
    assert "given.toml:2: slots: must be at least 1" in check(file="\nslots = 0")
    assert "setting up a pool is for a server" in check(*JOIN, file="[pools.a]")
    assert "go under 'pool'" in check(*JOIN, file='pools = ["a"]')


def test_a_node_does_not_read_the_file_of_a_server_beside_it(check, folder):
    usual = folder / ".config/poold"
    usual.mkdir(parents=True)
    (usual / "poold.toml").write_text("[pools.a]")
    assert not check(*JOIN)
    (usual / "node.toml").write_text("colour = 1")
    assert "node.toml:1: colour" in check(*JOIN)


def test_nodes_that_share_a_home_need_no_state_folder_of_their_own(start_server, folder):
    server = start_server()
    for name in ("left", "right"):
        node = server.prepare_node(name, env={"HOME": str(folder / "home")})
        node.argv = [BIN / "poold", *node.argv[node.argv.index("--join"):]]
        node.start()
    state = folder / "home/.local/state"
    assert sorted(str(lock.parent.relative_to(state)) for lock in state.rglob("poold.lock")) == [
        "poold-nodes/left", "poold-nodes/right"]
