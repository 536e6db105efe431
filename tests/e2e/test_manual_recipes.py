"""Runs the manual's `bash` blocks that are meant for several machines, with loopback in place of their host names."""

import os

import pytest

from harness import Daemon, eventually
from manual import blocks_under, run_script
from nodes import start_server  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401

pytestmark = pytest.mark.sqlite("the pages choose their own store")
STATE = "~/.local/state/poold"


def replaced(script, changes):
    for old, new in changes.items():
        script = script.replace(old, str(new))
    return script


def set_command(daemon, line, home):
    """Makes the daemon start by a line of the manual."""
    daemon.argv = ["bash", "-c", f"cd {home} && exec {line}"]


def test_remote_access_and_contexts(start_server):
    # A root daemon runs a submitter's commands only in a pool that names a user.
    server = start_server('pools.default.user = "nobody"' if os.geteuid() == 0 else "", works=True)
    here = {STATE: server.state, "buildbox:7433": server.tcp_address}
    on_the_server, on_the_client = blocks_under("security.md", "Remote access", "bash")
    (contexts,) = blocks_under("security.md", "Contexts", "bash")

    run_script(replaced(on_the_server, here), server)
    assert run_script(replaced(on_the_client, here), server).startswith("Linux")
    assert "default" in run_script(replaced(contexts, here), server)
    assert len(server.ids("--owner", "ci")) == 1


def test_adding_a_node(start_server):
    server = start_server("", "--name", "head")
    here = {STATE: server.state, "head:7433": server.tcp_address}
    on_the_server, on_the_node = blocks_under("nodes.md", "From one machine to three", "bash")[:2]

    run_script(replaced(on_the_server, here), server)
    server.nodes.append(node := Daemon(server.folder / "home"))
    set_command(node, replaced(on_the_node, here), server.folder / "home")
    node.launch()
    assert server.ctl("run", "--", "printenv", "POOLD_NODE").out.strip() in set(server.listed_nodes()) - {"head"}


def test_from_one_server_to_a_fleet(database, new_fleet):
    fleet = new_fleet(shared_cluster().url(database))
    on_each_server, on_the_leader, elsewhere = blocks_under("fleet.md", "From one server to a fleet", "bash")
    east, west = (fleet.prepare_server(name) for name in ("east", "west"))
    for server in (east, west):
        # On one machine they cannot both be named after the host.
        (server.folder / "home/.config/poold").mkdir(parents=True)
        (server.folder / "home/.config/poold/poold.toml").write_text(f'name = "{server.name}"')
        here = {"postgresql://poold@db/poold": fleet.url, "0.0.0.0:7433": server.tcp_address,
                "$XDG_RUNTIME_DIR/poold/poold.sock": server.socket}
        set_command(server, replaced(on_each_server, here), server.folder / "home")
        server.start()

    run_script(on_the_leader, east)
    join, add_context = replaced(elsewhere, {"east:7433": east.tcp_address, "west:7433": west.tcp_address}).splitlines()
    fleet.nodes.append(node := Daemon(east.folder / "home"))
    set_command(node, join, east.folder / "home")
    node.launch()
    run_script(add_context, east)
    eventually(lambda: set(east.listed_nodes()) - {"east", "west"})
    east.stop()
    assert run_script("poolctl --context fleet run --cwd / -- echo served", east) == "served\n"


def test_moving_to_postgresql(database, start):
    daemon = start()
    task = daemon.shell("echo moved")
    daemon.wait(task)
    daemon.stop()
    (script,) = blocks_under("postgresql.md", "Moving from SQLite", "bash")
    here = {"postgresql://poold@db.example.org/poold": shared_cluster().url(database), STATE: daemon.state}
    importing, starting = replaced(script, here).splitlines()

    run_script(importing, daemon)
    set_command(daemon, f"{starting} --listen {daemon.address}", daemon.folder)
    assert daemon.start().logs(task) == "moved\n"


def test_the_hook_that_sends_mail(start, folder):
    (config,) = blocks_under("hooks.md", "Hooks", "toml")
    (script,) = blocks_under("hooks.md", "Hooks", "bash")
    mailbox = folder / "mailbox"
    for name, text in {"page": script.replace("| mail ", f"| {folder}/mail "),
                       "mail": f'#!/bin/sh\n{{ echo "$@"; cat; }} > {mailbox}.new && mv {mailbox}.new {mailbox}\n'}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    daemon = start(config.replace("/usr/local/bin", str(folder)) + "[pools.nightly]")

    task = daemon.shell("echo broken; false", "--pool", "nightly")
    eventually(mailbox.exists)
    assert mailbox.read_text() == f"-s task {task} failed root\nbroken\n"
