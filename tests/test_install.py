"""Installed outside the checkout, the package is whole, and runs where nothing can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ripplerec as rr
from ripplerec import errors

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


def output(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def files(folder):
    paths = (path for path in (folder / "ripplerec").rglob("*.*"))
    return {path.relative_to(folder) for path in paths if "__pycache__" not in path.parts}


def installed(source, folder):
    output([*PIP, "install", *OFFLINE, "--no-compile", "--target", folder, source])
    return folder


def demo(site, **environment):
    """The libraries come from this environment, and ripplerec from `site`."""
    environment = os.environ | {"PYTHONPATH": str(site)} | environment
    options = {"cwd": site.parent, "env": environment}
    script = "import ripplerec; print(ripplerec.__file__)"
    assert output([sys.executable, "-c", script], **options).startswith(str(site))
    return output([site / "bin" / "ripplerec", "demo"], **options)


def test_a_wheel_is_whole_and_its_demo_needs_no_writable_cache(tmp_path):
    output([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT])
    site = installed(next(tmp_path.glob("*.whl")), tmp_path / "site")
    assert files(site) == files(ROOT / "src")
    # Permissions do not stop root, but a file in the place of a cache's folder stops anyone.
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    assert "New to customer C003" in demo(site, **nowhere)
    assert files(site) == files(ROOT / "src")


@pytest.mark.skipif(not ((ROOT / ".git").is_dir() and shutil.which("git")), reason="no git clone")
def test_the_demo_runs_when_installed_from_a_git_url(tmp_path):
    site = installed(f"git+{ROOT.as_uri()}", tmp_path / "site")
    assert "New to customer C003" in demo(site)


def test_every_public_name_can_be_imported():
    assert all(getattr(rr, name).__name__ for name in rr.__all__)


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(rr.RipplerecError, match=r"-m pip install 'ripplerec\[ray\]'"):
        rr.recommend_on_ray("shop.model", "parts")
