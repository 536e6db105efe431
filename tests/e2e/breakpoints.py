"""Kills a program at an exact point in its reading or writing of a file."""

import os
import signal
import subprocess

from harness import children, eventually, is_alive, proc_status

SOURCE = """
#define _GNU_SOURCE
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count(const char *call, int fd) {
  static _Atomic long seen;
  char link[32], path[4096] = "";
  if (strcmp(call, CALL) != 0) return;
  sprintf(link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) > 0 && fnmatch(FILES, path, 0) == 0 && ++seen == NUMBER) raise(SIGSTOP);
}
ssize_t read(int fd, void *data, size_t size) {
  count("read", fd);
  return syscall(SYS_read, fd, data, size);
}
ssize_t pread64(int fd, void *data, size_t size, off64_t at) {
  count("read", fd);
  return syscall(SYS_pread64, fd, data, size, at);
}
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
  count("write", fd);
  return syscall(SYS_pwrite64, fd, data, size, at);
}
"""


class Breakpoint:
    """A program that is started with `env` stops before its `number`th "read" or "write" of the files that fit a glob."""

    def __init__(self, folder, call, files, number):
        subprocess.run(["cc", "-shared", "-fPIC", f'-DCALL="{call}"', f'-DFILES="{files}"', f"-DNUMBER={number}",
                        "-xc", "-", "-o", folder / "breakpoint.so"], input=SOURCE, text=True, check=True)
        self.env = {"LD_PRELOAD": str(folder / "breakpoint.so")}

    @staticmethod
    def kill_there(process, patience):
        """Waits until it or a child of it has stopped, and kills them all."""
        def has_stopped():
            assert process.poll() is None, "it ended before the breakpoint"
            return any(proc_status(pid).get("State", "").startswith("T") for pid in (process.pid, *children(process.pid)))

        eventually(has_stopped, patience)
        kill_with_children(process)


def kill_with_children(process):
    """All are stopped first, so that none acts on the end of another."""
    process.send_signal(signal.SIGSTOP)
    others = children(process.pid)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in others:
            os.kill(pid, number)
    process.kill()
    process.wait()
    eventually(lambda: not any(map(is_alive, others)))
