"""What a release promised still holds. `./dev record-release` adds a release to tests/released."""

import gzip
import json
import subprocess
import tarfile
import tomllib

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from api import echo, task_service
from clock import Clock
from harness import BIN, ROOT, eventually
from postgres import database, programs, shared_cluster  # noqa: F401
from record_release import current_api, current_protocols, everything_in, timed_state_of, with_token

RELEASES = sorted(folder for folder in (ROOT / "tests/released").iterdir() if folder.is_dir())
LATER_RELEASES = RELEASES[1:]  # Than 1.0.
LATER_STORES = [(release, store) for release in LATER_RELEASES for store in ("sqlite", "postgres")]
pytestmark = pytest.mark.sqlite("each test chooses its store")


def name_of(parameter):
    return getattr(parameter, "name", parameter)


def promises_of(descriptor_set):
    """All that a client can have relied on, on the wire or in JSON."""
    def of_types(scope, messages, enums):
        for enum in enums:
            yield from ((scope, enum.name, value.name, value.number) for value in enum.value)
        for message in messages:
            name = f"{scope}.{message.name}"
            yield (name,)
            for field in message.field:
                oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
                yield name, field.name, field.number, field.label, field.type, field.type_name, oneof
            yield from of_types(name, message.nested_type, message.enum_type)

    promises = set()
    for file in FileDescriptorSet.FromString(descriptor_set).file:
        promises.update(of_types(f"{file.name}:{file.package}", file.message_type, file.enum_type))
        promises.update((file.package, service.name, method.name, method.input_type, method.output_type,
                         method.client_streaming, method.server_streaming)
                        for service in file.service for method in service.method)
    return promises


def assert_includes(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_includes(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_includes(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("release", RELEASES, ids=name_of)
def test_the_api_has_only_grown(release):
    released = promises_of((release / "api.binpb").read_bytes())
    assert len(released) > 100 and released - promises_of(current_api()) == set()


@pytest.mark.parametrize("release", LATER_RELEASES, ids=name_of)
def test_the_protocols_and_records_have_only_grown(release):
    released = promises_of((release / "protocols.binpb").read_bytes())
    assert len(released) > 100 and released - promises_of(current_protocols()) == set()


def test_the_programs_and_the_python_package_have_one_version():
    version = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]["version"]
    for program in ("poold", "poolctl"):
        assert subprocess.check_output([BIN / program, "--version"], text=True) == f"{program} {version}\n"


@pytest.fixture
def restore(request, release, store, folder):
    """Puts a release's store in place. Returns the arguments of a daemon for it, and what that must find."""
    arguments = [(release / "poold.toml").read_text(), "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0"]
    if store == "sqlite":
        with tarfile.open(release / "state.tar.gz") as archive:
            archive.extractall(folder)
        return arguments, json.loads((release / "expected.json").read_text())
    url = shared_cluster().url(request.getfixturevalue("database"))
    subprocess.run([programs() / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", url], check=True, stdout=subprocess.DEVNULL,
                   input=gzip.decompress((release / "postgres.sql.gz").read_bytes()))
    return [*arguments, "--store", url], json.loads((release / "postgres-expected.json").read_text())


@pytest.mark.parametrize("release, store", [(RELEASES[0], "sqlite"), *LATER_STORES], ids=name_of)
def test_the_store_opens_whole(restore, start):
    arguments, expected = restore
    daemon = start(*arguments)
    assert_includes(everything_in(daemon), expected["contents"])

    assert daemon.ids("--label", "kind=small") == [1]
    again = int(with_token(daemon, expected["token"], "submit", "--handler", "echo", "--request-id", "once").out)
    assert daemon.show(again)["owner"] == "app"
    assert again <= int(expected["contents"]["tasks"][-1]["id"]) < daemon.shell("true")
    low, high = daemon.ids("--pool", "held", "--state", "queued")
    daemon.ctl("pool", "resume", "held")
    assert daemon.wait(high)["end_time"] <= daemon.wait(low)["end_time"]


@pytest.mark.parametrize("release, store", LATER_STORES, ids=name_of)
@pytest.mark.unsanitized
def test_the_store_carries_on_from_the_moment_of_its_recording(restore, start, store, folder):
    arguments, expected = restore
    (folder / "deliver").touch()
    daemon = start(*arguments, env=Clock(folder, expected["time"]).env)
    assert all(expected["timed_state"].values())
    assert_includes(timed_state_of(daemon), expected["timed_state"])
    assert store == "sqlite" or expected["authority"] in (daemon.state / "tls/server.crt").read_text()

    owed = daemon.ids("--pool", "hooked")
    (folder / "delivered").touch()
    eventually(lambda: sorted(map(int, (folder / "delivered").read_text().split())) == owed != [])

    api = daemon.api()
    throttled = api.submit(echo(pool="keyed", key="used")).id
    assert api.tasks.ExplainTask(task_service.ExplainTaskRequest(id=throttled)).obstacle == task_service.OBSTACLE_KEY
    (edited,) = daemon.ids("--name", "renamed")
    assert api.submit(echo(unique="only")).id == edited
    assert api.submit(echo(hold=True, unique="only", request_id="edited", not_before={"seconds": 4_000_000_000})).id == edited
    assert daemon.wait(daemon.ctl("schedule", "run", "paused").out.strip())["owner"] == "app"
