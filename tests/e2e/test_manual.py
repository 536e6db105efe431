"""Runs each page's `sh` blocks as written. An `output` block after one is what it must print."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from api import PYTHON_PACKAGE
from harness import BIN, ROOT, in_namespaces
from manual import PAGES, blocks_of, run_script

# Of other programs that the manual mentions.
FOREIGN_FLAGS = {"--autoscale", "--cacert", "--concurrency", "--output", "--pipe", "--wrap"}


def for_pages_with(text):
    return pytest.mark.parametrize("page", [page for page in PAGES if text in page.read_text()], ids=lambda page: page.stem)


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def code_in_prose(page):
    return re.findall(r"`([^`]+)`", prose_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def source_files():
    """Without what a build or an install of packages has made."""
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if not name.startswith(("build", "node_modules", ".", "__"))]
        yield from (ROOT / folder / name for name in names)


@for_pages_with("```sh")
@pytest.mark.sqlite("the pages are for the default store")
def test_the_commands(prepare, folder, page):
    daemon = prepare()
    daemon.argv = [BIN / "poold", "--listen", daemon.address]
    # As if the Python package were installed.
    user_site = sysconfig.get_path("purelib", "posix_user", {"userbase": folder / "home/.local"})
    shutil.copytree(PYTHON_PACKAGE / "poold", f"{user_site}/poold")
    daemon.start()
    printed = None
    for kind, text in blocks_of(page.read_text()):
        if kind == "sh":
            printed = run_script(text, daemon, PROTO=ROOT / "proto")
        elif kind == "output":
            assert printed == text


@for_pages_with("```toml")
def test_the_configuration_files(folder, page):
    for kind, text in blocks_of(page.read_text()):
        if kind == "toml":
            as_root = in_namespaces() if "[users]" in text else []
            config = folder / "poold.toml"
            config.write_text(text)
            subprocess.run([*as_root, BIN / "poold", "--check-config", "--config", config], check=True)


@for_pages_with("](")
def test_the_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    contents = (ROOT / "README.md").read_text().split("## Manual")[1]
    assert set(re.findall(r"\(docs/(.*?\.md)\)", contents)) == {page.name for page in PAGES[1:]}


def test_the_pages_that_the_code_names_exist():
    for file in source_files():
        for path, anchor in re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", file.read_text(errors="replace")):
            assert (ROOT / path).exists(), f"{file} names {path}"
            assert not anchor or anchor in anchors_of(ROOT / path), f"{file} names {path}#{anchor}"


def test_the_source_files_that_the_manual_names_exist():
    paths = [str(file) for file in source_files()]
    named = {code for page in PAGES for code in code_in_prose(page) if re.fullmatch(r"\w[\w/]*\.(cc|h|py|ts|proto)", code)}
    # Headers are named as they are installed, under poold/.
    assert not {name for name in named if not any(path.endswith("/" + name.removeprefix("poold/")) for path in paths)}


def test_the_verbs_and_flags_that_the_manual_names_exist():
    """This covers the prose, and the blocks that no test can run."""
    def help_of(*command):
        return subprocess.run([*command, "--help"], capture_output=True, text=True).stdout

    def verbs_in(text):
        return re.findall(r"^  ([a-z-]+) ", text.partition("\nVerbs:")[2].split("\n\n")[0], re.M)

    top = help_of(BIN / "poolctl")
    more = top.split("More verbs")[1].split("\n\n")[0]
    helps = {verb: help_of(BIN / "poolctl", verb) for verb in verbs_in(top) + re.findall(r"(?:  |, )([a-z-]+)", more)}
    for verb, text in list(helps.items()):
        helps.update({f"{verb} {second}": help_of(BIN / "poolctl", verb, second) for second in verbs_in(text)})
    flags = set(re.findall(r"--[a-z-]+", "".join([top, help_of(BIN / "poold"), *helps.values()]))) | FOREIGN_FLAGS
    dev_commands = re.findall(r"^  ([a-z-]+)", subprocess.check_output([ROOT / "dev", "help"], text=True), re.M) + ["help"]

    for page in PAGES:
        if page.stem == "performance":  # Its flags are mostly those of the benchmarks and their peers.
            continue
        scripts = [text for kind, text in blocks_of(page.read_text()) if kind == "bash"]
        for script in scripts:
            subprocess.run(["bash", "-n", "-c", script], check=True)
        calls = [call for script in scripts for call in re.findall(r"(?:^poold|\bpoolctl|\./dev) [^#|\n]*", script, re.M)]
        for code in code_in_prose(page) + calls:
            assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", code.split(" -- ")[0])) <= flags, f"{page.name}: {code}"
            if match := re.match(r"poolctl ([a-z][a-z-]*)(?: ([a-z]+))?", code):
                assert match[1] in helps, f"{page.name}: {code}"
                assert not match[2] or match[2] in (verbs_in(helps[match[1]]) or [match[2]]), f"{page.name}: {code}"
            if match := re.match(r"\./dev ([a-z-]+)", code):
                assert match[1] in dev_commands, f"{page.name}: {code}"


def test_every_key_is_in_the_manual(prepare):
    manual = "".join(page.read_text() for page in PAGES)
    for table in ("", "pools.a.", "handlers.a.", "schedules.a.", "hooks.a.", "launchers.a.",
                  "tls.", "metrics.", "http.", "retention.", "limits."):
        daemon = prepare(table + "unknown = 1", "--check-config")
        daemon.launch().wait()
        for key in daemon.log().splitlines()[-1].split("here are ")[1].split(", "):
            assert re.search(rf"`\[?(\w+\.)?{key}\b", manual), key
