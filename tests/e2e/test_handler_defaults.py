"""A handler's retries, timeout and pool."""

import pytest

from api import refusal, task
from nodes import start_server  # noqa: F401
from test_access import serve  # noqa: F401
from test_described_workers import ARGV


@pytest.fixture
def handler(folder):
    (folder / "program.py").write_text(ARGV[-1])
    return f'[handlers.py]\nworker = ["python3", "{folder}/program.py"]\n'


def call(code="1", **fields):
    return task.TaskSpec(call={"handler": "py", "payload": code.encode()}, retry_backoff={"nanos": 1}, **fields)


def test_retries_are_the_tasks_or_the_handlers_or_the_pools(start, handler):
    daemon = start(f"pools.default.retries = 3\n{handler}retries = 1")
    api = daemon.api()
    assert api.submit(call("1 / 0"), wait_for_result=True).attempt == 2
    assert api.submit(call("1 / 0", retries=0), wait_for_result=True).attempt == 1
    daemon.configure(f"pools.default.retries = 3\n{handler}")
    daemon.ctl("reload")
    assert api.submit(call("1 / 0"), wait_for_result=True).attempt == 4


def test_the_timeout(start, handler, gate):
    api = start(f'pools.default = {{ timeout = "1h", core = 2 }}\n{handler}timeout = "200ms"').api()
    code = f"os.system('{gate.wait}')"
    patient = api.submit(call(code, timeout={})).id
    assert api.submit(call(code), wait_for_result=True).state == task.TASK_STATE_TIMED_OUT
    gate.open()
    assert next(api.open_wait(patient)).tasks[0].state == task.TASK_STATE_SUCCEEDED


def test_the_pool_and_a_request_id_after_it_changes(start, handler):
    schedule = 'pools.a = {}\npools.b = {}\nschedules.early = { cron = "0 0 1 1 *", handler = "py" }\n'
    daemon = start(f'{schedule}{handler}pool = "a"')
    api = daemon.api()
    assert daemon.show(daemon.submit("--handler", "py"))["pool"] == "a"
    assert api.submit(call(pool="default")).pool == "default"
    daemon.ctl("schedule", "create", "made", "0 0 1 1 *", "--handler", "py")
    for name in ("early", "made"):
        assert daemon.json("schedule", "show", name)["spec"]["task"]["pool"] == "a"

    first = api.submit(call(request_id="once")).id
    daemon.configure(f'{schedule}{handler}pool = "b"\nretries = 2\ntimeout = "1m"')
    daemon.ctl("reload")
    assert api.submit(call(request_id="once")).id == first
    assert "different in: pool" in refusal(lambda: api.submit(call(request_id="once", pool="b")))[1].message
    assert api.submit(call()).pool == "b"


@pytest.mark.parametrize("setting, pool", [("durable = true", "a"), ("durable = false", "a"),
                                           ("handlers_only = true", "default")])
def test_what_follows_a_batch_goes_to_the_handlers_pool(start, handler, setting, pool):
    daemon = start(f'pools.a.{setting}\n{handler}pool = "a"')
    assert daemon.ctl("batch", "-", "--handler", "py", "--then", "echo told", input=b"1\n").out == "1\ntold\n"
    assert [task["pool"] for task in daemon.tasks()] == ["a", pool]


def test_a_repeated_batch_is_followed_once_though_its_calls_were_moved(start, handler):
    daemon = start(f'pools.a = {{}}\npools.b = {{}}\n{handler}pool = "a"')
    batch = ("batch", "-", "--handler", "py", "--hold", "--request-id", "r", "--then", "echo told")
    daemon.ctl(*batch, "--detach", input=b"1\n")
    daemon.ctl("edit", "--label", "batch=r", "--set-pool", "b")
    daemon.ctl("release", "--all")
    assert daemon.ctl(*batch, input=b"1\n").out == "1\ntold\n"
    assert [task["pool"] for task in daemon.tasks()] == ["b", "a"]


def test_rights_are_checked_against_the_handlers_pool(serve, handler):
    remote = serve(f'pools.a = {{}}\n{handler}pool = "a"')
    inside, outside = (remote.token(pool, "submitter", "--pool", pool) for pool in ("a", "default"))
    remote.ctl(inside, "submit", "--handler", "py")
    assert "pool" in remote.ctl(outside, "submit", "--handler", "py", status=6).err


def test_the_servers_table_counts_for_calls_on_nodes(start_server, handler):
    server = start_server(handler + "retries = 1")
    server.add_node("far", config=handler)
    assert server.api().submit(call("1 / 0"), wait_for_result=True).attempt == 2
    refused = server.prepare_node("own", config=handler + "retries = 1")
    assert refused.launch().wait() != 0 and "handlers.py.retries is for a server" in refused.log()
