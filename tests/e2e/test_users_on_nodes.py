"""A local user's commands on remote nodes, each of which has a user database of its own."""

import pytest

from harness import eventually, needs_root
from local_users import machine, with_accounts_in, write_accounts  # noqa: F401
from nodes import start_server  # noqa: F401

pytestmark = needs_root


@pytest.mark.parametrize("accounts, complaint", [({}, "does not exist"), ({"alice": 61003}, "has uid 61003")])
def test_only_a_node_with_the_same_account_runs_them(machine, start_server, folder, accounts, complaint):
    server = start_server(machine.config(), launcher=machine.launcher)
    (folder / "unlike").mkdir()
    write_accounts(folder / "unlike", accounts)
    unlike = server.add_node("unlike", launcher=with_accounts_in(folder / "unlike"))
    tasks = [machine.alice.submit("--shell", "echo $(id -u) $POOLD_NODE $POOLD_ATTEMPT") for _ in range(3)]
    eventually(lambda: complaint in unlike.log())
    assert server.ctl("run", "--shell", "echo $POOLD_NODE").out == "unlike\n"
    eventually(lambda: {server.state_of(task) for task in tasks} == {"QUEUED"})

    server.add_node("alike", launcher=machine.launcher)
    machine.alice.ctl("wait", *tasks)
    assert {machine.alice.ctl("logs", task).stdout for task in tasks} == {"61001 alike 1\n"}
