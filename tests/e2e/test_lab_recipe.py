"""The manual's lab server, run as written. The GPUs are only declared, so none is needed."""

import re

from harness import ROOT, Gate, eventually, needs_root
from local_users import machine  # noqa: F401

RECIPE = (ROOT / "docs/users.md").read_text().split("## A lab server")[1]
# It keeps its GPU until the test lets it go.
TRAIN = """#!/bin/sh
echo "$(id -un) $CUDA_VISIBLE_DEVICES"
flock -s "gate-$1" true
"""


@needs_root
def test_two_users_share_two_gpus(machine):
    (config,) = re.findall(r"```toml\n(.*?)```", RECIPE, re.S)
    daemon = machine.prepare(config.replace("/run/poold/users.sock", str(machine.socket)), launcher=machine.launcher).start()
    alice, bob = machine.alice, machine.bob
    for user in (alice, bob):
        (user.home / "train").write_text(TRAIN)
        (user.home / "train").chmod(0o755)
    gates = [Gate((alice if seed < 5 else bob).home / f"gate-{seed}") for seed in range(1, 6)]

    printed = {name: getattr(machine, name).run("bash", "-euc", script).stdout
               for name, script in re.findall(r"```bash\n# As (\w+)\n(.*?)```", RECIPE, re.S)}
    first, second, third, fourth, bobs = daemon.ids()
    assert "waits for 1 gpus" in printed["bob"]
    assert "owner_quota" in alice.refusal("submit", "--gpus", 1, "--", "./train", 6, status=None)
    devices = [eventually(lambda: daemon.logs(task)).split()[1] for task in (first, second)]
    assert sorted(devices) == ["0", "1"]
    assert re.search(r"gpus.*alice|alice.*gpus", bob.ctl("stats").stdout, re.S | re.I)

    gates[0].open()
    assert eventually(lambda: daemon.logs(bobs)) == f"bob {devices[0]}\n"
    gates[1].open()
    assert eventually(lambda: daemon.logs(third)) == f"alice {devices[1]}\n"
    assert bob.ctl("run", "--shell", 'echo "${CUDA_VISIBLE_DEVICES-all}"').stdout == "\n"
    assert daemon.state_of(fourth) == "QUEUED"
    for gate in gates:
        gate.open()
    daemon.ctl("wait", first, second, third, fourth, bobs)
