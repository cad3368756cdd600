"""What the benchmarks share. Peers import this too, so it needs only the standard library."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("RIPPLEREC_DATA", ROOT.parent / "shared" / "data"))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def timed(work: Callable[[], object], runs: int = 5) -> dict[str, float]:
    """The first call, which may compile, and the median of those after it."""
    first = seconds(work)
    return {"first": first, "median": statistics.median(seconds(work) for _ in range(runs))}


def peak_gib() -> float:
    """Linux only. `ru_maxrss` would do, but a child inherits it from its parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def run_apart(module: str, *arguments: object, peers: str | None = None) -> Any:
    """Run `benchmarks.MODULE` in a fresh process, and return the JSON on its last line.

    `peers` names an environment from `make peers`: "current", "numpy1" or "rectools".
    """
    python = ROOT / ".peers" / peers / "bin" / "python" if peers else sys.executable
    pinned_blas = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    environment = {key: value for key, value in os.environ.items() if key not in pinned_blas}
    command = [str(python), "-m", f"benchmarks.{module}", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def print_table(rows: list[dict[str, Any]]) -> None:
    """Print rows as a Markdown table, ready for the docs."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    for cells in [
        columns,
        ["---"] * len(columns),
        *([r.get(c, "") for c in columns] for r in rows),
    ]:
        shown = map(_cell, cells)
        print("| " + " | ".join(shown) + " |", flush=True)
    print()
