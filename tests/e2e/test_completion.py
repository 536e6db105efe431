"""Completion, typed into the real shells, and the help that groups the verbs."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest

from harness import PATIENCE, ROOT

# Each shell's command, and what makes Ctrl-T print the line so far and clear it.
SHELLS = {
    "bash": (["bash", "--norc"], f"""source {ROOT}/config/completion.bash
             bind -x '"\\C-t": printf "<%s>" "$READLINE_LINE"; READLINE_LINE='"""),
    "zsh": (["zsh", "-f"], f"""mkdir fn; ln -s {ROOT}/config/completion.zsh fn/_poolctl; fpath=($PWD/fn $fpath)
            autoload compinit; compinit -u -D; bindkey -e
            tell() {{ printf "<%s>" "$BUFFER"; BUFFER=; }}; zle -N tell; bindkey "^T" tell"""),
}


class Shell:
    def __init__(self, name, daemon):
        command, setup = SHELLS[name]
        (daemon.folder / "setup").write_text(setup)
        self._terminal, theirs = pty.openpty()
        self._process = subprocess.Popen(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs,
                                         cwd=daemon.folder, env={**daemon.env, "TERM": "dumb", "PS1": "$ "})
        os.close(theirs)
        self._type("source ./setup; PS1='<rea''dy>'\n", r"<(ready)>")

    def _type(self, keys, answer):
        os.write(self._terminal, keys.encode())
        seen = b""
        while not (found := re.search(answer, seen.decode(errors="replace"))):
            assert select.select([self._terminal], [], [], PATIENCE)[0], seen
            seen += os.read(self._terminal, 4096)
        return found[1]

    def complete(self, line):
        """The line after one Tab."""
        return self._type(line + "\t\x14", r"<(pool[^<>]*)>").rstrip()

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


def offered(daemon, *words):
    done = daemon.ctl("__complete", *words)
    return [line.split("\t")[0] for line in done.out.splitlines()]


@pytest.mark.parametrize("name", SHELLS)
def test_the_real_shells_complete(start, folder, name):
    daemon = start("pools.nightly = {}")
    daemon.ctl("run", "--", "true")
    held = daemon.shell("echo 'a:b' $(x) <tab>", "--hold")
    (folder / "some-file").touch()
    shell = Shell(name, daemon)
    try:
        for line, whole in [
                ("poolctl sche", "poolctl schedule"),
                ("poolctl schedule pa", "poolctl schedule pause"),
                ("poolctl list --gro", "poolctl list --group-by"),
                ("poolctl list --pool ni", "poolctl list --pool nightly"),
                ("poolctl list --pool=ni", "poolctl list --pool=nightly"),
                ("poolctl --json pool pause n", "poolctl --json pool pause nightly"),
                ("poolctl list --state failed,ti", "poolctl list --state failed,timed_out"),
                ("poolctl release ", f"poolctl release {held}"),
                (f"poolctl --addr {daemon.address} cancel ", f"poolctl --addr {daemon.address} cancel {held}"),
                ("poolctl --addr unix:nowhere.sock stats --pool ni", "poolctl --addr unix:nowhere.sock stats --pool ni"),
                ("poolctl backup some", "poolctl backup some-file"),
                ("poolctl run -- cat some", "poolctl run -- cat some-file"),
                ("poold --state-d", "poold --state-dir")]:
            assert shell.complete(line).rstrip("=") == whole
    finally:
        shell.close()


def test_what_is_offered(daemon):
    ended, held = daemon.shell("true"), daemon.shell("true", "--hold")
    daemon.wait(ended)
    daemon.ctl("token", "create", "ci", "--role", "viewer")
    daemon.ctl("schedule", "create", "yearly", "0 0 1 1 *", "--", "true")
    assert offered(daemon, "show", "") == offered(daemon, "submit", "--after", "") == [str(held), str(ended)]
    assert offered(daemon, "retry", "--timeout", "1s", "") == [str(ended)]
    assert offered(daemon, "token", "revoke", "") == ["ci"]
    assert offered(daemon, "schedule", "run", "") == ["yearly"]
    assert offered(daemon, "submit", "--handler", "") == ["echo", "sleep"]
    assert offered(daemon, "token", "create", "x", "--role", "a") == ["admin"]
    assert offered(daemon, "help", "bac") == ["backup"]
    for words in (["show", "1", ""], ["pool", "create", ""], ["list", "--name", ""], ["nosuch", "--", "-"]):
        assert offered(daemon, *words) == []


def test_a_daemon_that_does_not_answer_does_not_hang_the_shell(daemon):
    server = daemon.server_pid()
    os.kill(server, signal.SIGSTOP)
    try:
        assert offered(daemon, "show", "") == []
    finally:
        os.kill(server, signal.SIGCONT)


def test_the_help_is_short_and_names_every_verb(prepare):
    daemon = prepare()
    text = daemon.ctl("--help").out
    verbs = offered(daemon, "")
    assert len(text.splitlines()) <= 40 and len(verbs) >= 27
    assert set(verbs) <= set(re.findall(r"[a-z-]+", text.split("Verbs:")[1].split("Examples:")[0]))
    manual = (ROOT / "docs/client.md").read_text()
    for verb in verbs:
        assert "Examples:" in daemon.ctl(verb, "--help").out and f"`{verb}`" in manual, verb
