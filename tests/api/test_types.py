"""A type checker outside the package sees real types through the lazy imports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ripplerec as rr


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path):
    program = shutil.copy(Path(__file__).with_name("user_program.py"), tmp_path)
    # On the path it counts as an installed package, whose types need its py.typed marker.
    environment = os.environ | {"PYTHONPATH": str(Path(rr.__file__).parents[1])}
    cache = Path(__file__).parents[2] / ".mypy_cache" / "user"
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={cache}", program]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_importing_the_package_loads_nothing_else():
    code = "import sys, ripplerec; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith(("ripplerec.", "numpy", "polars"))]
