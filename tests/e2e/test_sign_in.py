"""poolctl console, and the tokens that its codes buy."""

import os
import re
import signal
import socket
import stat
from pathlib import Path

import pytest

from api import daemon_service
from clock import Clock
from harness import CAP, eventually, is_alive, threads_named
from http_api import CONFIG, Http, refused
from poold import Client
from poold.v1.console_service_pb2 import OpenConsoleRequest


def link_of(daemon, *options):
    return daemon.ctl(*options, "console", "--print").out.strip()


def is_signed_out(page):
    return refused(lambda: page.call("DaemonService/GetCaller")).code == "unauthenticated"


def test_no_port_is_open_until_the_console_is(daemon):
    def has_thread():
        return bool(threads_named(daemon.server_pid(), "http"))

    assert (daemon.json("health")["http_listen"], has_thread()) == ("", False)
    link = link_of(daemon)
    address = daemon.json("health")["http_listen"]
    assert address.startswith("127.0.0.1:") and re.fullmatch(f"http://{address}/#code=[0-9a-f]{{64}}", link)
    assert is_signed_out(Http(address)) and has_thread()

    page = Http.signed_in(link)
    assert page.call("DaemonService/GetCaller")["role"] == "ROLE_ADMIN"
    assert page.submit({"command": {"shell": "true"}}, waitForResult=True)["state"] == "TASK_STATE_SUCCEEDED"
    assert "has been used" in refused(lambda: Http.signed_in(link)).message
    eventually(lambda: "refused a sign-in from 127.0.0.1" in daemon.log())
    assert refused(lambda: page.call("ConsoleService/OpenConsole")).code == "permission_denied"
    kept = daemon.log().encode() + (daemon.state / "sign-ins").read_bytes()
    assert page.token.encode() not in kept and link[-64:].encode() not in kept


def test_the_browser_gets_a_private_file_and_not_the_code(daemon, folder):
    (folder / "browser").write_text('echo "$@" > seen')
    printed = daemon.ctl("console", env={"BROWSER": "sh browser --new-tab"}).out
    eventually(lambda: (folder / "seen").exists() and (folder / "seen").read_text())
    flag, file = (folder / "seen").read_text().split()
    assert (flag, stat.S_IMODE(os.stat(file).st_mode)) == ("--new-tab", 0o600) and "code" not in printed
    assert Http.signed_in(re.search('0;url=(.*?)"', Path(file).read_text())[1]).call("TaskService/ListTasks") == {}

    without = daemon.ctl("console", env={"BROWSER": "no-such-browser"})
    assert "no browser" in without.err and Http.signed_in(without.out).token


def test_a_python_program_can_make_a_link(daemon):
    with Client(daemon.address) as client:
        assert client.call(daemon_service.GetCallerRequest()).role == daemon_service.ROLE_ADMIN
        assert Http.signed_in(client.call(OpenConsoleRequest()).url).call("TaskService/ListTasks") == {}


def test_a_sign_in_is_its_token_and_ends_with_it(daemon, folder):
    create = ["token", "create", "app", "--role", "submitter", "--pool", "default", "--expires", "1h"]
    token = daemon.ctl(*create).out.strip()
    (folder / "token").write_text(token)
    page = Http.signed_in(link_of(daemon, "--token-file", "token"))
    caller = page.call("DaemonService/GetCaller")
    assert Http(page.address, token).call("DaemonService/GetCaller") == caller
    assert caller.pop("expireTime") and caller == {"owner": "app", "role": "ROLE_SUBMITTER", "pools": ["default"]}
    daemon.ctl("--token-file", "token", "logs", page.submit({"call": {"handler": "echo"}})["id"])
    assert refused(lambda: page.submit({"command": {"shell": "true"}})).code == "permission_denied"
    assert "[http]" in refused(lambda: Http(page.address, token).call("ConsoleService/OpenConsole")).message

    stream = page.stream("PoolService/WatchStats")
    daemon.ctl("token", "revoke", "app")
    daemon.ctl(*create)
    assert refused(lambda: list(stream)).code == "unauthenticated" and is_signed_out(page)


def test_signing_out_ends_that_sign_in_for_good(daemon):
    page, other = (Http.signed_in(link_of(daemon)) for _ in range(2))
    stream = page.stream("PoolService/WatchStats")
    page.call("ConsoleService/SignOut")
    assert "signed out" in refused(lambda: list(stream)).message
    daemon.kill_server()
    daemon.ctl("health")
    assert other.call("DaemonService/GetCaller") and is_signed_out(page)


@pytest.mark.parametrize("config", ["", CONFIG], ids=["on demand", "configured"])
def test_a_page_outlasts_the_server_but_not_the_daemon(start, config):
    daemon = start(config)
    page = Http.signed_in(link_of(daemon))
    for replace in (daemon.kill_server, lambda: daemon.ctl("restart")):
        replace()
        assert daemon.json("health")["http_listen"] == page.address
        assert page.call("DaemonService/GetCaller")["role"] == "ROLE_ADMIN"
    daemon.stop()
    daemon.configure(config and f'http.listen = "{page.address}"')
    daemon.start()
    assert is_signed_out(page) if config else daemon.json("health")["http_listen"] == ""


def test_the_consoles_port_can_be_made_a_fixed_one_by_a_restart(daemon):
    page = Http.signed_in(link_of(daemon))
    daemon.configure(f'http.listen = "{page.address}"')
    daemon.ctl("restart")
    assert page.call("DaemonService/GetHealth")["httpListen"] == page.address


def take_port_between_servers(daemon, address):
    server = daemon.server_pid()
    os.kill(daemon.process.pid, signal.SIGSTOP)
    try:
        os.kill(server, signal.SIGKILL)
        eventually(lambda: not is_alive(server) and len(os.listdir(f"/proc/{server}/task")) == 1)
        return socket.create_server(("127.0.0.1", int(address.split(":")[1])))
    finally:
        os.kill(daemon.process.pid, signal.SIGCONT)


def test_sign_ins_end_if_another_program_has_taken_the_port(daemon):
    page = Http.signed_in(link_of(daemon))
    with take_port_between_servers(daemon, page.address):
        assert is_signed_out(Http(Http.signed_in(link_of(daemon)).address, page.token))


def test_sign_ins_end_if_another_program_has_had_a_fixed_port_for_a_while(start):
    daemon = start(CONFIG)
    address = daemon.json("health")["http_listen"]
    daemon.stop()
    daemon.configure(f'http.listen = "{address}"')
    page = Http.signed_in(link_of(daemon.start()))
    with take_port_between_servers(daemon, address):
        eventually(lambda: f"cannot listen on {address}" in daemon.log())
    assert daemon.json("health")["http_listen"] == address and is_signed_out(page)


@pytest.mark.unsanitized
def test_codes_and_sign_ins_expire(start, folder):
    clock = Clock(folder, "2030-01-01T00:00:00")
    daemon = start(env=clock.env)
    page, late = Http.signed_in(link_of(daemon)), link_of(daemon)
    assert page.call("DaemonService/GetCaller")["expireTime"].startswith("2030-01-02T00:0")
    stream = page.stream("PoolService/WatchStats")
    clock.set("2030-01-01T00:03:00")
    assert "expired" in refused(lambda: Http.signed_in(late)).message
    clock.set("2030-01-02T00:03:00")
    assert is_signed_out(page)
    Http.signed_in(link_of(daemon))  # It looks at the clock now, and otherwise each minute.
    assert "expired" in refused(lambda: list(stream)).message


def test_a_callers_oldest_code_and_sign_in_give_way(start):
    daemon = start(CONFIG, launcher=CAP)
    viewer, others = Http.of(daemon, "viewer"), Http.signed_in(link_of(daemon))
    links = [viewer.call("ConsoleService/OpenConsole")["url"] for _ in range(33)]
    assert refused(lambda: Http.signed_in(links[0])).code == "unauthenticated"
    pages = [Http.signed_in(link) for link in links[1:]]
    Http.signed_in(viewer.call("ConsoleService/OpenConsole")["url"])
    assert is_signed_out(pages[0]) and all(page.call("DaemonService/GetCaller") for page in (pages[1], others))


@pytest.mark.skipif("POOLD_SLOW_TESTS" not in os.environ, reason="signs in 4,096 times; set POOLD_SLOW_TESTS")
def test_a_new_caller_is_refused_when_the_console_has_the_most_sign_ins(start):
    def sign_in(caller):
        return Http.signed_in(caller.call("ConsoleService/OpenConsole")["url"])

    daemon = start(CONFIG, launcher=CAP)
    newcomer, *callers = (Http.of(daemon, "viewer", name=f"viewer{number}") for number in range(129))
    pages = [sign_in(caller) for caller in callers for _ in range(32)]
    failure = refused(lambda: sign_in(newcomer))
    assert failure.reason == "AT_LIMIT" and "4096 sign-ins" in failure.message
    assert sign_in(callers[0]).call("DaemonService/GetCaller") and is_signed_out(pages[0])
    pages[-1].call("ConsoleService/SignOut")
    assert sign_in(newcomer).call("DaemonService/GetCaller")["owner"] == "viewer0"
