"""Whom the tasks of local users run as, and what those users may reach."""

import json
import os
import sys

import pytest

from api import shell, task_service
from harness import eventually, needs_root
from http_api import Http, refused
from local_users import CLIENT, LAB_GID, User, machine, write_accounts  # noqa: F401

pytestmark = needs_root

WORKER = [sys.executable, "-c", "pass"]


def submit_bare(user, script):
    """Runs a command that names no directory, unlike poolctl's, and returns its output."""
    request = task_service.SubmitTaskRequest(spec=shell(script), wait_for_result=True)
    user.run(sys.executable, "-c", CLIENT, request.SerializeToString().hex())
    return user.ctl("logs", user.machine.daemon.ids()[-1]).stdout


def test_commands_run_as_their_user_whatever_the_pool_says(machine):
    daemon = machine.start('pools.default.user = "nobody"')
    alice = machine.alice
    alice.run("mkdir", "work")
    done = alice.ctl("run", "--shell", 'id -u; id -G; echo $USER $LOGNAME $HOME; pwd; umask; touch made',
                     cwd=alice.home / "work", umask=0o027)
    assert done.stdout.splitlines() == ["61001", f"61001 {LAB_GID}", f"alice alice {alice.home}", f"{alice.home}/work", "0027"]
    assert (alice.home / "work/made").stat().st_uid == alice.uid
    assert submit_bare(machine.bob, "id -G; pwd") == f"61002\n{machine.bob.home}\n"
    assert [task["owner"] for task in daemon.tasks()] == ["alice", "bob"]


def test_a_user_is_the_same_user_in_the_console(machine):
    daemon = machine.start("pools.other = {}")
    alice, bob = (Http.signed_in(user.ctl("console", "--print").stdout) for user in (machine.alice, machine.bob))
    caller = alice.call("DaemonService/GetCaller")
    assert (caller["owner"], caller["role"], caller["pools"]) == ("alice", "ROLE_SUBMITTER", ["default"])
    daemon.ctl("restart")
    task = alice.submit({"command": {"shell": "id -u"}}, waitForResult=True)["id"]
    assert machine.alice.ctl("logs", task).stdout == alice.get(f"/tasks/{task}/output").text == "61001\n"
    assert bob.get(f"/tasks/{task}/output").status == 403
    elsewhere = {"call": {"handler": "echo"}, "pool": "other"}
    assert refused(lambda: alice.submit(elsewhere)).code == "permission_denied"
    machine.reload("pools.other = {}", users='pools = ["other"]')
    assert alice.submit(elsewhere)["owner"] == "alice"

    daemon.configure("pools.other = {}")
    daemon.ctl("restart")
    assert "no longer serves local users" in refused(lambda: alice.submit(elsewhere)).message


def test_nobody_gets_at_anothers_task(machine):
    daemon = machine.start()
    alice, bob = machine.alice, machine.bob
    ended = alice.submit("--env", "KEY=secret", "--stdin", "-", "--", "cat", input="secret")
    call = alice.submit("--handler", "echo", "--payload", "secret")
    running = alice.submit("--unique", "one", "--env", "KEY=secret", "--shell", "echo $$; exec sleep 600")
    alice.ctl("wait", ended, call)
    pid = eventually(lambda: alice.ctl("logs", running).stdout.strip())

    seen = "".join(bob.ctl("--json", *args).stdout for args in (["list"], ["show", ended], ["show", call], ["wait", ended, call]))
    assert '"alice"' in seen and "secret" not in seen and "c2VjcmV0" not in seen
    assert "c2VjcmV0" in alice.ctl("--json", "show", ended).stdout
    for args in (["logs", ended], ["logs", running], ["cancel", running], ["retry", ended],
                 ["submit", "--after", ended, "--", "true"]):
        assert "belongs to someone else" in bob.refusal(*args)
    bob.ctl("cancel", "--all")
    bob.ctl("retry", "--all", "--state", "succeeded", status=None)
    for script in (f"cat /proc/{pid}/environ", f"kill {pid}", f"ls {daemon.state}", f"poolctl --addr {daemon.address} list"):
        assert "denied" in (why := bob.ctl("run", "--shell", script, status=None).stderr) or "not permitted" in why
    assert daemon.state_of(running) == "RUNNING" and not [task for task in daemon.tasks() if int(task["retry_of"])]
    assert alice.ctl("logs", ended).stdout == "secret"
    assert bob.ctl("run", "--unique", "one", "--", "id", "-u").stdout == "61002\n"
    alice.ctl("cancel", running)


def test_a_user_is_no_admin_and_root_is_no_user(machine):
    daemon = machine.start()
    for args in (["token", "list"], ["pool", "pause", "default"], ["shutdown"], ["reload"]):
        assert "the user alice has submitter" in machine.alice.refusal(*args)
    assert "Permission denied" in machine.alice.refusal("--addr", daemon.address, "list")
    assert "does not serve root" in daemon.ctl("--addr", f"unix:{machine.socket}", "submit", "--", "id", status=6).err
    assert "no user with uid 61999" in User(machine, "stranger", 61999).refusal("list")
    assert "the user alice (uid 61001) was refused" in daemon.log() and daemon.tasks() == []


def test_users_reach_only_what_the_file_opens(machine):
    rest = f'pools.staff = {{}}\nhandlers.open.worker = {json.dumps(WORKER)}\nhandlers.shut.worker = {json.dumps(WORKER)}'
    daemon = machine.start(rest, users="")
    alice = machine.alice
    hidden = daemon.shell("true", "--pool", "staff")
    assert "users.pools has none" in alice.refusal("submit", "--handler", "echo")
    assert alice.ctl("--json", "list").stdout == "" and "default" not in alice.ctl("stats").stdout

    assert machine.reload(rest, users='pools = ["default"]\nhandlers = ["open"]')["needs_restart"] == []
    assert alice.ctl("run", "--handler", "echo", "--payload", "hello").stdout == "hello"
    alice.submit("--handler", "open", "--delay", "1h")
    assert "handler shut is not open to local users; users.handlers has open" in alice.refusal("submit", "--handler", "shut")
    for args in (["submit", "--pool", "staff", "--", "true"], ["show", hidden], ["stats", "--pool", "staff"]):
        assert "pool staff is not open to local users" in alice.refusal(*args)


def test_a_retry_keeps_its_user_and_checks_their_rights_again(machine):
    daemon = machine.start()
    task = machine.alice.submit("--shell", "id -u; exit 1")
    daemon.wait(task, "FAILED")
    daemon.ctl("retry", task)
    renewed = daemon.wait(daemon.ids()[-1], "FAILED")
    assert int(renewed["retry_of"]) == task and machine.alice.ctl("logs", renewed["id"]).stdout == "61001\n"
    machine.reload(users="")
    refused = daemon.ctl("retry", task, status=None)
    assert refused.returncode != 0 and "not open to local users" in refused.err and len(daemon.ids()) == 2


def test_identity_outlives_the_server(machine, bounce):
    daemon = machine.start()
    alice, bob = machine.alice, machine.bob
    daemon.ctl("pool", "pause", "default")
    task = alice.submit("--request-id", "mine", "--", "id", "-u")
    bounce(daemon)
    assert alice.submit("--request-id", "mine", "--", "id", "-u") == task
    assert bob.submit("--request-id", "mine", "--", "id", "-u") != task
    bob.refusal("cancel", task)
    (machine.folder / "token").write_text(daemon.ctl("token", "create", "alice", "--role", "submitter").out)
    alice.refusal("--token-file", machine.folder / "token", "cancel", task)
    daemon.ctl("pool", "resume", "default")
    alice.ctl("wait", task)
    assert alice.ctl("logs", task).stdout == "61001\n"


@pytest.mark.parametrize("accounts, reason", [
    ({"carol": 61001}, "the user alice does not exist on this machine"),
    ({"alice": 61003, "carol": 61001}, "has uid 61003 on this machine, but submitted the task with uid 61001"),
    ({"alice": 0, "carol": 61001}, "has uid 0 on this machine")])
def test_an_account_that_has_changed_runs_nothing(machine, accounts, reason):
    daemon = machine.start()
    daemon.ctl("pool", "pause", "default")
    task = machine.alice.submit("--cwd", "/", "--", "true")
    write_accounts(machine.folder, accounts)
    assert "belongs to someone else" in User(machine, "carol", 61001).refusal("cancel", task)
    daemon.ctl("pool", "resume", "default")
    assert reason in daemon.wait(task, "FAILED")["reason"]


def test_directories_and_programs_are_reached_with_the_users_rights(machine, folder):
    machine.start()
    alice = machine.alice
    (folder / "private/open").mkdir(parents=True)
    (folder / "private").chmod(0o700)
    for program, mode in ((folder / "private/open/tool", 0o755), (folder / "bin/guarded", 0o700)):
        program.write_text("#!/hidden-words\n")
        program.chmod(mode)
    alice.run("ln", "-s", folder / "private/open", "link")
    for args in (["--cwd", folder / "private/open", "--", "ls"], ["--cwd", "link", "--", "ls"], ["--", "link/tool"],
                 ["--", "guarded"], ["--env", f"PATH={alice.home}/link", "--", "tool"]):
        done = alice.ctl("run", *args, status=None)
        assert done.returncode != 0 and "Permission denied" in done.stderr and "hidden-words" not in done.stderr


@pytest.mark.parametrize("end", ["exit", "keeper dies"])
@pytest.mark.parametrize("move", ["mv {shared} $HOME/", 'd=$HOME; mv $d $d-gone; mv {shared} $d'], ids=["into", "over"])
def test_a_scratch_folder_is_emptied_with_the_users_rights(machine, folder, move, end):
    """A user can move a folder that holds a colleague's files, though not remove them."""
    daemon = machine.start()
    shared = folder / "lab/shared"
    (shared / "bobs").mkdir(parents=True)
    (shared / "bobs/thesis").touch()
    (folder / "kept").touch()
    os.chown(shared / "bobs", machine.bob.uid, machine.bob.uid)
    for path in (shared, shared.parent):
        path.chmod(0o777)
    machine.alice.home.rmdir()  # So that HOME is a scratch folder.
    machine.alice.options["cwd"] = "/"
    task = machine.alice.submit("--shell", f"""{move.format(shared=shared)} && cd $HOME && ln -s {folder} link &&
        mkdir -p own/deep && chmod 0 own && echo $HOME {'' if end == 'exit' else '&& exec sleep 600'}""")
    scratch = folder / eventually(lambda: daemon.logs(task).strip())
    if end == "keeper dies":
        daemon.process.kill()
    eventually(lambda: not {"own", "link"} & set(os.listdir(scratch)))
    if end == "keeper dies":
        daemon.start()
    daemon.wait(task, "SUCCEEDED" if end == "exit" else "INTERRUPTED")
    assert [file.name for file in scratch.rglob("thesis")] == ["thesis"] and (folder / "kept").exists()


def test_an_ordinary_scratch_folder_goes(machine, folder):
    machine.start()
    machine.alice.home.rmdir()
    machine.alice.options["cwd"] = "/"
    assert submit_bare(machine.alice, "mkdir -p a/b && touch a/b/c && chmod 0 a/b a . && pwd").startswith(f"{folder}/tmp/")
    eventually(lambda: not list((folder / "tmp").iterdir()))
