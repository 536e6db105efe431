"""The users' socket of a root daemon.

The daemon runs in a mount namespace with a user database of its own, so the machine's accounts stay as they are.
"""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from api import shell, task_service
from harness import BIN, PATIENCE, eventually, in_namespaces, needs_root
from http_api import Http, refused

pytestmark = needs_root

UIDS = {"alice": 61001, "bob": 61002}
LAB_GID = 61100  # Alice is a member.
WORKER = [sys.executable, "-c", "pass"]


def write_accounts(folder, uids):
    (folder / "group").write_text(f"root:x:0:\nlab:x:{LAB_GID}:alice\n")
    (folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n" + "".join(
        f"{name}:x:{uid}:{uid}::{folder}/{name}:/bin/sh\n" for name, uid in uids.items()))


def with_accounts_in(folder):
    """A prefix that runs a program with what write_accounts() put there."""
    return [*in_namespaces("--mount"), "sh", "-c",
            f'mount --bind {folder}/passwd /etc/passwd && mount --bind {folder}/group /etc/group && exec "$@"', "sh"]


class User:
    """Runs programs with a uid, in a home of its own."""

    def __init__(self, machine, name, uid):
        self.machine, self.name, self.uid = machine, name, uid
        self.home = machine.folder / name
        self.home.mkdir(mode=0o700, exist_ok=True)
        os.chown(self.home, uid, uid)
        self.options = {"user": uid, "group": uid, "extra_groups": [], "cwd": self.home, "text": True,
                        "env": {"PATH": f"{machine.folder}/bin:/usr/bin:/bin", "HOME": str(self.home),
                                "POOLD_ADDR": f"unix:{machine.socket}"}}

    def run(self, *argv, status=0, **options):
        done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=2 * PATIENCE,
                              **{**self.options, **options})
        assert status is None or done.returncode == status, f"{argv} gave {done.returncode}: {done.stderr}"
        return done

    def start(self, *argv):
        self.machine.processes.append(subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE,
                                                       stdout=subprocess.PIPE, **self.options))
        return self.machine.processes[-1]

    def ctl(self, *args, **options):
        return self.run("poolctl", *args, **options)

    def submit(self, *args, **options):
        return int(self.ctl("submit", *args, **options).stdout)

    def refusal(self, *args, status=6):
        return self.ctl(*args, status=status).stderr


# Sends the SubmitTaskRequest that it is given in hex.
CLIENT = """
import grpc, os, sys
call = grpc.insecure_channel(os.environ["POOLD_ADDR"]).unary_unary("/poold.v1.TaskService/SubmitTask")
call(bytes.fromhex(sys.argv[1]))
"""


class Machine:
    def __init__(self, folder, prepare):
        self.folder, self.prepare = folder, prepare
        self.socket = folder / "run/users.sock"
        self.processes = []
        (folder / "bin").mkdir()
        shutil.copy(BIN / "poolctl", folder / "bin")  # The build may be in a private folder.
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        write_accounts(folder, UIDS)
        self.launcher = with_accounts_in(folder)
        self.alice, self.bob = (User(self, name, uid) for name, uid in UIDS.items())

    def config(self, rest="", users='pools = ["default"]'):
        return f'{rest}\n[users]\nsocket = "{self.socket}"\n{users}\n'

    def start(self, *args, launcher=(), **options):
        self.daemon = self.prepare(self.config(*args, **options), launcher=[*self.launcher, *launcher]).start()
        return self.daemon

    def reload(self, *args, **options):
        self.daemon.configure(self.config(*args, **options))
        return self.daemon.json("reload")


@pytest.fixture
def machine(folder, prepare):
    machine = Machine(folder, prepare)
    yield machine
    for process in machine.processes:
        with process:
            process.kill()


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


HOLD_CONNECTIONS = """
import os, socket, sys
held = [socket.socket(socket.AF_UNIX) for _ in range(int(sys.argv[1]))]
for connection in held:
    connection.connect(os.environ["POOLD_ADDR"].removeprefix("unix:"))
print(sum(bool(connection.recv(1)) for connection in held), flush=True)
sys.stdin.read()
"""


def test_one_user_cannot_take_every_connection(machine):
    daemon = machine.start(launcher=["prlimit", "--nofile=256"])
    alice = machine.alice
    first = alice.start(sys.executable, "-c", HOLD_CONNECTIONS, 32)
    assert first.stdout.readline() == "32\n"
    assert "alice has 32 connections open" in alice.ctl("list", status=None).stderr
    flood = alice.start(sys.executable, "-c", HOLD_CONNECTIONS, 500)
    assert int(flood.stdout.readline()) <= 16
    machine.bob.ctl("run", "--", "true")
    daemon.ctl("run", "--", "true")
    for holder in (first, flood):
        holder.communicate()
    eventually(lambda: alice.ctl("list", status=None).returncode == 0)


def test_one_user_cannot_take_every_open_call(machine):
    daemon = machine.start("limits.max_open_calls = 8")
    alice = machine.alice
    task = alice.submit("--handler", "echo", "--delay", "1h")
    waits = [alice.start("poolctl", "wait", task) for _ in range(2)]
    daemon.await_open_calls(2)
    assert "the user alice has 2 calls open" in alice.ctl("wait", task, status=None).stderr
    machine.bob.ctl("run", "--", "true")
    alice.ctl("cancel", task)
    assert [wait.wait(PATIENCE) for wait in waits] == [1, 1]
    alice.ctl("run", "--", "true")


def test_a_user_cannot_keep_the_daemon_from_starting(machine):
    daemon = machine.start()
    daemon.stop()
    holder = machine.alice.start(sys.executable, "-c", """import fcntl, sys
fcntl.lockf(file := open(sys.argv[1]), fcntl.LOCK_SH)
print(flush=True)
sys.stdin.read()""", f"{machine.socket}.lock")
    assert holder.stdout.readline() == "\n"
    daemon.start()
    machine.bob.ctl("run", "--", "true")


def test_both_sockets_can_share_a_folder_that_is_made_and_made_again(machine, folder):
    admin = folder / "run/poold.sock"
    daemon = machine.daemon = machine.prepare(machine.config(), "--listen", f"unix:{admin}", launcher=machine.launcher)
    daemon.env["POOLD_ADDR"] = f"unix:{admin}"
    daemon.start()
    for _ in range(2):
        eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
        assert [path.stat().st_mode & 0o777 for path in (admin.parent, admin, machine.socket)] == [0o755, 0o600, 0o666]
        machine.alice.ctl("run", "--", "true")
        admin.parent.rename(folder / f"old-{_}")


def test_poolctl_finds_the_users_socket(machine, folder):
    machine.prepare(machine.config(), "--listen", f"unix:{folder}/run/poold.sock", "--listen", f"unix:{folder}/poold.sock",
                    launcher=machine.launcher).start()

    def whoami(uid):
        script = f"""mount -t tmpfs none /run && ln -s {folder}/run /run/poold &&
                     setpriv --reuid {uid} --regid {uid} --clear-groups {folder}/bin/poolctl run -- id -u"""
        return subprocess.run([*in_namespaces("--mount"), "sh", "-c", script], cwd="/", text=True, stdout=subprocess.PIPE,
                              env={"PATH": "/usr/bin:/bin", "HOME": str(machine.alice.home)}).stdout

    assert (whoami(61001), whoami(0)) == ("61001\n", "0\n")


def test_the_socket_changes_only_in_a_restart(machine, folder):
    daemon = machine.start()
    old, machine.socket = machine.socket, folder / "elsewhere/users.sock"
    assert machine.reload()["needs_restart"] == ["users.socket"]
    machine.alice.ctl("list")
    daemon.ctl("restart")
    User(machine, "alice", 61001).ctl("run", "--", "true")
    with socket.socket(socket.AF_UNIX) as probe:
        assert probe.connect_ex(str(old)) != 0


@pytest.mark.parametrize("mode, complaint", [(0o700, "they may not enter"), (0o1777, "only root can change")])
def test_an_unfit_folder_is_refused_and_left_as_it_is(machine, mode, complaint):
    machine.socket.parent.mkdir()
    machine.socket.parent.chmod(mode)
    daemon = machine.prepare(machine.config())
    assert daemon.launch().wait(PATIENCE) != 0 and complaint in daemon.log()
    assert machine.socket.parent.stat().st_mode & 0o7777 == mode


@pytest.mark.parametrize("table, complaint", [
    ('pools = ["a"]', "users: needs a socket"), ('socket = "unix:/a"', "without unix:"),
    ('socket = "a"\npools = ["*"]', "users.pools: '*' is not a name"), ('socket = "a"\nhandlers = "a"', "expected a list"),
    (f'socket = "/{"a" * 200}"', "users.socket: "), ('socket = "poold.sock"', "cannot be the admin socket")])
def test_a_bad_table_is_refused(prepare, table, complaint):
    daemon = prepare("[users]\n" + table)
    assert daemon.launch().wait(PATIENCE) != 0 and complaint in daemon.log()


def test_only_root_can_serve_users(machine, folder):
    for program in ("poold", "poold-server"):
        shutil.copy(BIN / program, folder / "bin")
    (folder / "own.toml").write_text(machine.config())
    refused = machine.alice.run("poold", "--config", folder / "own.toml", "--check-config", status=2)
    assert "only a daemon that runs as root can serve local users" in refused.stderr
