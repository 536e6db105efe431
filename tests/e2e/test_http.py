"""Calls and downloads over HTTP."""

import base64
import http.client
import io
import itertools
import json
import subprocess
from pathlib import Path

import pytest

from api import PROTO, echo, task_service
from harness import ROOT, memory
from http_api import CONFIG, Http, envelope, messages_in, refused, response_on
from test_access import METHODS, ROLES

SERVER_STREAMS = {"WaitTasks", "ReadOutput", "WatchStats", "WatchChanges", "Backup", "Watch"}
CLIENT_STREAMS = {"SubmitTasks", "ServerReflectionInfo"}


@pytest.fixture
def daemon(start):
    return start(CONFIG + 'kill_grace = "1s"\npools.none = {core = 1, queue = 0}', "--core", 2)


@pytest.fixture
def admin(daemon):
    return Http.of(daemon)


def curl(client, path, *args, input=b""):
    return subprocess.run(["curl", "-sS", "--noproxy", "*", "--oauth2-bearer", client.token, *args,
                           f"http://{client.address}{path}"], input=input, stdout=subprocess.PIPE, check=True).stdout


def test_curl_submits_follows_and_downloads(admin):
    request = {"spec": {"command": {"shell": "echo hello"}, "request_id": "either spelling"}, "waitForResult": True}
    task = json.loads(curl(admin, "/poold.v1.TaskService/SubmitTask", "--json", json.dumps(request)))["task"]
    assert (task["state"], task["owner"], task["spec"]["requestId"]) == ("TASK_STATE_SUCCEEDED", "admin", "either spelling")
    body = curl(admin, "/poold.v1.TaskService/ReadOutput", "-H", "Content-Type: application/connect+json",
                "--data-binary", "@-", input=envelope(json.dumps({"id": task["id"]}).encode()))
    first, last = map(json.loads, messages_in(io.BytesIO(body)))
    assert (base64.b64decode(first["chunks"][0]["data"]), last["result"]["exitCode"]) == (b"hello\n", 0)
    assert curl(admin, f"/tasks/{task['id']}/output") == b"hello\n"


@pytest.mark.parametrize("way", [[], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"], ["--http1.0"]],
                         ids=["length", "chunked", "continue", "1.0"])
def test_a_large_binary_request_and_response(admin, way):
    payload = bytes(range(256)) * 20_000
    request = task_service.SubmitTaskRequest(spec=echo(payload), wait_for_result=True)
    body = curl(admin, "/poold.v1.TaskService/SubmitTask", "-H", "Content-Type: application/proto", *way,
                "--data-binary", "@-", input=request.SerializeToString())
    assert task_service.SubmitTaskResponse.FromString(body).task.result == payload


def test_the_reference_client(admin, folder):
    subprocess.run(["protoc", "-I", PROTO, "--include_imports", "-o", folder / "api", *PROTO.glob("poold/v1/*.proto")],
                   check=True)
    script = Path(__file__).with_name("connect_client.mjs").read_bytes()
    subprocess.run(["node", "--input-type=module", "-", folder / "api", f"http://{admin.address}", admin.token],
                   input=script, cwd=ROOT / "client/console", check=True)


@pytest.mark.parametrize("by", ["token", "sign-in"])
def test_every_method_with_every_role(daemon, admin, by):
    # The verdicts are those of test_access.py, where a request that cannot be parsed goes over gRPC.
    for role in [None, "forged", "node", *ROLES]:
        client = Http.of(daemon, role, name=f"a-{role}") if role in [*ROLES, "node"] else Http(admin.address, role)
        if by == "sign-in" and role in ROLES:
            client = Http.signed_in(client.call("ConsoleService/OpenConsole")["url"])
        for service, methods in METHODS.items():
            for method, least in methods.items():
                send = client.stream if method in SERVER_STREAMS | CLIENT_STREAMS else client.call
                assert refused(lambda: list(send(f"{service}/{method}", b"\xff"))).code == (
                    "invalid_argument" if method == "SignIn"
                    else "unauthenticated" if role in (None, "forged")
                    else "permission_denied" if role == "node" or ROLES.index(role) < ROLES.index(least)
                    else "unimplemented" if method in CLIENT_STREAMS
                    else "invalid_argument"), (role, method)


def test_streams_of_requests_need_grpc(daemon, admin):
    assert "needs gRPC" in refused(lambda: admin.call("TaskService/SubmitTasks")).message
    assert "needs gRPC" in refused(lambda: list(Http.of(daemon, "node").stream("poold.wire.Fleet/Join"))).message
    for role in ROLES:
        client = Http.of(daemon, role, name=f"a-{role}")
        assert refused(lambda: list(client.stream("poold.wire.Fleet/Join"))).code == "permission_denied"
    assert refused(lambda: admin.call("TaskService/Nothing")).reason == "UNKNOWN_METHOD"


def test_errors_have_a_status_and_the_daemons_error(daemon, admin, gate):
    daemon.running(f"echo; {gate.wait}", "--pool", "none")
    full = refused(lambda: admin.submit({"call": {"handler": "echo"}, "pool": "none"}))
    assert (full.status, full.code, full.reason, full.detail.stats.rejected_count) == (429, "resource_exhausted", "SATURATED", 1)
    missing = refused(lambda: admin.call("PoolService/PausePool", {"pool": '"<é>\n'}))
    assert (missing.status, missing.code) == (404, "not_found") and missing.message == missing.detail.message
    assert refused(lambda: Http(admin.address).call("TaskService/ListTasks")).status == 401
    gate.open()


@pytest.mark.parametrize("method, body, content_type, headers, status, complaint", [
    ("CancelTasks", b'{"filter": {"pol": "a"}}', "application/json", {}, 400, "pol"),
    ("GetTask", b'{"id": ', "application/json", {}, 400, "in JSON"),
    ("GetTask", b'[]', "application/json", {}, 400, "in JSON"),
    ("SubmitTask", b'{"spec": {"name": "\xff"}}', "application/json", {}, 400, "UTF-8"),
    ("SubmitTask", b'{"spec": ' * 500, "application/json", {}, 400, "32 deep"),
    ("CancelTasks", b'{"filter": {"states": [null]}}', "application/json", {}, 400, "cannot hold null"),
    ("CancelTasks", b'{"filter": {"states": [[]]}}', "application/json", {}, 400, "or another list"),
    ("CancelTasks", b'{"ids": [' + b"1," * 100_000 + b"1]}", "application/json", {}, 400, "100000 values"),
    ("CancelTasks", b"\x08\x01" * 1_000_001, "application/proto", {}, 400, "1000000 values"),
    ("GetTask", b"{}", "text/plain", {}, 415, "application/json"),
    ("GetTask", b"{}", "application/connect+json", {}, 415, "application/json"),
    ("WaitTasks", b"{}", "application/json", {}, 415, "application/connect+json"),
    ("GetTask", b"{}", "application/json", {"Content-Encoding": "gzip"}, 501, "identity"),
    ("GetTask", b"{}", "application/json", {"Connect-Timeout-Ms": "soon"}, 400, "Connect-Timeout-Ms"),
    ("WaitTasks", b"{}", "application/connect+json", {}, 200, "four bytes"),
    ("WaitTasks", envelope(b"{}") * 2, "application/connect+json", {}, 200, "four bytes"),
    ("WaitTasks", envelope(b"{}", flags=1), "application/connect+json", {}, 200, "zero byte"),
], ids=itertools.count())
def test_bad_requests(admin, method, body, content_type, headers, status, complaint):
    failure = refused(lambda: list(messages_in(admin.post(f"TaskService/{method}", body, content_type, headers))))
    assert failure.status == status and complaint in failure.message


def test_one_connection_serves_many_calls(admin):
    with admin.connect() as client:
        for token in (admin.token, "forged", admin.token):
            client.sendall(f"POST /poold.v1.DaemonService/GetCaller HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n"
                           f"Authorization: Bearer {token}\r\nContent-Type: application/json; charset=utf-8\r\n\r\n{{}}".encode())
            response = response_on(client)
            assert (response.status, b"ROLE_ADMIN" in response.read()) == ((401, False) if token == "forged" else (200, True))


def test_a_timeout_ends_the_call(daemon, admin, gate):
    brief = {"Connect-Timeout-Ms": "50"}
    request = {"spec": {"command": {"shell": gate.wait}}, "waitForResult": True}
    failure = refused(lambda: admin.call("TaskService/SubmitTask", request, brief))
    assert (failure.status, failure.code) == (504, "deadline_exceeded")
    assert refused(lambda: list(admin.stream("PoolService/WatchStats", headers=brief))).code == "deadline_exceeded"
    daemon.await_open_calls(0)
    gate.open()


def test_streams_take_no_threads_and_end_when_their_clients_leave(daemon, admin, gate):
    task = daemon.running(f"echo one; {gate.wait}; echo two")
    threads = Path(f"/proc/{daemon.server_pid()}/task")
    before = len(list(threads.iterdir()))
    request = envelope(json.dumps({"id": task, "follow": True}).encode())
    leaving = [admin.begin("TaskService/ReadOutput", len(request), request, "application/connect+json") for _ in range(255)]
    staying = admin.stream("TaskService/ReadOutput", {"id": task, "follow": True})
    assert base64.b64decode(next(staying)["chunks"][0]["data"]) == b"one\n"
    daemon.await_open_calls(256)
    assert len(list(threads.iterdir())) <= before
    assert "256 calls open over HTTP" in refused(lambda: admin.call("TaskService/ListTasks")).message
    assert Http.of(daemon, "viewer").call("TaskService/ListTasks")["tasks"]

    for client in leaving:
        client.close()
    daemon.await_open_calls(1)
    gate.open()
    assert list(staying)[-1]["result"]["state"] == "TASK_STATE_SUCCEEDED"


@pytest.mark.parametrize("end, reason", [(lambda daemon: daemon.ctl("restart"), "RESTARTING"),
                                         (lambda daemon: daemon.stop(), "STOPPING"),
                                         (lambda daemon: daemon.ctl("token", "revoke", "admin"), "BAD_TOKEN")])
def test_a_stream_is_told_why_it_ends(daemon, admin, end, reason):
    stream = admin.stream("PoolService/WatchStats")
    next(stream)
    end(daemon)
    assert refused(lambda: list(stream)).reason == reason


def test_a_download_by_attempt_and_stream(daemon, admin):
    task = daemon.shell('echo "<b>$POOLD_ATTEMPT"; echo oops >&2; test $POOLD_ATTEMPT = 2', "--retries", 1)
    daemon.wait(task)
    whole = admin.get(f"/tasks/{task}/output")
    assert sorted(whole.text.splitlines()) == ["<b>2", "oops"]
    assert [whole.headers[name] for name in ("Content-Type", "X-Content-Type-Options", "Content-Disposition")] == [
        "text/plain; charset=utf-8", "nosniff", f'attachment; filename="task-{task}.log"']
    assert admin.get(f"/tasks/{task}/output?attempt=1&stream=stdout").text == "<b>1\n"
    assert admin.get(f"/tasks/{task}/output?stream=stderr").text == "oops\n"
    for path, status in [(f"{task}/output?attempt=3", 404), (f"{task}/output?stream=all", 400), (f"{task}/output?tail=1", 400),
                         ("99/output", 404), ("x/output", 400), ("output", 404)]:
        assert admin.get(f"/tasks/{path}").status == status, path
    for other, status in [(Http(admin.address), 401), (Http.of(daemon, "viewer"), 403), (Http.of(daemon, "submitter"), 403)]:
        assert other.get(f"/tasks/{task}/output").status == status


def test_a_download_shows_where_output_was_dropped(start):
    daemon = start(CONFIG + 'limits.max_output_bytes = "1MiB"')
    daemon.wait(task := daemon.shell("seq 3000000"))
    text = Http.of(daemon).get(f"/tasks/{task}/output").text
    assert text.endswith("\n3000000\n") and text.count("bytes of output were not kept]\n") == 1


@pytest.mark.unsanitized
def test_a_download_takes_little_memory_and_is_never_short_in_silence(daemon, admin):
    size = 100 << 20
    daemon.wait(task := daemon.shell(f"head -c {size} /dev/zero"))
    before = memory(daemon.server_pid(), "VmHWM")
    stalled, whole = (admin.open("GET", f"/tasks/{task}/output") for _ in range(2))
    assert sum(map(len, iter(lambda: whole.read(1 << 20), b""))) == size
    assert memory(daemon.server_pid(), "VmHWM") - before < size / 3
    daemon.ctl("token", "revoke", "admin")
    with pytest.raises(http.client.IncompleteRead):
        stalled.read()


def test_a_change_of_address_needs_a_restart(daemon, admin):
    daemon.configure("")
    assert daemon.json("reload")["needs_restart"] == ["http.listen"]
    daemon.ctl("restart")
    assert daemon.json("health")["http_listen"] == ""
