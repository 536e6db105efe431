"""Servers that share a database, while the leader or the database fails."""

import functools
import shutil
import socket
import threading
from contextlib import suppress

import pytest

from api import echo
from api import task as task_pb
from harness import PATIENCE, eventually, is_alive
from postgres import database, new_cluster, shared_cluster, url_of  # noqa: F401
from servers import new_fleet  # noqa: F401


@pytest.fixture
def fleet(database, new_fleet):
    return new_fleet(shared_cluster().url(database))


def lines(path):
    return path.read_text().split() if path.exists() else []


def test_a_batch_and_a_follower_carry_on_when_the_leader_is_killed(fleet, folder, gate):
    a, b = fleet.add_server("a"), fleet.add_server("b")
    fleet.add_node("n", "--slots", 3)
    fleet.ctl("pool", "set", "default", "--queue", 5)
    follower = fleet.background("run", "--shell", f"seq 30000; {gate.wait}; seq 30001 60000")
    assert follower.stdout.read(2) == b"1\n"
    (folder / "items").write_text("".join(f"{n}\n" for n in range(60)))
    batch = fleet.background("batch", "--keep-order", folder / "items", "--", "sh", "-c",
                             f"echo $0 >> {folder}/ran; [ $0 -lt 20 ] || {gate.wait}; echo $0", "{}")
    eventually(lambda: len(lines(folder / "ran")) == 22)

    a.kill()
    gate.open()
    assert follower.stdout.read() == b"".join(b"%d\n" % n for n in range(2, 60001)) and follower.wait() == 0
    assert batch.communicate(timeout=PATIENCE)[0] == (folder / "items").read_bytes() and batch.returncode == 0
    assert sorted(map(int, lines(folder / "ran"))) == list(range(60)) and len(b.ids()) == 61


def test_a_stopping_leader_hands_over_at_once_and_finishes_its_commands(database, new_fleet, gate):
    fleet = new_fleet(shared_cluster().url(database), leader_timeout="1h")
    a = fleet.add_server("a", works=True)
    b = fleet.add_server("b", works=True)
    a.ctl("restart")  # So that it has counted its standbys.
    task = fleet.running(f"echo one; {gate.wait}; echo two", "--retries", 1)
    a.process.terminate()
    eventually(b.leads)
    assert fleet.ctl("run", "--", "printenv", "POOLD_NODE").out == "b\n"
    eventually(lambda: fleet.node_state("a") == "DRAINING")
    assert fleet.logs(task) == "one\n"
    gate.open()
    assert [attempt["node"] for attempt in fleet.wait(task)["attempts"]] == ["a"]
    assert a.process.wait(PATIENCE) == 0 and fleet.logs(task) == "one\ntwo\n"


def test_a_leader_that_is_stopped_replaced_and_continued_only_finishes_its_commands(fleet, database, folder, new_gate):
    a, b = fleet.add_server("a", "--slots", 2, works=True), fleet.add_server("b")
    first, second = new_gate(), new_gate()
    ends = fleet.running(f"echo ends; {first.wait}")
    stays = fleet.running(f"echo stays; {second.wait}; echo on")
    queued = fleet.shell(f"touch {folder}/started")
    with a.stopped():
        first.open()  # So that it finds a free slot when it wakes.
        eventually(b.leads)
        b.ctl("pool", "pause", "default")
    b.wait(ends)
    assert a.health()["leader"] == b.tcp_address and "no longer leads" in a.log()
    assert b.state_of(queued) == "QUEUED" and b.state_of(stays) == "RUNNING" and not (folder / "started").exists()

    # And it takes the command back when it leads again.
    b.kill()
    eventually(a.leads)
    second.open()
    assert len(a.wait(stays)["attempts"]) == 1 and a.logs(stays) == "stays\non\n"
    assert a.pool()["paused"] and not (folder / "started").exists()


def test_a_retry_never_overlaps_the_attempt_on_a_leader_that_hangs(database, new_fleet, folder):
    fleet = new_fleet(shared_cluster().url(database), "--node-timeout", "3s")
    a, b = fleet.add_server("a", works=True), fleet.add_server("b", works=True)
    task = fleet.running(f"trap '' TERM; flock -n {folder}/lock sh -c 'echo held; [ $POOLD_ATTEMPT = 2 ] || sleep 600'",
                         "--retries", 1, "--retry-backoff", "1ms")
    with a.stopped():
        eventually(b.leads)
        attempts = b.wait(task)["attempts"]
    assert [(attempt["node"], attempt["state"]) for attempt in attempts] == [("a", "TASK_STATE_INTERRUPTED"),
                                                                             ("b", "TASK_STATE_SUCCEEDED")]


def test_nodes_leave_a_silent_leader_long_before_their_lease_ends(database, new_fleet, gate):
    fleet = new_fleet(shared_cluster().url(database), "--node-timeout", "1h")
    a, b = fleet.add_server("a"), fleet.add_server("b")
    fleet.add_node("n")
    task = fleet.running(f"echo; {gate.wait}", "--retries", 1)
    with a.stopped():
        gate.open()
        eventually(b.leads)
        assert len(b.wait(task)["attempts"]) == 1


def test_a_server_that_cannot_take_over_lets_another(fleet):
    a, b, c = (fleet.add_server(name) for name in "abc")
    shutil.rmtree(b.state / "tls")
    (b.state / "tls").touch()  # It can no longer write its certificate.
    with c.stopped():
        a.stop()
        eventually(lambda: "leading in" in b.log())
    eventually(c.leads)


def test_many_tasks_that_become_due_together_take_bounded_commits(database, new_fleet, gate):
    a = new_fleet(shared_cluster().url(database), "--queue", "unbounded", leader_timeout="1m").add_server("a", works=True)
    first = a.running(f"echo; {gate.wait}")
    a.ctl("pool", "pause", "default")
    a.api().submit_all([echo(after=[first])] * 100_000)
    gate.open()
    sql = functools.partial(shared_cluster().sql, database=database)
    eventually(lambda: a.count("queued_count") == 100_000)
    a.stop()
    assert sql(f"SELECT count(*) FROM poold.tasks WHERE state = {task_pb.TASK_STATE_QUEUED}") == "100000"
    assert int(sql("SELECT count(*) FROM poold.tasks GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1")) <= 3000


def test_results_are_stored_when_the_database_returns(new_cluster, new_fleet, folder, gate):
    cluster = new_cluster()
    fleet = new_fleet(cluster.url(cluster.new_database()), "--node-timeout", "3s")
    a = fleet.add_server("a", "--slots", 2, works=True)
    fleet.add_node("n", "--slots", 2)
    script = f"echo $$; {gate.wait}; echo $POOLD_NODE >> {folder}/ended"
    plain, retried = [], []
    for on, off in (("a", "n"), ("n", "a")):
        fleet.ctl("node", "resume", on), fleet.ctl("node", "drain", off)
        plain.append(fleet.running(script))
        retried.append(fleet.running(script, "--retries", 1, "--retry-backoff", "1ms"))
    fleet.ctl("node", "resume", "a")
    queued = fleet.shell(f"touch {folder}/started")
    pids = [int(fleet.logs(task)) for task in retried]

    cluster.crash()
    submission = fleet.background("submit", "--", "true")
    eventually(lambda: "Connection refused" in a.health().get("reason", ""))
    eventually(lambda: not any(map(is_alive, pids)))  # Their leases have ended.
    gate.open()
    eventually(lambda: sorted(lines(folder / "ended")) == ["a", "n"])
    assert submission.poll() is None and not (folder / "started").exists()

    cluster.start()
    eventually(a.leads)
    assert [len(fleet.wait(task)["attempts"]) for task in (*plain, *retried, queued)] == [1, 1, 2, 2, 1]
    assert fleet.ids()[5:] == [int(submission.communicate(timeout=PATIENCE)[0])]


class CommitBreaker:
    """A way to the database that ends the connection which carries `marker`: before that gets through, or once the
    database has answered it."""

    def __init__(self, target, marker, gets_through):
        self.breaks = 0
        self._target, self._marker, self._gets_through = target, marker, gets_through
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                host, port = self._target.split(":")
                far, is_doomed = socket.create_connection((host, int(port))), threading.Event()
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._carry, args=(*ends, is_doomed), daemon=True).start()

    def _carry(self, source, sink, is_request, is_doomed):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if is_request and self._marker in data and self.breaks == 0:
                    self.breaks += 1
                    is_doomed.set()
                if is_doomed.is_set() and not (is_request and self._gets_through):
                    break
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("gets_through", [True, False])
def test_a_connection_that_drops_during_commit(database, new_fleet, folder, gets_through):
    way = CommitBreaker(shared_cluster().address, b"a-marked-task", gets_through)
    try:
        a = new_fleet(url_of(database, way.address), leader_timeout="5s").add_server("a", works=True)
        task = a.shell(f"echo a-marked-task >> {folder}/ran")
        a.wait(task)
        assert way.breaks == 1 and lines(folder / "ran") == ["a-marked-task"]
        a.ctl("restart")
        assert a.ids() == [task]
    finally:
        way.close()


@pytest.mark.parametrize("synchronous", [True, False])
def test_a_promoted_standby(new_cluster, new_fleet, folder, gate, new_gate, synchronous):
    primary = new_cluster()
    name = primary.new_database()
    replica = new_cluster(primary=primary, synchronous=synchronous)
    fleet = new_fleet(url_of(name, primary.address, replica.address))
    fleet.add_server("a"), fleet.add_server("b")
    fleet.add_node("n", "--slots", 3)
    fleet.ctl("pool", "create", "other")
    early = new_gate()
    running = fleet.running(f"echo; {gate.wait}")
    ended = fleet.running(f"echo ended | tee -a {folder}/ran; {early.wait}")
    if not synchronous:
        replica.await_replay_of(primary)
        replica.stop_following()
    early.open()
    fleet.wait(ended)
    late = fleet.shell("true")
    fleet.wait(late)

    primary.crash()
    replica.promote()
    eventually(lambda: any("of timeline 2" in server.log() for server in fleet.servers))
    fresh = fleet.shell("true")
    assert fresh > 10 ** 12
    assert [pool["paused"] for pool in fleet.json("stats")["pools"]] == [not synchronous] * 2
    gate.open()
    assert len(fleet.wait(running)["attempts"]) == 1
    assert (late in fleet.ids()) == synchronous
    fleet.wait(ended, "SUCCEEDED" if synchronous else "INTERRUPTED")
    assert lines(folder / "ran") == ["ended"]
    if not synchronous:
        assert "every pool was paused" in fleet.json("health")["warnings"][0] and fleet.state_of(fresh) == "QUEUED"
        fleet.ctl("pool", "resume", "default")
        fleet.ctl("pool", "resume", "other")
    fleet.wait(fresh)
    assert not fleet.json("health")["warnings"]


def count_callers(listener):
    """Of those that have connected since the last count."""
    listener.setblocking(False)
    count = 0
    with suppress(BlockingIOError):
        while True:
            listener.accept()[0].close()
            count += 1
    return count


def test_a_takeover_does_not_wait_for_silent_database_hosts(database, new_fleet):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        silent = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (one, two)]
        fleet = new_fleet(url_of(database, *silent, shared_cluster().address))
        a, b = fleet.add_server("a", url=shared_cluster().url(database)), fleet.add_server("b", works=True)
        assert count_callers(one) == count_callers(two) == 1
        a.kill()
        eventually(b.leads)
        assert fleet.ctl("run", "--", "printenv", "POOLD_NODE").out == "b\n"
        assert count_callers(one) == count_callers(two) == 0


def test_the_manuals_statement_for_a_restored_database_pauses_every_pool(fleet, database):
    a = fleet.add_server("a")
    task = fleet.shell("true")
    a.stop()
    shared_cluster().sql("UPDATE poold.lease SET promotion = 2", database)
    fleet.add_server("b", works=True)
    assert "every pool was paused" in fleet.json("health")["warnings"][0] and fleet.state_of(task) == "QUEUED"
    fleet.ctl("pool", "resume", "default")
    fleet.wait(task)


def test_a_node_refuses_the_leader_of_an_old_primary(new_cluster, new_fleet):
    primary = new_cluster()
    name = primary.new_database()
    fleet = new_fleet(primary.url(name))
    old = fleet.add_server("old")
    link = old.proxy()
    new = fleet.prepare_server("new", url="postgresql://")
    node = fleet.add_node("n", address=f"{link.address},{new.tcp_address}")
    replica = new_cluster(primary=primary)
    replica.promote()
    new.argv[new.argv.index("postgresql://")] = replica.url(name)
    new.launch()
    eventually(new.leads)

    link.reset()
    eventually(lambda: new.node_state("n") == "READY")
    new.stop()
    eventually(lambda: "a later leader has taken its place" in node.log())
    assert node.joins() == 2 and old.leads()
