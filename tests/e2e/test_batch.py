import os
import pty
import re
import signal
import subprocess

import pytest

from harness import eventually, memory

CLEAN = b"one\ntwo words\nthree\n"


@pytest.mark.parametrize("data", [CLEAN, CLEAN.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + CLEAN, CLEAN.strip(),
                                  b"\n" + CLEAN.replace(b"\n", b"\n \n\n")])
def test_a_file_as_people_save_it(daemon, data):
    assert daemon.ctl("batch", "-k", "-", "--", "printf", "[%s]", "{}", input=data).out == "[one][two words][three]"


@pytest.mark.parametrize("data, says", [(CLEAN.decode().encode("utf-16"), "UTF-16"),
                                        (CLEAN.replace(b"\n", b"\r"), "carriage return"), (b"a\0b\0", "-0")])
def test_an_ambiguous_file_is_refused_by_name(daemon, data, says):
    assert says in daemon.ctl("batch", "-", "--", "echo", input=data, status=2).err
    assert daemon.tasks() == []


def test_an_item_is_never_parsed_by_a_shell(daemon):
    item = b"$(touch hacked); 'x\n{}"
    assert daemon.ctl("batch", "-0", "-", "--", "printf", "%s", "<{}>", input=item).stdout == b"<" + item + b">"
    assert daemon.ctl("batch", "-0", "-", "--shell", 'printf %s "$1"', input=item).stdout == item
    assert '"$1"' in daemon.ctl("batch", "-", "--", "sh", "-c", "echo {}", input=item, status=2).err
    assert not (daemon.folder / "hacked").exists()


def test_results_come_in_input_order(daemon):
    lines = b"until [ -e second ]; do sleep 0.01; done; echo 1\necho 2; touch second\nseq 3 50000\n"
    assert daemon.ctl("batch", "--keep-order", "-", input=lines).out.split() == list(map(str, range(1, 50001)))


def test_the_summary_names_failed_lines_and_a_label(daemon):
    summary = daemon.ctl("batch", "-", input=b"true\n\ntest -e fixed\necho \xff\n", status=1).err
    assert "line 3 (test -e fixed): task 2 failed" in summary and re.search("line 4 .*not UTF-8", summary)
    label = re.search(r"--label (\S+)", summary)[1]
    assert daemon.ids("--label", label) == [1, 2]
    (daemon.folder / "fixed").touch()
    daemon.wait(int(daemon.ctl("retry", "--label", label).out))
    daemon.ctl("wait", "--label", label)


def test_detached_then_cancelled_by_label(daemon):
    label = daemon.ctl("batch", "--detach", "-", "--", "sleep", input=b"300\n" * 5).out.strip()
    assert len(daemon.json("cancel", "--label", label)["cancelled_task_ids"]) == 5
    daemon.ctl("wait", "--label", label, status=1)


@pytest.mark.unsanitized
def test_a_million_lines_pass_a_queue_of_100_in_constant_memory(start, folder):
    daemon = start("", "--queue", 100, "--durable", "false")
    (folder / "lines").write_text("".join(f"{n}\n" for n in range(1_000_000)))
    batch = daemon.background("batch", "-k", "--handler", "echo", "lines")
    for n, line in enumerate(batch.stdout):
        assert int(line) == n
        if n == 900_000:
            assert memory(batch.pid, "VmHWM") < 50 << 20
    assert (n, batch.wait(), daemon.count("rejected_count")) == (999_999, 0, 0)


def test_an_endless_pipe_gets_results_at_once_and_ctrl_c_reports(daemon):
    batch = daemon.background("batch", "-", stdin=subprocess.PIPE)
    os.write(batch.stdin.fileno(), b"echo first\n")
    assert batch.stdout.readline() == b"first\n"
    os.write(batch.stdin.fileno(), b"sleep 300\n")
    eventually(lambda: daemon.ids("--state", "running") == [2])
    batch.send_signal(signal.SIGINT)
    assert batch.wait() == 1
    assert re.search("2 tasks submitted.* 1 running, 1 succeeded", batch.stderr.read().decode())


def test_a_batch_carries_on_across_crashes(start, folder):
    daemon = start("", "--queue", 10)
    (folder / "lines").write_text("".join(f"{n}\n" for n in range(600)))
    batch = daemon.background("batch", "-k", "lines", "--shell", 'echo "$1" | tee -a runs')
    for n, line in enumerate(batch.stdout):
        assert int(line) == n
        if n % 200 == 50:
            daemon.kill_server()
    assert batch.wait() == 0
    assert sorted(map(int, (folder / "runs").read_text().split())) == list(range(600))


def test_a_terminal_gets_a_progress_bar(daemon, folder, gate):
    (folder / "lines").write_text(f"true\nfalse\n{gate.wait}\n")
    terminal, far_end = pty.openpty()
    daemon.background("batch", "lines", stderr=far_end)
    drawn = b""
    while not re.search(rb"\[#+ +\] 2/3 +[\d.]+/s +1 failed +\w+ left", drawn):
        drawn += os.read(terminal, 4096)
    os.close(terminal)
    os.close(far_end)


def test_a_large_batch_gets_every_result_before_the_daemon_exits(start, folder):
    daemon = start("", "--queue", 2000, "--durable", "false")
    daemon.ctl("pool", "pause", "default")
    (folder / "lines").write_text("true\n" * 1000)
    batch = daemon.background("batch", "lines")
    eventually(lambda: len(daemon.ids("--state", "queued", "--limit", 1000)) == 1000)
    daemon.ctl("shutdown-now", "--exit")
    assert re.search("1000 tasks submitted.* 1000 cancelled", batch.communicate()[1].decode())
