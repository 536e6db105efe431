"""What a command is given, and what comes back."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from api import shell
from harness import bytes_under, children, eventually, in_namespaces, is_alive, memory


def test_arguments_arrive_exactly(daemon):
    assert daemon.ctl("run", "--", "printf", "[%s]", "a b", "", "&& x").out == "[a b][][&& x]"


def test_output_is_bytes(daemon):
    done = daemon.ctl("run", "--shell", r"printf '\210\377'; echo ok; echo oops >&2")
    assert (done.stdout, done.stderr) == (b"\x88\xffok\n", b"oops\n")
    assert "succeeded" in daemon.ctl("list").out
    assert daemon.tasks()[0]["exit_code"] == 0


def test_input_is_bytes(daemon):
    data = bytes(range(256)) * 4096
    assert daemon.ctl("run", "--stdin", "-", "--", "cat", input=data).stdout == data


@pytest.mark.parametrize("args, named", [
    (["--", "echo", b"a\xff"], "argument 1"),
    (["--cwd", b"/tmp/\xff", "--", "true"], "working directory"),
    (["--env", b"A=\xff", "--", "true"], "environment variable A"),
])
def test_text_that_is_not_utf8_is_refused_by_name(daemon, args, named):
    assert named in daemon.ctl("submit", *args, status=2).err
    assert daemon.tasks() == []


@pytest.mark.parametrize("args, status, reason", [
    (["--", "/no/such/program"], 127, "/no/such/program: No such file or directory"),
    (["--", "/etc/passwd"], 126, "/etc/passwd: Permission denied"),
    (["--cwd", "/no/such/folder", "--", "true"], 125, "/no/such/folder: No such file or directory"),
    (["--shell", "exit 7"], 7, "exited with code 7"),
    (["--shell", "kill -USR1 $$"], 128 + signal.SIGUSR1, "killed by SIGUSR1"),
])
def test_run_exits_as_its_task_failed(daemon, args, status, reason):
    daemon.ctl("run", *args, status=status)
    task = daemon.wait(1, "FAILED")
    assert reason in task["reason"]
    assert task.get("exit_code") == (7 if status == 7 else None)


def test_timeout(daemon):
    daemon.ctl("run", "--timeout", "100ms", "--", "sleep", 300, status=124)
    daemon.ctl("run", "--timeout", "100ms", "--handler", "sleep", "--payload", "1h", status=124)
    assert daemon.count("timed_out_count") == 2


def test_cpu_time_and_peak_memory_are_measured(daemon):
    attempt = daemon.wait(daemon.submit("--", "python3", "-c", "b'x' * (100 << 20)"))["attempts"][0]
    assert int(attempt["peak_memory_bytes"]) > 100 << 20
    assert float(attempt["cpu_time"][:-1]) > 0


def test_nothing_is_inherited(start):
    daemon = start(env={"CANARY": "1", "NOTIFY_SOCKET": "/no/such/socket"})
    names = {line.split("=")[0] for line in daemon.ctl("run", "--env", "OWN=1", "--", "env").out.splitlines()}
    assert names == {"PATH", "HOME", "LANG", "USER", "LOGNAME", "OWN", "POOLD_TASK_ID",
                     "POOLD_ATTEMPT", "POOLD_NODE", "POOLD_SLOT"}
    assert daemon.ctl("run", "--shell", "yes | head -1").err == ""
    masks = daemon.ctl("run", "--", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status").out.split()
    assert [int(mask, 16) for mask in masks[1::2]] == [0, 0]
    assert daemon.ctl("run", "--", "ls", "/proc/self/fd").out.split() == ["0", "1", "2", "3"]  # 3 is ls's own.


def test_working_directory_is_own_then_pools_then_scratch(daemon):
    assert daemon.ctl("run", "--", "pwd", cwd="/usr").out == "/usr\n"
    api = daemon.api()
    scratch = daemon.logs(api.submit(shell("ls -A; pwd"), wait_for_result=True).id).strip()
    assert Path(scratch).parent == daemon.folder / "tmp" and not Path(scratch).exists()
    daemon.ctl("pool", "set", "default", "--cwd", "/etc", "--env", "COLOUR=red")
    assert daemon.logs(api.submit(shell("pwd; echo $COLOUR"), wait_for_result=True).id) == "/etc\nred\n"


def test_a_command_ends_with_its_main_process(daemon):
    assert not is_alive(int(daemon.ctl("run", "--shell", "sleep 300 & echo $!").out))
    assert daemon.count("active_count") == 0


ESCAPE = "setsid sh -c 'echo $$ $0; exec sleep 300' $$ & exec sleep 300"


def test_without_a_cgroup_only_the_process_group_is_killed(daemon):
    task = daemon.running(ESCAPE)
    escaped, main = map(int, daemon.logs(task).split())
    daemon.ctl("cancel", "--wait", task)
    assert not is_alive(main) and is_alive(escaped)
    os.kill(escaped, signal.SIGKILL)
    assert "cgroup" in daemon.ctl("submit", "--memory-limit", "64MiB", "--", "true", status=1).err


def test_with_a_cgroup_the_whole_tree_is_killed(cgroup_launcher, start):
    daemon = start(launcher=cgroup_launcher)
    assert daemon.json("health")["cgroups"]
    task = daemon.running(ESCAPE)
    pids = daemon.logs(task).split()
    daemon.ctl("cancel", "--wait", task)
    assert not any(map(is_alive, pids))


def test_memory_limit(cgroup_launcher, start):
    daemon = start(launcher=cgroup_launcher)
    if not daemon.json("health")["memory_limits"]:
        pytest.skip("the memory controller is not delegated")
    hungry = daemon.submit("--memory-limit", "32MiB", "--", "python3", "-c", "b'x' * (200 << 20)")
    assert daemon.wait(hungry, "FAILED")["reason"] == "out of memory"


def test_sigterm_is_followed_by_sigkill(daemon):
    task = daemon.running("trap '' TERM; echo $$; exec sleep 300")
    daemon.ctl("cancel", task)
    assert daemon.wait(task, "CANCELLED")["signal"] == signal.SIGKILL
    assert not is_alive(int(daemon.logs(task)))


def test_ctrl_c_cancels_a_run(daemon):
    run = daemon.background("run", "--shell", "echo started; sleep 300")
    assert run.stdout.readline() == b"started\n"
    run.send_signal(signal.SIGINT)
    assert run.wait() == 125
    assert daemon.state_of(1) == "CANCELLED"


def test_as_pid_1_it_reaps_orphans(start):
    daemon = start(launcher=in_namespaces("--pid", "--fork", "--kill-child", "--mount-proc"))
    (keeper,) = children(daemon.process.pid)
    try:
        assert daemon.json("health")["keeper_pid"] == 1
        daemon.ctl("run", "--shell", "for i in $(seq 1000); do (sleep 0.1 &); done; exit 3", status=3)
        eventually(lambda: len(children(keeper)) == 1)
    finally:
        os.kill(keeper, signal.SIGTERM)
    assert daemon.process.wait() == 0


@pytest.mark.unsanitized
def test_a_flood_of_output_keeps_its_start_and_end(daemon):
    task = daemon.shell("echo start; head -c 2G /dev/zero; echo end", "--output-limit", "8MiB")
    while daemon.state_of(task) != "SUCCEEDED":
        daemon.ctl("run", "--", "true")
    read = daemon.ctl("logs", task)
    assert read.out.startswith("start\n") and read.out.endswith("end\n")
    assert f"{(2 << 30) + 10 - len(read.stdout)} bytes" in read.err
    assert len(read.stdout) <= 8 << 20 and bytes_under(daemon.state / "output") < 9 << 20
    assert memory(daemon.process.pid, "VmHWM") + memory(daemon.server_pid(), "VmHWM") < 80 << 20


def test_run_fails_if_it_missed_output(daemon):
    daemon.ctl("run", "--output-limit", "1KiB", "--", "head", "-c", "1M", "/dev/zero", status=125)


@pytest.mark.unsanitized
def test_a_stopped_reader_holds_up_nothing(daemon, gate):
    task = daemon.shell(f"echo first; {gate.wait}; head -c 200M /dev/zero")
    reader = daemon.background("logs", "-f", task)
    assert reader.stdout.readline() == b"first\n"
    reader.send_signal(signal.SIGSTOP)
    gate.open()
    daemon.wait(task)
    assert memory(daemon.server_pid(), "VmHWM") < 80 << 20
    reader.send_signal(signal.SIGCONT)
    assert len(reader.stdout.read()) == 200 << 20


def test_tail(daemon):
    task = daemon.submit("--", "seq", 200000)
    daemon.wait(task)
    assert daemon.logs(task, "--tail", 2) == "199999\n200000\n"


def test_small_outputs_cost_no_file(daemon):
    daemon.ctl("run", "--", "seq", 1000)
    assert not list(daemon.state.glob("output/*"))


# libfaketime deadlocks with jemalloc.
TURNED_CLOCK = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME && access("set-back", F_OK) == 0) now->tv_sec -= 3600;
  return result;
}"""


@pytest.mark.unsanitized
def test_a_wall_clock_set_back_changes_no_timeout(start, folder):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "clock.so"], input=TURNED_CLOCK, text=True, check=True)
    daemon = start(env={"LD_PRELOAD": str(folder / "clock.so")})
    timed = daemon.running("echo started; sleep 300", "--timeout", "2s")
    (folder / "set-back").touch()
    task = daemon.wait(timed, "TIMED_OUT")
    assert task["end_time"][:19] >= task["submit_time"][:19]
    assert float(task["attempts"][0]["run_time"][:-1]) >= 2
    assert daemon.wait(daemon.shell("true"))["submit_time"] < task["submit_time"]
