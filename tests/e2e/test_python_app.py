"""@app.task, served by python3 -m poold.worker."""

import asyncio
import concurrent.futures
import datetime
import json
import pickle
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import pytest

import poold
import python_tasks as tasks
from api import PYTHON_PACKAGE
from harness import eventually


def handler(name, app, folder=Path(__file__).parent):
    return (f'[handlers.{name}]\nworker = ["{sys.executable}", "-B", "-m", "poold.worker", "{app}"]\n'
            f'cwd = "{folder}"\nenv.PYTHONPATH = "{PYTHON_PACKAGE}"\n')


@pytest.fixture
def daemon(start, monkeypatch):
    made = start(handler("tasks", "python_tasks:app") + handler("pickling", "python_tasks:pickling"), "--workers", 2)
    with poold.Client(made.address) as client:
        for app in (tasks.app, tasks.pickling):
            monkeypatch.setattr(app, "_client", client)
        yield made


def test_a_call_has_a_real_future_and_the_functions_defaults(daemon):
    future = tasks.add.submit(2, b=3)
    assert isinstance(future, concurrent.futures.Future) and future.result() == 5 == tasks.add(2, b=3)
    spec = daemon.show(future.id)["spec"]
    assert (spec["name"], spec["retries"], spec["key"], spec["timeout"]) == ("add", 2, "sums", "30s")
    assert spec["resources"] == {"cpus": 0.5} and daemon.ctl("logs", future.id).err == "adding\n"
    assert daemon.show(tasks.add.options(key="other").submit(1).id)["spec"]["key"] == "other"


def test_a_future_is_found_again_by_its_id(daemon, gate, folder):
    waiting, failed = tasks.remote_gate.submit(str(folder / "gate-0")), tasks.remote_throw.submit("key")
    with poold.Client(daemon.address) as client:
        elsewhere = poold.App("tasks", client=client)
        found = elsewhere.future(waiting.id)
        assert isinstance(elsewhere.future(failed.id).exception(), KeyError) and not found.done()
        gate.open()
        assert found.result() == waiting.result()


def test_async_functions_share_a_loop_and_futures_can_be_awaited(daemon):
    async def call_twice():
        return [await tasks.loop_and_double.submit(n) for n in (1, 2)]

    daemon.ctl("pool", "set", "default", "--workers", 1)
    (first_loop, two), (second_loop, four) = asyncio.run(call_twice())
    assert (two, four) == (2, 4) and first_loop == second_loop


@pytest.mark.parametrize("throw", [tasks.remote_throw, tasks.pickled_throw], ids=["json", "pickle"])
def test_an_exception_arrives_as_its_own_type_with_its_traceback(daemon, throw):
    declined, locked, missing, key, local = (
        throw.submit(kind).exception() for kind in ("declined", "locked", "file", "key", "local"))
    assert (type(declined), str(declined), declined.code) == (tasks.Declined, "order 7 was declined", 402)
    assert (type(locked), str(locked)) == (tasks.Locked, "it holds a lock")
    assert (type(missing), missing.errno, missing.filename) == (FileNotFoundError, 2, "/missing/file")
    assert (type(key), key.args) == (KeyError, ("k",))
    assert (type(local), str(local)) == (poold.RemoteError, "python_tasks.throw.<locals>.Local: hidden")
    for error in (declined, locked, missing, key, local):
        assert ", in throw\n" in "".join(traceback.format_exception(error))
    assert daemon.show(1)["reason"].endswith("Declined: order 7 was declined")


def test_a_task_steers_its_retries(daemon):
    future = tasks.succeed_on.submit(3)
    assert future.result() == [future.id, 3]
    later = tasks.succeed_on.submit(2, after=86400)
    due = eventually(lambda: daemon.show(later.id).get("due_time"))
    assert due[:10] > datetime.datetime.now(datetime.timezone.utc).isoformat()[:10]
    assert isinstance(tasks.succeed_on.submit(7).exception(), poold.Retry)
    lost = tasks.give_up.submit()
    assert repr(lost.exception()) == "Fail('no such order')" and daemon.show(lost.id)["attempt"] == 1


def test_a_task_reports_progress(daemon, gate, folder):
    future = tasks.report.submit(str(folder / "gate-0"))
    assert eventually(lambda: daemon.show(future.id).get("progress")) == {"done": "3", "total": "4", "message": "nearly"}
    gate.open()
    assert future.result() is None


def test_poolctl_calls_the_same_functions(daemon):
    def run(payload, name="tasks", **options):
        return daemon.ctl("run", "--handler", name, "--payload", payload, **options)

    assert json.loads(run('{"function": "add", "args": [1], "kwargs": {"b": 2}}').out) == 3
    assert json.loads(run('{"function": "identity", "args": ["é"]}', "pickling").out) == "é"
    assert "no function 'sub'" in run('{"function": "sub"}', status=1).err
    for payload in ("add", "[]", '{"function": "add", "args": "12"}'):
        assert "is not JSON like" in run(payload, status=1).err


def test_pickles_are_only_for_an_app_that_opts_in(daemon, folder):
    assert tasks.pickled_identity.submit({datetime.date.min}).result() == {datetime.date.min}
    with pytest.raises(TypeError, match="JSON"):
        tasks.remote_identity.submit({1})
    assert "JSON" in str(tasks.not_json.submit().exception())

    class Trace:
        def __reduce__(self):
            return open, (str(folder / "unpickled"), "w")

    eager = poold.App("tasks", pickle=True, client=tasks.app.client).task(tasks.identity)
    assert "has not opted into" in str(eager.submit(Trace()).exception())
    foreign = poold.call("pickling", b"pickle cpython 2.7\n" + pickle.dumps(Trace()))
    assert "this pickle is from cpython 2.7" in str(tasks.app.client.submit(foreign).exception())
    echoed = tasks.app.client.submit(poold.call("echo", b"pickle"))
    with pytest.raises(ValueError, match="not a call of pickling"):
        tasks.pickling.future(echoed.id)
    assert not (folder / "unpickled").exists()


def test_a_worker_that_is_started_by_hand_says_who_starts_it():
    run = subprocess.run([sys.executable, "-B", "-m", "poold.worker", "python_tasks:app"], cwd=Path(__file__).parent,
                         env={"PYTHONPATH": str(PYTHON_PACKAGE)}, capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.startswith("poold starts its workers itself") and "[handlers." in run.stderr


def test_an_unknown_option_is_answered_with_the_known_ones():
    with pytest.raises(TypeError, match="there is no option 'max_retries'; there are after, .*, retries, "):
        poold.App("shop").task(max_retries=3)(abs)
    with pytest.raises(TypeError, match="there is no option 'countdown'; there are .*, delay, "):
        tasks.add.options(countdown=1)


def test_a_worker_that_cannot_start_leads_the_caller_to_its_traceback(start):
    daemon = start(handler("shop", "no_such_module:app"))
    with poold.Client(daemon.address) as client:
        future = poold.App("shop", client=client).task(abs).submit(1)
        with pytest.raises(poold.TaskFailed, match=f"could not start.*; see 'poolctl logs {future.id}'"):
            future.result()
    assert "No module named 'no_such_module'" in daemon.ctl("logs", future.id).err


def test_what_a_task_submits_is_accepted_before_it_ends(daemon):
    daemon.configure(handler("tasks", "python_tasks:app") + "max_tasks = 1")
    daemon.ctl("reload")
    tasks.delegate.submit(daemon.address).result()
    assert len(daemon.ids("--name", "child")) == 1


def test_new_code_and_then_broken_code_are_deployed_under_load_and_no_call_is_lost(start, folder):
    def write_code(version):
        (folder / "live.py").write_text(f"import poold\napp = poold.App('live')\nVERSION = {version}\n"
                                        "@app.task\ndef identity(value): return value, VERSION\n")

    def load():
        while not is_over.is_set() and len(answers) < 1_000_000:
            futures = [identity.submit(len(answers) + n) for n in range(20)]
            answers.extend([future.result() for future in futures])

    def await_more_answers():
        count = len(answers)
        eventually(lambda: len(answers) >= count + 40)
        return {version for _, version in answers[count + 20:]}

    write_code(1)
    daemon = start(handler("live", "live:app", folder), "--workers", 2)
    answers, is_over = [], threading.Event()
    with poold.Client(daemon.address) as client, concurrent.futures.ThreadPoolExecutor() as thread:
        identity = poold.App("live", client=client).task(tasks.identity)
        loading = thread.submit(load)
        try:
            assert await_more_answers() == {1}
            write_code(2)
            daemon.ctl("roll", "live")
            assert await_more_answers() == {2}
            write_code("undefined_name")
            assert "undefined_name" in daemon.ctl("roll", "live", status=1).err
            assert await_more_answers() == {2}
        finally:
            is_over.set()
        loading.result()
    assert [value for value, _ in answers] == list(range(len(answers)))
