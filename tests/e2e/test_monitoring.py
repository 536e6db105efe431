"""What the log and the metrics say of failures, handlers and the queue."""

from api import task
from harness import eventually
from history_fixtures import call, daemon, ended  # noqa: F401
from test_history import metrics


def test_failures_are_logged_within_a_rate(daemon):
    made = ended(daemon, "--name", "nightly", "--shell", "exit 3")
    call(daemon, "x")
    daemon.api().stream([task.TaskSpec(call={"handler": "sleep", "payload": b"\n\x1b"})] * 100, wait_for_result=True)
    eventually(lambda: "the rest are not logged" in daemon.log())
    assert f"task {made} [nightly] failed in pool default: exited with code 3\n" in daemon.log()
    assert daemon.log().count(" failed in pool ") == 20 and "\x1b" not in daemon.log()


def test_metrics_by_handler_and_for_the_oldest_queued_task(daemon):
    def values():
        return {name: float(value) for name, value in (line.split() for line in metrics(daemon) if line[0] != "#")}

    oldest = 'poold_pool_oldest_queued_seconds{pool="default"}'
    assert values()[oldest] == values()['poold_handler_tasks_ended_total{handler="sleep",state="failed"}'] == 0
    call(daemon, "x")
    ended(daemon, "--handler", "sleep", "--payload", "never")
    daemon.ctl("pool", "pause", "default")
    first = daemon.submit("--handler", "echo")
    age = eventually(lambda: (seconds := values()[oldest]) > 0.2 and seconds)
    daemon.submit("--handler", "echo", "--priority", 5)
    now = values()
    assert now[oldest] > age
    assert now['poold_handler_tasks_ended_total{handler="sleep",state="failed"}'] == 1
    assert now['poold_handler_run_seconds_count{handler="echo"}'] == 1
    assert now['poold_handler_unfinished_tasks{handler="echo"}'] == 2
    daemon.ctl("cancel", first, first + 1)
    assert values()[oldest] == 0
