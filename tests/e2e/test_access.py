"""TLS, tokens and roles."""

import shutil
import socket
import ssl
import subprocess

import grpc
import pytest

from api import Api, echo, error, pool_service, refusal, shell, task_service
from harness import BIN, eventually, needs_root

ROLES = ["viewer", "submitter", "admin"]
# The least role that each method needs.
METHODS = {
    "poold.v1.TaskService": {
        "SubmitTask": "submitter", "SubmitTasks": "submitter", "GetTask": "viewer", "ListTasks": "viewer",
        "ExplainTask": "viewer", "GroupTasks": "viewer", "CleanTasks": "submitter",
        "WaitTasks": "viewer", "CancelTasks": "submitter", "RetryTasks": "submitter",
        "EditTasks": "submitter", "ReadOutput": "submitter"},
    "poold.v1.PoolService": {
        "CreatePool": "admin", "UpdatePool": "admin", "DeletePool": "admin", "PausePool": "admin",
        "ResumePool": "admin", "PrestartPool": "admin", "GetStats": "viewer", "WatchStats": "viewer",
        "Shutdown": "admin", "ShutdownNow": "admin", "AwaitTermination": "viewer"},
    "poold.v1.ActivityService": {"WatchChanges": "viewer", "GetActivity": "viewer"},
    "poold.v1.NodeService": {
        "ListNodes": "viewer", "DrainNode": "admin", "ResumeNode": "admin", "RemoveNode": "admin"},
    "poold.v1.ScheduleService": {
        "CreateSchedule": "submitter", "GetSchedule": "viewer", "ListSchedules": "viewer", "PauseSchedule": "submitter",
        "ResumeSchedule": "submitter", "RunSchedule": "submitter", "DeleteSchedule": "submitter",
        "PreviewSchedule": "viewer"},
    "poold.v1.DaemonService": {
        "GetHealth": "viewer", "Backup": "admin", "Reload": "admin", "Restart": "admin", "CreateToken": "admin",
        "ListTokens": "admin", "RevokeToken": "admin", "RollHandler": "admin", "GetCaller": "viewer"},
    "poold.v1.ConsoleService": {"OpenConsole": "viewer", "SignIn": "viewer", "SignOut": "viewer"},
    "grpc.health.v1.Health": {"Check": "viewer", "Watch": "viewer"},
    "grpc.reflection.v1.ServerReflection": {"ServerReflectionInfo": "viewer"},
    "grpc.reflection.v1alpha.ServerReflection": {"ServerReflectionInfo": "viewer"},
}


class Remote:
    """A daemon that also listens on loopback."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.certificate = daemon.state / "tls/server.crt"

    @property
    def address(self):
        return self.daemon.json("health")["listen"][1]

    def token(self, name, role, *options):
        return self.daemon.ctl("token", "create", name, "--role", role, *options).out.strip()

    def api(self, token):
        credentials = grpc.ssl_channel_credentials(self.certificate.read_bytes())
        if token:
            credentials = grpc.composite_channel_credentials(credentials, grpc.access_token_call_credentials(token))
        return Api(grpc.secure_channel(self.address, credentials))

    def ctl(self, token, *args, **options):
        return self.daemon.ctl("--addr", self.address, "--ca-cert", self.certificate, *args,
                               env={"POOLD_TOKEN": token, "https_proxy": "http://127.0.0.1:1"}, **options)


@pytest.fixture
def serve(start, folder):
    return lambda config="": Remote(start(config, "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0"))


@pytest.fixture
def remote(serve):
    return serve("pools.other = {}")


def test_the_table_has_every_method(daemon):
    assert {service: set(methods) for service, methods in METHODS.items()} == daemon.api().reflected_methods()


def test_every_method_with_every_role(remote):
    # A request that cannot be parsed gets past the guard and then does nothing.
    for role in [None, "forged", *ROLES]:
        channel = remote.api(remote.token(role, role) if role in ROLES else role).channel
        for service, methods in METHODS.items():
            for method, least in methods.items():
                code, _ = refusal(lambda: list(channel.stream_stream(f"/{service}/{method}")(iter([b"\xff"]))))
                assert code == (grpc.StatusCode.UNAUTHENTICATED if role not in ROLES
                                else grpc.StatusCode.PERMISSION_DENIED if ROLES.index(role) < ROLES.index(least)
                                else grpc.StatusCode.INVALID_ARGUMENT), (role, method)


def test_a_generated_python_client_submits_over_tls(remote):
    task = remote.api(remote.token("app", "submitter")).submit(echo(b"hello"), wait_for_result=True)
    assert (task.result, task.owner) == (b"hello", "app")


def test_tcp_needs_tls_and_a_trusted_certificate(remote):
    assert refusal(lambda: Api(grpc.insecure_channel(remote.address)).submit(echo()))[0] == grpc.StatusCode.UNAVAILABLE
    assert "--ca-cert" in remote.daemon.ctl("--addr", remote.address, "stats", status=5).err
    assert "token create" in remote.ctl("", "stats", status=6).err


def test_a_token_file_as_editors_save_it(remote, folder):
    (folder / "token").write_text("\ufeff" + remote.token("app", "viewer") + "\r\n")
    remote.ctl("", "--token-file", "token", "stats")


def test_others_see_no_private_parts_of_a_task(remote):
    own, other = (remote.token(name, "submitter") for name in ("own", "other"))
    call = remote.api(own).submit(echo(b"secret"), wait_for_result=True).id
    command = remote.daemon.submit("--env", "KEY=secret", "--stdin", "-", "--", "cat", input=b"secret")
    remote.daemon.ctl("pool", "set", "default", "--env", "KEY=secret")
    for token in (other, remote.token("eye", "viewer")):
        api = remote.api(token)
        answers = [api.tasks.GetTask(task_service.GetTaskRequest(id=task)) for task in (call, command)]
        answers += [*api.open_wait(call, command), api.tasks.ListTasks(task_service.ListTasksRequest()),
                    api.pools.GetStats(pool_service.GetStatsRequest())]
        assert not [answer for answer in answers if b"secret" in answer.SerializeToString()]
        for args in (["logs", call], ["cancel", call], ["retry", call], ["submit", "--handler", "echo", "--after", call]):
            remote.ctl(token, *args, status=6)
    assert remote.ctl(own, "logs", call).out == "secret"


def test_a_token_is_limited_to_its_pools(remote):
    token = remote.token("narrow", "admin", "--pool", "other")
    hidden = remote.daemon.shell("true")
    for args in (["submit", "--handler", "echo"], ["show", hidden], ["shutdown"], ["token", "list"], ["restart"]):
        remote.ctl(token, *args, status=6)
    assert remote.ctl(token, "--json", "list").out == "" and "default" not in remote.ctl(token, "stats").out
    remote.ctl(token, "run", "--pool", "other", "--handler", "echo")


def test_revoking_ends_open_calls_and_a_new_token_owns_nothing(remote):
    api = remote.api(remote.token("app", "submitter"))
    task = api.submit(echo(delay={"seconds": 3600}, request_id="mine")).id
    wait = api.open_wait(task)
    remote.daemon.await_open_calls(1)
    remote.daemon.ctl("token", "revoke", "app")
    assert refusal(lambda: next(wait))[1].reason == error.ERROR_REASON_BAD_TOKEN
    assert refusal(lambda: api.submit(echo()))[1].reason == error.ERROR_REASON_BAD_TOKEN
    again = remote.token("app", "submitter")
    remote.ctl(again, "cancel", task, status=6)
    assert remote.api(again).submit(echo(request_id="mine")).id != task


def test_tokens_are_kept_hashed_and_never_logged(remote, bounce):
    token = remote.token("app", "admin")
    certificate = remote.certificate.read_bytes()
    bounce(remote.daemon)
    remote.ctl(token, "pool", "pause", "other")
    remote.ctl(token + "0", "stats", status=6)
    assert remote.certificate.read_bytes() == certificate
    assert remote.daemon.json("token", "list")["name"] == "app"
    log = remote.daemon.log()
    assert "created the admin token app" in log and "paused pool other" in log and "unknown or revoked" in log
    files = [file for file in remote.daemon.folder.rglob("*") if file.is_file()]
    assert not [file for file in files if token.encode() in file.read_bytes()]


def test_a_submitter_runs_commands_only_if_allowed(serve):
    remote = serve("pools.calls.handlers_only = true")
    assert "--allow-commands" in remote.ctl(remote.token("app", "submitter"), "submit", "--", "true", status=6).err
    assert "handlers only" in remote.daemon.ctl("submit", "--pool", "calls", "--", "true", status=6).err


@needs_root
def test_a_root_daemon_runs_a_submitters_commands_only_as_another_user(serve, folder):
    remote = serve('pools.safe.user = "nobody"')
    api = remote.api(remote.token("app", "submitter", "--allow-commands"))
    assert "names a user" in refusal(lambda: api.submit(shell("true")))[1].message
    task = api.submit(shell("touch mine && id -un > /dev/stdout; id -G", pool="safe"), wait_for_result=True)
    assert remote.daemon.logs(task.id) == "nobody\n65534\n"


def test_a_configured_certificate_is_checked_and_reloaded(serve, prepare, folder):
    def make(name):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"],
                       cwd=folder, check=True, capture_output=True)

    def served():
        with ssl._create_unverified_context().wrap_socket(socket.create_connection((host, port))) as connection:
            return ssl.DER_cert_to_PEM_cert(connection.getpeercert(True))

    make("old")
    make("new")
    mismatched = prepare('tls = {cert = "old.crt", key = "new.key"}')
    assert mismatched.launch().wait() == 2 and "is not the key of" in mismatched.log()
    host, port = serve('tls = {cert = "old.crt", key = "old.key"}').address.split(":")
    assert served() == (folder / "old.crt").read_text()
    for kind in ("key", "crt"):
        shutil.copy(folder / f"new.{kind}", folder / f"old.{kind}")
    eventually(lambda: served() == (folder / "new.crt").read_text())


def test_a_second_daemon_cannot_share_the_port(remote, folder):
    second = subprocess.run([BIN / "poold", "--state-dir", "other", "--listen", remote.address],
                            env=remote.daemon.env, cwd=folder, capture_output=True, text=True)
    assert second.returncode == 1 and "Address already in use" in second.stderr
