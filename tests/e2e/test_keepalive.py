"""Quiet waits over TCP, in real time, as gRPC's timers cannot be sped up. `./dev quiet-wait` takes an hour."""

import os
import signal
from pathlib import Path

import pytest

# gRPC hangs up at the third ping that it dislikes, and the client sends one every 30 seconds.
SECONDS = int(os.environ.get("POOLD_QUIET_SECONDS", 130))


def sockets_of(pid):
    return {target for fd in Path(f"/proc/{pid}/fd").iterdir() if (target := os.readlink(fd)).startswith("socket:")}


@pytest.mark.timeout(SECONDS + 120)
def test_a_quiet_wait_keeps_its_connection_and_a_silent_client_is_dropped(start, folder):
    daemon = start("", "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0")
    (folder / "token").write_text(daemon.ctl("token", "create", "eye", "--role", "viewer").out)
    remote = ["--addr", daemon.json("health")["listen"][1], "--ca-cert", daemon.state / "tls/server.crt",
              "--token-file", "token"]
    soon, never = daemon.shell("true", "--delay", f"{SECONDS}s"), daemon.shell("true", "--delay", "100d")
    quiet, silent = daemon.background(*remote, "wait", soon, never), daemon.background(*remote, "wait", never)
    daemon.await_open_calls(2)
    connection = sockets_of(quiet.pid)
    silent.send_signal(signal.SIGSTOP)
    assert quiet.stdout.readline() == b"%d succeeded\n" % soon
    assert sockets_of(quiet.pid) == connection
    daemon.await_open_calls(1)
