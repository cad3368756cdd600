"""Blend's speed beside an earlier release's. Name some parts to run only those.

python -m benchmarks.blend_release CHECKOUT [fit douban http demo]

CHECKOUT is a folder with that release's source, as from `git worktree add CHECKOUT 5325068`.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import ripplerec as rr
from benchmarks.harness import DATA, ROOT, print_table, seconds, verdict

Row = dict[str, Any]

ROUNDS, ROUND_SECONDS = 5, 1.5


class Sides(NamedTuple):
    release: Path
    scratch: Path

    def each(self) -> Iterator[Path]:
        """Processes started in the loop import the release, and then this checkout.

        It gives each of the two a place for its model.
        """
        for name, root in ("release", self.release), ("now", ROOT):
            with patch.dict(os.environ, PYTHONPATH=str(root / "src")):
                yield self.scratch / name

    def measured(self, work: str, events: Path) -> list[dict[str, float]]:
        script = ROOT / "benchmarks" / "blend_timings.py"
        return [json.loads(python("-P", script, work, events)) for _ in self.each()]

    def simulated(self, *shape: int) -> Path:
        from ripplerec.data.simulated import simulated_log

        simulated_log(*shape, seed=7).write_parquet(path := self.scratch / "events.parquet")
        return path


def row(work: str, then: float, now: float, faster: float) -> Row:
    found = {"work": work, "release": then, "now": now, "times faster": then / now}
    return found | {"at least": faster, "": verdict(then / now >= faster)}


def fit(sides: Sides) -> Iterator[Row]:
    then, now = sides.measured("fit", sides.simulated(20_000, 8000, 400_000))
    yield row("Fit on 400,000 events, s", then["fit"], now["fit"], 4)
    yield row("One list on that log, which has times, ms", then["one"], now["one"], 1 / 1.5)


def douban(sides: Sides) -> Iterator[Row]:
    from benchmarks.scale import SHAPES

    then, now = sides.measured("lists", sides.simulated(*SHAPES["douban"]))
    yield row("Top 20 for many on Douban's shape, ms a user", then["each"], now["each"], 6)


def http(sides: Sides) -> Iterator[Row]:
    from benchmarks.server import Traffic, lasting, serving

    traffic, times = Traffic(rr.read(events := DATA / "gowalla" / "train.txt")), []
    options = b"?where=users%3E20&explain=true&"
    explained = (request.replace(b"?", options) for request in traffic.lists)
    for model in sides.each():
        python("-m", "ripplerec", "fit", events, "-o", model)
        with serving(model) as server:
            for requests in traffic.lists, explained:
                server.load(lasting(3 * ROUND_SECONDS, requests))  # Pages the arrays in.
                loads = [server.load(lasting(ROUND_SECONDS, requests)) for _ in range(ROUNDS)]
                times.append(1000 / statistics.median(load.rate for load in loads))
    then, then_explained, now, now_explained = times
    yield row("HTTP on Gowalla, 16 connections: ms from one answer to the next", then, now, 3)
    found = row("The same with a filter and reasons", then_explained, now_explained, 1)
    yield found | {
        "share of the plain rate": now / now_explained,
        "": verdict(now_explained <= 2 * now),
    }


def demo(sides: Sides) -> Iterator[Row]:
    times = []
    for folder in sides.each():
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder.with_suffix(".compiled"))):
            times.append(seconds(partial(python, "-m", "ripplerec", "demo")))
    then, now = times
    found = {"work": "The first demo, s", "release": then, "now": now, "times faster": then / now}
    yield found | {"at most": 6, "": verdict(now <= 6)}


def python(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, *map(str, arguments)])


def main(release: str, *names: str) -> None:
    parts = {part.__name__: part for part in (fit, douban, http, demo)}
    for name in names or parts:
        with TemporaryDirectory() as scratch:
            print_table([*parts[name](Sides(Path(release).resolve(), Path(scratch)))])


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
