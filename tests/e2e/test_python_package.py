"""The ways of installing the Python package. None has protoc, an index or the checkout to fall back on."""

import shutil
import subprocess
import sys

import pytest

from api import PYTHON_PACKAGE
from harness import ROOT

USE = """
import math, poold, poold.v1.task_service_pb2_grpc
with poold.Executor() as pool:
    print(poold.__file__, pool.submit(math.factorial, 5).result(), poold.Client().run(["echo", "hi"]).stdout)
"""


def run(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_generated_code_is_current(folder):
    run(ROOT / "scripts/python-api.sh", folder, cwd=ROOT)
    written, committed = ({path.name: path.read_text() for path in root.glob("poold/v1/*_pb2*")}
                          for root in (folder, PYTHON_PACKAGE))
    assert written == committed, "run ./dev format"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_runs_from_a_virtual_environment(daemon, folder, way):
    checkout, python = folder / "checkout", folder / "venv/bin/python"
    shutil.copytree(PYTHON_PACKAGE, checkout / "client/python")
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv")
    offline = ["--quiet", "--no-index", "--no-build-isolation"]
    if way == "wheel":
        run(python, "-m", "pip", "wheel", *offline, "--no-deps", "-w", folder, checkout / "client/python", env=daemon.env)
        (source,) = folder.glob("poold-*-py3-none-any.whl")
    else:
        run("sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email= commit -qm all", cwd=checkout,
            env=daemon.env)
        source = f"git+file://{checkout}#subdirectory=client/python"
    run(python, "-m", "pip", "install", *offline, source, env=daemon.env)
    shutil.rmtree(checkout)
    (package,) = folder.glob("venv/lib/*/site-packages/poold")
    assert run(python, "-c", USE, env=daemon.env, cwd=folder) == f"{package}/__init__.py 120 b'hi\\n'\n"
    assert (package / "py.typed").exists() and (package / "v1/task_pb2.pyi").exists()


def test_it_runs_from_the_debian_package(daemon, folder):
    run(ROOT / "scripts/python-deb.sh", folder, cwd=ROOT)
    (deb,) = folder.glob("python3-poold_*_all.deb")
    run("dpkg-deb", "--extract", deb, folder / "root")
    site = folder / "root/usr/lib/python3/dist-packages"
    printed = run(sys.executable, "-c", USE, env={**daemon.env, "PYTHONPATH": site}, cwd=folder)
    assert printed == f"{site}/poold/__init__.py 120 b'hi\\n'\n"
