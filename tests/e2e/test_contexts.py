"""Saved contexts, lists of addresses, and daemons that are too old for a feature."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import ROOT, Daemon

NO_ADDRESS = {"POOLD_ADDR": ""}


class Lab:
    """A daemon on loopback, and a client that has it as the context "lab" and another daemon as its local one."""

    def __init__(self, daemon, local):
        self.daemon, self.local = daemon, local
        self.address = daemon.json("health")["listen"][1]
        self.certificate = daemon.state / "tls/server.crt"
        self.file = local.folder / "home/.config/poold/contexts.json"
        self.tokens = {name: daemon.ctl("token", "create", name, "--role", "submitter").out.strip()
                       for name in ("ann", "bob")}
        for name, token in self.tokens.items():
            (local.folder / name).write_text(token + "\r\n")

    def ctl(self, *args, env=None, **options):
        done = self.local.ctl(*args, env={**NO_ADDRESS, **(env or {})}, **options)
        assert not any(token in done.out + done.err for token in self.tokens.values())
        return done

    def add(self, name, *flags, address=None, **options):
        return self.ctl("context", "add", name, "--addr", address or self.address, "--ca-cert", self.certificate,
                        "--token-file", "ann", *flags, **options)

    def who(self, *flags, **env):
        """The owner of a new task: "" on the local daemon."""
        return json.loads(self.ctl("--json", *flags, "submit", "--handler", "echo", env=env).out)["owner"]


@pytest.fixture
def lab(start, folder):
    (folder / "client/run/poold").mkdir(parents=True)
    local = Daemon(folder / "client", "", "--listen", f"unix:{folder}/client/run/poold/poold.sock")
    local.env.update(NO_ADDRESS, XDG_RUNTIME_DIR=str(folder / "client/run"))
    (local.folder / "home/.local/state/poold").mkdir(parents=True)  # Or it would try the system's daemon.
    try:
        made = Lab(start("", "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0"), local.start())
        made.add("lab")
        yield made
    finally:
        local.close()


@pytest.fixture
def dead_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def test_add_use_list_and_remove(lab):
    (lab.local.folder / "ann").unlink()
    lab.certificate.unlink()
    assert lab.file.stat().st_mode & 0o777 == 0o600
    assert lab.who() == ""
    lab.ctl("context", "use", "lab")
    assert lab.who() == "ann"
    assert lab.ctl("context", "list").out.splitlines()[2].split() == ["lab", "*", lab.address, "saved", "saved"]
    listed = map(json.loads, lab.ctl("--json", "context", "list").out.splitlines())
    assert [(context["name"], context["current"]) for context in listed] == [("local", False), ("lab", True)]
    lab.ctl("context", "use", "local")
    assert lab.who() == ""
    lab.ctl("context", "use", "lab")
    assert "this machine's daemon" in lab.ctl("context", "remove", "lab").err
    assert lab.who() == "" and lab.tokens["ann"] not in lab.file.read_text()


def test_flags_come_before_variables_and_those_before_the_context_in_use(lab):
    local, bob = lab.local.json("health")["listen"][0], lab.tokens["bob"]
    assert lab.who("--context", "lab") == lab.who(POOLD_CONTEXT="lab") == "ann"
    assert lab.who("--context", "lab", POOLD_ADDR=local, POOLD_TOKEN=bob, POOLD_CONTEXT="local") == "ann"
    assert "POOLD_ADDR is set" in lab.ctl("context", "use", "lab", env={"POOLD_ADDR": local}).err
    assert lab.who(POOLD_TOKEN=bob) == lab.who("--token-file", "bob") == "bob"
    assert lab.who(POOLD_ADDR=local) == lab.who("--addr", local) == lab.who(POOLD_CONTEXT="local") == ""
    assert lab.who("--context", "local", POOLD_ADDR=lab.address) == ""


def test_a_contexts_token_goes_to_no_other_address(lab):
    lab.ctl("context", "use", "lab")
    other = lab.address.replace("127.0.0.1", "localhost")  # The same daemon, which would accept the token.
    for flags, env in [(["--addr", other], {}), (["--context", "lab", "--addr", other], {}), ([], {"POOLD_ADDR": other})]:
        assert "token is needed" in lab.ctl(*flags, "--ca-cert", lab.certificate, "health", env=env, status=6).err


def test_a_context_on_a_socket_acts_under_its_token(lab):
    lab.add("near", address="unix:../poold.sock")
    done = lab.ctl("--json", "--context", "near", "submit", "--handler", "echo", cwd="/")
    assert json.loads(done.out)["owner"] == "ann"


def test_mistakes_are_named_and_change_nothing(lab):
    before = lab.file.read_text()
    assert "--replace" in lab.add("lab", status=1).err
    assert "built in" in lab.add("local", status=2).err
    assert "a name is" in lab.add("../x", status=2).err
    assert "--addr" in lab.ctl("context", "add", "x", status=2).err
    assert "not a certificate" in lab.add("x", "--ca-cert", "ann", status=2).err
    assert "HOST:PORT" in lab.add("x", address=lab.address + ",", status=2).err
    for args in (["context", "use", "x"], ["context", "remove", "x"], ["--context", "x", "health"]):
        assert "no context 'x'" in lab.ctl(*args, status=4).err
    assert lab.file.read_text() == before
    lab.add("lab", "--replace", "--token-file", "bob")
    assert lab.who("--context", "lab") == "bob"

    lab.file.write_text(before.replace('"token": "', '"token": '))
    assert "contexts.json is damaged" in lab.ctl("health", status=1).err
    assert lab.who("--context", "local") == ""


def test_contexts_added_at_once_are_all_kept(lab):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lab.add, "abcdefgh"))
    assert len(json.loads(lab.file.read_text())["contexts"]) == 9


def test_completion_offers_the_contexts(lab):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _poold_complete; echo "${COMPREPLY[@]}"'
        return subprocess.run(["bash", "-c", script, ROOT / "config/completion.bash", "poolctl", *words],
                              env=lab.local.env, capture_output=True, text=True, check=True).stdout.split()

    assert complete("context", "use", "") == complete("stats", "--context", "l") == ["local", "lab"]
    assert complete("context", "add", "x", "--to") == ["--token-file"]
    assert complete("context", "") == ["add", "use", "list", "remove"]


def test_each_address_is_tried(lab, dead_port):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lab.add("three", address=f"{dead_port},127.0.0.1:{silent.getsockname()[1]},{lab.address}")
        assert lab.who("--context", "three") == "ann"
    lab.add("two", address=f"{dead_port},{lab.address}")
    lab.ctl("--context", "two", "retry", "--all")  # A request that is never sent twice.
    twin = dead_port.replace("127.0.0.1", "localhost")
    complaint = lab.ctl("--addr", f"{dead_port},{twin}", "health", status=5).err
    assert f"at {dead_port}" in complaint and f"at {twin}" in complaint


class AsRelease1(grpc.GenericRpcHandler):
    """Passes calls on to a daemon, but for those that release 1.0 lacks."""

    def __init__(self, channel):
        self.channel = channel
        self.methods = []
        api = FileDescriptorSet.FromString((ROOT / "tests/released/1.0.0/api.binpb").read_bytes())
        self.released = {method.name for file in api.file for service in file.service for method in service.method}

    def service(self, details):
        self.methods.append(details.method.rpartition("/")[2])
        if self.methods[-1] not in self.released:
            return None
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, _: self.channel.stream_stream(details.method)(requests))


def test_an_older_daemon_is_not_sent_what_it_would_ignore(daemon, folder):
    proxy = AsRelease1(daemon.api().channel)
    older = grpc.server(ThreadPoolExecutor(2), [proxy])
    env = {"POOLD_ADDR": f"unix:{folder}/older.sock"}
    older.add_insecure_port(env["POOLD_ADDR"])
    older.start()
    try:
        plain = daemon.submit("--", "true", env=env)
        assert proxy.methods == ["SubmitTask"]
        for option in ("--gpus=1", "--key=k", "--unique=u", "--require=a=b", "--bash"):
            assert "too old" in daemon.ctl("submit", option, "--shell", "true", env=env, status=1).err
        assert "too old" in daemon.ctl("run", "--cpus=1", "--", "true", env=env, status=125).err
        assert "too old" in daemon.ctl("batch", "-", "--key={}", input=b"true\n", env=env, status=1).err
        assert "key_limit" in daemon.ctl("pool", "set", "default", "--key-limit=1", env=env, status=1).err
        assert daemon.ids() == [plain]
        for args in (["pool", "set", "default", "--workers=3"], ["list"], ["stats"]):
            daemon.ctl(*args, env=env)
    finally:
        older.stop(0).wait()
