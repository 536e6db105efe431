"""Output in PostgreSQL: it outlives every machine, and retention keeps the database level."""

import shutil

import pytest

from api import echo, task_service
from harness import PATIENCE, eventually
from nodes import start_server  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401

LINES = "".join(f"{number}\n" for number in range(1, 400_001))


def on_a_new_machine(server):
    """The next leader has nothing but the database."""
    server.stop()
    shutil.rmtree(server.state)
    server.start()


def segments(database):
    return int(shared_cluster().sql("SELECT count(*) FROM poold.output", database))


@pytest.mark.parametrize("where", ["on the server", "on a node"])
def test_a_later_leader_serves_it_whole(database, start_server, where):
    server = start_server("", "--store", shared_cluster().url(database), works=where == "on the server")
    if where == "on a node":
        server.add_node("one")
    whole = server.shell("seq 400000; echo oops >&2")
    cut = server.shell("seq 400000", "--output-limit", "100KiB")
    twice = server.shell('yes $POOLD_ATTEMPT | head -c 50000; [ $POOLD_ATTEMPT = 2 ]', "--retries", 1, "--retry-backoff", "1ms")
    server.ctl("wait", whole, cut, twice)
    kept = server.ctl("logs", cut)
    for node in server.nodes:
        node.stop()
    on_a_new_machine(server)

    for options in ([], ["--follow"]):
        read = server.ctl("logs", whole, *options)
        assert (read.out, read.err) == (LINES, "oops\n")
    assert server.logs(cut, "--tail", 2) == "399999\n400000\n"
    again = server.ctl("logs", cut)
    assert (again.out, again.err) == (kept.out, kept.err) and "missing" in kept.err and len(kept.out) > 80_000
    assert [server.logs(twice, "--attempt", number) for number in (1, 2)] == ["1\n" * 25000, "2\n" * 25000]
    api = server.api()
    first = next(api.tasks.ReadOutput(task_service.ReadOutputRequest(id=whole, offset=1_000_000)))
    assert first.chunks[0].data and LINES[1_000_000:].startswith(first.chunks[0].data.decode())
    assert int(shared_cluster().sql("SELECT max(size) FROM poold.output", database)) <= 512 << 10


@pytest.mark.parametrize("where", ["on the server", "on a node"])
def test_an_end_waits_until_its_output_is_stored(database, start_server, where):
    cluster = shared_cluster()
    server = start_server("", "--store", cluster.url(database), works=where == "on the server")
    if where == "on a node":
        server.add_node("one")
    cluster.sql("ALTER TABLE poold.output ADD CONSTRAINT no_room CHECK (start < 1000000)", database)
    task = server.shell("seq 400000")
    follower = server.background("logs", "--follow", task)
    eventually(lambda: "its output cannot be stored" in server.log())
    assert server.state_of(task) == "RUNNING" and segments(database) == 2
    server.kill_server()
    cluster.sql("ALTER TABLE poold.output DROP CONSTRAINT no_room", database)
    assert follower.communicate(timeout=PATIENCE)[0].decode() == LINES
    assert server.wait(task)["attempt"] == 1 and server.logs(task) == LINES


def test_output_that_is_not_durable_stays_out_of_the_database(database, start):
    daemon = start("", "--store", shared_cluster().url(database), "--durable", "false")
    task = daemon.shell("seq 400000")
    daemon.ctl("pool", "set", "default", "--durable", "true")
    daemon.wait(task)
    assert daemon.logs(task) == LINES and segments(database) == 0


def test_retention_keeps_the_database_level(database, start):
    cluster, name = shared_cluster(), database
    daemon = start("retention.max_tasks = 50", "--store", cluster.url(name))
    api = daemon.api()

    def size_after_a_round():
        daemon.wait(daemon.shell("head -c 8M /dev/urandom"))
        api.stream((echo(b"x" * 500, labels={"a": "b"}) for _ in range(3000)), wait_for_result=True)
        eventually(lambda: cluster.sql("SELECT count(*) FROM poold.tasks", name) == "50")
        assert cluster.sql("SELECT (SELECT count(*) FROM poold.output), count(*) FROM poold.labels", name) == "0|50"
        cluster.sql("VACUUM (TRUNCATE false)", name)  # As autovacuum would within a minute.
        return int(cluster.sql("SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
                               "WHERE relnamespace = 'poold'::regnamespace AND relkind = 'r'", name))

    sizes = [size_after_a_round() for _ in range(5)]
    assert max(sizes) < 1.5 * sizes[0], sizes
