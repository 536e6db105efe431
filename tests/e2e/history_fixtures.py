"""A daemon with room for a long history, on either store, and ways to fill it."""

import pytest

from postgres import shared_cluster

CONFIG = """metrics.listen = "127.0.0.1:0"
pools.default = { core = 2, queue = 100000 }
pools.light = { durable = false, queue = 100000 }
"""


@pytest.fixture
def daemon(start):
    return start(CONFIG)


@pytest.fixture(params=["sqlite", "postgres"])
def on_each_store(request, start):
    if request.param == "sqlite":
        return start(CONFIG)
    return start(CONFIG, "--store", shared_cluster().url(request.getfixturevalue("database")))


def token(daemon, name, role="submitter", *options):
    """The arguments that make poolctl act under a new token."""
    file = daemon.folder / f"{name}.token"
    file.write_text(daemon.ctl("token", "create", name, "--role", role, *options).out)
    return "--token-file", file


def ended(daemon, *args):
    made = daemon.submit(*args)
    daemon.ctl("wait", made, status=None)
    return made


def call(daemon, payload, *args):
    return ended(daemon, "--handler", "echo", "--payload", payload, *args)
