"""How resources, keys and shares are written on a command line and in the file."""

import subprocess

import pytest

from harness import BIN


def test_a_task_carries_its_options(start):
    daemon = start()
    task = daemon.submit("--cpus", "0.5", "--mem", "64MiB", "--gpus", 0, "--key", "a b", "--unique", "é", "--", "true")
    spec = daemon.show(task)["spec"]
    assert spec["resources"] == {"cpus": 0.5, "mem": 64 << 20, "gpus": 0}
    assert (spec["key"], spec["unique"]) == ("a b", "é")


def test_bad_options_are_refused_by_name(daemon):
    for flag, value, complaint in [
            ("--cpus", "-1", "amount of cpus"), ("--cpus", "nan", "amount of cpus"), ("--gpus", "1e30", "amount of gpus"),
            ("--gpus", "two", "not an amount"), ("--mem", "lots", "not a size"), ("--resource", "seats", "NAME=AMOUNT"),
            ("--resource", "My Seats=1", "cannot name a resource"), ("--require", "ssd", "KEY=VALUE"),
            ("--key", "", "empty"), ("--unique", "", "empty"), ("--key", b"\xff", "UTF-8"),
            ("--key", "k" * 257, "256 bytes")]:
        assert complaint in daemon.ctl("submit", flag, value, "--", "true", status=2).err
    assert daemon.ids() == []


def test_a_batch_puts_its_item_in_the_key_and_the_unique_text(daemon):
    daemon.ctl("batch", "-", "--key", "host-{}", "--unique", "{}!", "--handler", "echo", input=b"a\nb\n")
    assert [(t["spec"]["key"], t["spec"]["unique"]) for t in daemon.tasks()] == [("host-a", "a!"), ("host-b", "b!")]
    assert "needs {}" in daemon.ctl("batch", "-", "--unique", "all", "--", "echo", input=b"a\nb\n", status=2).err
    assert "not UTF-8" in daemon.ctl("batch", "-", "--key", "{}", "--handler", "echo", input=b"\xff\n", status=1).err


def test_pool_settings_come_from_the_file_and_both_programs(start):
    daemon = start('[pools.a]\nworkers = 3\nkey_rate = "10/m"\nkey_limit = 2\nfair_share = true',
                   "--workers", 5, "--key-queue", 7, "--owner-quota", 9)

    def has(pool, **settings):
        return settings.items() <= daemon.pool(pool)["config"].items()

    assert has("a", core=3, max=3, key_rate={"count": 10, "period": "60s"}, key_limit=2, fair_share=True)
    assert has("default", core=5, max=5, key_queue=7, owner_quota=9)
    daemon.ctl("pool", "set", "a", "--workers", 1, "--key-rate", "3/1.5h", "--sizing", "fixed", "--cpus", "0.25")
    assert has("a", core=1, max=1, key_rate={"count": 3, "period": "5400s"}, sizing="SIZING_FIXED",
               resources={"amounts": {"cpus": 0.25}})
    daemon.ctl("pool", "set", "a", "--key-rate", 0)
    assert has("a", key_rate={"count": 0}, key_limit=2)


def test_bad_pool_settings_are_refused(daemon):
    for flags, complaint in [
            (["--workers", 2, "--max", 3], "either"), (["--core", 2, "--workers", 2], "either"),
            (["--key-rate", "10"], "not a rate"), (["--key-rate", "10/"], "not a rate"),
            (["--key-rate", "10/fortnight"], "not a duration"), (["--key-rate", "10/0s"], "above zero"),
            (["--key-rate", "1/31d"], "30 days"), (["--key-rate", "1000001/s"], "1000000"),
            (["--sizing", "magic"], "auto"), ([f"--resource=r{n}=1" for n in range(17)], "16 names")]:
        assert complaint in daemon.ctl("pool", "create", "p", *flags, status=2).err


@pytest.mark.parametrize("text, flags", [("[pools.a]\nworkers = 2\nmax = 4", []), ("", ["--core=1", "--workers=2"])])
def test_the_daemon_refuses_workers_beside_core_or_max(folder, text, flags):
    (folder / "poold.toml").write_text(text)
    done = subprocess.run([BIN / "poold", "--check-config", "--config", folder / "poold.toml", *flags],
                          capture_output=True, text=True)
    assert done.returncode != 0 and "workers sets both core and max" in done.stderr
