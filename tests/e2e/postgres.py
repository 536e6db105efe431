"""PostgreSQL clusters of a test's own: in a scratch folder, run by an ordinary user, and ended with the test."""

import atexit
import functools
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, children, eventually

NOBODY = 65534
USER, PASSWORD = "poold", "sw0rdfish"


def scratch_folder(under=None):
    """It belongs to the user who runs PostgreSQL."""
    folder = Path(tempfile.mkdtemp(prefix="poold-pg-", dir=under))
    folder.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
    return folder


@functools.cache
def programs():
    """What ./dev test has unpacked, or else what is installed."""
    root = ROOT / "build/postgresql"
    if not root.exists():
        root = Path("/")
    elif os.geteuid() == 0:  # The user nobody may be unable to reach root's checkout.
        root = shutil.copytree(root, scratch_folder(), symlinks=True, dirs_exist_ok=True)
        atexit.register(shutil.rmtree, root)
    servers = list(root.glob("usr/lib/postgresql/*/bin/postgres"))
    assert servers, "PostgreSQL's server is missing; ./dev test fetches it"
    return max(servers).parent


def url_of(database, *addresses, password=PASSWORD):
    """`addresses` are HOST:PORT, of clusters or of proxies to them."""
    return f"postgresql://{USER}{f':{password}' if password else ''}@{','.join(addresses)}/{database}"


class Cluster:
    """It listens on a loopback port, or at the address of `host`, a network.Host. Over TCP, USER needs PASSWORD.
    `settings` go into postgresql.conf. Use it from one thread, with which its server dies."""

    def __init__(self, host=None, primary=None, under=None, **settings):
        self.folder = scratch_folder(under)
        self.data = self.folder / "data"
        self.process = None
        self._launcher = host.launcher if host else []
        if host and os.geteuid() != 0:  # On a Host an ordinary user appears as root, whom PostgreSQL refuses.
            self._launcher = [*host.launcher, "unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        self._numbers = itertools.count(1)
        self._port_holder = socket.socket()
        self._port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port_holder.bind(("127.0.0.1", 0))
        self.host, self.port = host.address if host else "127.0.0.1", self._port_holder.getsockname()[1]
        self.address = f"{self.host}:{self.port}"
        self.name = f"cluster{self.port}"
        self._copy(primary) if primary else self._initialize()
        # Only a power cut would tell that nothing is synced.
        settings = {"fsync": "off", "listen_addresses": self.host, "port": self.port, "cluster_name": self.name,
                    "unix_socket_directories": self.folder, "wal_retrieve_retry_interval": "20ms", **settings}
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{key} = '{value}'\n" for key, value in settings.items())
        self.start()
        if not primary:
            self.sql(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")

    def _initialize(self):
        self._run("initdb", "-D", self.data, "--username=admin", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        (self.data / "pg_hba.conf").write_text("local all admin trust\nlocal replication admin trust\n"
                                               "local all all scram-sha-256\nhost all all all scram-sha-256\n")

    def _copy(self, primary):
        self._run("pg_basebackup", "-D", self.data, *primary.admin_options(), "--checkpoint=fast", "--no-sync",
                  "--no-manifest", "--write-recovery-conf")
        # In place of the primary's own, which may make commits wait for a standby.
        (self.data / "postgresql.auto.conf").write_text(
            f"primary_conninfo = 'host={primary.folder} port={primary.port} user=admin'\n")

    def _command(self, program, *args):
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if os.geteuid() == 0 else []
        return ["setpriv", *user, "--pdeathsig=QUIT", programs() / program, *map(str, args)]

    def _run(self, *command):
        done = subprocess.run(self._command(*command), cwd=self.folder, env={"PATH": "/usr/bin:/bin"}, text=True,
                              capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def admin_options(self):
        return ["-h", self.folder, "-p", self.port, "-U", "admin"]

    def sql(self, statements, database="postgres"):
        """Runs them as the administrator, over a Unix socket, and returns the rows as text."""
        return self._run("psql", *self.admin_options(), "-XqAt", "-d", database, "-c", statements).strip()

    def session(self, database):
        """A psql that reads statements from its `stdin`, for one that is to stay open."""
        return subprocess.Popen(self._command("psql", *self.admin_options(), "-XqAt", "-d", database), cwd=self.folder,
                                env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                text=True, bufsize=1)

    def new_database(self):
        """Returns the name of an empty one, which USER owns."""
        name = f"db{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER {USER}")
        return name

    def drop_database(self, name):
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def url(self, database, **options):
        return url_of(database, self.address, **options)

    def log(self):
        return (self.folder / "server.log").read_text()

    def start(self):
        with open(self.folder / "server.log", "ab") as log:
            self.process = subprocess.Popen([*self._launcher, *self._command("postgres", "-D", self.data)], cwd=self.folder,
                                            env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def is_ready():
            assert self.process.poll() is None, self.log()
            with suppress(FileNotFoundError):
                lines = (self.data / "postmaster.pid").read_text()
                return lines.startswith(f"{self.process.pid}\n") and "\nready" in lines

        eventually(is_ready)

    def _end(self, how):
        if self.process and self.process.poll() is None:
            self.thaw()
            self.process.send_signal(how)
            self.process.wait(PATIENCE)

    def stop(self):
        self._end(signal.SIGINT)

    def crash(self):
        """The next start recovers from the log."""
        self._end(signal.SIGQUIT)

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        """Its connections stay open, and nothing is answered."""
        self.process.send_signal(signal.SIGSTOP)
        self._signal_children(signal.SIGSTOP)

    def thaw(self):
        self._signal_children(signal.SIGCONT)
        self.process.send_signal(signal.SIGCONT)

    def _signal_children(self, number):
        for pid in children(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def wait_for_commits_on(self, standby):
        """Makes replication to it synchronous, or with None all replication asynchronous."""
        name = standby.name if standby else ""
        self.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: self.sql("SELECT application_name FROM pg_stat_replication WHERE sync_state = 'sync'") == name)

    def await_replay_of(self, primary):
        """Returns once this standby has all that the primary has now."""
        position = primary.sql("SELECT pg_current_wal_flush_lsn()")
        eventually(lambda: self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == "t")

    def stop_following(self):
        """This standby misses whatever its primary commits from now on."""
        self.sql("ALTER SYSTEM SET primary_conninfo = ''")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: self.sql("SELECT count(*) FROM pg_stat_wal_receiver") == "0")

    def promote(self):
        assert self.sql("SELECT pg_promote()") == "t"

    def close(self):
        self.crash()
        self._port_holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)


@functools.cache
def shared_cluster():
    """One for all the tests of this process that only need a database, and leave the cluster alone."""
    programs()  # So that a copy of them is removed after the cluster.
    cluster = Cluster(shared_buffers="32MB")
    atexit.register(cluster.close)
    return cluster


class Databases:
    """One in shared_cluster() for each state folder."""

    def __init__(self):
        self._cluster, self._names = shared_cluster(), {}

    def url(self, state):
        """It is of the Unix socket, and so good in any network namespace."""
        if state not in self._names:
            self._names[state] = self._cluster.new_database()
        return f"{url_of(self._names[state])}?host={self._cluster.folder}&port={self._cluster.port}"

    def sql(self, state, statements):
        return self._cluster.sql(statements, self._names[state])

    def drop(self):
        for name in self._names.values():
            self._cluster.drop_database(name)


@pytest.fixture
def database():
    """The name of an empty database in shared_cluster(). Ask for it before what starts daemons."""
    name = shared_cluster().new_database()
    yield name
    shared_cluster().drop_database(name)


@pytest.fixture
def new_cluster():
    """Makes a Cluster. With `primary` it is a standby, which replicates over a Unix socket whatever their hosts."""
    made = []

    def make(host=None, primary=None, synchronous=False, **settings):
        made.append(Cluster(host, primary, **settings))
        if synchronous:
            primary.wait_for_commits_on(made[-1])
        return made[-1]

    yield make
    for cluster in made:
        cluster.close()
