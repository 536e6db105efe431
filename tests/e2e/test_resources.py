"""Tasks that ask for CPUs, memory, GPUs and named resources. No GPU is real."""

import os
from pathlib import Path

import pytest

from harness import eventually, in_namespaces

LAB = """
[resources]
cpus = 4
mem = "1GiB"
gpus = ["0", "1"]
Licences = 2.5
boards = ["left", "right"]
"""


@pytest.fixture
def lab(start):
    return lambda more="", **options: start(f'kill_grace = "1s"\n{LAB}\n{more}', "--core", 8, **options)


def variables(daemon, *options):
    return dict(line.split("=", 1) for line in daemon.ctl("run", *options, "--", "env").out.splitlines())


def hold(daemon, gate, *options, variable="CUDA_VISIBLE_DEVICES"):
    """A command that prints a variable, and runs until the gate opens."""
    return daemon.shell(f"echo =${variable}; {gate.wait}", *options)


def seen_by(daemon, task):
    return eventually(lambda: daemon.logs(task)).strip().removeprefix("=")


def is_held_back(daemon, task):
    """Whether it is still queued after a later task, which asks for nothing, has been and gone."""
    daemon.ctl("run", "--", "true")
    return daemon.state_of(task) == "QUEUED"


def test_a_command_is_told_what_it_holds(lab):
    got = variables(lab(), "--cpus", 2.5, "--mem", "100MiB", "--gpus", 2, "--resource", "licences=0.25",
                    "--resource", "boards=1")
    assert got.items() >= {
        "CUDA_VISIBLE_DEVICES": "0,1", "HIP_VISIBLE_DEVICES": "0,1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "OMP_NUM_THREADS": "2", "POOLD_RESOURCE_CPUS": "2.5", "POOLD_RESOURCE_MEM": str(100 << 20),
        "POOLD_RESOURCE_GPUS": "0,1", "POOLD_RESOURCE_LICENCES": "0.25", "POOLD_RESOURCE_BOARDS": "left"}.items()
    assert "ROCR_VISIBLE_DEVICES" not in got


def test_a_task_may_choose_its_threads_but_not_its_devices(lab):
    daemon = lab("[pools.p]\nenv = {OMP_NUM_THREADS = 9, CUDA_VISIBLE_DEVICES = 9, ROCR_VISIBLE_DEVICES = 9}")
    got = variables(daemon, "--cpus", 1, "--gpus", 1, "--env", "OMP_NUM_THREADS=7", "--env", "CUDA_VISIBLE_DEVICES=7")
    assert (got["OMP_NUM_THREADS"], got["CUDA_VISIBLE_DEVICES"]) == ("7", "0")
    got = variables(daemon, "--pool", "p", "--cpus", 0.5, "--gpus", 1)
    assert (got["OMP_NUM_THREADS"], got["CUDA_VISIBLE_DEVICES"], got.get("ROCR_VISIBLE_DEVICES")) == ("1", "0", None)


def test_where_the_file_lists_gpus_a_task_that_asks_for_none_sees_none(lab):
    daemon = lab()
    got = variables(daemon, "--env", "CUDA_VISIBLE_DEVICES=1")
    assert [got[f"{name}_VISIBLE_DEVICES"] for name in ("CUDA", "HIP", "ROCR")] == ["", "", ""]
    daemon.configure("")
    daemon.ctl("reload")
    assert variables(daemon, "--env", "CUDA_VISIBLE_DEVICES=1")["CUDA_VISIBLE_DEVICES"] == "1"


def test_cpus_and_memory_are_detected(start):
    daemon = start(launcher=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    assert variables(daemon, "--cpus", 0.25, "--mem", "64MiB")["POOLD_RESOURCE_CPUS"] == "0.25"
    all_memory = int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert "cpus" in daemon.ctl("submit", "--cpus", 2, "--", "true", status=None).err
    assert "mem" in daemon.ctl("submit", "--mem", all_memory + 1, "--", "true", status=None).err


def test_gpus_are_detected_from_a_stand_in_for_the_driver(start, folder):
    """Only the daemon sees the stand-in. The driver lists four GPUs, and it may use three."""
    for minor in range(4):
        gpu = folder / f"driver/nvidia/gpus/0000:0{minor}:00.0"
        gpu.mkdir(parents=True)
        (gpu / "information").write_text(f"Model: \t\t NVIDIA L4\nDevice Minor: \t {minor}\n")
    (folder / "dev").mkdir()
    for name in ("null", "urandom", "nvidia0", "nvidia1", "nvidia3"):
        (folder / "dev" / name).touch()
    if not Path("/proc/driver").exists():
        pytest.skip("there is no /proc/driver to cover")
    mounts = ("mount --bind /dev/null dev/null && mount --bind /dev/urandom dev/urandom && "
              'mount -n --rbind dev /dev && mount -n --bind driver /proc/driver && exec "$@"')
    daemon = start(launcher=[*in_namespaces("--mount"), "sh", "-c", mounts, "sh"], env={"CUDA_VISIBLE_DEVICES": "2,1,3"})
    assert sorted(variables(daemon, "--gpus", 2)["CUDA_VISIBLE_DEVICES"].split(",")) == ["1", "2"]
    assert "gpus" in daemon.ctl("submit", "--gpus", 3, "--", "true", status=None).err
    assert "CUDA_VISIBLE_DEVICES" not in variables(daemon)


def test_a_job_keeps_its_gpu_though_it_never_touches_it(lab, gate, new_gate):
    daemon = lab("[pools.other]")
    early = new_gate()
    first, second = hold(daemon, gate, "--gpus", 1), hold(daemon, early, "--gpus", 1, "--pool", "other")
    assert [seen_by(daemon, first), seen_by(daemon, second)] == ["0", "1"]
    third = hold(daemon, gate, "--gpus", 1)
    assert is_held_back(daemon, third)
    early.open()
    assert seen_by(daemon, third) == "1"
    gate.open()
    assert daemon.wait(third)["attempts"][0]["resources"] == [{"name": "gpus", "amount": 1, "devices": ["1"]}]


def test_fractions_share_one_device_and_never_span_two(lab, gate):
    daemon = lab()
    shares = [hold(daemon, gate, "--gpus", amount) for amount in (0.25, 0.5, 0.75)]
    assert [seen_by(daemon, task) for task in shares] == ["0", "0", "1"]
    half = hold(daemon, gate, "--gpus", 0.5)
    assert is_held_back(daemon, half)
    gate.open()
    daemon.wait(half)


@pytest.mark.parametrize("request_, variable, expected", [
    (["--resource", "licences=1.25"], "POOLD_RESOURCE_LICENCES", ["1.25", "1.25"]),
    (["--resource", "boards=1"], "POOLD_RESOURCE_BOARDS", ["left", "right"]),
    (["--mem", "400MiB"], "POOLD_RESOURCE_MEM", [str(400 << 20)] * 2),
], ids=["summed", "indexed", "memory"])
def test_no_more_run_than_there_is_for(lab, gate, request_, variable, expected):
    daemon = lab()
    *running, last = [hold(daemon, gate, *request_, variable=variable) for _ in range(3)]
    assert [seen_by(daemon, task) for task in running] == expected
    assert is_held_back(daemon, last)
    gate.open()
    daemon.wait(last)


def test_a_tasks_amounts_come_before_its_pools(lab):
    daemon = lab("[pools.p]\nresources = {cpus = 2, gpus = 1}\n")
    got = variables(daemon, "--pool", "p")
    assert (got["POOLD_RESOURCE_CPUS"], got["CUDA_VISIBLE_DEVICES"]) == ("2", "0")
    got = variables(daemon, "--pool", "p", "--cpus", 3, "--gpus", 0)
    assert (got["POOLD_RESOURCE_CPUS"], got["CUDA_VISIBLE_DEVICES"]) == ("3", "")


@pytest.mark.parametrize("options, named", [
    (["--resource", "unicorns=1"], "unicorns"), (["--cpus", 4.5], "cpus"), (["--gpus", 3], "gpus"),
    (["--mem", "2GiB"], "mem"), (["--gpus", 1.5], "gpus"), (["--cpus=-1"], "cpus"),
    (["--resource", "licences=1e30"], "licences"), (["--resource", "licences=nan"], "licences"),
], ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "")
def test_what_can_never_be_met_is_refused_by_name(lab, options, named):
    daemon = lab()
    refused = daemon.ctl("submit", *options, "--", "true", status=None)
    assert refused.returncode != 0 and named in refused.err
    assert daemon.ids() == []


def test_a_reload_changes_what_there_is(start, gate, new_gate):
    daemon = start("[resources]\ngpus = 1", "--core", 4)
    early = new_gate()
    first, second = hold(daemon, early, "--gpus", 1), hold(daemon, gate, "--gpus", 1)
    assert seen_by(daemon, first) == "0" and is_held_back(daemon, second)
    daemon.configure("[resources]\ngpus = 2")
    daemon.ctl("reload")
    assert seen_by(daemon, second) == "1"

    daemon.configure("[resources]\ngpus = ['1']")
    daemon.ctl("reload")
    third = hold(daemon, gate, "--gpus", 1)
    early.open()
    daemon.wait(first)
    assert is_held_back(daemon, third)
    gate.open()
    assert seen_by(daemon, third) == "1"


@pytest.mark.parametrize("pool", ["default", "other"])
def test_a_large_task_starts_amid_an_endless_stream_of_small_ones(lab, new_gate, pool):
    """There is always a small task waiting to take the CPU that another gives up."""
    daemon = lab("[pools.other]")
    gates = [new_gate() for _ in range(4)]
    small = [hold(daemon, each, "--cpus", 1) for each in gates]
    for task in small:
        seen_by(daemon, task)
    large = daemon.submit("--pool", pool, "--cpus", 4, "--", "true")
    never = new_gate()
    for task, each in zip(small, gates):
        later = hold(daemon, never, "--cpus", 1)
        each.open()
        daemon.wait(task)
    daemon.wait(large)
    never.open()
    daemon.wait(later)


def test_cpu_tasks_pass_one_that_is_blocked_on_gpus(lab, gate):
    daemon = lab()
    seen_by(daemon, hold(daemon, gate, "--gpus", 2))
    blocked = daemon.submit("--gpus", 1, "--cpus", 1, "--", "true")
    for _ in range(3):
        daemon.ctl("run", "--cpus", 2, "--", "true")
    assert daemon.state_of(blocked) == "QUEUED"
    gate.open()
    daemon.wait(blocked)


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_a_new_server_gives_out_no_device_twice(lab, gate, new_gate, how):
    daemon = lab("[pools.p]")
    early = new_gate()
    first, second = hold(daemon, early, "--gpus", 1), hold(daemon, gate, "--gpus", 1, "--pool", "p")
    assert [seen_by(daemon, first), seen_by(daemon, second)] == ["0", "1"]
    daemon.kill_server() if how == "crash" else daemon.ctl("restart")
    third = hold(daemon, gate, "--gpus", 1)
    assert is_held_back(daemon, third)
    early.open()
    assert seen_by(daemon, third) == "0"
    gate.open()


def test_a_device_is_not_used_while_a_forgotten_task_is_still_dying_on_it(start, gate):
    daemon = start('kill_grace = "5m"\n[resources]\ngpus = 1', "--core", 2, "--durable", "false")
    forgotten = seen_by(daemon, daemon.shell(f"trap '' TERM; echo $$; {gate.wait}", "--gpus", 1))
    daemon.kill_server()
    later = daemon.submit("--gpus", 1, "--shell", f"! test -e /proc/{forgotten}")
    assert variables(daemon)["POOLD_SLOT"] == "1"
    gate.open()
    daemon.wait(later)


def test_memory_is_only_reserved_where_it_cannot_be_limited(lab):
    daemon = lab()
    if daemon.json("health")["memory_limits"]:
        pytest.skip("the memory controller is delegated")
    daemon.ctl("run", "--mem", "16MiB", "--", "python3", "-c", "b'x' * (64 << 20)")


def test_memory_is_limited_where_it_can_be(cgroup_launcher, lab):
    daemon = lab(launcher=cgroup_launcher)
    if not daemon.json("health")["memory_limits"]:
        pytest.skip("the memory controller is not delegated")
    hungry = daemon.submit("--mem", "32MiB", "--", "python3", "-c", "b'x' * (200 << 20)")
    assert daemon.wait(hungry, "FAILED")["reason"] == "out of memory"
