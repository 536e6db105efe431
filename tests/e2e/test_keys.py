"""Limits for each key, and unique tasks."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from api import echo, shell
from harness import CAP, Daemon, eventually


def states(daemon, *tasks):
    return [daemon.state_of(task) for task in tasks]


def starts_of(api, ids):
    """When each attempt started, in seconds and in order, once all have ended."""
    return sorted(attempt.start_time.ToNanoseconds() / 1e9
                  for response in api.open_wait(*ids) for task in response.tasks for attempt in task.attempts)


def assert_rate(starts, count, period):
    # The daemon reads its two clocks at slightly different moments.
    assert all(later - earlier > period * 0.9 for earlier, later in zip(starts, starts[count:])), starts


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_a_key_at_its_limit_holds_no_worker(start, new_gate):
    daemon = start("", "--workers", 3, "--key-limit", 2)
    gates = [new_gate() for _ in range(4)]
    tasks = [daemon.shell(gate.wait, "--key", "a") for gate in gates]
    daemon.ctl("run", "--key", "b", "--", "true")
    daemon.ctl("run", "--", "true")
    assert states(daemon, *tasks) == ["RUNNING", "RUNNING", "QUEUED", "QUEUED"]
    gates[1].open()
    daemon.await_state(tasks[2], "RUNNING")
    assert daemon.state_of(tasks[3]) == "QUEUED"
    daemon.ctl("pool", "set", "default", "--key-limit", 0)
    daemon.await_state(tasks[3], "RUNNING")


def test_the_limit_holds_under_load_with_retries(start):
    daemon = start("", "--workers", 6, "--key-limit", 1)
    # mkdir fails while another task of the key is inside. Each task fails its first attempt on purpose.
    script = 'mkdir "$1" || touch overlap; sleep 0.01; rmdir "$1"; [ "$POOLD_ATTEMPT" = 2 ]'
    daemon.ctl("batch", "-", "--key", "{}", "--retries", 1, "--retry-backoff", "1ms", "--shell", script,
               input=b"a\nb\nc\n" * 10)
    assert not (daemon.folder / "overlap").exists()
    assert [task["attempt"] for task in daemon.tasks()] == [2] * 30


def test_the_limit_counts_commands_that_outlive_the_server(start, gate):
    daemon = start("", "--workers", 3, "--key-limit", 1)
    first = daemon.running(f"echo started; {gate.wait}", "--key", "a")
    second = daemon.shell("true", "--key", "a")
    daemon.kill_server()
    daemon.ctl("run", "--", "true")
    assert states(daemon, first, second) == ["RUNNING", "QUEUED"]
    gate.open()
    daemon.wait(second)


def test_a_dependent_and_a_renewal_obey_the_limit(start, gate):
    daemon = start("", "--workers", 3, "--key-limit", 1)
    failed = daemon.shell("false", "--key", "a")
    daemon.wait(failed, "FAILED")
    daemon.shell(gate.wait, "--key", "a")
    dependent = daemon.shell("true", "--key", "a", "--after", daemon.shell("true", "--delay", "50ms"))
    renewal = int(daemon.json("retry", failed)["renewals"][0]["id"])
    for task in (dependent, renewal):
        eventually(lambda: daemon.json("why", task)["obstacle"] == "OBSTACLE_KEY")
    gate.open()
    daemon.wait(dependent)
    daemon.wait(renewal, "FAILED")


def test_neither_growth_nor_caller_runs_gets_round_a_key(start, gate):
    daemon = start("", "--core", 1, "--max", 2, "--queue", 0, "--policy", "caller_runs", "--key-limit", 1)
    daemon.shell(gate.wait, "--key", "a")
    assert "key" in daemon.ctl("submit", "--key", "a", "--", "true", status=3).err
    daemon.shell(gate.wait)
    daemon.background("submit", "--key", "b", "--shell", gate.wait)
    eventually(lambda: daemon.count("caller_runs_count") == 1)
    daemon.ctl("submit", "--key", "b", "--", "true", status=3)
    daemon.ctl("run", "--key", "c", "--", "true")


def test_the_rate_is_a_sliding_window(start):
    api = start("", "--workers", 8, "--key-rate", "3/600ms").api()
    # A fixed window, begun by the first task, would let five start around its end.
    ids = api.submit_all([echo(key="a")] + [echo(key="a", delay={"nanos": 450_000_000})] * 7)
    starts = starts_of(api, ids)
    assert len(starts) == 8
    assert_rate(starts, 3, 0.6)


def test_the_rate_counts_retries(start):
    api = start("", "--key-rate", "1/300ms").api()
    starts = starts_of(api, [api.submit(shell("false", key="a", retries=2, retry_backoff={"nanos": 1000})).id])
    assert len(starts) == 3
    assert_rate(starts, 1, 0.3)


def test_the_rate_outlasts_the_tasks_and_the_server(start, bounce):
    daemon = start("", "--key-rate", "2/h")
    for _ in range(2):
        daemon.ctl("run", "--key", "a", "--", "true")
    bounce(daemon)
    third = daemon.shell("true", "--key", "a")
    daemon.ctl("run", "--key", "b", "--", "true")
    assert "key_rate of 2/1h" in daemon.ctl("why", third).out
    daemon.ctl("pool", "set", "default", "--key-rate", "3/h")
    daemon.wait(third)


def test_key_queue_refuses_or_waits_and_blocks_no_other_key(start, gate):
    daemon = start("", "--workers", 2, "--key-limit", 1, "--key-queue", 2)
    tasks = [daemon.shell(gate.wait, "--key", "a") for _ in range(3)]
    assert "key 'a', which has key_queue (2)" in daemon.ctl("submit", "--key", "a", "--", "true", status=3).err
    patient = daemon.background("run", "--wait-for-room", "--key", "a", "--", "echo", "at last")
    daemon.await_open_calls(1)
    daemon.ctl("run", "--wait-for-room", "--key", "b", "--", "true")
    daemon.ctl("run", "--", "true")
    assert daemon.ids("--state", "running,queued") == tasks
    gate.open()
    assert patient.stdout.read() == b"at last\n"


def test_a_key_with_very_many_throttled_tasks_costs_the_others_nothing(start):
    daemon = start("", "--workers", 2, "--queue", "unbounded", "--durable", "false", "--key-rate", "1/h")
    api, pid = daemon.api(), daemon.server_pid()

    def cost_of(work):
        before = cpu_seconds(pid)
        work()
        return cpu_seconds(pid) - before

    def run_others(prefix):
        assert len(api.stream((echo(key=f"{prefix}{n}") for n in range(3000)), wait_for_result=True)[1]) == 3000

    alone = cost_of(lambda: run_others("x"))
    last = api.submit_all([echo(key="hot")] * 100_000)[-1]
    assert cost_of(lambda: time.sleep(1)) < 0.3
    assert cost_of(lambda: run_others("y")) < 5 * alone + 0.5
    assert daemon.count("queued_count") == 99_999
    assert daemon.json("why", last)["obstacle"] == "OBSTACLE_KEY"


def test_too_many_keys_or_shapes_are_refused_by_name(start):
    daemon = start("limits = {max_keys = 2, max_shapes = 2}\nresources = {cpus = 4}", launcher=CAP)
    for flag, limit in (("--key", "max_keys"), ("--cpus", "max_shapes")):
        tasks = [daemon.shell("true", "--delay", "1h", flag, value) for value in (1, 2, 2)]
        assert f"limits.{limit} (2)" in daemon.ctl("submit", flag, 3, "--", "true", status=3).err
        daemon.ctl("cancel", tasks[0])
        daemon.ctl("run", flag, 3, "--", "true")
        daemon.ctl("cancel", "--all")


def test_unique_gives_the_same_task_only_while_it_is_unfinished(daemon, gate):
    first = daemon.shell(gate.wait, "--unique", "sync")
    assert daemon.shell("echo something else", "--unique", "sync") == first
    assert daemon.shell("true", "--unique", "other") != first
    gate.open()
    daemon.wait(first)
    assert daemon.shell("true", "--unique", "sync") > first


def test_unique_is_for_each_owner(daemon, folder):
    (folder / "ann").write_text(daemon.ctl("token", "create", "ann", "--role", "submitter").out)
    options = ["--unique", "sync", "--delay", "1h", "--handler", "echo"]
    mine, hers = daemon.submit(*options), daemon.submit("--token-file", "ann", *options)
    assert mine != hers == daemon.submit("--token-file", "ann", *options)


def test_unique_outlasts_the_server(daemon, bounce):
    first = daemon.shell("true", "--unique", "sync", "--delay", "1h")
    bounce(daemon)
    assert daemon.shell("true", "--unique", "sync") == first


def test_submitters_at_once_get_one_unique_task(daemon):
    apis = [daemon.api() for _ in range(8)]
    specs = [echo(unique=str(n), delay={"seconds": 3600}) for n in range(200)]
    with ThreadPoolExecutor(len(apis)) as threads:
        answers = list(threads.map(lambda api: api.submit_all(specs), apis))
    assert all(answer == answers[0] for answer in answers)
    assert sorted(answers[0]) == daemon.ids()


@pytest.mark.parametrize("bounce", [lambda daemon: None, Daemon.kill_server], ids=["steady", "crash"])
def test_items_of_a_batch_that_share_a_task_each_get_its_result(start, gate, bounce):
    daemon = start("", "--workers", 4)
    (daemon.folder / "items").write_text("a\nb\na\na\nc\n")
    batch = daemon.background("batch", "items", "-k", "--unique", "{}", "--shell", f'{gate.wait}; echo "$1"')
    eventually(lambda: daemon.count("active_count") == 3)
    assert len(daemon.ids()) == 3
    bounce(daemon)
    gate.open()
    assert batch.stdout.read() == b"a\nb\na\na\nc\n" and batch.wait() == 0
