"""Schedules and hooks, on servers that share a database."""

import pytest

from harness import eventually
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401
from test_hooks import hook, lines, told  # noqa: F401
from test_schedules import NIGHTLY, clock, counts, create, names  # noqa: F401


@pytest.fixture
def fleet(database, new_fleet):
    return new_fleet(shared_cluster().url(database))


@pytest.mark.unsanitized
def test_a_leader_that_is_stopped_replaced_and_continued_fires_nothing_twice(fleet, clock, folder, lines):
    pools = ["default", "memory"]
    a, b = (fleet.prepare_server(name, config="pools.memory.durable = false", works=True) for name in "ab")
    for server in (a, b):
        server.server_env.update(clock.env)
        server.start()
    for pool in pools:
        create(a, "--pool", pool, "--shell", f"echo {pool} >> {folder}/runs", name=pool)
    for day, (old, new) in enumerate([(a, b), (b, a)], start=2):
        with old.stopped():
            clock.set(f"2040-01-0{day}T02:30:01")
            eventually(new.leads)
            eventually(lambda: len(lines("runs")) == 2 * (day - 1))
        eventually(lambda: old.health().get("leader") == new.tcp_address)
        new.ctl("wait", "--pool", "default")
        assert sorted(lines("runs")) == sorted(pools * (day - 1))
        assert [counts(new, pool)["run"] for pool in pools] == [day - 1] * 2
        assert len(new.ids("--pool", "default")) == day - 1


def test_the_files_schedules_are_the_fleets(fleet):
    a = fleet.add_server("a", config=f'schedules.kept = {{cron = "{NIGHTLY}", handler = "echo"}}')
    b = fleet.add_server("b", config='schedules.own = {cron = "@daily", handler = "echo"}')
    assert "[schedules.kept], [schedules.own]" in b.health()["warnings"][0]
    a.stop()
    eventually(b.leads)
    assert names(b) == ["kept"]
    b.ctl("reload")
    assert names(b) == ["own"]


def test_the_next_leader_delivers_to_a_hook(fleet, folder, gate, told):
    config = hook("page", f"{gate.wait}; cat >> {folder}/page.jsonl")
    a, b = (fleet.add_server(name, config=config, works=True) for name in "ab")
    assert fleet.add_server("c").health()["warnings"] == ["this server's file lacks the fleet's hook page"]
    fleet.servers[-1].stop()
    task = a.shell("true")
    a.wait(task)
    a.kill()
    eventually(b.leads)
    gate.open()
    eventually(lambda: told() == [task])
