"""Reads the manual, for the tests that run what it says."""

import re
import subprocess

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(text):
    """Each fenced block, as its language and its text."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.M | re.S)


def blocks_under(page, heading, language):
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    return [text for kind, text in blocks_of(section) if kind == language]


def run_script(script, daemon, **env):
    """Runs it in the daemon's home folder, and returns what it printed."""
    return subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=daemon.folder / "home", check=True, text=True,
                          env={**daemon.env, **env}, stdout=subprocess.PIPE).stdout
