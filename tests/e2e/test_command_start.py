"""A command starts as it would from a shell."""

import os
import pwd
import shutil
import subprocess

import pytest

from api import refusal, shell
from harness import BIN, eventually


def program(folder, content, mode=0o755):
    (folder / "program").write_bytes(content)
    (folder / "program").chmod(mode)
    return folder / "program"


def test_a_script_without_an_interpreter_line_runs_under_sh(daemon):
    path = program(daemon.folder, b'echo "$0" "$@"\n')
    assert daemon.ctl("run", "--", path, "a b").out == f"{path} a b\n"
    assert daemon.ctl("run", "--env", f"PATH=/nowhere:{daemon.folder}", "--", "program").out == f"{path}\n"


@pytest.mark.parametrize("content, status, says", [
    (b"#!/bin/sh\r\ntrue\r\n", 127, "CRLF, which makes its interpreter /bin/sh\\r: No such file"),
    (b"#! /gone/python -u\n", 127, "its interpreter /gone/python: No such file"),
    (b"#!/etc/passwd\n", 126, "its interpreter /etc/passwd: Permission denied"),
    (b"\x7fELF\0\0\0\0", 126, "Exec format error"),
])
def test_the_reason_names_what_could_not_run(daemon, content, status, says):
    program(daemon.folder, content)
    daemon.ctl("run", "--env", f"PATH=/nowhere:{daemon.folder}", "--", "program", status=status)
    assert says in daemon.show(1)["reason"]


@pytest.mark.parametrize("mask", ["0077", "0002"])
def test_a_command_has_its_submitters_umask(daemon, mask):
    client = daemon.background("run", "--shell", "umask", launcher=["sh", "-c", f'umask {mask}; exec "$@"', "sh"])
    assert client.stdout.read().decode() == mask + "\n"


def test_a_request_id_matches_from_a_shell_with_another_umask(daemon):
    ids = {daemon.background("submit", "--request-id", "same", "--", "true",
                             launcher=["sh", "-c", f'umask {mask}; exec "$@"', "sh"]).stdout.read()
           for mask in ("077", "022")}
    assert ids == {b"1\n"}


def test_user_and_logname_are_set(daemon):
    name = pwd.getpwuid(os.geteuid()).pw_name
    assert daemon.ctl("run", "--", "printenv", "USER", "LOGNAME").out.split() == [name, name]


def test_an_argument_that_linux_would_not_pass_is_refused_at_submission(daemon):
    api, longest = daemon.api(), (128 << 10) - 1
    daemon.wait(api.submit(shell("#" * longest)).id)
    too_long = [shell("#" * (longest + 1)), shell(""), shell("true")]
    too_long[1].command.argv.extend(["true", "x" * (longest + 1)])
    too_long[2].command.env["A"] = "x" * (longest - 1)
    for spec in too_long:
        assert f"at most {longest}" in refusal(lambda: api.submit(spec))[1].message


WITHOUT_CLONE3 = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char** argv) {
  struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {4, filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return 99;
  return execv(argv[1], argv + 1);
}"""


def test_commands_run_in_their_cgroup_where_clone3_is_filtered(cgroup_launcher, start, folder):
    subprocess.run(["cc", "-xc", "-", "-o", folder / "filter"], input=WITHOUT_CLONE3, text=True, check=True)
    daemon = start(launcher=[*cgroup_launcher, folder / "filter"])
    assert f"/{folder.name}/command-" in daemon.ctl("run", "--", "cat", "/proc/self/cgroup").out


def test_signals_that_the_daemon_inherited_as_ignored_are_not_passed_on(start):
    daemon = start(launcher=["sh", "-c", 'trap "" HUP QUIT PIPE USR1; exec "$@"', "sh"])
    masks = daemon.ctl("run", "--", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status").out.split()
    assert [int(mask, 16) for mask in masks[1::2]] == [0, 0]


def test_a_scratch_folder_is_removed_whatever_is_in_it(start, folder):
    launcher = []
    if os.geteuid() == 0:  # Root would not notice the modes.
        for name in ("poold", "poold-server"):
            shutil.copy(BIN / name, folder)
        (folder / "tmp").mkdir()
        for path in (folder, folder / "tmp"):
            shutil.chown(path, "nobody")
        launcher = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
    daemon = start(launcher=launcher, program=(folder if launcher else BIN) / "poold")
    script = (f"mkdir {folder}/outside; touch {folder}/outside/kept; ln -s {folder}/outside link;"
              f"mkdir -p closed/inner {'deep/' * 200}; touch closed/inner/file; chmod 500 closed/inner; chmod 0 closed .")
    daemon.wait(daemon.api().submit(shell("set -e; " + script)).id)
    eventually(lambda: not list((folder / "tmp").iterdir()))
    assert (folder / "outside/kept").exists()


@pytest.mark.unsanitized
def test_peak_memory_owes_nothing_to_a_large_input(daemon):
    def peak(*args, **options):
        return int(daemon.wait(daemon.submit(*args, "--", "true", **options))["attempts"][0]["peak_memory_bytes"])

    before = peak()
    assert peak("--stdin", "-", input=bytes(16_000_000)) < before + (2 << 20)
    assert peak() < before + (2 << 20)


def test_streams_that_the_command_joins_are_in_order(daemon):
    script = "exec 2>&1; for n in $(seq 200); do echo out $n; echo err $n >&2; done"
    expected = "".join(f"out {n}\nerr {n}\n" for n in range(1, 201))
    assert daemon.ctl("run", "--shell", script).out == expected


def test_commands_that_start_beside_many_others_get_their_own_descriptors(start, gate):
    daemon = start("", "--core", 104, "--max", 104)
    daemon.ctl("batch", "--detach", "-", input=f"echo started; {gate.wait}; echo $POOLD_TASK_ID\n".encode() * 100)
    eventually(lambda: daemon.logs(100))
    items = "".join(f"{n}\n" for n in range(50))
    assert daemon.ctl("batch", "-k", "-", "--", "echo", input=items.encode()).out == items
    assert daemon.ctl("run", "--stdin", "-", "--", "cat", input=b"input").out == "input"
    assert daemon.ctl("run", "--", "ls", "/proc/self/fd").out.split() == ["0", "1", "2", "3"]  # 3 is ls's own.
    gate.open()
    daemon.ctl("wait", "--all")
    assert daemon.logs(100) == "started\n100\n"
