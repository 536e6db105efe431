"""Changing a pool that is at work."""

from harness import eventually


def test_raising_the_core_adds_only_the_workers_that_the_queue_needs(start, gate):
    daemon = start("", "--core", 1)
    ids = [daemon.shell(gate.wait) for _ in range(2)]
    daemon.ctl("pool", "set", "default", "--core", 5, "--max", 5)
    eventually(lambda: daemon.ids("--state", "running") == ids)
    assert (daemon.count("pool_size"), daemon.count("largest_pool_size")) == (2, 2)


def test_a_refused_pause_pauses_nothing(start, gate, bounce):
    daemon = start('stop_grace = "0s"', "--core", 1)
    daemon.running(f"echo started; {gate.wait}")
    queued = daemon.shell("true")
    daemon.ctl("shutdown")
    daemon.ctl("pool", "pause", "default", status=3)
    assert not daemon.pool()["paused"]
    bounce(daemon)
    assert not daemon.pool()["paused"]
    gate.open()
    daemon.wait(queued)


def test_a_pool_above_a_lowered_limit_can_be_paused(daemon):
    daemon.ctl("pool", "create", "large", "--max", 100)
    daemon.configure("limits.max_workers = 10")
    daemon.ctl("reload")
    daemon.ctl("pool", "pause", "large")
    made = daemon.shell("true", "--pool", "large")
    assert daemon.pool("large")["paused"] and daemon.state_of(made) == "QUEUED"
    daemon.ctl("pool", "resume", "large")
    daemon.wait(made)
