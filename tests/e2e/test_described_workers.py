"""Calls that describe their own warm worker."""

import sys

import pytest

from api import error, refusal, schedule_service, task, task_service
from harness import ROOT, eventually, is_alive, needs_root
from local_users import CLIENT, machine, with_accounts_in, write_accounts  # noqa: F401
from nodes import start_server  # noqa: F401
from test_access import remote, serve  # noqa: F401

# The example's protocol loop, around a function that evaluates its payload.
PROGRAM = (ROOT / "examples/worker.py").read_text().replace(
    "serve(handle)", "import os; serve(lambda payload: str(eval(payload)).encode())")
ARGV = [sys.executable, "-c", PROGRAM]


def call(code="os.getpid()", argv=ARGV, cwd="", env=None, **fields):
    worker = {"argv": argv, "cwd": cwd, "env": env or {}}
    return task.TaskSpec(call={"worker": worker, "payload": code.encode()}, **fields)


def run(api, *args, **fields):
    ended = api.submit(call(*args, **fields), wait_for_result=True)
    assert ended.state == task.TASK_STATE_SUCCEEDED, ended.reason
    return ended.result.decode()


def test_equal_workers_share_a_process(start, folder):
    api = start('pools.default = { core = 2, env = { FROM = "pool", V0 = "pool" } }').api()
    env = {f"V{number}": "own" for number in range(20)}
    code = "os.getpid(), os.getcwd(), os.environ['FROM'], os.environ['V0']"
    first = run(api, code, cwd=str(folder), env=env)
    assert eval(first)[1:] == (str(folder), "pool", "own")
    other = run(api)
    assert other != str(eval(first)[0])
    assert run(api, code, cwd=str(folder), env=dict(reversed(env.items())), labels={"a": "b"}) == first
    assert run(api) == other


def test_many_calls_keep_to_their_own_workers(start):
    api = start("", "--core", 2).api()
    specs = [call("os.environ['N']", env={"N": str(number // 500)}) for number in range(1500)]
    _, results = api.stream(specs, wait_for_room=True, wait_for_result=True)
    assert [int(end.result) for end in sorted(results, key=lambda end: end.id)] == [n // 500 for n in range(1500)]


def test_different_workers_take_each_others_places(start):
    daemon = start("", "--core", 2)
    api = daemon.api()
    pids = [int(run(api, env={"N": str(number)})) for number in range(8)]
    eventually(lambda: [pid for pid in pids if is_alive(pid)] == pids[-2:])
    assert len(daemon.ctl("list", "--group-by", "handler").out.splitlines()) == 2


def test_an_idle_one_leaves_even_within_core(start):
    api = start('pools.default = { core = 2, keep_alive = "1s" }').api()
    pid = run(api)
    eventually(lambda: not is_alive(int(pid)))
    assert run(api) != pid


def test_a_change_of_the_pools_env_replaces_them(start):
    daemon = start('pools.default.env.KEY = "old"')
    pid = run(daemon.api())
    daemon.configure('pools.default.env.KEY = "new"')
    daemon.ctl("reload")
    eventually(lambda: not is_alive(int(pid)))
    assert run(daemon.api(), "os.environ['KEY']") == "new"


def test_one_that_cannot_start_fails_only_its_own_calls(start):
    daemon = start("", "--core", 1)
    api = daemon.api()
    for _ in range(3):
        failed = api.submit(call(argv=[sys.executable, "-c", "import absent"]), wait_for_result=True)
        assert failed.state == task.TASK_STATE_FAILED and "could not start" in failed.reason
    assert "absent" in daemon.ctl("logs", failed.id).err
    assert run(api, "1 + 1") == "2" and not daemon.json("health").get("warnings")


def test_a_running_call_can_be_followed_and_cancelled(daemon, gate):
    made = daemon.api().submit(call(f"os.system('echo began; {gate.wait}')")).id
    eventually(lambda: "began" in daemon.ctl("logs", made).err)
    daemon.ctl("cancel", made)
    daemon.wait(made, "CANCELLED")


def test_a_crash_does_not_run_it_twice(daemon, gate):
    made = daemon.api().submit(call(f"os.system('echo began; {gate.wait}')")).id
    eventually(lambda: "began" in daemon.ctl("logs", made).err)
    daemon.kill_server()
    daemon.wait(made, "INTERRUPTED")


def test_a_queued_call_outlives_the_server(daemon, bounce):
    spec = call("os.environ['A']", env={"A": "kept", "B": ""}, request_id="once")
    daemon.ctl("pool", "pause", "default")
    made = daemon.api().submit(spec).id
    bounce(daemon)
    daemon.await_state(made, "QUEUED")
    api = daemon.api()
    assert api.submit(spec).id == made
    spec.call.worker.env["B"] = "changed"
    assert "different in: worker" in refusal(lambda: api.submit(spec))[1].message
    daemon.ctl("edit", made, "--priority", 1)
    daemon.ctl("pool", "resume", "default")
    daemon.wait(made)
    assert daemon.logs(made) == "kept"


@pytest.mark.parametrize("fields, complaint", [
    ({}, "either a handler or a worker"),
    ({"handler": "echo", "worker": {"argv": ["true"]}}, "either a handler or a worker"),
    ({"handler": "(worker)"}, "no handler named"),
    ({"worker": {}}, "a worker needs argv"),
    ({"worker": {"argv": ["a\0"]}}, "NUL"),
    ({"worker": {"argv": ["true", "x" * 200_000]}}, "Linux passes"),
    ({"worker": {"argv": ["true"], "cwd": "here"}}, "absolute"),
    ({"worker": {"argv": ["true"], "env": {"A=B": ""}}}, "="),
])
def test_what_is_refused(daemon, fields, complaint):
    api = daemon.api()
    api.submit(call(hold=True))
    assert complaint in refusal(lambda: api.submit(task.TaskSpec(call=fields)))[1].message


def test_it_needs_the_rights_of_a_command(serve):
    remote = serve("pools.closed.handlers_only = true")
    api = remote.api(remote.token("app", "submitter"))
    schedule = schedule_service.CreateScheduleRequest(name="s", spec={"cron": "0 0 1 1 *", "task": call()})
    for attempt in (lambda: api.submit(call()), lambda: api.schedules.CreateSchedule(schedule)):
        why = refusal(attempt)[1]
        assert why.reason == error.ERROR_REASON_NOT_PERMITTED and "--allow-commands" in why.message
    assert "handlers only" in refusal(lambda: remote.daemon.api().submit(call(pool="closed")))[1].message


@needs_root
def test_a_submitters_worker_is_never_root_and_never_shared(serve):
    remote = serve('pools.low = { user = "nobody", core = 2 }')
    one, other = (remote.api(remote.token(name, "submitter", "--allow-commands")) for name in ("one", "other"))
    assert "need a pool that names a user" in refusal(lambda: one.submit(call()))[1].message
    assert run(one, "os.getuid()", pool="low") == "65534"
    assert run(one, pool="low") != run(other, pool="low")


def test_others_see_the_program_but_not_its_env(remote):
    daemon, viewer = remote.daemon, remote.token("looks", "viewer")
    spec = call(argv=["serve", "two words"], cwd="/srv", env={"KEY": "secret"}, hold=True)
    made = daemon.api().submit(spec).id
    daemon.api().schedules.CreateSchedule(
        schedule_service.CreateScheduleRequest(name="s", spec={"cron": "0 0 1 1 *", "task": spec}))
    for args in (["list"], ["show", made], ["schedule", "list"], ["schedule", "show", "s"]):
        seen = remote.ctl(viewer, "--json", *args).out
        assert "two words" in seen and "secret" not in seen
    assert daemon.show(made)["spec"]["call"]["worker"]["env"] == {"KEY": "secret"}
    assert "call worker serve 'two words'" in daemon.ctl("list", "--search", "two words").out
    shown = daemon.ctl("show", made).out
    assert "/srv" in shown and "KEY" in shown


def test_it_runs_on_a_node(start_server):
    server = start_server()
    server.add_node("far")
    api = server.api()
    assert run(api, "os.environ['POOLD_NODE']") == "far"
    assert run(api) == run(api)


def submit_as(user, spec):
    request = task_service.SubmitTaskRequest(spec=spec)
    user.run(sys.executable, "-c", CLIENT, request.SerializeToString().hex())


@needs_root
def test_a_local_users_worker_runs_as_them(machine):
    daemon = machine.start('pools.default.user = "nobody"')
    for user in (machine.alice, machine.bob):
        submit_as(user, call("os.getuid(), os.getcwd()"))
        made = daemon.ids()[-1]
        daemon.wait(made)
        assert eval(daemon.logs(made)) == (user.uid, str(user.home))


@needs_root
def test_a_node_with_another_account_leaves_it_to_others(machine, start_server, folder):
    server = start_server(machine.config(), launcher=machine.launcher)
    (folder / "unlike").mkdir()
    write_accounts(folder / "unlike", {"alice": 61003})
    unlike = server.add_node("unlike", launcher=with_accounts_in(folder / "unlike"))
    submit_as(machine.alice, call("os.getuid(), os.environ['POOLD_NODE']"))
    eventually(lambda: "has uid 61003" in unlike.log())
    server.add_node("alike", launcher=machine.launcher)
    (made,) = server.ids()
    server.wait(made)
    assert eval(server.logs(made)) == (61001, "alike")
