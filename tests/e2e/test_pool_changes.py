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
