"""Warm workers and native handlers."""

import os
import signal
import subprocess

import pytest

from harness import ROOT, children, eventually, is_alive

# The example's protocol loop, around a function that does as its payload says.
OBEDIENT = f"""
import os, sys, time
sys.dont_write_bytecode = True
sys.path.insert(0, "{ROOT}/examples")
import worker
if os.path.exists("broken"):
    sys.exit("no model")
worker.serve(lambda payload: str(eval(payload)).encode())
"""


@pytest.fixture
def with_worker(start, folder):
    (folder / "obedient.py").write_text(OBEDIENT)
    return lambda extra="", *flags: start(
        f'kill_grace = "1s"\n[handlers.py]\nworker = ["python3", "obedient.py"]\n{extra}', *(flags or ("--core", 1)))


def call(daemon, code, *options, status=0):
    return daemon.ctl("run", "--handler", "py", "--payload", code, *options, status=status)


def worker_pid(daemon):
    return int(call(daemon, "os.getpid()").out)


def workers(daemon):
    return children(daemon.process.pid) - {daemon.server_pid()}


def test_the_example_carries_large_payloads(start):
    daemon = start(f'handlers.upper.worker = ["python3", "{ROOT}/examples/worker.py"]')
    data = b"a\0\n" * (4 << 20)
    assert daemon.ctl("run", "--handler", "upper", "--payload-file", "-", input=data).stdout == data.upper()


def test_a_worker_stays_warm_through_errors_and_prints(with_worker):
    daemon = with_worker()
    pid = worker_pid(daemon)
    assert "ZeroDivisionError" in call(daemon, "1 / 0", status=1).err
    printed = call(daemon, "print('stray') or 7")
    assert (printed.out, printed.err) == ("7", "stray\n")
    assert worker_pid(daemon) == pid


@pytest.mark.parametrize("code, options, status, says", [
    ("os._exit(3)", [], 1, "exited with code 3"),
    ("os.write(3, b'nonsense')", [], 1, "not a frame"),
    ("os.write(3, b'O' + bytes(8) + b'\\xff' * 4)", [], 1, "limits.max_payload_bytes"),
    ("time.sleep(300)", ["--timeout", "100ms"], 124, "timed out"),
])
def test_a_bad_worker_fails_one_task_and_is_replaced(with_worker, code, options, status, says):
    daemon = with_worker()
    pid = worker_pid(daemon)
    assert says in call(daemon, code, *options, status=status).err
    assert worker_pid(daemon) != pid
    eventually(lambda: not is_alive(pid))


def test_a_worker_that_dies_idle_fails_nothing(with_worker):
    daemon = with_worker()
    pid = worker_pid(daemon)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))
    assert worker_pid(daemon) != pid


def test_a_worker_that_cannot_start_says_why_and_backs_off(with_worker, folder):
    daemon = with_worker()
    (folder / "broken").touch()
    for _ in range(3):
        failure = call(daemon, "1", status=1).err
        assert "no model" in failure and "could not start" in failure
    assert float(daemon.show(3)["attempts"][0]["run_time"][:-1]) >= 0.2
    (folder / "broken").unlink()
    call(daemon, "1")


def test_recycling(with_worker):
    daemon = with_worker("max_tasks = 2")
    first, second, third = (worker_pid(daemon) for _ in range(3))
    assert first == second != third


def test_prestart_warms_the_core_and_keep_alive_ends_the_rest(with_worker, gate):
    daemon = with_worker("", "--core", 2, "--max", 4, "--growth", "threads_first", "--keep-alive", "100ms")
    daemon.ctl("pool", "prestart", "default")
    eventually(lambda: len(workers(daemon)) == 2)
    for _ in range(4):
        daemon.submit("--handler", "py", "--payload", f"os.system('{gate.wait}')")
    eventually(lambda: len(workers(daemon)) == 4)
    gate.open()
    eventually(lambda: len(workers(daemon)) == 2)
    daemon.ctl("shutdown", "--wait")
    eventually(lambda: not workers(daemon))


def test_queued_calls_get_new_workers_from_a_new_server(with_worker, bounce):
    daemon = with_worker()
    pid = worker_pid(daemon)
    daemon.ctl("pool", "pause", "default")
    task = daemon.submit("--handler", "py", "--payload", "6 * 7")
    bounce(daemon)
    daemon.ctl("pool", "resume", "default")
    assert daemon.logs(task, "-f") == "42"
    eventually(lambda: not is_alive(pid))


def test_a_handler_with_unfinished_tasks_cannot_be_removed(with_worker):
    daemon = with_worker()
    daemon.submit("--handler", "py", "--delay", "1h")
    daemon.configure("")
    assert "handler py" in daemon.ctl("reload", status=1).err


@pytest.fixture
def build_plugin(folder):
    (folder / "poold").symlink_to(ROOT / "daemon/node")

    def build(source):
        subprocess.run(["cc", "-Wall", "-Werror", "-shared", "-fPIC", "-I.", "-xc", "-", "-o", "plugin.so"],
                       input=source, text=True, cwd=folder, check=True)
        return 'handlers.native.plugin = "plugin.so"'

    return build


def plugin_source(body, version="POOLD_PLUGIN_ABI_VERSION"):
    return f"""#include <poold/plugin.h>
        #include <stdlib.h>
        #include <unistd.h>
        static int handle(poold_call* call) {{ {body} }}
        const poold_plugin_info poold_plugin = {{{version}, handle}};"""


def test_the_example_plugin(start, build_plugin, bounce):
    daemon = start(build_plugin((ROOT / "examples/plugin.c").read_text()))
    bounce(daemon)
    assert daemon.ctl("run", "--handler", "native", "--payload", 100).out == "25"
    assert "not a number" in daemon.ctl("run", "--handler", "native", status=1).err
    endless = daemon.submit("--handler", "native", "--payload", 10**18)
    daemon.await_state(endless, "RUNNING")
    daemon.ctl("cancel", endless)
    daemon.wait(endless, "CANCELLED")


def test_a_wrong_abi_version_is_a_configuration_error(prepare, build_plugin):
    daemon = prepare(build_plugin(plugin_source("return 0;", version=99)))
    assert daemon.launch().wait() == 2 and "ABI version 99" in daemon.log()


@pytest.mark.parametrize("idempotent", ["false", "true"])
def test_a_crashing_plugin_costs_the_server_but_no_command(start, build_plugin, gate, idempotent):
    daemon = start(build_plugin(plugin_source("abort();")) + f"\nhandlers.native.idempotent = {idempotent}", "--core", 2)
    daemon.may_crash = True
    command = daemon.running(f"echo started; {gate.wait}")
    daemon.wait(daemon.submit("--handler", "native"), "INTERRUPTED")
    gate.open()
    daemon.wait(command)


def test_a_stubborn_plugin_cannot_hold_up_a_stop(start, build_plugin):
    daemon = start('stop_grace = "0s"\nkill_grace = "0s"\n' + build_plugin(plugin_source("while (pause()); return 0;")))
    task = daemon.submit("--handler", "native")
    daemon.await_state(task, "RUNNING")
    daemon.stop()
    daemon.start().wait(task, "INTERRUPTED")
