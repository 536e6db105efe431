"""CancelTasks with spare_running."""

from api import shell, task, task_service


def cancel(api, **selection):
    request = task_service.CancelTasksRequest(spare_running=True, **selection)
    return list(api.tasks.CancelTasks(request).cancelled_task_ids)


def test_only_tasks_that_have_not_started_are_cancelled(start, gate):
    daemon = start("", "--core", 1)
    running = daemon.running(f"echo began; {gate.wait}")
    queued, waiting = daemon.shell("true"), daemon.shell("true", "--delay", "1h")
    assert cancel(daemon.api(), ids=[running, queued, waiting]) == [queued, waiting]
    assert cancel(daemon.api(), filter={}) == []
    gate.open()
    daemon.wait(running)
    assert [daemon.state_of(made) for made in (queued, waiting)] == ["CANCELLED"] * 2


def test_a_listed_task_never_begins_though_the_pool_starts_ahead(start, folder):
    daemon = start("pools.default = { core = 2, start_ahead = 16 }")
    api = daemon.api()
    ids = api.submit_all([shell(f"echo $POOLD_TASK_ID >> {folder}/ran")] * 2000)
    next(api.open_wait(ids[50]))
    cancelled = set(cancel(api, ids=ids))
    states = {end.id: end.state for message in api.open_wait(*ids) for end in message.tasks}
    ran = set(map(int, (folder / "ran").read_text().split()))
    assert cancelled and ran == set(ids) - cancelled
    assert {states[made] for made in ran} == {task.TASK_STATE_SUCCEEDED}
