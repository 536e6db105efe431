"""The steps of docs/containers.md, with what Compose and a Kubernetes API server make of the files."""

import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest

from containers import UID, Container, Network
from harness import BIN, PATIENCE, ROOT, eventually
from postgres import PASSWORD, USER, Cluster

TOOLS = Path(os.environ["POOLD_TEST_TOOLS"])
# It runs until the test has made the file `done` on its node.
LONG_TASK = "echo $POOLD_NODE; until [ -e ~/done ]; do sleep 0.05; done"


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, timeout=PATIENCE, **options).stdout


class Database(Cluster):
    """As the image postgres would make it."""

    def _initialize(self):
        self.port = 5432
        super()._initialize()


@pytest.fixture
def network():
    folder = Path(tempfile.mkdtemp(prefix="poold-"))
    made = Network(folder)
    database = Database(made)
    database.sql(f"CREATE DATABASE poold OWNER {USER}")
    made.name("postgres", made.address)
    yield made
    made.close()
    database.close()
    shutil.rmtree(folder)


def start_long_task(poolctl, nodes):
    """Returns its id, and the one of the nodes that it runs on."""
    task = poolctl("submit", "--shell", LONG_TASK).strip()
    name = eventually(lambda: poolctl("logs", task).strip())
    return task, next(node for node in nodes if node.name == name)


def finish_long_task(poolctl, task, node):
    (node.root / "home/poold/done").touch()
    assert len(json.loads(poolctl("--json", "wait", task))["attempts"]) == 1
    (node.root / "home/poold/done").unlink()


def compose_config(file, env):
    return subprocess.run([TOOLS / "docker-compose", "--env-file", os.devnull, "--file", ROOT / "docker" / file, "config",
                           "--format", "json"], env=env, text=True, capture_output=True)


@pytest.mark.parametrize("file", ["compose.yaml", "fleet.yaml"])
def test_the_other_compose_files_are_valid(file):
    done = compose_config(file, {})
    assert (done.returncode, done.stderr) == (0, "")


def test_compose_asks_for_the_password():
    done = compose_config("compose.failover.yaml", {})
    assert done.returncode != 0 and "DATABASE_PASSWORD" in done.stderr


def test_the_compose_fleet(network):
    done = compose_config("compose.failover.yaml", {"DATABASE_PASSWORD": PASSWORD})
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout.replace("$$", "$"))["services"]
    assert services["postgres"]["environment"] == {"POSTGRES_USER": USER, "POSTGRES_PASSWORD": PASSWORD}

    def start_server(name):
        service = services[name]
        server = Container(network, service["hostname"], service["command"], service["environment"], {})
        eventually(lambda: server.passes(["sh", "-c", service["healthcheck"]["test"][1]]))
        return server

    first = start_server("server-1")
    secrets = {"node.token": first.exec("poolctl", "token", "create", "nodes", "--role", "node").stdout,
               "server.crt": first.exec("cat", "/var/lib/poold/tls/server.crt").stdout}
    admin_token = first.exec("poolctl", "token", "create", "admin", "--role", "admin").stdout.strip()
    second = start_server("server-2")
    files = {f"/run/secrets/{secret['source']}": secrets[secret["source"]].encode()
             for secret in services["node"]["secrets"]}
    nodes = [Container(network, f"node-{number}", services["node"]["command"], {}, files)
             for number in range(services["node"]["deploy"]["replicas"])]

    def poolctl(*args):
        """From outside, where the servers' names mean nothing."""
        return run(BIN / "poolctl", "--addr", f"{second.address}:7433,{first.address}:7433", "--ca-cert",
                   nodes[0].root / "run/secrets/server.crt", *args, env={"POOLD_TOKEN": admin_token})

    eventually(lambda: poolctl("node", "list").count(" ready ") == 3)
    task, node = start_long_task(poolctl, nodes)
    first.kill()
    eventually(lambda: second.passes(["poolctl", "health"]))
    finish_long_task(poolctl, task, node)
    assert poolctl("run", "--", "id", "-u") == f"{UID}\n"


@pytest.fixture
def kubectl(network):
    """For a new API server, in a namespace that takes only pods of the restricted security standard."""
    folder = network.folder
    (folder / "tokens.csv").write_text("secret,admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    commands = [
        [TOOLS / "etcd", "--data-dir", folder / "etcd"],
        [TOOLS / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
         f"--advertise-address={network.address}", f"--cert-dir={folder}/certificates",
         f"--token-auth-file={folder}/tokens.csv", "--service-cluster-ip-range=198.51.100.0/24",
         "--service-account-issuer=https://localhost", f"--service-account-key-file={folder}/accounts.key",
         f"--service-account-signing-key-file={folder}/accounts.key"]]
    with open(folder / "kubernetes.log", "wb") as log:
        processes = [subprocess.Popen(command, env={}, stdout=log, stderr=log) for command in commands]
    prefix = [TOOLS / "kubectl", "--server=https://127.0.0.1:6443", "--token=secret", "--namespace=poold",
              f"--certificate-authority={folder}/certificates/apiserver.crt", "--warnings-as-errors"]
    env = {"HOME": str(folder)}
    try:
        eventually(lambda: subprocess.run([*prefix, "get", "--raw=/readyz"], env=env, capture_output=True).returncode == 0)
        run(*prefix, "create", "namespace", "poold", env=env)
        run(*prefix, "label", "namespace", "poold", "pod-security.kubernetes.io/warn=restricted", env=env)
        yield lambda *args: run(*prefix, *args, env=env)
    finally:
        for process in processes:
            process.kill()
            process.wait()
        print((folder / "kubernetes.log").read_text()[-1000:])


class Pod(Container):
    """What a kubelet would make of a pod template."""

    def __init__(self, network, name, template, get):
        self.spec, = template["spec"]["containers"]
        assert template["spec"]["securityContext"]["runAsUser"] == UID and "command" not in self.spec

        def secret(its_name):
            return {key: base64.b64decode(value) for key, value in get("secret", its_name)["data"].items()}

        def value_of(source):
            if "fieldRef" in source:
                return {"metadata.name": name}[source["fieldRef"]["fieldPath"]]
            return secret(source["secretKeyRef"]["name"])[source["secretKeyRef"]["key"]].decode()

        def files_of(volume):
            if "configMap" in volume:
                return {key: text.encode() for key, text in get("configmap", volume["configMap"]["name"])["data"].items()}
            return secret(volume["secret"]["secretName"]) if "secret" in volume else {}

        env = {variable["name"]: value_of(variable["valueFrom"]) for variable in self.spec.get("env", [])}
        volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
        files = {f"{mount['mountPath']}/{key}": content for mount in self.spec["volumeMounts"]
                 for key, content in files_of(volumes[mount["name"]]).items()}
        super().__init__(network, name, [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], arg)
                                         for arg in self.spec["args"]], env, files)

    def passes_probe(self, kind):
        return self.passes(self.spec[kind + "Probe"]["exec"]["command"])


def test_the_kubernetes_fleet(network, kubectl):
    def get(kind, name):
        return json.loads(kubectl("get", kind, name, "--output=json"))

    kubectl("create", "secret", "generic", "poold-database", "--from-literal=url=postgresql://poold@postgres/poold",
            f"--from-literal=password={PASSWORD}")
    kubectl("apply", "--validate=strict", "--kustomize", ROOT / "kubernetes")
    stateful_set, service = get("statefulset", "poold")["spec"], get("service", "poold")
    autoscaler = get("hpa", "poold-node")["spec"]
    node_template = get(autoscaler["scaleTargetRef"]["kind"], autoscaler["scaleTargetRef"]["name"])["spec"]["template"]
    for name in ("poold", stateful_set["serviceName"]):
        selector = get("service", name)["spec"]["selector"].items()
        assert selector <= stateful_set["template"]["metadata"]["labels"].items()
        assert not selector <= node_template["metadata"]["labels"].items()

    servers = [Pod(network, f"poold-{number}", stateful_set["template"], get) for number in range(stateful_set["replicas"])]
    for server in servers:
        network.name(f"{server.name}.{stateful_set['serviceName']}", server.address)
        eventually(lambda: server.passes_probe("liveness"))

    def route_service():
        leader, = eventually(lambda: [server for server in servers if server.passes_probe("readiness")])
        network.name("poold", leader.address)
        return leader

    leader = route_service()
    (network.folder / "node.token").write_text(leader.exec("poolctl", "token", "create", "nodes", "--role", "node").stdout)
    (network.folder / "server.crt").write_text(leader.exec("cat", "/var/lib/poold/state/tls/server.crt").stdout)
    kubectl("create", "secret", "generic", "poold-node", "--from-file", network.folder / "node.token",
            "--from-file", network.folder / "server.crt")
    nodes = [Pod(network, "poold-node-a", node_template, get)]

    def poolctl(*args):
        return leader.exec("poolctl", *args).stdout

    def wanted_replicas():
        metric = autoscaler["metrics"][0]["external"]["metric"]
        url = f"http://{leader.address}:{service['metadata']['annotations']['prometheus.io/port']}/metrics"
        page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()
        return float(re.search(f'^{metric["name"]}{{pool="{metric["selector"]["matchLabels"]["pool"]}"}} (.*)', page, re.M)[1])

    task, node = start_long_task(poolctl, nodes)
    leader.terminate()
    assert leader.process.wait(PATIENCE) == 0
    leader = route_service()
    eventually(lambda: " ready " in poolctl("node", "list"))

    node.terminate()
    eventually(lambda: " draining " in poolctl("node", "list"))
    queued = [poolctl("submit", "--", "true").strip() for _ in range(3)]
    assert wanted_replicas() == 3
    Pod(network, "poold-node-b", node_template, get)
    poolctl("wait", *queued)
    finish_long_task(poolctl, task, node)
    assert node.process.wait(PATIENCE) == 0
    assert wanted_replicas() == 0
