"""What has no key in [limits] is refused by its size or number too, in a daemon whose memory is capped."""

import base64
import os
import subprocess

import pytest

from api import activity_service, daemon_service, echo, error, refusal, schedule_service, task, task_service
from harness import BIN, CAP, PATIENCE, eventually
from http_api import CONFIG, Http, refused

MIB = 1 << 20
LONG = "x" * (40 * MIB)


@pytest.fixture
def capped(start):
    return lambda config="": start(config, "--core", 1, launcher=CAP)


def numbered(count, value=""):
    return {f"n{number}": value for number in range(count)}


def command(**fields):
    return task.TaskSpec(command={"shell": "true", **fields})


def complaints(daemon, cases):
    """Fails unless each call is refused briefly with its words, by a server that stays up."""
    server = daemon.server_pid()
    for words, call in cases:
        message = refusal(call)[1].message
        assert words in message and len(message) < 2000
    assert daemon.server_pid() == server


def with_unknown_field(message, size):
    length_and_bytes = task.Task(result=bytes(size)).SerializeToString()[1:]
    message.MergeFromString(b"\xfa\x07" + length_and_bytes)
    return message


BAD_EDITS = [
    ("256 bytes", {"name": "x" * 257}),
    ("256 bytes", {"key": "x" * 257}),
    ("256 bytes", {"require": {"a": "x" * 257}}),
    ("at most 16", {"require": numbered(17)}),
    ("at most 16", {"resources": numbered(17, 1)}),
    ("at most 255", {"no_retry_on": [1] * 256}),
    ("limits.max_spec_bytes", {"labels": {"a": LONG}}),
]


def test_a_task(capped):
    daemon = capped()
    api = daemon.api()
    specs = [(words, task.TaskSpec(command={"shell": "true"}, **fields)) for words, fields in BAD_EDITS] + [
        ("256 bytes", echo(unique="x" * 257)),
        ("limits.max_dependencies", echo(after=range(1, 5001), after_end=range(5001, 10_002))),
        ("at most 1000 files", command(put=[{"path": name} for name in numbered(1001)])),
        ("at most 1000 files", command(get=numbered(1001))),
        ("1024", command(get=["x/" * 513])),
        ("limits.max_payload_bytes", command(put=[{"path": name, "data": bytes(9 * MIB)} for name in "ab"])),
        ("limits.max_spec_bytes", task.TaskSpec(call={"worker": {"argv": ["x" * 1000] * 2000}})),
    ]
    complaints(daemon, [(words, lambda spec=spec: api.submit(spec)) for words, spec in specs])


def test_an_edit(capped):
    daemon = capped()
    tasks = daemon.api().tasks
    edits = [*BAD_EDITS, ("limits.max_spec_bytes", {"remove_labels": ["x" * 100] * 20_000})]
    calls = [(tasks.EditTasks, task_service.EditTasksRequest), (tasks.RetryTasks, task_service.RetryTasksRequest)]
    complaints(daemon, [(words, lambda call=call, request=request(filter={}, edit=edit): call(request))
                        for words, edit in edits for call, request in calls])


def test_edits_cannot_add_up_to_a_task_that_is_too_large(capped):
    daemon = capped()
    api = daemon.api()
    held = api.submit(echo(hold=True, labels={"a": "x" * 600_000})).id
    answer = api.tasks.EditTasks(task_service.EditTasksRequest(ids=[held], edit={"labels": {"b": "x" * 600_000}}))
    assert "limits.max_spec_bytes" in answer.refused[0].error.message


def test_an_edit_that_takes_a_whole_step_for_each_task_reaches_them_all(capped):
    api = capped().api()
    held = api.submit_all([echo(hold=True)] * 10)
    request = task_service.EditTasksRequest(filter={}, edit={"remove_labels": numbered(50_000)})
    assert api.tasks.EditTasks(request).edited_task_ids == held


@pytest.mark.parametrize("method, fields", [
    ("ListTasks", {}), ("GroupTasks", {"by": ["GROUP_KEY_POOL"]}), ("WaitTasks", {}), ("CancelTasks", {}),
    ("EditTasks", {"edit": {"hold": True}}), ("RetryTasks", {}), ("CleanTasks", {})])
def test_a_selection(capped, method, fields):
    daemon = capped()
    request = getattr(task_service, method + "Request")
    send = daemon.api().channel.unary_stream(f"/poold.v1.TaskService/{method}", request.SerializeToString)
    selections = [("at most 256 bytes", {"filter": {field: "x" * 257}})
                  for field in ("name", "owner", "handler", "node", "search")] + [
        ("at most 4096 bytes", {"filter": {"reason": "x" * 4097}}),
        ("at most 256 states", {"filter": {"states": [task.TASK_STATE_FAILED] * 257}}),
        ("at most 256 labels", {"filter": {"labels": numbered(257)}}),
        ("at most 2MiB", {"filter": {"labels": {"a": "x" * (2 * MIB)}}})]
    if "ids" in request.DESCRIPTOR.fields_by_name:
        selections.append(("at most 10000 ids", {"ids": range(10_001)}))
    complaints(daemon, [(words, lambda selection=selection: list(send(request(**selection, **fields))))
                        for words, selection in selections])


def test_a_schedule(capped):
    daemon = capped()
    schedules = daemon.api().schedules

    def create(name="job", **fields):
        spec = {"cron": "@yearly", "task": echo(), **fields}
        return lambda: schedules.CreateSchedule(schedule_service.CreateScheduleRequest(name=name, spec=spec))

    complaints(daemon, [
        ("64", create("x" * 65)),
        ("at most 1000 bytes", create(cron=LONG)),
        ("no time zone", create(time_zone=LONG)),
        ("at most 128", create(task=echo(bytes(128 << 10)))),
        ("at most 1000 arguments", create(task=task.TaskSpec(command={"argv": ["true"] + [""] * 1000}))),
        ("at most 1000 arguments", create(task=task.TaskSpec(command={"shell": "true", "env": numbered(500)},
                                                             labels=numbered(501)))),
        ("1000", lambda: schedules.PreviewSchedule(schedule_service.PreviewScheduleRequest(cron="@daily", count=1001)))])


def test_unknown_fields_are_not_kept_by_a_schedule_or_an_open_call(capped):
    daemon = capped()
    api, server = daemon.api(), daemon.server_pid()
    request = schedule_service.CreateScheduleRequest(name="job", spec={"cron": "@yearly", "task": echo()})
    with_unknown_field(request.spec, MIB)
    assert api.schedules.CreateSchedule(request).ByteSize() < 1000
    feeds, request = [], with_unknown_field(activity_service.WatchChangesRequest(), 40 * MIB)
    for _ in range(16):
        feeds.append(api.activity.WatchChanges(request))
        assert next(feeds[-1]).any_task
    assert daemon.server_pid() == server


def test_the_pools_of_a_token(capped):
    daemon = capped("limits.max_pools = 2")
    create = ["token", "create", "app", "--role", "viewer", "--pool", "a", "--pool", "b"]
    assert "limits.max_pools (2)" in daemon.ctl(*create, "--pool", "c", status=2).err
    daemon.ctl(*create)


@pytest.mark.skipif("POOLD_SLOW_TESTS" not in os.environ, reason="makes 10,000 commits; set POOLD_SLOW_TESTS")
def test_tokens(capped):
    api = capped("limits.max_nodes = 1").api()

    def create(name):
        api.daemon.CreateToken(daemon_service.CreateTokenRequest(token={"name": name, "role": "ROLE_VIEWER"}))

    for name in numbered(10_001):
        create(name)
    why = refusal(lambda: create("last"))[1]
    assert why.reason == error.ERROR_REASON_AT_LIMIT and "at most 10000 tokens" in why.message
    api.daemon.RevokeToken(daemon_service.RevokeTokenRequest(name="n0"))
    create("last")


def test_json_has_room_for_the_largest_payload_and_no_more(capped):
    admin = Http.of(capped(CONFIG))
    admin.submit({"hold": True, "call": {"handler": "echo", "payload": base64.b64encode(bytes(16 * MIB)).decode()}})
    failure = refused(lambda: admin.post("TaskService/SubmitTask", b"{}".ljust(24 * MIB + 1)))
    assert failure.reason == "TOO_LARGE" and "at most 24MiB" in failure.message


def test_a_hook_holds_a_bounded_size_of_tasks_that_are_not_durable(capped, gate):
    daemon = capped(f'pools.light.durable = false\nhooks.slow.run = ["sh", "-c", "{gate.wait}"]\n'
                    'retention.max_memory_bytes = "1MiB"')
    api = daemon.api()
    for _ in range(12):
        api.submit(echo(bytes(8 * MIB), pool="light"), wait_for_result=True)
    eventually(lambda: "as its backlog was full" in "".join(daemon.json("health")["warnings"]))
    gate.open()


@pytest.mark.parametrize("table, most, keys", [
    ("hooks", 32, 'run = ["true"]'),
    ("launchers", 32, 'kind = "slurm", max = 1'),
    ("schedules", 1000, 'cron = "@daily", run = ["true"]')])
def test_tables_in_the_file(folder, table, most, keys):
    (folder / "poold.toml").write_text("".join(f"{table}.{name} = {{{keys}}}\n" for name in numbered(most + 1)))
    checked = subprocess.run([*CAP, BIN / "poold", "--check-config", "--config", folder / "poold.toml"],
                             capture_output=True, text=True)
    assert checked.returncode == 2 and f"at most {most} {table}" in checked.stderr


@pytest.mark.parametrize("flags", [
    ["--config", "/dev/zero"],
    ["--join", "127.0.0.1:1", "--ca-cert", "/dev/zero", "--token-file", "/dev/zero"]])
def test_a_file_without_an_end(folder, flags):
    started = subprocess.run([*CAP, BIN / "poold", "--state-dir", folder / "state", *flags], env={"HOME": folder},
                             capture_output=True, text=True, timeout=PATIENCE)
    assert started.returncode != 0 and "/dev/zero, which has more than 64MiB" in started.stderr
