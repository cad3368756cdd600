"""The wheel holds all that the package needs, and works where nothing can be cached."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import ripplerec as rr
from ripplerec import errors

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = (path for path in (ROOT / "src").rglob("*.*") if "__pycache__" not in path.parts)
    assert {path.relative_to(ROOT / "src").as_posix() for path in files} <= packed


def test_kernels_compile_when_no_cache_folder_is_writable():
    script = (
        "import numpy as np; from ripplerec.kernels.histories import group_by_owner as kernel\n"
        "assert kernel.stats.cache_path is None\n"
        "assert kernel(np.array([1, 0, 1]), 2)[1].tolist() == [1, 0, 2]"
    )
    # This locator serves only zipped code, so it finds no folder, as on a read-only disk.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_every_public_name_can_be_imported():
    assert all(getattr(rr, name).__name__ for name in rr.__all__)


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(rr.RipplerecError, match=r'pip install "\.\[ray\]"'):
        rr.recommend_on_ray("shop.model", "parts")
