"""Disks that can be filled, cut off from power, or made to fail a sync."""

import errno
import fcntl
import os
import struct
import subprocess
from pathlib import Path

import pytest

from harness import in_namespaces

EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2
LOOP_MAJOR = 7


class Ext4:
    """An image in the test's folder, mounted as its state folder in a mount namespace of its own."""

    def __init__(self, folder, size):
        if os.geteuid() != 0 or not os.access("/dev/loop-control", os.W_OK):
            pytest.skip("needs root and loop devices")
        self._image = folder / "disk.img"
        self._mount_point = folder / "state"
        self._mount_point.mkdir()
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", "-m", "10", self._image, size], check=True,
                       stdout=subprocess.DEVNULL)
        # The namespace, and with it the mount and the loop device, end when this process's input does.
        self._holder = subprocess.Popen([*in_namespaces("--mount"), "sh", "-c", "echo && exec cat"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        self.launcher = ["nsenter", f"--target={self._holder.pid}", "--mount"]
        self.path = Path(f"/proc/{self._holder.pid}/root{self._mount_point}")
        self._mount()
        self.path.chmod(0o700)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def _mount(self):
        subprocess.run([*self.launcher, "mount", "-o", "loop,noinit_itable", self._image, self._mount_point], check=True)

    def fill(self):
        """Takes every free block, root's reserve too."""
        with open(self.path / "filler", "ab", buffering=0) as filler:
            for size in (1 << 20, 4096):
                with pytest.raises(OSError) as full:
                    while filler.write(bytes(size)):
                        pass
                assert full.value.errno == errno.ENOSPC
                os.fsync(filler.fileno())

    def unfill(self):
        (self.path / "filler").unlink()

    def cut_power(self):
        """Loses whatever is not synced, and fails all further use until restore_power()."""
        root = os.open(self.path, os.O_RDONLY)
        try:
            device = os.fstat(root).st_dev
            assert os.major(device) == LOOP_MAJOR and device != self._image.stat().st_dev, "this is not the image"
            fcntl.ioctl(root, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(root)

    def restore_power(self):
        subprocess.run([*self.launcher, "umount", self._mount_point], check=True)
        self._mount()


FAULTY_SYNC = """
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static int faulty(long call, int fd) {
  if (access(FOLDER "/slow-syncs", F_OK) == 0) usleep(30000);
  if (unlink(FOLDER "/fail-one-sync") != 0) return syscall(call, fd);
  usleep(100000);
  errno = EIO;
  return -1;
}
int fsync(int fd) { return faulty(SYS_fsync, fd); }
int fdatasync(int fd) { return faulty(SYS_fdatasync, fd); }
"""


class FaultySyncs:
    """Rules the syncs of a daemon that is started with `env`."""

    def __init__(self, folder):
        self._folder = folder
        subprocess.run(["cc", "-shared", "-fPIC", f'-DFOLDER="{folder}"', "-xc", "-", "-o", folder / "syncs.so"],
                       input=FAULTY_SYNC, text=True, check=True)
        self.env = {"LD_PRELOAD": str(folder / "syncs.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def slow_down(self):
        (self._folder / "slow-syncs").touch()

    def fail_next(self):
        """It takes a while to fail, as on a real disk, and what was written can still be read."""
        (self._folder / "fail-one-sync").touch()
