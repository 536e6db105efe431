"""poolctl's own promises: exit statuses, JSON, help, and what it draws."""

import subprocess

import pytest

from harness import BIN, eventually


@pytest.mark.parametrize("args, status, says", [
    ([], 2, "--help"),
    (["frobnicate"], 2, "no verb 'frobnicate'"),
    (["submit"], 2, "say what to run"),
    (["submit", "--timeout", "soon", "--", "true"], 2, "250ms"),
    (["list", "--state", "sleepy"], 2, "queued"),
    (["show", "x"], 2, "not a task's id"),
    (["wait"], 2, "--all"),
    (["show", 99], 4, "no task 99"),
    (["wait", 99], 4, "no task 99"),
    (["cancel", 99], 4, "no task 99"),
    (["submit", "--handler", "absent"], 4, "echo, sleep"),
    (["--addr", "unix:absent.sock", "stats"], 5, "start poold"),
    (["--addr", "unix:absent.sock", "run", "--", "true"], 125, "start poold"),
    (["wait", "--pool", "typo"], 4, "no pool"),
    (["cancel", "--pool", "typo"], 4, "no pool"),
    (["list", "--pool", "typo"], 4, "no pool"),
    (["wait", "--label", "no=such"], 4, "label"),
    (["submit", "echo", "hi"], 2, "put -- before"),
    (["--token-file", "absent", "stats"], 2, "absent"),
    (["top"], 2, "terminal"),
])
def test_errors_have_their_status_and_say_what_to_do(daemon, args, status, says):
    done = daemon.ctl(*args, status=status)
    assert says in done.err and done.out == ""


def test_wait_times_out(daemon):
    task = daemon.shell("true", "--delay", "1h")
    daemon.ctl("wait", task, "--timeout", "50ms", status=124)
    daemon.ctl("shutdown", "--wait")
    assert "default is terminated" in daemon.ctl("wait", "--all", "--timeout", "50ms", status=124).err


def test_json_has_defaults_and_no_exit_code_before_an_exit(daemon):
    daemon.ctl("pool", "pause", "default")
    task = daemon.json("submit", "--", "true")
    assert "exit_code" not in task
    assert {key: task[key] for key in ("id", "pool", "state", "reason", "attempt", "worker")} == {
        "id": "1", "pool": "default", "state": "TASK_STATE_QUEUED", "reason": "", "attempt": 0, "worker": ""}
    daemon.ctl("pool", "resume", "default")
    assert (daemon.wait(1)["exit_code"], daemon.wait(1)["worker"]) == (0, "default-thread-1")


def test_terminal_escapes_are_shown_escaped(daemon):
    nasty = "\x1b[2J\nforged"
    task = daemon.submit("--label", "note=" + nasty, "--", nasty)
    shown = [daemon.ctl("wait", task, status=1).out, daemon.ctl("list").out, daemon.ctl("show", task).out,
             daemon.ctl("stats", "--pool", nasty, status=4).err]
    daemon.configure('"\\u001b[2J\\nforged" = 1')
    daemon.ctl("reload", status=2)
    for text in [*shown, daemon.log()]:
        assert "\\x1b[2J\\nforged" in text and "\x1b" not in text and "\nforged" not in text


def test_help_is_a_verb_too(daemon):
    for words in ([], ["submit"], ["pool", "create"]):
        assert daemon.ctl("help", *words).out == daemon.ctl(*words, "--help").out


def test_resume_does_not_pretend_to_undo_a_shutdown(daemon):
    daemon.ctl("shutdown", "--wait")
    assert "pool create" in daemon.ctl("pool", "resume", "default", status=3).err


def test_both_programs_meet_at_the_xdg_locations(prepare, folder):
    daemon = prepare(env={"XDG_RUNTIME_DIR": str(folder)})
    daemon.argv = [BIN / "poold"]
    daemon.env.update(XDG_RUNTIME_DIR=str(folder), POOLD_ADDR="", http_proxy="http://127.0.0.1:1")
    daemon.start()
    assert daemon.pool()["config"]["queue"] == 10000
    assert (folder / "poold/poold.sock").stat().st_mode & 0o777 == 0o600
    assert (folder / "home/.local/state/poold").stat().st_mode & 0o777 == 0o700


def test_top_in_a_terminal(daemon, gate):
    def tmux(*args):
        return subprocess.run(["tmux", "-u", "-S", daemon.folder / "tmux", *args], env=daemon.env, check=True,
                              capture_output=True, text=True).stdout

    def screen_with(text):
        return eventually(lambda: (screen := tmux("capture-pane", "-p")) and text in screen and screen)

    daemon.running(f"echo started; {gate.wait}")
    tmux("new-session", "-d", "-x", "80", "-y", "24", "poolctl top --interval 50ms; echo status $?; cat")
    try:
        screen = screen_with("echo started")
        assert "1 busy of 1; core 2, max 2" in screen and "█" in screen
        for columns in (40, 120):
            tmux("resize-window", "-x", str(columns))
            eventually(lambda: len(screen_with("q quits").splitlines()[0]) == columns - 1)
        tmux("send-keys", "q")
        screen_with("status 0")
    finally:
        tmux("kill-server")
