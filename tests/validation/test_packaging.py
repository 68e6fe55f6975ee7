"""Clean installs, used from outside the checkout."""

import os
import sys
from pathlib import Path

import pytest

from ..helpers import ROOT, shell

pytestmark = pytest.mark.slow


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_wheel_an_sdist_and_a_git_url_each_run_the_main_job():
    shell(f"git clone -q {ROOT} clone && {sys.executable} -m build clone -o dist")
    shell(f"{sys.executable} -m venv env")
    binaries = Path("env/bin").resolve()
    environment = {
        **os.environ,
        "PATH": f"{binaries}:/usr/bin:/bin",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    for index, source in enumerate(
        [*Path("dist").resolve().iterdir(), f"git+file://{Path('clone').resolve()}"]
    ):
        shell(f"pip uninstall -qy cobaya_lenscov; pip install -q {source}", env=environment)
        (package,) = Path("env").resolve().glob("lib/*/site-packages/cobaya_lenscov")
        shell(f"chmod -R a-w {package}")  # root ignores this, so also see that nothing changed
        before, work = snapshot(package), Path(f"work{index}")
        work.mkdir()
        options = {
            "cwd": work,
            "env": environment | {"LENSCOV_CACHE": str(work.resolve() / "cache")},
        }
        shell(f"cobaya-run {package}/yamls/lcdm.yaml && lenscov compare chains/lcdm", **options)
        assert (work / "chains/compare.png").exists()
        assert snapshot(package) == before
        shell(f"chmod -R u+w {package}")
