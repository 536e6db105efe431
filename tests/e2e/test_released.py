"""What a release promised still holds. `record_release.py` adds a release to tests/released."""

import json
import tarfile

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import ROOT
from record_release import current_api, everything_in

RELEASES = sorted(folder for folder in (ROOT / "tests/released").iterdir() if folder.is_dir())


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


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_api_has_only_grown(release):
    released = promises_of((release / "api.binpb").read_bytes())
    assert len(released) > 100 and released - promises_of(current_api()) == set()


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.sqlite("test_import.py moves it into PostgreSQL")
def test_the_state_folder_opens_whole(release, start, folder):
    with tarfile.open(release / "state.tar.gz") as archive:
        archive.extractall(folder)
    expected = json.loads((release / "expected.json").read_text())
    daemon = start((release / "poold.toml").read_text(), "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0")
    assert_includes(everything_in(daemon), expected["contents"])

    assert daemon.ids("--label", "kind=small") == [1]
    remote = ["--addr", daemon.json("health")["listen"][1], "--ca-cert", daemon.state / "tls/server.crt"]
    again = daemon.ctl(*remote, "submit", "--handler", "echo", "--request-id", "once", env={"POOLD_TOKEN": expected["token"]})
    assert daemon.show(again.out.strip())["owner"] == "app"
    newest = daemon.shell("true")
    assert int(again.out) < newest == len(expected["contents"]["tasks"]) + 1
    low, high = daemon.ids("--state", "queued")
    daemon.ctl("pool", "resume", "held")
    assert daemon.wait(high)["end_time"] <= daemon.wait(low)["end_time"]
