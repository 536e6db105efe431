"""--put and --get."""

import os
import subprocess
import sys

import pytest

from harness import needs_root
from local_users import machine  # noqa: F401
from nodes import start_server  # noqa: F401


@pytest.fixture
def here(folder):
    (folder / "here").mkdir()
    return folder / "here"


def test_files_and_folders_go_there_and_back(daemon, here):
    data = os.urandom(3 << 20)  # Above limits.max_spec_bytes.
    (here / "in/deep").mkdir(parents=True)
    (here / "in/deep/data").write_bytes(data)
    (here / "job").write_text("#!/bin/sh\nmkdir out; cp in/deep/data job out; ln -s data out/link; cat; touch unasked")
    (here / "job").chmod(0o755)
    done = daemon.ctl("run", "--put", "./in/", "--put", "job", "--get", "out", "--stdin", "-", "--", "./job",
                      input=b"only this", cwd=here)
    assert done.out == "only this"
    assert (here / "out/data").read_bytes() == (here / "out/link").read_bytes() == data
    assert os.access(here / "out/job", os.X_OK) and not os.access(here / "out/data", os.X_OK)
    assert not (here / "unasked").exists()
    [listed] = daemon.tasks()
    assert not listed.get("files") and not listed["spec"]["command"].get("put")


@pytest.mark.parametrize("script, why", [
    ("true", "No such file"), ("mkfifo bad", "neither a file nor a folder"), ("truncate -s 1T bad", "max_payload_bytes"),
    ("ln -s {0}/poold.toml bad", "a link leads out"), ("ln -s .. bad", "a link leads out"),
    ("mkdir bad; cd bad; seq 1000 | xargs touch", "more than 1000 files")])
def test_what_cannot_come_back_fails_the_task_by_name(daemon, here, script, why):
    done = daemon.ctl("run", "--get", "good", "--get", "bad", "--shell", "echo 1 > good; " + script.format(daemon.folder),
                      cwd=here, status=1)
    assert "cannot get bad" in done.err and why in done.err
    assert (here / "good").read_text() == "1\n"


def test_the_client_stays_below_its_folder(daemon, here, folder):
    (folder / "outside").write_text("mine")
    (here / "up").symlink_to("..")
    (here / "link").symlink_to("../outside")
    for path in ("../outside", folder / "outside", "link", "up/outside", "absent"):
        assert "cannot put" in daemon.ctl("run", "--put", path, "--", "true", cwd=here, status=None).err
    assert "without '..'" in daemon.ctl("run", "--get", "../x", "--", "true", cwd=here, status=None).err
    assert daemon.tasks() == []
    done = daemon.ctl("run", "--get", ".", "--shell", "mkdir up; echo new | tee link up/outside", cwd=here, status=125)
    assert "cannot write up/outside" in done.err
    assert (folder / "outside").read_text() == "mine" and (here / "link").read_text() == "new\n"


@pytest.mark.parametrize("before, script, after", [
    (0o600, "", 0o600), (0o640, "chmod +x out", 0o750), (0o750, "", 0o640), (0o744, "chmod +x out", 0o744)])
def test_a_file_that_is_replaced_stays_as_private_as_it_was(daemon, here, before, script, after):
    (here / "out").touch()
    (here / "out").chmod(before)
    daemon.ctl("run", "--get", "out", "--shell", f"echo new > out; {script}", cwd=here)
    assert ((here / "out").read_text(), (here / "out").stat().st_mode & 0o7777) == ("new\n", after)


def test_links_are_followed_while_something_else_is_renamed(daemon, here, folder):
    (here / "data").write_text("text")
    (here / "in/a").mkdir(parents=True)
    for number in range(500):
        (here / f"in/{number}").symlink_to("a/../" * 4 + "../data")
    (folder / "0").touch()
    script = "import os\nprint(flush=True)\nfor n in range(2_000_000): os.rename(str(n % 2), str(1 - n % 2))"
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, stdout=subprocess.PIPE) as renamer:
        try:
            renamer.stdout.readline()
            daemon.ctl("run", "--put", "in", "--", "test", "-s", "in/499", cwd=here)
        finally:
            renamer.kill()


def test_files_outlive_the_server_and_wait_fetches_them_when_told(daemon, here, gate):
    (here / "in").write_text("text")
    daemon.ctl("pool", "pause", "default")
    task = daemon.submit("--put", "in", "--get", "out", "--shell", f"{gate.wait}; cp in out; exit 3", cwd=here)
    daemon.kill_server()
    daemon.ctl("pool", "resume", "default")
    daemon.await_state(task, "RUNNING")
    daemon.kill_server()
    gate.open()
    assert "--fetch" in daemon.ctl("wait", task, cwd=here, status=1).err and not (here / "out").exists()
    daemon.kill_server()
    daemon.ctl("wait", "--fetch", task, cwd=here, status=1)
    assert (here / "out").read_text() == "text"


def test_a_batch_carries_each_item_s_files_to_a_node_up_to_the_limit(start_server, here):
    server = start_server('[limits]\nmax_payload_bytes = "1MiB"')
    server.add_node("far")
    for name in "ab":
        (here / name).write_text(name * (1 << 20))
    server.ctl("batch", "-", "--put", "{}", "--get", "{}.out", "--", "cp", "{}", "{}.out", input=b"a\nb\n", cwd=here)
    assert [(here / f"{name}.out").read_text() for name in "ab"] == [name * (1 << 20) for name in "ab"]
    assert "max_payload_bytes" in server.ctl("submit", "--put", "a", "--put", "b", "--", "true", cwd=here, status=2).err


@needs_root
def test_files_are_written_and_read_as_the_pool_s_user(start, here):
    daemon = start('[pools.default]\nuser = "nobody"')
    (here / "in").write_text("text")
    done = daemon.ctl("run", "--put", "in", "--get", "in", "--shell", "stat -c %U in; chmod 0 in", cwd=here, status=1)
    assert done.out == "nobody\n" and "cannot get in: Permission denied" in done.err


CARRY_A_SECRET = ("--put", "in", "--get", "out", "--shell", "stat -c %u in; rev in > out")
# Of the secret and its reverse, and both as JSON has bytes.
TRACES = ("secret", "terces", "c2VjcmV0", "dGVyY2Vz")


def assert_private(run_as_other, task, folder):
    assert run_as_other("show", task).returncode == 0
    for verb in (("show", task), ("list",), ("wait", "--fetch", task), ("wait", "--fetch", "--all"), ("retry", task)):
        printed = str(run_as_other("--json", *verb).stdout)
        assert not [trace for trace in TRACES if trace in printed], verb
    assert not list(folder.iterdir())


def test_files_are_private_from_another_submitter(start_server, here, folder):
    server = start_server('pools.default.user = "nobody"' if os.geteuid() == 0 else "", works=True)
    tokens = {name: server.token(name, "submitter", "--allow-commands") for name in ("mine", "other")}

    def run_as(name, *args, **options):
        env = {"POOLD_ADDR": server.tcp_address, "POOLD_CA_CERT": str(server.certificate), "POOLD_TOKEN": tokens[name]}
        return server.ctl(*args, env=env, **options)

    (here / "in").write_text("secret")
    (folder / "there").mkdir()
    task = int(run_as("mine", "submit", *CARRY_A_SECRET, cwd=here).out)
    run_as("mine", "wait", "--fetch", task, cwd=here)
    assert (here / "out").read_text() == "terces" and "c2VjcmV0" in run_as("mine", "--json", "show", task).out
    assert_private(lambda *args: run_as("other", *args, cwd=folder / "there", status=None), task, folder / "there")


@needs_root
def test_a_local_user_s_files_are_their_own_and_private(machine):
    machine.start()
    alice, bob = machine.alice, machine.bob
    alice.run("sh", "-c", "printf secret > in")
    assert alice.ctl("run", *CARRY_A_SECRET).stdout == f"{alice.uid}\n"
    assert ((alice.home / "out").read_text(), (alice.home / "out").stat().st_uid) == ("terces", alice.uid)
    assert_private(lambda *args: bob.ctl(*args, status=None), 1, bob.home)
    stolen = bob.ctl("run", "--get", "out", "--shell", f"ln -s {alice.home}/out out", status=1)
    assert "cannot get out" in stolen.stderr and not list(bob.home.iterdir())
