"""Reaching PostgreSQL: what a mistake says, and where the password does not go."""

import socket
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT
from postgres import PASSWORD, USER, database, shared_cluster, url_of  # noqa: F401


def refusal(prepare, url):
    daemon = prepare("", "--store", url)
    assert daemon.launch().wait(PATIENCE) in (1, 2)
    assert PASSWORD not in daemon.log()
    return daemon.log().splitlines()[-1]


def test_a_wrong_address_is_named(prepare):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        assert f"port {port} failed: Connection refused" in refusal(prepare, url_of("db", f"127.0.0.1:{port}"))
    assert 'database "absent" does not exist' in refusal(prepare, shared_cluster().url("absent"))


def test_a_wrong_password_is_named_and_not_shown(database, prepare):
    cluster = shared_cluster()
    assert "password authentication failed" in refusal(prepare, cluster.url(database, password=PASSWORD + "2"))
    assert "no password supplied" in refusal(prepare, cluster.url(database, password=None))
    assert "percent-encoded" in refusal(prepare, cluster.url(database, password=f"a@{PASSWORD}"))
    assert "postgresql://" in refusal(prepare, f"host=127.0.0.1 password={PASSWORD}")


@pytest.mark.parametrize("mistake", ['store = "{url}', "store = {url}", 'store = ["{url}"]', 'stor = "{url}"',
                                     'store = "{url}"\nstore = "{url}"'])
def test_a_mistake_in_the_file_does_not_show_the_password(prepare, mistake):
    daemon = prepare(mistake.format(url=url_of("db", "127.0.0.1:1")), "--check-config")
    assert daemon.launch().wait(PATIENCE) == 2 and PASSWORD not in daemon.log()


@pytest.mark.parametrize("flags", [["--stor", "{url}"], ["--stor={url}"], ["{url}"], ["--store", "{url}", "--store", "{url}"]])
def test_a_mistake_in_the_flags_does_not_show_the_password(prepare, flags):
    daemon = prepare("", *(flag.format(url=url_of("db", "127.0.0.1:1")) for flag in flags), "--check-config")
    assert daemon.launch().wait(PATIENCE) == 2 and PASSWORD not in daemon.log()


def test_a_wrong_schema_is_named_and_left_alone(database, prepare):
    cluster = shared_cluster()
    assert "permission denied for database" in refusal(prepare, cluster.url("postgres"))
    cluster.sql("CREATE SCHEMA poold; CREATE TABLE poold.swimmers (name text)", database)
    assert "not a poold store" in refusal(prepare, cluster.url(database))
    cluster.sql(f"CREATE TABLE poold.poold_format AS SELECT 99 AS version; GRANT ALL ON SCHEMA poold TO {USER};"
                f"GRANT ALL ON poold.poold_format TO {USER}", database)
    assert "format 99, from a newer poold" in refusal(prepare, cluster.url(database))
    assert cluster.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'poold'", database) == "2"


@pytest.mark.parametrize("given_in", ["the flag", "the file", "PGPASSWORD", "a password file"])
def test_the_password_reaches_only_postgresql(database, prepare, folder, given_in):
    url, bare_url = (shared_cluster().url(database, password=password) for password in (PASSWORD, None))
    (folder / "pgpass").write_text(f"*:*:*:{USER}:{PASSWORD}\n")
    (folder / "pgpass").chmod(0o600)
    config, flags, env = {"the flag": ("", ["--store", url], {}),
                          "the file": (f'store = "{url}"', [], {}),
                          "PGPASSWORD": ("", ["--store", bare_url], {"PGPASSWORD": PASSWORD}),
                          "a password file": (f'store = "{bare_url}?passfile={folder}/pgpass"', [], {})}[given_in]
    worker = ["sh", "-c", f"env > {folder}/worker.env; exec /usr/bin/python3 {ROOT}/examples/worker.py"]
    daemon = prepare(f"{config}\nhandlers.upper.worker = {worker}", *flags, env=env).start()
    daemon.ctl("run", "--handler", "upper")
    shown = [daemon.ctl("run", "--", "env").out, (folder / "worker.env").read_text()]
    assert all("PATH=" in environment for environment in shown)
    shown += [daemon.ctl("--json", *verb).out for verb in (["health"], ["reload"], ["stats"], ["node", "list"], ["show", 1])]
    if given_in != "the flag":
        shown += [Path(f"/proc/{pid}/cmdline").read_text() for pid in (daemon.process.pid, daemon.server_pid())]
    daemon.stop()
    assert not any(PASSWORD in text for text in [*shown, daemon.log()])
