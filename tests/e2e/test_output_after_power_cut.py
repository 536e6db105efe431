"""What a power cut leaves of output that is kept in files."""

import time

import pytest

from harness import in_namespaces
from test_power_cuts import cut_power, disk  # noqa: F401


@pytest.mark.sqlite("on PostgreSQL a machine that goes down loses its running attempts' output, as a node does")
def test_what_was_printed_seconds_before_a_power_cut_is_there(disk, prepare):
    daemon = prepare("", "--core", 3)
    daemon.argv[:0] = [*disk.launcher, *in_namespaces("--pid", "--fork", "--mount-proc", "--kill-child")]
    try:
        daemon.start()
        line, long = daemon.running("echo a line; sleep 300"), daemon.running("seq 200000; sleep 300")
        ended = daemon.wait(daemon.shell("seq 200000"))["id"]
        time.sleep(8)  # The age of the output, not a wait for anything.
        cut_power(daemon, disk)
        daemon.start()
        numbers = "".join(f"{n}\n" for n in range(1, 200001))
        assert [daemon.logs(task) for task in (line, long, ended)] == ["a line\n", numbers, numbers]
    finally:
        daemon.process.kill()  # unshare passes no other signal on.
