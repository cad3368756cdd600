import os
import shutil
import subprocess
import sys
from pathlib import Path

import ripplerec

CALLED = """
from typing import NamedTuple
from ripplerec.kernels.compiling import kernel

class {name}(NamedTuple):
    value: int

START = {name}(1)

@kernel
def step():
    return {step}
"""

CALLER = """
from ripplerec.kernels.called import START, step
from ripplerec.kernels.compiling import kernel

@kernel
def advance(start):
    return start.value + step()

print(advance(START), "cached" if advance.stats.cache_hits else "compiled")
"""


def test_the_cache_follows_a_change_in_another_file(tmp_path):
    package = Path(ripplerec.__file__).parent
    shutil.copytree(package, tmp_path / "ripplerec", ignore=shutil.ignore_patterns("__pycache__"))
    kernels = tmp_path / "ripplerec" / "kernels"
    (kernels / "caller.py").write_text(CALLER)

    def run(**called):
        (kernels / "called.py").write_text(CALLED.format(**called))
        command = [sys.executable, "-B", "-m", "ripplerec.kernels.caller"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run(name="Old", step=1) == "2 compiled"
    assert run(name="Old", step=1) == "2 cached"
    assert run(name="Old", step=2) == "3 compiled"
    assert run(name="Renamed", step=2) == "3 compiled"
