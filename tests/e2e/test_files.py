"""--put and --get."""

import os

import pytest

from harness import needs_root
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
