"""poolctl with its streams, its socket and its server in odd states."""

import fcntl
import os
import shutil
import signal
import subprocess
import termios

import grpc
import pytest

from api import error, rpc_status, task_service
from harness import BIN, eventually


def in_shell(daemon, script):
    return subprocess.run(["bash", "-c", script], env=daemon.env, cwd=daemon.folder, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL)


def broken_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "wb")


def bytes_in(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")


@pytest.mark.parametrize("script, status", [
    ("show 999 2>&-", 4),
    ("show 999 2>/dev/full", 4),
    ("show 999 <&- >&- 2>&-", 4),
    ("nosuch 2>&-", 2),
    ("run --shell 'echo x >&2; exit 7' <&- 2>&-", 7),
    ("run -- true >&-", 0),
    ("run -- echo lost >&-", 125),
    ("batch - 2>&- <<< true", 0),
    ("batch - <&-", 1),
    ("batch - >/dev/full <<< 'echo lost'", 1),
    ("stats >&-", 1),
    ("--help >/dev/full", 1),
])
def test_closed_and_full_streams(daemon, script, status):
    assert in_shell(daemon, "poolctl " + script).returncode == status


def test_a_broken_pipe_for_messages_leaves_the_status(daemon):
    with broken_pipe() as pipe:
        assert daemon.background("show", 999, stderr=pipe).wait() == 4


def test_a_listing_into_a_broken_pipe_ends_as_a_filter_does(daemon):
    with broken_pipe() as pipe:
        listing = daemon.background("list", stdout=pipe)
    assert listing.wait() == -signal.SIGPIPE and listing.stderr.read() == b""


@pytest.mark.parametrize("args", [["logs", 1], ["--json", "logs", 1]])
def test_an_output_that_does_not_block(daemon, args):
    daemon.wait(daemon.submit("--", "seq", 100_000))
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    capacity = fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    client = daemon.background(*args, stdout=writing)
    os.close(writing)
    eventually(lambda: bytes_in(reading) == capacity)
    with open(reading, "rb") as pipe:
        assert pipe.read() == daemon.ctl(*args).stdout
    assert client.wait() == 0


def test_an_input_that_does_not_block_is_served_line_by_line(daemon):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    batch = daemon.background("batch", "-", "--handler", "echo", stdin=reading)
    os.close(reading)
    for line in (b"one\n", b"two\n"):
        os.write(writing, line + b"\n")
        assert batch.stdout.readline() == line
    os.close(writing)
    assert batch.wait() == 0


def test_a_batch_into_head_says_what_became_of_its_tasks(daemon):
    done = in_shell(daemon, "yes | poolctl batch - --handler echo | head -1; exit ${PIPESTATUS[1]}")
    assert (done.returncode, done.stdout) == (1, "y\n")
    assert "submitted in" in done.stderr and "--label batch=" in done.stderr and "carry on" in done.stderr


def test_a_run_into_head_cancels_its_task(daemon):
    script = "poolctl run --shell 'while echo y; do sleep 0.01; done' | head -1; exit ${PIPESTATUS[0]}"
    done = in_shell(daemon, script)
    assert (done.returncode, done.stdout) == (125, "y\n") and "task 1 cancelled" in done.stderr
    assert daemon.state_of(1) == "CANCELLED"


def test_a_batch_keeps_the_order_of_both_streams(daemon):
    done = in_shell(daemon, "printf '%s\\n' 'echo 1' 'echo 2 >&2' 'echo 3' | poolctl batch -k - 2>&1")
    assert done.stdout.startswith("1\n2\n3\n3 tasks submitted")


def test_a_list_into_a_pipe_is_not_cut_short(daemon):
    daemon.submit("--", "echo", "x" * 500 + "end")
    assert "x" * 500 + "end" in daemon.ctl("list").out


@pytest.mark.parametrize("args", [["cancel", "--nosuch", "x"], ["show", "--nosuch"], ["logs", "--nosuch", "x"],
                                  ["pool", "pause", "--nosuch"], ["wait", "--nosuch", "1"]])
def test_an_unknown_option_is_named(daemon, args):
    assert "there is no option --nosuch" in daemon.ctl(*args, status=2).err


def test_gaps_in_the_output_get_two_notices_at_most(daemon):
    done = daemon.ctl("run", "--output-limit", "64KiB", "--", "seq", 1_000_000, status=125)
    assert 1 <= done.err.count("missing") <= 2 and done.out.endswith("\n1000000\n")


@pytest.mark.parametrize("selection", [["--all"], ["--label", "a=b"], [1]])
def test_a_timeout_holds_while_the_server_is_stopped(daemon, selection):
    server = daemon.server_pid()
    os.kill(server, signal.SIGSTOP)
    try:
        assert "timed out" in daemon.ctl("wait", *selection, "--timeout", "1s", status=124).err
    finally:
        os.kill(server, signal.SIGCONT)


def test_a_removed_socket_folder_is_made_again(prepare, folder, gate):
    address = f"unix:{folder}/run/poold/s"
    daemon = prepare("", "--listen", address)
    daemon.env["POOLD_ADDR"] = address
    task = daemon.start().running(f"echo started; {gate.wait}")
    (folder / "run").rename(folder / "gone")
    shutil.rmtree(folder / "gone")
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    rival = subprocess.run([BIN / "poold", "--state-dir", "other", "--listen", address], env=daemon.env, cwd=folder,
                           capture_output=True, text=True)
    assert rival.returncode == 1 and "another poold is running" in rival.stderr
    daemon.ctl("restart")
    gate.open()
    daemon.wait(task)
    daemon.stop()
    daemon.start()


@pytest.mark.parametrize("name", ["a b", "50%25", "what?#", "a,b", "naïve", "host:80"])
def test_a_socket_can_have_any_path(prepare, folder, name):
    address = f"unix:{folder}/{name}/{name}"
    daemon = prepare("", "--listen", address)
    daemon.env["POOLD_ADDR"] = address
    daemon.start().ctl("restart")
    daemon.ctl("--addr", f"unix:{name}/{name}", "health")


def test_a_token_file_applies_on_the_socket(daemon, folder):
    secret = daemon.ctl("token", "create", "app", "--role", "submitter").out.strip()
    for file, text in {"token": secret, "forged": "x", "empty": "\n"}.items():
        (folder / file).write_text(text)
    assert daemon.show(daemon.submit("--token-file", "token", "--handler", "echo"))["owner"] == "app"
    daemon.ctl("--token-file", "token", "submit", "--", "true", status=6)
    daemon.ctl("--token-file", "forged", "stats", status=6)
    daemon.ctl("--token-file", "empty", "stats", status=2)
    daemon.ctl("pool", "pause", "default", env={"POOLD_TOKEN": secret})


def test_the_log_has_a_local_admins_uid(daemon):
    daemon.ctl("token", "create", "app", "--role", "viewer")
    eventually(lambda: f"a local admin (uid {os.geteuid()}) created" in daemon.log())


@pytest.mark.parametrize("pool", ["nosuch", "é" * 2000])
def test_an_error_has_the_standard_details(daemon, pool):
    with pytest.raises(grpc.RpcError) as failure:
        daemon.api().tasks.SubmitTask(task_service.SubmitTaskRequest(spec={"pool": pool, "call": {"handler": "echo"}}))
    status = rpc_status.Status.FromString(dict(failure.value.trailing_metadata())["grpc-status-details-bin"])
    assert (status.code, status.message) == (grpc.StatusCode.NOT_FOUND.value[0], failure.value.details())
    info, own = rpc_status.ErrorInfo(), error.Error()
    assert status.details[0].Unpack(info) and status.details[1].Unpack(own)
    assert (info.reason, own.reason) == ("ERROR_REASON_NOT_FOUND", error.ERROR_REASON_NOT_FOUND)


def test_a_resumed_batch_is_judged_by_the_renewals(daemon, folder, gate):
    (folder / "items").write_text(f"echo one\ntest -e fixed && {gate.wait} && echo two\necho three\n")
    batch = ["batch", "-k", "items", "--request-id", "night"]
    daemon.ctl(*batch, status=1)
    daemon.wait(daemon.ctl("retry", "--label", "batch=night").out.strip(), "FAILED")
    assert "task 4 failed" in daemon.ctl(*batch, status=1).err
    (folder / "fixed").touch()
    daemon.ctl("retry", "--label", "batch=night")
    resumed = daemon.background(*batch)
    assert resumed.stdout.readline() == b"one\n"
    gate.open()
    assert resumed.wait() == 0 and resumed.stdout.read() == b"two\nthree\n"
    assert daemon.ctl("wait", "--label", "batch=night").out.endswith("5 tasks ended: 3 succeeded, 2 were retried\n")


def test_reload_tells_changed_pools_from_those_never_in_the_file(start):
    daemon = start("pools.filed = {core = 1}")
    daemon.ctl("pool", "set", "filed", "--queue", 5)
    daemon.ctl("pool", "create", "made")
    report = daemon.json("reload")
    assert (report["differing_pools"], report["pools_not_in_file"]) == (["filed", "made"], ["made"])
    said = daemon.ctl("reload").out
    assert "pool filed differs" in said and "pool made is not in the file" in said and "made differs" not in said
