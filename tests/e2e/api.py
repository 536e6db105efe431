"""The API through gRPC's own stubs, with none of a client's reconnects and retries."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto

PROTO = Path(__file__).resolve().parents[2] / "proto"
PYTHON_PACKAGE = PROTO.parent / "client/python"
_generated = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _generated)
# Under another package name, as `grpc` and `google` are taken.
for _name in ("grpc/health/v1/health", "grpc/reflection/v1alpha/reflection", "google/rpc/status"):
    _file = PROTO.parent / f"daemon/rpc/standard/{_name}.proto"
    subprocess.run(["protoc", "-I", _file.parent, f"--python_out={_generated}", _file], check=True)
sys.path[:0] = [_generated, str(PYTHON_PACKAGE)]

import health_pb2 as health
import reflection_pb2 as reflection
import status_pb2 as rpc_status
from poold.v1 import activity_service_pb2 as activity_service
from poold.v1 import activity_service_pb2_grpc
from poold.v1 import daemon_service_pb2 as daemon_service
from poold.v1 import daemon_service_pb2_grpc, pool_service_pb2_grpc, task_service_pb2_grpc
from poold.v1 import error_pb2 as error
from poold.v1 import pool_service_pb2 as pool_service
from poold.v1 import schedule_service_pb2 as schedule_service
from poold.v1 import schedule_service_pb2_grpc
from poold.v1 import task_pb2 as task
from poold.v1 import task_service_pb2 as task_service

ECHO = ("--handler", "echo")  # For poolctl.


def echo(payload=b"", **fields):
    return task.TaskSpec(call={"handler": "echo", "payload": payload}, **fields)


def shell(script, **fields):
    return task.TaskSpec(command={"shell": script}, **fields)


def listing(api, page_size=1000, newest_first=False, **filter):
    request = task_service.ListTasksRequest(filter=filter, page_size=page_size, newest_first=newest_first)
    while True:
        page = api.tasks.ListTasks(request)
        yield from page.tasks
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def refusal(call):
    """The status code and the poold.v1.Error of a call that must fail."""
    try:
        call()
    except grpc.RpcError as failure:
        details = dict(failure.trailing_metadata()).get("poold-error-bin", b"")
        return failure.code(), error.Error.FromString(details)
    raise AssertionError("the call succeeded")


class Api:
    def __init__(self, channel):
        self.channel = channel
        self.tasks = task_service_pb2_grpc.TaskServiceStub(channel)
        self.pools = pool_service_pb2_grpc.PoolServiceStub(channel)
        self.daemon = daemon_service_pb2_grpc.DaemonServiceStub(channel)
        self.activity = activity_service_pb2_grpc.ActivityServiceStub(channel)
        self.schedules = schedule_service_pb2_grpc.ScheduleServiceStub(channel)

    def submit(self, spec, timeout=None, **options):
        return self.tasks.SubmitTask(task_service.SubmitTaskRequest(spec=spec, **options), timeout=timeout).task

    def stream(self, specs, **options):
        """Returns the receipts and the results."""
        specs = list(specs)
        requests = (task_service.SubmitTasksRequest(specs=specs[at:at + 1000], **options)
                    for at in range(0, len(specs), 1000))
        responses = list(self.tasks.SubmitTasks(requests))
        return [r for m in responses for r in m.receipts], [r for m in responses for r in m.results]

    def submit_all(self, specs, **options):
        receipts = sorted(self.stream(specs, **options)[0], key=lambda receipt: receipt.index)
        assert not [receipt.error for receipt in receipts if receipt.HasField("error")]
        return [receipt.id for receipt in receipts]

    def open_wait(self, *ids):
        return self.tasks.WaitTasks(task_service.WaitTasksRequest(ids=ids))

    def reflect(self, version="v1alpha", **question):
        ask = self.channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
        (answer,) = ask(iter([reflection.ServerReflectionRequest(**question).SerializeToString()]))
        return reflection.ServerReflectionResponse.FromString(answer)

    def reflected_methods(self, version="v1alpha"):
        methods = {}
        for service in self.reflect(version, list_services="*").list_services_response.service:
            files = self.reflect(version, file_containing_symbol=service.name).file_descriptor_response
            (description,) = FileDescriptorProto.FromString(files.file_descriptor_proto[0]).service
            methods[service.name] = {method.name for method in description.method}
        return methods
