"""Runs each page's `sh` blocks as written. An `output` block after one is what it must print."""

import re
import shutil
import subprocess
import sysconfig

import pytest

from api import PYTHON_PACKAGE
from harness import BIN, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.stem)
@pytest.mark.sqlite("the pages are for the default store")
def test_the_commands(prepare, folder, page):
    daemon = prepare()
    daemon.argv = [BIN / "poold", "--listen", daemon.address]
    (folder / "home/.config/poold").mkdir(parents=True)
    # As if the Python package were installed.
    user_site = sysconfig.get_path("purelib", "posix_user", {"userbase": folder / "home/.local"})
    shutil.copytree(PYTHON_PACKAGE / "poold", f"{user_site}/poold")
    daemon.start()
    printed = None
    for kind, text in blocks_of(page):
        if kind == "sh":
            printed = subprocess.run(["bash", "-euo", "pipefail", "-c", text], cwd=folder / "home", check=True, text=True,
                                     env={**daemon.env, "PROTO": ROOT / "proto"}, stdout=subprocess.PIPE).stdout
        elif kind == "output":
            assert printed == text
        elif kind == "toml":
            daemon.configure(text)
            subprocess.run([BIN / "poold", "--check-config", "--config", daemon.config], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert re.search(f"^#+ {anchor.replace('-', ' ')}$", target.read_text(), re.M | re.I), anchor


def test_every_key_is_in_the_manual(prepare):
    manual = "".join(page.read_text() for page in PAGES)
    for table in ("", "pools.a.", "handlers.a.", "schedules.a.", "hooks.a.", "launchers.a.",
                  "tls.", "metrics.", "http.", "retention.", "limits."):
        daemon = prepare(table + "unknown = 1", "--check-config")
        daemon.launch().wait()
        for key in daemon.log().splitlines()[-1].split("here are ")[1].split(", "):
            assert re.search(rf"`\[?(\w+\.)?{key}\b", manual), key
