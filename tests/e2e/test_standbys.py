"""Servers that share a database, while nothing fails: one leads, and the others stand by."""

from urllib.request import ProxyHandler, build_opener

import grpc
import pytest

from api import Api, echo, error, health, refusal
from harness import PATIENCE, eventually, needs_root
from http_api import CONFIG, Http, refused
from local_users import machine  # noqa: F401
from postgres import PASSWORD, database, shared_cluster, url_of  # noqa: F401
from servers import new_fleet  # noqa: F401
from test_access import METHODS, ROLES
from test_http import CLIENT_STREAMS, SERVER_STREAMS


@pytest.fixture
def fleet(database, new_fleet):
    return new_fleet(shared_cluster().url(database), leader_timeout="5s")


def api_of(server, token, certificate):
    return Api(grpc.secure_channel(server.tcp_address, grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(certificate.read_bytes()), grpc.access_token_call_credentials(token))))


def test_a_lone_server_keeps_its_work_in_the_database(fleet, gate):
    a = fleet.add_server("a", works=True)
    task = a.running(f"echo one; {gate.wait}; echo two", "--retries", 1)
    a.ctl("restart")
    a.kill_server()
    gate.open()
    assert len(a.wait(task)["attempts"]) == 1
    assert "standing by" not in a.log(), "a restarted server has to wait for its own lease"
    a.stop()
    assert not (a.state / "poold.db").exists()

    b = fleet.add_server("b")
    assert "standing by" not in b.log(), "a server that stopped has kept the lease"
    assert b.logs(task) == fleet.logs(task) == "one\ntwo\n"
    assert PASSWORD not in a.log() + str(b.health())


def test_two_servers_start_at_once_on_an_empty_database(fleet, database):
    servers = [fleet.prepare_server(name) for name in "ab"]
    for server in servers:
        server.launch()
    leader, standby = sorted((server.await_role() for server in servers), key=lambda server: not server.leads())
    assert leader.leads() and standby.health()["standby"]
    assert shared_cluster().sql("SELECT term FROM poold.lease", database) == "1"
    assert leader.certificate.read_text() == standby.certificate.read_text()


def test_a_standby_names_the_leader(fleet):
    a, b = fleet.add_server("a"), fleet.add_server("b", "--advertise", "b.example:7433")
    report = b.json("health", status=1)
    assert (report["status"], report["standby"], report["leader"]) == ("NOT_SERVING", True, a.tcp_address)
    assert a.tcp_address in b.ctl("list", status=5).err

    # With a token that is brand new, and the other server's copy of the certificate.
    api = api_of(b, a.token("viewer", "viewer"), a.certificate)
    check = api.channel.unary_unary("/grpc.health.v1.Health/Check", response_deserializer=health.HealthCheckResponse.FromString)
    watch = api.channel.unary_stream("/grpc.health.v1.Health/Watch", response_deserializer=health.HealthCheckResponse.FromString)
    assert check(b"").status == next(watch(b"")).status == health.HealthCheckResponse.NOT_SERVING
    code, details = refusal(lambda: api.submit(echo()))
    assert (code, details.reason, details.leader) == (grpc.StatusCode.UNAVAILABLE, error.ERROR_REASON_NOT_LEADER, a.tcp_address)


def test_a_standby_names_the_leader_over_http(fleet):
    a, b = (fleet.add_server(name, config="http.listen = '127.0.0.1:0'") for name in "ab")
    http = Http(b.health()["http_listen"], a.token("viewer", "viewer"))
    assert http.call("DaemonService/GetHealth")["standby"]
    assert http.get("/").status == 200
    page = Http(http.address, Http.signed_in(a.ctl("console", "--print").out).token)
    for call in (lambda: http.call("TaskService/ListTasks"), lambda: list(http.stream("PoolService/WatchStats")),
                 lambda: page.call("DaemonService/GetHealth"), lambda: Http(http.address).call("ConsoleService/SignIn")):
        failure = refused(call)
        assert (failure.code, failure.reason, failure.detail.leader) == ("unavailable", "NOT_LEADER", a.tcp_address)


def test_the_metrics_and_the_list_of_nodes_show_a_standby(fleet):
    a, b = (fleet.add_server(name, config="metrics.listen = '127.0.0.1:0'", works=True) for name in "ab")
    for server, value in ((a, 1), (b, 0)):
        page = build_opener(ProxyHandler({})).open(f"http://{server.health()['metrics_listen']}/metrics").read().decode()
        assert f"\npoold_leading {value}\n" in page
    eventually(lambda: [fleet.node_state(name) for name in "ab"] == ["READY", "DRAINED"])


def test_a_standby_checks_tokens_and_roles(fleet):
    a, b = fleet.add_server("a"), fleet.add_server("b")
    as_ = lambda token, *verb: fleet.ctl("--addr", b.tcp_address, *verb, env={"POOLD_TOKEN": token}, status=None)  # noqa: E731
    viewer = a.token("viewer", "viewer")
    assert as_(viewer, "health").returncode == 1
    assert "admin" in as_(viewer, "restart").err and "admin" in as_(a.token("some", "admin", "--pool", "x"), "reload").err
    assert "only join" in as_(a.token("node", "node"), "health").err
    assert "unknown" in as_("poold_wrong", "health").err and "needed" in as_("", "health").err
    a.ctl("token", "revoke", "viewer")
    eventually(lambda: "revoked" in as_(viewer, "health").err)

    before = b.server_pid()
    fleet.ctl("--addr", b.tcp_address, "restart")
    assert b.server_pid() != before and a.leads()


def test_every_method_with_every_role_on_a_standby(fleet):
    a, b = fleet.add_server("a"), fleet.add_server("b", config=CONFIG)
    # What each method about the standby itself needs. The leader answers for all the others.
    its_own = {"GetHealth": ROLES, "Check": ROLES, "Watch": ROLES, "Reload": ["admin"], "Restart": ["admin"]}
    for role in ["forged", "node", *ROLES]:
        token = role if role == "forged" else a.token(f"a-{role}", role)
        channel, http = api_of(b, token, b.certificate).channel, Http(b.health()["http_listen"], token)
        for service, methods in METHODS.items():
            for method in methods:
                if role in its_own.get(method, []):
                    continue  # It would be carried out.
                send = http.stream if method in SERVER_STREAMS | CLIENT_STREAMS else http.call
                why = refusal(lambda: list(channel.stream_stream(f"/{service}/{method}")(iter([b""]))))[1]
                expected = "NOT_LEADER" if method not in its_own else "BAD_TOKEN" if role == "forged" else "NOT_PERMITTED"
                assert error.ErrorReason.Name(why.reason) == f"ERROR_REASON_{expected}", (role, method)
                assert refused(lambda: list(send(f"{service}/{method}", b""))).reason == expected, (role, method)


@needs_root
def test_a_local_user_cannot_restart_a_standby(machine, fleet):
    a = fleet.add_server("a")
    b = fleet.prepare_server("b", config=machine.config())
    b.argv[:0] = machine.launcher
    server = b.start().server_pid()
    assert a.tcp_address in machine.alice.ctl("health", status=1).stdout
    for verb in ("restart", "reload"):
        assert "needs an admin" in machine.alice.refusal(verb)
    assert b.server_pid() == server


def test_clients_and_nodes_find_the_leader_from_a_standby(fleet):
    a, b = fleet.add_server("a"), fleet.add_server("b")
    fleet.add_node("n", address=b.tcp_address)
    for addresses in (b.tcp_address, f"{b.tcp_address},{a.tcp_address}"):
        assert fleet.ctl("--addr", addresses, "run", "--", "printenv", "POOLD_NODE").out == "n\n"
        fleet.ctl("--addr", addresses, "pool", "create", f"p{len(addresses)}")
    assert fleet.json("--addr", addresses, "health")["server_pid"] == a.server_pid()
    assert fleet.json("--addr", b.tcp_address, "health", status=1)["server_pid"] == b.server_pid()


def test_a_new_client_outlasts_servers_that_drop_it_as_they_change_roles(fleet):
    proxies = [fleet.add_server(name).proxy(drops=2) for name in "ab"]
    assert fleet.ctl("--addr", ",".join(proxy.address for proxy in proxies), "submit", "--", "true").out == "1\n"


def test_a_standby_whose_file_differs_says_so_and_rewrites_nothing(fleet):
    a = fleet.add_server("a", config="[pools.kept]\ncore = 3\nhandlers_only = true\n[handlers.h]\nworker = ['true']")
    b = fleet.add_server("b", config="[pools.default]\nqueue = 1\n[retention]\nmax_tasks = 1")
    differs, lacks = b.health()["warnings"]
    assert "[pools.default], [pools.kept], [retention]" in differs and "handler h" in lacks
    before = [(pool["name"], pool["config"], pool["handlers_only"]) for pool in fleet.json("stats")["pools"]]

    a.stop()
    eventually(b.leads)
    b.ctl("restart")
    assert [(pool["name"], pool["config"], pool["handlers_only"]) for pool in fleet.json("stats")["pools"]] == before
    assert b.health()["warnings"] == [differs, lacks]

    fleet.ctl("reload")
    assert [pool["name"] for pool in fleet.json("stats")["pools"]] == ["default"] and not b.health()["warnings"]
    assert "[pools.kept]" in a.start().health()["warnings"][0]
    a.configure(b.config.read_text())
    assert "reload the leader" in a.ctl("reload").err
    eventually(lambda: a.health().get("leader") and not a.health()["warnings"])


def test_a_lone_servers_changed_file_counts_at_its_next_start(fleet):
    a = fleet.add_server("a", config="[pools.p]\ncore = 1")
    a.stop()
    a.configure("[pools.p]\ncore = 2")
    assert a.start().pool("p")["config"]["core"] == 2 and not a.health()["warnings"]


def test_a_name_belongs_to_one_server(database, new_fleet):
    fleet = new_fleet(shared_cluster().url(database), leader_timeout="1s")
    a = fleet.add_server("a", works=True)
    twin = fleet.prepare_server("twin", works=True)
    twin.argv[twin.argv.index("twin")] = "a"
    assert twin.launch().wait(PATIENCE) == 1 and "the name a is taken by another server" in twin.log()
    eventually(a.leads)


@pytest.mark.parametrize("flags, status, says", [
    (["--store", "mysql://x"], 2, "starts with postgresql://"),
    (["--store", f"postgresql://u:{PASSWORD}@x@127.0.0.1/db"], 2, "malformed"),
    (["--advertise", "x:1"], 2, "need --store"),
    (["--store", "URL", "--advertise", "0.0.0.0:1"], 2, "other machines can dial"),
    (["--store", "URL", "--leader-timeout", "10ms"], 2, "from 1s to 1h"),
    (["--store", "WRONG"], 1, "password authentication failed"),
    (["--store", "NOWHERE"], 1, "No such file or directory"),
])
def test_a_first_start_that_cannot_succeed_says_why(prepare, folder, flags, status, says):
    urls = {"URL": shared_cluster().url("none"), "WRONG": url_of("postgres", shared_cluster().address, password=PASSWORD + "x"),
            "NOWHERE": f"postgresql://u:{PASSWORD}@/db?host={folder}"}
    daemon = prepare("", *(urls.get(flag, flag) for flag in flags))
    assert daemon.launch().wait(PATIENCE) == status
    assert says in daemon.log() and PASSWORD not in daemon.log()


def test_an_embedded_store_is_not_mixed_with_a_shared_one(database, start):
    daemon = start()
    daemon.configure(f"store = '{shared_cluster().url(database)}'")
    assert "holds an embedded store" in daemon.ctl("restart", status=2).err
