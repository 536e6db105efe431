"""The stored history: its statistics, and reading it while it is pruned."""

import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc

from api import echo, shell, task_service
from harness import eventually


def stored(daemon, pool="default"):
    counts = daemon.pool(pool)["stats"]["stored"]
    return {name.removesuffix("_count"): int(count) for name, count in counts.items() if count != "0"}


def metrics(daemon):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"http://{daemon.json('health')['metrics_listen']}/metrics").read().decode().splitlines()


def test_stored_counts_outlast_the_server(start, bounce):
    daemon = start('metrics.listen = "127.0.0.1:0"\npools.light.durable = false')
    assert "STORED" not in daemon.ctl("stats").out
    for script in ("true", "true", "true", "false", "false"):
        daemon.ctl("run", "--shell", script, status=None)
    daemon.ctl("run", "--timeout", "10ms", "--", "sleep", 300, status=124)
    daemon.ctl("cancel", daemon.shell("true", "--delay", "1h"))
    daemon.ctl("run", "--pool", "light", "--", "true")
    daemon.shell("true", "--delay", "1h")
    expected = {"succeeded": 3, "failed": 2, "timed_out": 1, "cancelled": 1}
    assert stored(daemon) == expected and stored(daemon, "light") == {}
    bounce(daemon)
    assert stored(daemon) == expected and daemon.count("succeeded_count") == 0
    assert "3 succeeded, 2 failed, 1 timed out, 1 cancelled" in daemon.ctl("stats").out
    assert {f'poold_stored_tasks{{pool="default",state="{state}"}} {count}'
            for state, count in {**expected, "discarded": 0}.items()} <= set(metrics(daemon))


def test_pruning_lowers_the_stored_counts(start):
    daemon = start("retention.max_tasks = 3")
    daemon.api().stream([echo()] * 10, wait_for_result=True)
    eventually(lambda: stored(daemon) == {"succeeded": 3})
    assert daemon.count("succeeded_count") == 10


def test_a_reader_gets_all_or_nothing_of_a_task_that_is_being_pruned(daemon):
    api, size = daemon.api(), 40_000  # Large enough to be in files.
    ids = api.submit_all([shell(f"head -c {size} /dev/zero")] * 200)
    daemon.ctl("wait", "--all")

    def is_there(made):
        try:
            messages = list(api.tasks.ReadOutput(task_service.ReadOutputRequest(id=made)))
        except grpc.RpcError as failure:
            assert failure.code() == grpc.StatusCode.NOT_FOUND
            return False
        assert sum(len(chunk.data) for message in messages for chunk in message.chunks) == size
        assert not any(message.missing_bytes for message in messages)
        return True

    def read_until_gone(left):
        def are_gone():
            left[:] = filter(is_there, left)
            return not left

        eventually(are_gone)

    with ThreadPoolExecutor(4) as readers:
        outcomes = [readers.submit(read_until_gone, ids[first::4]) for first in range(4)]
        daemon.configure('retention.max_age = "1ms"')
        daemon.ctl("reload")
        api.submit(echo())  # A write starts a round of pruning.
        for outcome in outcomes:
            outcome.result()
