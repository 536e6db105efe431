"""A certificate that is being renewed, is weak, or has odd names."""

import socket
import ssl
import subprocess

import pytest

from harness import eventually
from network import new_host  # noqa: F401
from postgres import database, shared_cluster  # noqa: F401
from servers import new_fleet  # noqa: F401

CONFIG = 'tls = {cert = "server.crt", key = "server.key"}'


@pytest.fixture
def make_pair(folder):
    def make(name, *key):
        subprocess.run(["openssl", "req", "-x509", "-newkey", *(key or ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]),
                        "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"],
                       cwd=folder, check=True, capture_output=True)
        return (folder / f"{name}.crt").read_text(), (folder / f"{name}.key").read_text()

    return make


@pytest.fixture
def serve(start, folder):
    return lambda config: start(config, "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0")


def port_of(daemon):
    return int(daemon.json("health")["listen"][1].split(":")[1])


def served(daemon):
    with ssl._create_unverified_context().wrap_socket(socket.create_connection(("127.0.0.1", port_of(daemon)))) as tls:
        return ssl.DER_cert_to_PEM_cert(tls.getpeercert(True))


def test_the_old_certificate_serves_until_a_renewal_is_whole(serve, make_pair, folder):
    old, _ = make_pair("server")
    new, new_key = make_pair("new")
    daemon = serve(CONFIG)
    server = daemon.server_pid()
    for file, text, complaint in [("server.crt", "", "does not hold one"),
                                  ("server.crt", new, "is not the key of"),
                                  ("server.crt", old + new[:200], "incomplete certificate"),
                                  ("server.key", None, "No such file")]:
        (folder / file).unlink() if text is None else (folder / file).write_text(text)
        eventually(lambda: complaint in daemon.log())
        assert served(daemon) == old
    (folder / "server.crt").write_text(new)
    (folder / "server.key").write_text(new_key)
    eventually(lambda: served(daemon) == new)
    assert daemon.server_pid() == server


def test_a_server_that_crashes_during_a_renewal_comes_back(serve, make_pair, folder):
    old, _ = make_pair("server")
    daemon = serve(CONFIG)
    (folder / "server.crt").write_text("")
    assert "tls.cert" in daemon.ctl("restart", status=2).err
    daemon.kill_server()
    eventually(lambda: daemon.ctl("health", status=None).returncode == 0)
    assert served(daemon) == old


def expire(certificate):
    subprocess.run(["openssl", "x509", "-in", certificate, "-signkey", certificate.with_suffix(".key"), "-days", "-1",
                    "-out", certificate], check=True, capture_output=True)


def lasts_for(certificate, years):
    checked = subprocess.run(["openssl", "x509", "-checkend", str(years * 365 * 86400)], input=certificate, text=True,
                             capture_output=True)
    return checked.returncode == 0


@pytest.mark.sqlite("a fleet has an authority")
def test_a_restart_replaces_the_daemons_expired_certificate(serve):
    daemon = serve("")
    expire(certificate := daemon.state / "tls/server.crt")
    assert not lasts_for(certificate.read_text(), years=0)
    daemon.ctl("restart")
    assert served(daemon) == certificate.read_text() and lasts_for(served(daemon), years=9)


def test_a_fleets_authority_outlasts_the_certificates_that_it_signs(database, new_fleet):  # noqa: F811
    fleet = new_fleet(shared_cluster().url(database))
    server = fleet.add_server("a")
    authority = server.certificate.read_text()
    assert lasts_for(authority, years=1000)
    expire(server.state / "tls/issued.crt")
    server.ctl("restart")
    assert lasts_for(served(server), years=9) and server.certificate.read_text() == authority
    fleet.ctl("stats")


def test_a_key_that_openssl_will_not_serve_is_refused(prepare, make_pair):
    make_pair("server", "rsa:1024")
    daemon = prepare(CONFIG, "--check-config")
    assert daemon.launch().wait() == 2 and "key too small" in daemon.log()


def test_an_international_name_is_written_in_punycode(serve):
    daemon = serve('tls.names = ["Bücher.example"]')
    certificate = served(daemon)
    trusting = ssl.create_default_context(cafile=daemon.state / "tls/server.crt")
    with trusting.wrap_socket(socket.create_connection(("127.0.0.1", port_of(daemon))),
                              server_hostname="bücher.example") as tls:
        assert ("DNS", "xn--bcher-kva.example") in tls.getpeercert()["subjectAltName"]
    daemon.ctl("restart")
    assert served(daemon) == certificate


@pytest.mark.parametrize("name", ["", "a,URI:b"])
def test_what_cannot_be_a_name_is_refused(prepare, name):
    daemon = prepare(f'tls.names = ["{name}"]', "--check-config")
    assert daemon.launch().wait() == 2 and "tls.names" in daemon.log()


def test_http_beyond_loopback_has_tls(new_host, start, make_pair, folder):
    here, there = new_host(), new_host()
    daemon = start('http.listen = "0.0.0.0:8433"', launcher=here.launcher)
    token = daemon.ctl("token", "create", "far", "--role", "submitter").out.strip()

    def curl(*args, host=here.address, scheme="https", trusted=daemon.state / "tls/server.crt"):
        return subprocess.run([*there.launcher, "curl", "-s", "--noproxy", "*", "--cacert", trusted, "--oauth2-bearer", token,
                               "--connect-to", f"::{here.address}:", "--json", "@-", *args,
                               f"{scheme}://{host}:8433/poold.v1.TaskService/SubmitTask"], capture_output=True, text=True,
                              input='{"spec": {"call": {"handler": "echo", "payload": "%s"}}, "waitForResult": true}' % payload)

    payload = "abcd" * 100_000
    assert f'"result":"{payload}"' in curl().stdout
    assert curl(scheme="http").returncode != 0
    assert "Host header" in curl("--insecure", host="rebound.example").stdout
    assert daemon.ctl("console", "--print").out.startswith("https://localhost:8433/#code=")

    make_pair("server")
    daemon.configure(f'{CONFIG}\nhttp.listen = "0.0.0.0:8433"')
    daemon.ctl("restart")
    assert '"owner":"far"' in curl(host="server", trusted=folder / "server.crt").stdout
    for kind, text in zip(("crt", "key"), make_pair("renewed")):
        (folder / f"server.{kind}").write_text(text)
    eventually(lambda: '"owner":"far"' in curl(host="renewed", trusted=folder / "renewed.crt").stdout)
