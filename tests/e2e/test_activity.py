"""ActivityService: the feed of changes, and the counts of the last day."""

import grpc
import pytest

from api import activity_service, echo, error, refusal, shell, task_service
from clock import Clock
from harness import PATIENCE, eventually
from history_fixtures import CONFIG, daemon, on_each_store  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401
from test_access import serve  # noqa: F401
from test_worker_protocol import handlers  # noqa: F401

DAY = 24 * 3600


class Feed:
    def __init__(self, api, interval_ms=10):
        request = activity_service.WatchChangesRequest()
        request.interval.FromMilliseconds(interval_ms)
        self.call = api.activity.WatchChanges(request, timeout=PATIENCE)
        self.first = next(self.call)
        self.seen = []

    def until(self, condition):
        """Reads up to the first message that meets it."""
        for message in self.call:
            self.seen.append(message)
            if condition(message):
                return message

    def until_named(self, task):
        return self.until(lambda message: task in message.task_ids)

    def named(self):
        return {task for message in self.seen for task in message.task_ids}


def pool_in(message, name="default"):
    return next((pool for pool in message.pools if pool.name == name), None)


def activity(api, pool="", **span):
    return api.activity.GetActivity(activity_service.GetActivityRequest(pool=pool, span=span or None))


def totals(api, pool="", **span):
    periods = activity(api, pool, **span).periods
    return [sum(getattr(period, f"{name}_count") for period in periods)
            for name in ("succeeded", "failed", "cancelled", "rejected")]


@pytest.mark.parametrize("pool", ["default", "light"])
def test_the_feed_names_a_task_at_each_turn_of_its_life(daemon, gate, pool):
    def after(*command):
        feed = Feed(daemon.api())
        daemon.ctl(*command)
        return feed

    feed = Feed(daemon.api())
    assert feed.first.any_task and feed.first.nodes_changed and feed.first.schedules_changed
    assert {pool.name for pool in feed.first.pools} == {"default", "light"} and feed.first.resources
    task = daemon.shell(gate.wait, "--pool", pool, "--hold")
    message = feed.until_named(task)
    assert pool_in(message, pool).stats.waiting_count == 1
    assert not (message.any_task or message.nodes_changed or message.schedules_changed)

    after("edit", task, "--priority", 3).until_named(task)
    after("release", task).until(lambda message: message.nodes_changed)
    daemon.await_state(task, "RUNNING")
    feed = Feed(daemon.api())
    gate.open()
    feed.until_named(task)
    daemon.wait(task)
    after("clean", task).until_named(task)


def test_the_feed_names_a_call_that_reports_progress(start, handlers, new_gate):
    server = start(handlers)
    before, after = new_gate(), new_gate()
    code = f"progress(0, 2); os.system('{before.wait}'); progress(1, 2); os.system('{after.wait}'); send('O')"
    task = server.submit("--handler", "v2", "--payload", code)
    eventually(lambda: server.show(task).get("progress"))
    feed = Feed(server.api())
    before.open()
    feed.until_named(task)
    assert server.show(task)["progress"]["done"] == "1"
    after.open()


def test_the_feed_tells_of_pools_nodes_and_schedules(daemon):
    feed = Feed(daemon.api())
    daemon.ctl("pool", "create", "tiny", "--core", 1, "--queue", 1)
    feed.until(lambda message: pool_in(message, "tiny"))
    daemon.ctl("pool", "pause", "tiny")
    feed.until(lambda message: pool_in(message, "tiny").paused)
    queued = daemon.shell("true", "--pool", "tiny")
    feed.until_named(queued)
    refusal(lambda: daemon.api().submit(echo(pool="tiny")))
    feed.until(lambda message: pool_in(message, "tiny").stats.rejected_count == 1)
    daemon.ctl("cancel", queued)
    feed.until(lambda message: pool_in(message, "tiny").stats.stored.cancelled_count == 1)
    daemon.ctl("pool", "delete", "tiny")
    feed.until(lambda message: not pool_in(message, "tiny"))
    daemon.ctl("node", "drain", daemon.json("node", "list")["name"])
    feed.until(lambda message: message.nodes_changed)
    for command in (["create", "nightly", "0 3 1 1 *", "--", "true"], ["delete", "nightly"]):
        daemon.ctl("schedule", *command)
        feed.until(lambda message: message.schedules_changed)


def test_too_many_changes_are_summed_up(daemon):
    api = daemon.api()
    daemon.ctl("pool", "pause", "light")
    feed = Feed(api, interval_ms=500)
    api.submit_all(echo(pool="light") for _ in range(10_000))
    assert not feed.until(lambda message: message.any_task).task_ids
    assert all(len(message.task_ids) <= 1000 for message in feed.seen)


def test_a_token_hears_and_counts_only_its_pools(serve):
    server = serve("pools.other = {}\nretention.max_tasks = 2")
    api, narrow = server.daemon.api(), server.api(server.token("narrow", "viewer", "--pool", "other"))
    own = api.submit(echo(pool="other"), wait_for_result=True).id
    feed = Feed(narrow)
    server.daemon.ctl("schedule", "create", "nightly", "0 3 1 1 *", "--", "true")
    for _ in range(3):
        api.submit(echo(), wait_for_result=True)
    feed.until_named(own)  # It is pruned.
    assert feed.named() == {own}
    assert not any(message.any_task or message.schedules_changed for message in feed.seen)
    assert {pool.name for message in [feed.first, *feed.seen] for pool in message.pools} == {"other"}
    assert (totals(narrow), totals(api)) == ([1, 0, 0, 0], [4, 0, 0, 0])
    assert refusal(lambda: activity(narrow, "default"))[0] == grpc.StatusCode.PERMISSION_DENIED
    server.daemon.ctl("token", "revoke", "narrow")
    assert refusal(lambda: list(feed.call))[0] == grpc.StatusCode.UNAUTHENTICATED


def test_a_feed_is_an_open_call(start):
    server = start("limits.max_open_calls = 1")
    feed = Feed(server.api())
    assert refusal(lambda: Feed(server.api()))[1].reason == error.ERROR_REASON_AT_LIMIT
    feed.call.cancel()
    server.await_open_calls(0)


def test_counts_outlast_the_tasks_and_the_server(on_each_store, bounce):
    server = on_each_store
    api = server.api()
    server.ctl("pool", "create", "tiny", "--core", 1, "--queue", 1)
    server.ctl("pool", "pause", "tiny")
    queued = api.submit(echo(pool="tiny")).id
    refusal(lambda: api.submit(echo(pool="tiny")))
    server.ctl("cancel", queued)
    for spec in (echo(), echo(pool="light"), shell("exit 1"), shell("sleep 60", timeout={"nanos": 1_000_000})):
        api.submit(spec, wait_for_result=True)
    api.tasks.CleanTasks(task_service.CleanTasksRequest(filter={}))
    assert totals(api) == [2, 2, 1, 1] and server.ids() == []
    bounce(server)
    server.ctl("health")
    api = server.api()
    assert totals(api) == totals(api, seconds=DAY) == [2, 2, 1, 1]
    assert totals(api, "light") == [1, 0, 0, 0]
    server.ctl("pool", "delete", "tiny")
    assert totals(api) == [2, 2, 0, 0]


def test_a_stop_stores_counts_that_nobody_has_read(daemon):
    daemon.api().submit(echo(pool="light"), wait_for_result=True)
    daemon.stop()
    assert totals(daemon.start().api()) == [1, 0, 0, 0]


@pytest.mark.unsanitized
def test_periods_follow_the_clock(start, folder):
    clock = Clock(folder, "2040-01-01T12:00:00")
    api = start(env=clock.env).api()
    task = api.submit(echo(), wait_for_result=True)
    clock.set("2040-01-01T12:31:00")
    hour, day = activity(api), activity(api, seconds=DAY)
    assert [(answer.step.seconds, len(answer.periods)) for answer in (hour, day)] == [(60, 60), (900, 96)]
    assert [answer.periods[-1].start_time.ToJsonString() for answer in (hour, day)] == [
        "2040-01-01T12:31:00Z", "2040-01-01T12:30:00Z"]
    for answer in (hour, day):
        (busy,) = (period for period in answer.periods if period.succeeded_count or period.HasField("mean_queue_wait"))
        assert busy.start_time.ToJsonString() == "2040-01-01T12:00:00Z"
        assert busy.mean_queue_wait == task.attempts[0].queue_wait
    clock.set("2040-01-02T12:00:00")
    assert totals(api, seconds=DAY) == [0, 0, 0, 0]

    for seconds in (0, -1, DAY + 1, 2**62):
        assert "at most a day" in refusal(lambda: activity(api, seconds=seconds))[1].message
    assert refusal(lambda: activity(api, "absent"))[0] == grpc.StatusCode.NOT_FOUND
