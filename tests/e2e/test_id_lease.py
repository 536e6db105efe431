"""The ids of tasks that are not durable are leased from the store."""

import pytest

from disks import FaultySyncs

pytestmark = pytest.mark.sqlite("it makes the syncs of poold.db fail")


def test_a_task_whose_id_could_not_be_leased_is_not_both_refused_and_run(start, folder):
    syncs = FaultySyncs(folder)
    daemon = start("", "--durable", "false", "--core", 1, env=syncs.env)
    syncs.fail_next()
    answer = daemon.ctl("submit", "--", "touch", "ran", status=None)
    daemon.ctl("run", "--", "true")  # Behind it, in a pool with one worker.
    assert not (folder / "fail-one-sync").exists()
    assert (folder / "ran").exists() == (answer.returncode == 0), answer.err
