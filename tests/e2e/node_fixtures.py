"""The server, nodes and warm worker that the tests of nodes start from."""

import pytest

from test_handlers import OBEDIENT

QUICK = 'kill_grace = "1s"\n'
HANDLER = '[handlers.py]\nworker = ["python3", "worker_program.py"]\n'


@pytest.fixture
def server(start_server):
    return start_server(QUICK)


@pytest.fixture
def node(server):
    return server.add_node("one", "--slots", 2)


@pytest.fixture
def with_worker(server):
    def add(name="one", config=HANDLER, **options):
        node = server.prepare_node(name, "--slots", 2, config=config, **options)
        (node.folder / "worker_program.py").write_text(OBEDIENT)
        return node.start()

    return add


def call(server, code, *options, status=0):
    return server.ctl("run", "--handler", "py", "--payload", code, *options, status=status)


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def pid_of(server, task):
    return int(server.logs(task).split()[0])


def output_folders(daemon):
    return sorted(path.name for path in daemon.state.glob("output/*"))


@pytest.fixture
def impatient(start_server):
    return start_server('kill_grace = "200ms"', "--node-timeout", "2s")
