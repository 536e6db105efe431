"""Groups are counted from an index, and their values select their tasks."""

import random
from collections import defaultdict

import pytest

from api import echo, error, listing, refusal, shell, task, task_service
from harness import eventually
from history_fixtures import daemon, on_each_store  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401

FIELDS = {
    task_service.GROUP_KEY_REASON: lambda item: item.reason,
    task_service.GROUP_KEY_NODE: lambda item: item.node,
    task_service.GROUP_KEY_POOL: lambda item: item.pool,
    task_service.GROUP_KEY_HANDLER: lambda item: item.spec.call.handler,
    task_service.GROUP_KEY_NAME: lambda item: item.spec.name,
    task_service.GROUP_KEY_STATE: lambda item: task.TaskState.Name(item.state).removeprefix("TASK_STATE_").lower(),
}


def listed(api, newest_first=False, **conditions):
    return listing(api, 250, newest_first, **conditions)


def grouped(api, *by, **conditions):
    return api.tasks.GroupTasks(task_service.GroupTasksRequest(filter=conditions, by=by)).groups


def time_of(item):
    return (item.end_time if item.HasField("end_time") else item.submit_time).ToNanoseconds()


def fill(server, chance):
    """With tasks that are ended, queued and waiting, durable or not, and edited or not."""
    server.ctl("pool", "create", "paused", "--queue", 1000)
    server.ctl("pool", "pause", "paused")
    api = server.api()
    head = api.submit(echo(hold=True)).id

    def spec(number):
        fields = {"pool": chance.choice(["default", "default", "light", "paused"]), "name": chance.choice(["", "n"]),
                  "labels": {"half": str(number % 2), **({"item": str(number)} if number > 300 else {})}}
        if number % 20 == 0:
            return shell(f"exit {number % 3}", **fields)
        return echo(**fields, **({"after_end": [head]} if number % 20 == 1 else {}))

    ids = api.submit_all(map(spec, range(600)))
    server.ctl("cancel", *chance.sample(ids, 50))
    moved = [item.id for item in listed(api, pool="paused", states=[task.TASK_STATE_QUEUED])][::4]
    server.ctl("edit", *moved, "--set-pool", "default", "--set-label", "half=edited")
    eventually(lambda: not [item for item in listed(api, states=[task.TASK_STATE_QUEUED, task.TASK_STATE_RUNNING])
                            if item.pool != "paused"])
    server.ctl("clean", *[item.id for item in listed(api, states=[task.TASK_STATE_SUCCEEDED])][::7])
    return head


def check_against_a_plain_look(api, chance, head):
    everything = list(listed(api))
    for _ in range(40):
        one = chance.choice(everything)
        label = chance.choice(sorted(one.spec.labels.items()) or [("half", "0")])
        conditions = dict(chance.sample([
            ("reason", (one.reason, lambda item: item.reason == one.reason)),
            ("node", (one.node, lambda item: item.node == one.node)),
            ("pool", (one.pool, lambda item: item.pool == one.pool)),
            ("states", ([one.state], lambda item: item.state == one.state)),
            ("labels", (dict([label]), lambda item: item.spec.labels.get(label[0]) == label[1])),
            ("max_id", (one.id, lambda item: item.id <= one.id)),
            ("depends_on", (head, lambda item: head in item.spec.after_end)),
            ("since", (dict(zip(("seconds", "nanos"), divmod(time_of(one), 10**9))),
                       lambda item: time_of(item) >= time_of(one))),
        ], chance.randrange(3)))
        wanted = {name: value for name, (value, _) in conditions.items()}
        matches = [item for item in everything if all(test(item) for _, test in conditions.values())]
        falling = chance.random() < 0.5
        assert [item.id for item in listed(api, falling, **wanted)] == sorted(
            (item.id for item in matches), reverse=falling), wanted

        by = chance.sample(sorted(FIELDS), chance.randint(1, 2))
        groups = defaultdict(list)
        for item in matches:
            groups[tuple(FIELDS[key](item) for key in by)].append(item)
        assert {tuple(group.values): (group.count, group.latest_id, group.first_time.ToNanoseconds(),
                                      group.last_time.ToNanoseconds()) for group in grouped(api, *by, **wanted)} == {
            values: (len(items), items[-1].id, min(map(time_of, items)), max(map(time_of, items)))
            for values, items in groups.items()}, (wanted, by)


def test_lists_and_groups_agree_with_a_plain_look_before_and_after_a_restart(on_each_store):
    chance = random.Random(1)
    head = fill(on_each_store, chance)
    check_against_a_plain_look(on_each_store.api(), chance, head)
    on_each_store.ctl("restart")
    check_against_a_plain_look(on_each_store.api(), chance, head)


def test_each_task_is_counted_once_while_they_run(daemon):
    api = daemon.api()
    daemon.ctl("pool", "pause", "default")
    api.submit_all(echo() for _ in range(6000))
    daemon.ctl("pool", "resume", "default")
    counts = {}
    while counts != {"succeeded": 6000}:
        counts = {group.values[0]: group.count for group in grouped(api, task_service.GROUP_KEY_STATE)}
        assert sum(counts.values()) == 6000


@pytest.mark.parametrize("pool", ["default", "light"])
def test_every_action_takes_the_conditions(daemon, pool):
    api = daemon.api()
    one, two, three = (api.submit(shell(f"exit {code}", pool=pool), wait_for_result=True) for code in (1, 2, 1))
    head = api.submit(echo(pool=pool, hold=True)).id
    first, second = (api.submit(echo(pool=pool, **{field: [head]})).id for field in ("after", "after_end"))

    ends = api.tasks.WaitTasks(task_service.WaitTasksRequest(filter={"depends_on": head}))
    assert next(ends).selected_ids == [first, second]
    edit = task_service.EditTasksRequest(filter={"reason": "on hold until it is released"}, edit={"priority": 1})
    assert api.tasks.EditTasks(edit).edited_task_ids == [head]
    cancel = task_service.CancelTasksRequest(filter={"depends_on": head, "max_id": first, "node": ""})
    assert api.tasks.CancelTasks(cancel).cancelled_task_ids == [first]
    retry = task_service.RetryTasksRequest(filter={"reason": one.reason, "max_id": two.id})
    assert [renewal.retry_of for renewal in api.tasks.RetryTasks(retry).renewals] == [one.id]
    daemon.ctl("clean", "--reason", two.reason, "--node", two.node)
    assert daemon.ids("--node", one.node, "--limit", 2) == [one.id, three.id]
    assert daemon.ids("--node", "elsewhere") == []


def test_a_reason_that_a_group_cuts_short_selects_its_tasks(daemon):
    api = daemon.api()
    ids = [api.submit(task.TaskSpec(command={"argv": ["/" + "é/" * 500 + end]}, retries=retries,
                                    retry_backoff={"seconds": 3600})).id
           for retries in (0, 1) for end in ("a", "b")]
    eventually(lambda: all(item.reason for item in listed(api)))
    groups = grouped(api, task_service.GROUP_KEY_REASON)
    assert all(group.values[0].endswith("...") for group in groups)
    for reasons in ([group.values[0] for group in groups], {item.reason for item in listed(api)}):
        assert sorted(item.id for reason in reasons for item in listed(api, reason=reason)) == ids


def test_the_texts_have_limits(daemon):
    api = daemon.api()
    for field, most in (("reason", 4096), ("node", 256)):
        assert not list(listed(api, **{field: "x" * most}))
        details = refusal(lambda: list(listed(api, **{field: "x" * (most + 1)})))[1]
        assert details.reason == error.ERROR_REASON_TOO_LARGE and field in details.message
    for field in ("max_id", "depends_on"):
        assert not grouped(api, task_service.GROUP_KEY_STATE, **{field: 2**64 - 1})
