"""sizing = "auto". The daemon reads a stand-in for the machine, so that other tests' load does not count."""

import os

import pytest

from harness import eventually, in_namespaces

CPUS = len(os.sched_getaffinity(0))


def memory(available):
    return f"MemTotal: 1000000 kB\nMemAvailable: {available:7} kB\n"


@pytest.fixture
def idle_machine(start, folder):
    """A daemon that finds idle CPUs and no pressure, and its memory in folder/meminfo."""
    (folder / "meminfo").write_text(memory(900_000))
    mounts = (f"mount --bind {folder}/meminfo /proc/meminfo && mount --bind /dev/null /proc/stat && "
              "for d in /proc/pressure /sys/fs/cgroup; do [ ! -d $d ] || mount -t tmpfs none $d; done")
    return start('[pools.default]\nsizing = "auto"\ncore = 1\nmax = 6',
                 launcher=[*in_namespaces("--mount"), "sh", "-c", mounts + ' && exec "$@"', "sh"])


def await_size(daemon, target, reason):
    eventually(lambda: (pool := daemon.pool())["target_size"] == target and reason in pool["size_reason"])


def test_it_grows_for_tasks_that_wait_and_kills_none_to_shrink(idle_machine, folder, gate):
    daemon = idle_machine
    await_size(daemon, 1, "no task waits")
    daemon.ctl("batch", "--detach", "-", input=f"{gate.wait}\n".encode() * 10)
    await_size(daemon, 6, "max is reached")
    with open(folder / "meminfo", "r+") as file:
        file.write(memory(20_000))
    await_size(daemon, 4, "memory is short")
    assert daemon.count("active_count") == 6
    gate.open()
    daemon.ctl("wait", "--all")
    assert daemon.count("succeeded_count") == 10
    await_size(daemon, 1, "no task waits")


def test_max_has_a_default_within_the_limit(start):
    daemon = start('[limits]\nmax_workers = 2000\n[pools.filed]\nsizing = "auto"')
    daemon.ctl("pool", "create", "made", "--sizing", "auto")
    daemon.ctl("pool", "set", "default", "--sizing", "auto")
    daemon.ctl("restart")
    for name in ("filed", "made", "default"):
        assert daemon.pool(name)["config"]["max"] == min(32 * CPUS, 2000)
        assert daemon.pool(name)["target_size"] == CPUS
    daemon.ctl("pool", "set", "made", "--sizing", "fixed")
    assert not daemon.pool("made").get("target_size")
