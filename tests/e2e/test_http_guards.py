"""What the HTTP port refuses: other sites, and slow, idle, oversized and too many requests."""

import gzip
import json
import os
import resource
import select
import socket
from contextlib import ExitStack, suppress

import pytest

from harness import CAP, PATIENCE, eventually
from http_api import CONFIG, Http, refused, response_on

LARGEST = 49 << 20


@pytest.fixture
def daemon(start):
    return start(CONFIG + 'limits.max_payload_bytes = "1MiB"\ntls.names = ["proxy.example"]', launcher=CAP)


@pytest.fixture
def admin(daemon):
    return Http.of(daemon)


def is_closed(client):
    with suppress(ConnectionError):
        return bool(select.select([client], [], [], 0)[0]) and client.recv(1 << 16) == b""
    return True


def test_the_host_must_be_the_servers_own(admin):
    for host in ("localhost:1", "LOCALHOST", "localhost \t", "127.0.0.1", "[::1]:80", "proxy.example"):
        assert admin.call("DaemonService/GetCaller", headers={"Host": host})["owner"] == "admin"
    for host in ("rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example:80", "0.0.0.0", "[", ""):
        assert refused(lambda: admin.call("DaemonService/GetCaller", headers={"Host": host})).status == 403
        assert admin.get("/", {"Host": host}).status == 403


def test_a_page_of_another_site_can_do_nothing(admin):
    admin.call("DaemonService/GetCaller", headers={"Origin": f"http://{admin.address}"})
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        for method in ("DaemonService/GetCaller", "ConsoleService/SignIn"):
            assert "other sites" in refused(lambda: admin.call(method, headers={"Origin": origin})).message
        asked = admin.open("OPTIONS", "/poold.v1.TaskService/ListTasks",
                           headers={"Origin": origin, "Access-Control-Request-Method": "POST"})
        assert asked.status == 403 and "access-control" not in str(asked.headers).lower()
    assert admin.get("/poold.v1.TaskService/ListTasks").status == 405


def test_the_consoles_files_need_no_token(admin):
    anyone = Http(admin.address)
    for path, kind in [("/", "text/html"), ("/console.js", "text/javascript"), ("/console.css", "text/css")]:
        plain, packed = anyone.get(path), anyone.get(path, {"Accept-Encoding": "br, gzip"})
        assert (plain.status, plain.headers.get_content_type(), packed.headers["Content-Encoding"]) == (200, kind, "gzip")
        assert plain.data == gzip.decompress(packed.data)
        assert {"default-src 'self'", "frame-ancestors 'none'"} < set(plain.headers["Content-Security-Policy"].split("; "))
        again = anyone.get(path, {"If-None-Match": plain.headers["ETag"]})
        assert (again.status, again.data, again.headers["Cache-Control"]) == (304, b"", "no-cache")
    assert anyone.get("/../poold.db").status == 404


def test_a_large_request_is_refused_before_its_body_is_sent(admin):
    for client, method, size, status in [(Http(admin.address, "forged"), "TaskService/SubmitTask", LARGEST, 401),
                                         (admin, "TaskService/SubmitTask", LARGEST + 1, 429),
                                         (Http(admin.address), "ConsoleService/SignIn", 2 << 20, 429)]:
        with client.begin(method, size) as sender:
            assert response_on(sender).status == status
    assert "at most 1KiB" in refused(lambda: admin.call("ConsoleService/SignIn", {"code": "x" * 1024})).message


def test_a_body_in_chunks_has_the_same_limit(admin):
    assert refused(lambda: admin.post("TaskService/SubmitTask", iter([bytes(1 << 20)] * 50))).reason == "TOO_LARGE"
    assert json.load(admin.post("DaemonService/GetCaller", iter([b"{", b" " * 200_000, b" ", b"}"])))["owner"] == "admin"


def test_a_body_whose_end_cannot_be_found_is_refused(admin):
    response = admin.get("/", {"Transfer-Encoding": "gzip, chunked"})
    assert response.status == 501 and "Transfer-Encoding" in response.text


def test_a_long_head_is_refused(admin):
    with admin.connect() as client, suppress(ConnectionResetError):
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nLong: " + b"x" * 40_000 + b"\r\n\r\n")
        assert response_on(client).status == 431
    assert admin.get("/").status == 200


def test_slow_and_idle_clients_are_cut_off_but_a_silent_stream_is_not(daemon, admin, gate):
    task = daemon.running(f"echo; {gate.wait}")
    silent = admin.stream("TaskService/ReadOutput", {"id": task, "follow": True})
    with ExitStack() as held:
        idle, used, slow_head = (held.enter_context(admin.connect()) for _ in range(3))
        used.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        response_on(used).read()
        slow_head.sendall(b"GET / HTTP/1.1\r\nSlow: ")
        slow_bodies = [held.enter_context(client.begin("TaskService/SubmitTask", 60_000))
                       for client in (admin, Http(admin.address))]

        # These two take the whole budget for large requests, until the third has waited long enough.
        stalled = [held.enter_context(admin.begin("TaskService/SubmitTask", LARGEST, bytes(16 << 20))) for _ in range(2)]
        waiting = held.enter_context(admin.begin("DaemonService/GetCaller", 70_000, b"{}".ljust(70_000)))
        assert admin.call("DaemonService/GetCaller")["owner"] == "admin"
        assert not select.select([waiting], [], [], 0)[0]

        def all_are_cut_off():
            for client in (slow_head, *slow_bodies):
                with suppress(ConnectionError):
                    client.send(b" ")
            return all(map(is_closed, [idle, used, slow_head, *slow_bodies])) and any(map(is_closed, stalled))

        eventually(all_are_cut_off)
        assert response_on(waiting).status == 200
    gate.open()
    assert list(silent)[-1]["result"]["state"] == "TASK_STATE_SUCCEEDED"


@pytest.mark.skipif("POOLD_SLOW_TESTS" not in os.environ, reason="waits for a minute; set POOLD_SLOW_TESTS")
def test_a_client_that_stops_reading_is_cut_off(daemon, admin):
    daemon.wait(task := daemon.shell("head -c 50000000 /dev/zero"))
    with admin.open("GET", f"/tasks/{task}/output"):
        daemon.await_open_calls(1)
        eventually(lambda: admin.call("DaemonService/GetHealth").get("openCallCount", 0) == 0, 2 * PATIENCE)


def test_slow_and_idle_connections_give_way_at_the_limit(daemon, admin):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as held:
        slow = held.enter_context(Http(admin.address).begin("TaskService/SubmitTask", 100))
        eventually(lambda: "refused a call" in daemon.log())
        assert admin.get("/").status == 200
        idlers = [held.enter_context(admin.connect()) for _ in range(1024)]
        assert admin.call("DaemonService/GetCaller")["owner"] == "admin"
        assert is_closed(slow) and is_closed(idlers[0])
        idlers[-1].sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert response_on(idlers[-1]).status == 200


def test_one_caller_cannot_take_every_connection(daemon, admin):
    viewer = Http.of(daemon, "viewer")
    streams = [viewer.stream("PoolService/WatchStats") for _ in range(256)]
    failure = refused(lambda: viewer.call("DaemonService/GetCaller"))
    assert failure.reason == "AT_LIMIT" and "256 calls open over HTTP" in failure.message
    assert admin.call("DaemonService/GetCaller")["owner"] == "admin"
    streams.pop()
    daemon.await_open_calls(255)
    assert viewer.call("DaemonService/GetCaller")["owner"] == "viewer"


def test_an_address_that_is_taken_is_named(prepare):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = prepare(f'http.listen = "{address}"')
        assert daemon.launch().wait(PATIENCE) != 0
    assert f"cannot listen on {address}" in daemon.log()
