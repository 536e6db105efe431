"""Version 2 of the warm workers' protocol, on the server's machine and on a node."""

import base64
import os
import pty
import select
from datetime import datetime, timedelta, timezone

import pytest

from harness import CAP, PATIENCE, eventually
from nodes import start_server  # noqa: F401

# Runs its payload, which answers with send().
PROGRAM = """
import os, socket, struct, sys
header = struct.Struct("!cQI")
channel = socket.socket(fileno=3)
incoming = channel.makefile("rb")

def send(kind, body=b""):
    channel.sendall(header.pack(kind.encode(), task, len(body)) + body)

def later(milliseconds, reason=b""):
    send("L", struct.pack("!Q", milliseconds) + reason)

def progress(done, total, message=b""):
    send("P", struct.pack("!QQ", done, total) + message)

task = version = int(sys.argv[1])
send("R")
while head := incoming.read(header.size):
    _, task, size = header.unpack(head)
    body = incoming.read(size)
    attempt = int.from_bytes(body[:4], "big")
    exec(body[4:] if version == 2 else body)
"""


@pytest.fixture
def handlers(folder):
    (folder / "program.py").write_text(PROGRAM)
    return "".join(f'handlers.v{n}.worker = ["python3", "{folder}/program.py", "{n}"]\n' for n in (1, 2, 3))


@pytest.fixture
def local(start, handlers):
    return start(handlers, "--core", 1, launcher=CAP)


@pytest.fixture(params=["local", "remote"])
def anywhere(request, start_server, handlers):  # noqa: F811
    if request.param == "local":
        return start_server(handlers, "--core", 1, works=True, launcher=CAP)
    server = start_server()
    server.add_node("one", "--slots", 1, config=handlers, link=server.proxy())
    return server


def submit(daemon, code, *options, handler="v2"):
    return daemon.submit("--handler", handler, "--payload", code, *options)


def details_of(task):
    return base64.b64decode(task["result"])


def test_a_call_knows_its_attempt_and_details_of_earlier_ones_are_dropped(anywhere):
    code = "send('O', b'%d' % attempt) if attempt == 3 else (send('D', b'x'), send('E'))"
    assert anywhere.logs(anywhere.wait(submit(anywhere, code, "--retries", 5, "--retry-backoff", "1ms"))["id"]) == "3"


def test_a_permanent_failure_is_not_retried_and_its_details_are_stored(anywhere):
    task = submit(anywhere, r"send('D', b'\xff\0why'); send('F', b'no use')", "--retries", 5)
    ended = anywhere.wait(task, "FAILED")
    assert (ended["attempt"], ended["reason"], details_of(ended)) == (1, "no use", b"\xff\0why")
    anywhere.ctl("restart")
    assert details_of(anywhere.show(task)) == b"\xff\0why"


def test_try_later_replaces_the_back_off_and_uses_up_a_retry(anywhere):
    task = submit(anywhere, "send('D', b'%d' % attempt); later(attempt - 1, b'busy')", "--retries", 2,
                  "--retry-backoff", "1h")
    ended = anywhere.wait(task, "FAILED")
    assert (ended["attempt"], ended["reason"], details_of(ended)) == (3, "busy", b"3")
    for milliseconds, pause in [(7_200_000, timedelta(hours=2)), (2**64 - 1, timedelta(days=30))]:
        task = submit(anywhere, f"later({milliseconds})", "--retries", 1, "--retry-backoff", "1ms")
        due = datetime.fromisoformat(eventually(lambda: anywhere.show(task).get("due_time"))[:19] + "+00:00")
        assert abs(due - datetime.now(timezone.utc) - pause) < timedelta(seconds=PATIENCE)


def test_details_are_not_printed_as_a_result(local, folder):
    code = "print('log', flush=True); send('D', b'inner' * 2); send('E', b'broke')"
    assert local.ctl("run", "--handler", "v2", "--payload", code, status=1).out == ""
    assert (local.ctl("wait", 1, status=1).out, local.logs(1)) == ("1 failed: broke\n", "")
    assert ["details", "innerinner"] in [line.split() for line in local.ctl("show", 1).out.splitlines()]
    for options in ([], ["--tag"], ["--results", "table.csv"]):
        assert local.ctl("batch", "--handler", "v2", *options, "-", input=code.encode(), status=1).out == ""
    assert "innerinner" not in (folder / "table.csv").read_text()
    assert details_of(local.json("batch", "--handler", "v2", "-", input=code.encode(), status=1)) == b"innerinner"


def test_the_last_of_a_flood_of_progress_shows_until_the_attempt_ends(anywhere, gate):
    code = f"[progress(n, 40000, b'at \\x1b%d' % n) for n in range(20001)]; os.system('{gate.wait}'); send('O')"
    task = submit(anywhere, code)
    last = {"done": "20000", "total": "40000", "message": "at \x1b20000"}
    eventually(lambda: anywhere.show(task).get("progress") == last)
    assert anywhere.tasks()[0]["progress"] == last
    assert "20000/40000 (50%) at \\x1b20000" in anywhere.ctl("show", task).out
    (anywhere.folder / "viewer").write_text(anywhere.token("viewer", "viewer"))
    assert anywhere.json("--token-file", "viewer", "show", task)["progress"] == {**last, "message": ""}
    if anywhere.nodes:
        anywhere.kill_server()
        eventually(lambda: anywhere.show(task).get("progress") == last)
    gate.open()
    assert "progress" not in anywhere.wait(task)


def test_a_long_message_is_cut_and_late_progress_is_ignored(local, gate):
    local.wait(submit(local, "send('O'); progress(9, 9)"))
    task = submit(local, f"progress(1, 0, b'\\xff' + b'x' * 5000); os.system('{gate.wait}'); send('O')")
    assert eventually(lambda: local.show(task).get("progress"))["message"] == "\ufffd" + "x" * 999 + "..."
    gate.open()
    local.wait(task)


@pytest.mark.parametrize("verb", [["wait", 1], ["wait", "--all"], ["top"]])
def test_progress_shows_on_a_terminal(local, gate, verb):
    submit(local, f"progress(3, 12, b'frames'); os.system('{gate.wait}'); send('O')")
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs} if verb == ["top"] else {"stderr": theirs}
    client = local.background(*verb, launcher=["env", "TERM=xterm"], **streams)
    seen = b""
    while b"3/12 (25%) frames" not in seen:
        assert select.select([ours], [], [], PATIENCE)[0], seen
        seen += os.read(ours, 4096)
    gate.open()
    os.write(ours, b"q")
    assert client.wait(PATIENCE) == 0
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("handler, code, says", [
    ("v2", "send('D', b'x'); send('D', b'y')", "details twice"),
    ("v2", "send('D', b'x'); os._exit(3)", "exited with code 3"),
    ("v2", "send('L', bytes(7))", "L frame is too short"),
    ("v2", "send('P', bytes(15))", "P frame is too short"),
    ("v2", "channel.sendall(header.pack(b'D', task, 2**31))", "limits.max_payload_bytes"),
    ("v1", "send('F')", "not a frame"),
    ("v3", "send('O')", "protocol version 1 or 2"),
])
def test_a_breach_fails_the_call_without_details(local, handler, code, says):
    ended = local.wait(submit(local, code, handler=handler), "FAILED")
    assert says in ended["reason"] and details_of(ended) == b""
    local.wait(submit(local, "send('O')"))
