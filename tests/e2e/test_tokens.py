"""Tokens that expire, their last use, and the node role."""

from datetime import datetime, timedelta, timezone

import grpc
import pytest

from api import daemon_service, echo, error, refusal
from harness import eventually
from test_access import METHODS, remote, serve  # noqa: F401


def listed(remote):
    tokens = remote.daemon.api().daemon.ListTokens(daemon_service.ListTokensRequest()).tokens
    return {token.name: token for token in tokens}


def create(remote, **fields):
    request = daemon_service.CreateTokenRequest(token={"name": "app", "role": "ROLE_SUBMITTER", **fields})
    return remote.daemon.api().daemon.CreateToken(request)


def test_a_node_token_can_call_nothing_else(remote):
    channel = remote.api(remote.token("rack", "node", "--pool", "other")).channel
    for service, methods in METHODS.items():
        for method in (method for method, role in methods.items() if role != "node"):
            code, why = refusal(lambda: list(channel.stream_stream(f"/{service}/{method}")(iter([b""]))))
            assert code == grpc.StatusCode.PERMISSION_DENIED and "the token rack has node" in why.message, method
    assert remote.daemon.ctl("token", "list").out.splitlines()[1].split()[:3] == ["rack", "node", "no"]


def test_a_node_token_cannot_allow_commands(daemon):
    refused = daemon.ctl("token", "create", "rack", "--role", "node", "--allow-commands", status=2)
    assert "cannot be allowed commands" in refused.err


def test_expiry_ends_open_calls_and_outlives_the_server(remote):
    task = remote.daemon.submit("--handler", "echo", "--delay", "1h")
    lasting = remote.token("lasting", "viewer", "--expires", "90d")
    brief = remote.token("brief", "viewer", "--expires", "2s")
    _, why = refusal(lambda: next(remote.api(brief).open_wait(task)))
    assert why.reason == error.ERROR_REASON_BAD_TOKEN and "the token brief expired at 20" in why.message
    assert datetime.now(timezone.utc).timestamp() >= listed(remote)["brief"].expire_time.seconds

    remote.daemon.ctl("restart")
    assert "expired" in remote.ctl(brief, "stats", status=6).err
    remote.ctl(lasting, "stats")
    token = listed(remote)["lasting"]
    lifetime = token.expire_time.ToDatetime() - token.create_time.ToDatetime()
    assert timedelta(days=89) < lifetime <= timedelta(days=90)
    rows = remote.daemon.ctl("token", "list").out.splitlines()
    assert ["expired" in row for row in rows] == [False, True, False]


@pytest.mark.parametrize("time", [{"seconds": 1}, {"seconds": -2**62}, {"seconds": 2**62},
                                  {"seconds": 4_000_000_000, "nanos": -1}])
def test_an_impossible_expiry_is_refused(remote, time):
    assert "expire_time must be in the future" in refusal(lambda: create(remote, expire_time=time))[1].message


def test_a_bad_lifetime_is_refused(daemon):
    for lifetime in ("0s", "-1h", "soon"):
        assert "--expires" in daemon.ctl("token", "create", "a", "--role", "viewer", f"--expires={lifetime}", status=2).err


def test_the_last_use_is_shown_and_stored_sparingly(remote):
    secret = create(remote, last_use_time={"seconds": 5}).secret
    assert remote.daemon.ctl("token", "list").out.split()[-2:] == ["never", "never"]

    def use():
        remote.api(secret).submit(echo())  # Its commit is no earlier than that of the use.
        return listed(remote)["app"].last_use_time.ToNanoseconds()

    first, second = use(), use()
    assert listed(remote)["app"].create_time.ToNanoseconds() < first < second
    assert remote.daemon.ctl("token", "list").out.split()[-1] != "never"
    remote.daemon.kill_server()
    eventually(lambda: remote.daemon.ctl("health", status=None).returncode == 0)
    stored = listed(remote)["app"].last_use_time.ToNanoseconds()
    assert stored == (first if second - first < 60e9 else second)


def test_a_pool_takes_tasks_for_later_nodes_while_it_has_a_node_token(remote):
    def is_taken(pool="other"):
        return remote.daemon.ctl("submit", "--pool", pool, "--resource", "fpgas=1", "--", "true", status=None).returncode == 0

    assert not is_taken()
    remote.token("rack", "node", "--pool", "other")
    assert is_taken() and not is_taken("default")
    remote.daemon.ctl("restart")
    assert is_taken()
    remote.token("brief", "node", "--pool", "other", "--expires", "1s")
    remote.daemon.ctl("token", "revoke", "rack")
    eventually(lambda: not is_taken())
