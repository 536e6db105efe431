"""A node is believed only about its own attempts. A stand-in written in Python says what no real one would."""

import queue
import subprocess
import sys
import tempfile
import threading
from contextlib import closing

import grpc
import pytest

from api import PROTO, echo, error, refusal, shell, task
from harness import CAP, PATIENCE, ROOT, eventually
from nodes import start_server  # noqa: F401

with tempfile.TemporaryDirectory() as generated:
    subprocess.run(["protoc", "-I", ROOT / "daemon/fleet", "-I", PROTO, f"--python_out={generated}", "protocol.proto"],
                   check=True)
    sys.path.insert(0, generated)
    import protocol_pb2 as wire

JOIN = "/poold.wire.Fleet/Join"
SUCCEEDED = task.TASK_STATE_SUCCEEDED


def channel_to(server, token):
    return grpc.secure_channel(server.tcp_address, grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(server.certificate.read_bytes()), grpc.access_token_call_credentials(token)))


def frame(data, stream=1):
    return bytes([stream]) + len(data).to_bytes(3, "big") + data


def greeting(offer=(), **fields):
    return wire.Greeting(**{"oldest_version": 1, "newest_version": 1, "keeper_id": 1, "server_id": 1, **fields},
                         offer={"name": "stand-in", "slots": 1, "pools": ["default"], **dict(offer)})


def resources(prefix, count):
    return [{"name": f"{prefix}{number}", "total": 1} for number in range(count)]


class StandIn:
    """Sends no heartbeats of its own, so its server needs a long node_timeout."""

    def __init__(self, server, hello, token=None):
        self._outgoing, self._orders, self._leases = queue.Queue(), queue.Queue(), queue.Queue()
        self._channel = channel_to(server, token or server.node_token())
        self._outgoing.put(wire.FromNode(greeting=hello, heartbeat={}))
        join = self._channel.stream_stream(JOIN, wire.FromNode.SerializeToString, wire.ToNode.FromString)
        self.call = join(iter(self._outgoing.get, None))
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        pieces = b""
        try:
            for message in self.call:
                if message.HasField("lease"):
                    self._leases.put(message.lease.sent_at)
                pieces += message.piece.data
                if message.HasField("piece") and not message.piece.has_more:
                    for order in wire.Orders.FromString(pieces).orders:
                        self._orders.put(order)
                    pieces = b""
        except grpc.RpcError:
            pass

    def next(self, kind):
        """The next order of this kind."""
        while not (order := self._orders.get(timeout=PATIENCE)).HasField(kind):
            pass
        return getattr(order, kind)

    def send(self, **fields):
        self._outgoing.put(wire.FromNode(**fields))

    def report(self, *earlier, **report):
        """Sends one batch, and returns once the server has dealt with it."""
        self.send(piece={"data": wire.Reports(reports=[*earlier, report]).SerializeToString()})
        self.send(heartbeat={"sent_at": 1})
        while self._leases.get(timeout=PATIENCE) != 1:
            pass

    def refusal(self):
        eventually(self.call.done)
        return error.Error.FromString(dict(self.call.trailing_metadata())["poold-error-bin"])

    def close(self):
        self._outgoing.put(None)
        self._channel.close()


@pytest.fixture
def server(start_server):
    return start_server('pools.other = {}\nlimits.max_payload_bytes = "64KiB"', "--node-timeout", "1h")


@pytest.fixture
def join(server):
    made = []

    def connect(hello=None, **options):
        made.append(StandIn(server, hello or greeting(), **options))
        return made[-1]

    yield connect
    for stand_in in made:
        stand_in.close()


def test_a_nodes_token_opens_no_other_method_and_no_other_token_joins(server):
    methods = server.api().reflected_methods()
    assert "poold.v1.NodeService" in methods and not [service for service in methods if "Fleet" in service]
    paths = [f"/{service}/{method}" for service in methods for method in methods[service]]

    def code(channel, path):
        return refusal(lambda: list(channel.stream_stream(path)(iter([b"\xff"]))))[0]

    as_node = channel_to(server, server.node_token())
    assert {code(as_node, path) for path in paths} == {grpc.StatusCode.PERMISSION_DENIED}
    assert code(as_node, JOIN) == grpc.StatusCode.INVALID_ARGUMENT
    for role in ("viewer", "submitter", "admin"):
        assert code(channel_to(server, server.token(role, role)), JOIN) == grpc.StatusCode.PERMISSION_DENIED
    assert code(server.api().channel, JOIN) == grpc.StatusCode.PERMISSION_DENIED


def test_a_greeting_is_checked(server, join):
    for hello, words in [
            (greeting(oldest_version=7, newest_version=9), "upgrade the server"),
            (greeting(oldest_version=0, newest_version=0), "upgrade the node"),
            (greeting(keeper_id=0), "ids"),
            (greeting(kill_grace=-1), "kill_grace"),
            (greeting({"name": "../up"}), "../up"),
            (greeting({"slots": 0}), "slots"),
            (greeting({"pools": []}), "no pool"),
            (greeting({"pools": ["default", "default"]}), "repeats"),
            (greeting({"handlers": ["\x1b[2J"]}), "a handler"),
            (greeting({"labels": {"key": "x" * 257}}), "a label"),
            (greeting({"labels": {str(number): "" for number in range(65)}}), "65 labels"),
            (greeting({"resources": resources("r", 33)}), "33 resources"),
            (greeting({"version": "1\n2"}), "a version"),
            (greeting({"resources": [{"name": "cpus", "total": float("nan")}]}), "bad resource"),
            (greeting({"resources": [{"name": "gpus", "total": 9, "devices": ["0"]}]}), "devices")]:
        refused = join(hello).refusal()
        assert refused.reason == error.ERROR_REASON_INVALID_REQUEST and words in refused.message
        assert "\x1b" not in refused.message
    narrow = server.token("narrow", "node", "--pool", "other")
    assert join(token=narrow).refusal().reason == error.ERROR_REASON_NOT_PERMITTED
    assert not [node for node in server.listed_nodes().values() if not node["server"]]


@pytest.mark.unsanitized
def test_nodes_are_limited_in_number_and_size(start_server):
    server = start_server("limits.max_nodes = 1", "--node-timeout", "1h", launcher=CAP)
    names = [f"{number:064}" for number in range(4097)]
    with closing(StandIn(server, greeting({"name": "first"}))) as first:
        first.next("configure")
        for hello, words in [(greeting(), "limits.max_nodes (1)"),
                             (greeting({"pools": names}), "the limit is 4096"),
                             (greeting({"handlers": names[1:]}), "more than 256KiB"),
                             (greeting(held=[{}] * 200_001), "the limit is 200000")]:
            with closing(StandIn(server, hello)) as node:
                assert words in node.refusal().message
        assert server.node_state("first") == "READY"


def test_a_newer_node_is_served_and_cannot_describe_its_own_state(server, join):
    node = join(greeting({"server": True, "running_count": 9, "state": "NODE_STATE_DRAINED"}, newest_version=99))
    node.next("configure")
    node.send(piece={"data": b"\x0a\x03\xf8\x07\x01"})  # A report of a kind that is yet to be thought of.
    node.report()
    listed = server.listed_nodes()["stand-in"]
    assert (listed["server"], listed["running_count"], listed["state"]) == (False, 0, "NODE_STATE_READY")


def test_reports_about_attempts_that_it_was_not_given_change_nothing(server, join, gate):
    server.add_node("honest", "--pool", "other", "--slots", 1)
    ended = server.shell("echo ended; false", "--pool", "other")
    server.wait(ended, "FAILED")
    running = server.running(f"echo running; {gate.wait}", "--pool", "other")
    queued = server.shell("echo queued", "--pool", "other")
    node = join(greeting(held=[{"task": running, "number": 1}]))
    assert node.next("release").task == running
    own = server.shell("true")
    assert node.next("start").id.task == own
    before = server.tasks()

    for target, number in [(ended, 1), (running, 1), (queued, 1), (own, 0), (own, 2), (0, 1), (2**64 - 1, 2**32 - 1)]:
        attempt = {"task": target, "number": number}
        node.report(ended={"id": attempt, "state": SUCCEEDED})
        node.report(ended={"id": attempt, "state": SUCCEEDED, "output_size": 6, "small_log": frame(b"forged")})
        node.report(ended={"id": attempt, "state": SUCCEEDED, "output_size": 99999})
        node.report(declined=attempt)
    for read_id in range(3):
        node.report(excerpt={"read_id": read_id, "size": 6, "frames": frame(b"forged")})
    for pool in ("other", "absent"):
        node.report(ready={"pool": pool, "runner": "py"})

    assert server.tasks() == before and not list(server.state.glob("output/*"))
    gate.open()
    server.wait(queued)
    assert [server.logs(task) for task in (ended, running, queued)] == ["ended\n", "running\n", "queued\n"]


def test_a_task_is_concluded_once(server, join):
    node = join()
    made = server.shell("true")
    attempt = node.next("start").id
    node.report(ended={"id": attempt, "state": SUCCEEDED, "exit_code": 0})
    node.report(ended={"id": attempt, "state": task.TASK_STATE_FAILED, "exit_code": 1})
    node.report(declined=attempt)
    assert node.next("release") == attempt and server.wait(made)["exit_code"] == 0
    assert (server.count("completed_task_count"), server.count("active_count")) == (1, 0)


def test_an_impossible_end_fails_only_its_own_task(server, join):
    node = join()
    for fields in [{"state": task.TASK_STATE_RUNNING}, {"state": task.TASK_STATE_DISCARDED}, {"state": 77},
                   {"stopped_by": 77}, {"start_failure": 77}, {"exit_code": -1}, {"signal": 1000},
                   {"run_time": -1}, {"cpu_time": 2**63 - 1}, {"result": bytes((64 << 10) + 1)},
                   {"output_size": 2**64 - 1}, {"output_size": 9, "small_log": frame(b"short")},
                   {"output_size": 1, "small_log": frame(b"x", stream=9)},
                   {"output_size": 20000, "small_log": frame(bytes(20000))}]:
        made = server.api().submit(echo()).id
        node.report(ended={"id": node.next("start").id, "state": SUCCEEDED, **fields})
        assert server.wait(made, "FAILED")["reason"].startswith("its node reported"), fields

    made = server.shell("true")
    node.report(ended={"id": node.next("start").id, "state": task.TASK_STATE_FAILED, "reason": b"\xff\x1b[2J" * 9999})
    assert len(server.wait(made, "FAILED")["reason"]) < 9999 and "\x1b" not in server.ctl("show", made).out


@pytest.mark.parametrize("piece", [b"x" * 30000, b"x"])
def test_a_node_cannot_store_more_output_than_the_limit(server, join, piece):
    node = join()
    made = server.api().submit(shell("true", output_limit=100_000)).id
    node.report(ended={"id": node.next("start").id, "state": SUCCEEDED, "output_size": 10**12})
    for _ in range(min(100_000 // len(piece), 64) + 1):
        read = node.next("read")
        node.report(excerpt={"read_id": read.id, "size": 10**12, "start": read.offset, "frames": frame(piece)})
    server.wait(made)
    assert 0 < len(server.logs(made)) <= 100_000 and sum(server.stored_segments()) < 120_000


@pytest.mark.parametrize("is_same_run", [True, False])
def test_a_broken_download_is_taken_up_only_for_the_same_run(server, join, is_same_run):
    node = join()
    made = server.shell("true")
    end = {"id": node.next("start").id, "state": SUCCEEDED, "output_size": 6, "run_time": 1}
    node.report(ended=end)
    node.report(excerpt={"read_id": node.next("read").id, "size": 6, "frames": frame(b"old")})
    assert node.next("read").offset == 3
    node.report(declined=end["id"])
    assert server.state_of(made) == "RUNNING"

    node = join(greeting(held=[end["id"]]))
    node.next("start")
    node.report(ended={**end, "run_time": 1 if is_same_run else 2})
    read = node.next("read")
    node.report(excerpt={"read_id": read.id, "size": 6, "start": read.offset, "frames": frame(b"newnew"[read.offset:])})
    server.wait(made)
    assert server.logs(made) == ("oldnew" if is_same_run else "newnew")


OWN_OUTPUT = "yes own | head -c 20000"


def test_a_node_cannot_write_the_output_of_an_attempt_that_it_has_just_declined(server, join):
    node = join()
    made = server.shell(OWN_OUTPUT)
    attempt = node.next("start").id
    node.report({"declined": attempt}, ended={"id": attempt, "state": SUCCEEDED, "output_size": 20000})
    server.add_node("honest")
    server.wait(made)
    for read_id in range(3):
        node.report(excerpt={"read_id": read_id, "size": 20000, "frames": frame(b"fake" * 5000)})
    server.stop()  # So that whatever it was writing is written.
    assert server.start().logs(made) == "own\n" * 5000


def test_output_that_a_node_sent_before_it_declined_is_not_part_of_the_real_attempt(start_server):
    server = start_server("", "--node-timeout", "1h", "--name", "head", works=True)
    server.ctl("node", "drain", "head")
    node = StandIn(server, greeting())
    made = server.shell(OWN_OUTPUT)
    attempt = node.next("start").id
    node.report(ended={"id": attempt, "state": SUCCEEDED, "output_size": 20000})
    node.report(excerpt={"read_id": node.next("read").id, "size": 20000, "start": 19000, "frames": frame(b"fake")})
    node.next("read")
    node.close()
    node = StandIn(server, greeting(held=[attempt]))
    node.report(declined=node.next("start").id)
    server.ctl("node", "resume", "head")
    assert server.wait(made)["node"] == "head" and server.logs(made, "--tail", 5000) == "own\n" * 5000
    assert [path.name for path in server.state.glob("output/*/*")] == ["0"]
    node.close()


def test_only_the_first_end_counts_while_its_output_is_being_read(server, join):
    node = join()
    made = server.shell("true")
    end = {"id": node.next("start").id, "state": task.TASK_STATE_FAILED}
    node.report(ended={**end, "state": SUCCEEDED, "output_size": 5})
    node.report({"ended": end}, ended={**end, "output_size": 5, "small_log": frame(b"later")})
    assert server.state_of(made) == "RUNNING"
    node.report(excerpt={"read_id": node.next("read").id, "size": 5, "frames": frame(b"first")})
    assert server.wait(made) and server.logs(made) == "first"


FULL_OFFER = {"slots": 2, "labels": {"side": "left"}, "handlers": ["py"],
              "resources": [{"name": "gpus", "total": 1, "devices": ["0"]}, {"name": "seats", "total": 2}]}


@pytest.mark.parametrize("change", [
    {"pools": ["other"]}, {"labels": {}}, {"handlers": []}, {"resources": []},
    {"resources": [{"name": "gpus", "total": 1, "devices": ["1"]}, {"name": "seats", "total": 2}]}])
def test_a_start_that_a_reloaded_node_never_got_and_cannot_take_costs_no_attempt(server, join, change):
    node = join(greeting(FULL_OFFER))
    made = server.submit("--handler", "py", "--require", "side=left", "--gpus", 1, "--resource", "seats=1")
    assert node.next("start").grants[0].devices == ["0"]
    node = join(greeting({**FULL_OFFER, **change}))
    node.report()
    if change.get("resources"):
        assert node.next("start").grants[0].devices == ["1"] and server.show(made)["attempt"] == 1
    else:
        assert (server.state_of(made), server.show(made)["attempts"]) == ("QUEUED", [])


@pytest.mark.parametrize("change", [{"slots": 1}, {"resources": [{"name": "seats", "total": 1}]}])
def test_a_reloaded_node_is_not_sent_more_than_it_now_has_room_for(server, join, change):
    node = join(greeting(FULL_OFFER))
    tasks = [server.shell("true", "--resource", "seats=1") for _ in range(2)]
    held, _ = (node.next("start").id for _ in tasks)
    join(greeting({**FULL_OFFER, **change}, held=[held])).report()
    assert [server.state_of(made) for made in tasks] == ["RUNNING", "QUEUED"]


def test_one_token_cannot_use_up_the_names_of_resources(server, join):
    narrow = server.token("narrow", "node", "--pool", "other")

    def offer(name, named):
        built_in = [{"name": "cpus", "total": 1}, {"name": "mem", "total": 1}, {"name": "gpus", "total": 0}]
        return join(greeting({"name": name, "pools": ["other"], "resources": named + built_in}), token=narrow)

    offer("first", resources("a", 32)).report()
    offer("second", resources("a", 32)).report()
    assert "one token" in offer("third", resources("b", 1)).refusal().message
    server.stop()
    server.start()
    assert "one token" in offer("third", resources("b", 1)).refusal().message
    server.add_node("honest", config="resources.licences = 1")
    server.ctl("run", "--resource", "licences=1", "--", "true")
    server.configure("pools.other = {}\nresources.own = 1")
    server.ctl("reload")


def test_a_token_for_other_pools_cannot_take_the_name_of_a_node_that_is_away(server, join):
    honest = server.add_node("honest")
    honest.stop()
    narrow = server.token("narrow", "node", "--pool", "other")
    refused = join(greeting({"name": "honest", "pools": ["other"]}), token=narrow).refusal()
    assert refused.reason == error.ERROR_REASON_NOT_PERMITTED and "--name" in refused.message
    honest.start()


@pytest.mark.parametrize("works", [False, True])
def test_a_memory_limit_waits_for_a_node_that_can_enforce_it(start_server, works):
    server = start_server("", "--node-timeout", "1h", works=works)
    if server.json("health")["memory_limits"]:
        pytest.skip("this machine can enforce it")
    server.add_node("plain")
    done = server.ctl("submit", "--memory-limit", "64MiB", "--", "true")
    assert "a memory limit cannot be enforced" in done.err
    server.ctl("run", "--", "true")
    server.kill_server()
    assert server.state_of(int(done.out)) == "QUEUED"
    able = StandIn(server, greeting(limits_memory=True))
    assert able.next("start").id.task == int(done.out)
    able.close()


def test_a_heartbeat_is_a_use_of_the_token(server, join):
    def last_use():
        return server.json("token", "list")["last_use_time"]

    node = join()
    node.report()
    before = last_use()
    node.report()
    assert last_use() != before


def test_malformed_live_output_is_an_error_for_its_reader(server, join):
    node = join()
    made = server.shell("true")
    node.next("start")
    for fields in [{"size": 5, "frames": b"junk!"}, {"size": 5}, {"size": 2, "frames": frame(b"too long")},
                   {"size": 5, "start": 2**64 - 1, "frames": frame(b"xx")}]:
        reader = server.background("logs", made)
        node.report(excerpt={"read_id": node.next("read").id, **fields})
        out, err = reader.communicate(timeout=PATIENCE)
        assert reader.returncode != 0 and not out and b"malformed" in err


def test_a_node_that_sends_nonsense_or_too_much_is_dropped(server, join):
    node = join()
    node.send(piece={"data": b"\xff"})
    assert "unreadable" in node.refusal().message
    node = join()
    for _ in range(90):
        node.send(piece={"data": bytes(60000), "has_more": True})
    assert "max_payload_bytes" in node.refusal().message
    assert server.api().submit(echo()).id


def test_a_silent_node_is_dropped_long_before_it_is_given_up(start_server):
    server = start_server("", "--node-timeout", "3s")
    node = StandIn(server, greeting())
    assert "silent" in node.refusal().message
    node.close()
