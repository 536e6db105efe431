"""Declaring resources in the file."""

import pytest

MANY = "\n".join(f"r{number} = 1" for number in range(33))


@pytest.mark.parametrize("text, complaint", [
    ("[resources]\ncpus = -1", "resources.cpus: the amount of cpus must be 0, or from 0.001"),
    ("[resources]\ncpus = nan", "resources.cpus: the amount of cpus must be"),
    ("[resources]\nlicences = 1e30", "resources.licences: the amount of licences must be"),
    ("[resources]\nlicences = true", "resources.licences: expected a number"),
    ("[resources]\ncpus = ['0', '1']", "resources.cpus: expected a number"),
    ("[resources]\nmem = 1.5", "resources.mem: expected a size"),
    ("[resources]\nmem = '900TiB'", "resources.mem: the amount of mem must be"),
    ("[resources]\ngpus = 1.5", "resources.gpus: expected a whole number"),
    ("[resources]\ngpus = 257", "resources.gpus: a resource has at most 256 devices"),
    (f"[resources]\nports = {list(range(257))}", "resources.ports: a resource has at most 256 devices"),
    ("[resources]\ngpus = ['0', 0]", "resources.gpus: the device '0' is listed twice"),
    ("[resources]\ngpus = ['0,1']", "resources.gpus: '0,1' cannot name a device"),
    ('[resources]\ngpus = ["a\\nb"]', "cannot name a device"),
    ("[resources]\ngpus = ['']", "resources.gpus: '' cannot name a device"),
    ("[resources]\nGPUS = 1\ngpus = 2", "resources.gpus: the resource is given twice"),
    ("[resources]\nfpga-boards = 1", "'fpga-boards' cannot name a resource"),
    (f"[resources]\n{MANY}", "resources: there can be at most 32 resources"),
    (f"[pools.a.resources]\n{MANY}", "pools.a.resources: there can be at most 16 resources"),
    ("[pools.a]\nresources = {gpus = ['0']}", "pools.a.resources.gpus: expected a number"),
    ("[handlers.a]\nworker = ['a']\nresources = {cpus = -0.5}", "handlers.a.resources.cpus: the amount of cpus"),
], ids=lambda value: value[:40])
def test_a_bad_declaration_is_refused_by_name(prepare, text, complaint):
    daemon = prepare(text, "--check-config")
    assert daemon.launch().wait() == 2
    assert complaint in daemon.log() and "poold.toml:" in daemon.log()


def test_a_pools_defaults_are_among_its_settings(start):
    daemon = start("[pools.a]\nresources = {CPUs = 0.5, mem = '1MiB'}")
    assert daemon.pool("a")["config"]["resources"]["amounts"] == {"cpus": 0.5, "mem": 1 << 20}
