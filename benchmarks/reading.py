"""Reading a clean CSV log, beside a bare Polars read: python -m benchmarks.reading [ROWS]"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import peak_gib, print_table, run_apart, timed, verdict
from ripplerec.data.options import ReadOptions
from ripplerec.data.simulated import simulated_log
from ripplerec.io.reading import read, read_log

ROWS = 20_000_000
TARGETS = {"parse": 1.5, "dataset": 5.0}
WORK = {
    "polars": pl.read_csv,
    "parse": lambda path: read_log(path, ReadOptions(), first=True),
    "dataset": read,
}
TEXT_IDS = {"user": "C" + pl.col("user").cast(str), "item": "SKU-" + pl.col("item").cast(str)}
# A bare read leaves dates as text, while ours must turn them into seconds.
SHAPES = {
    "integer ids": {},
    "text ids": TEXT_IDS,
    "text ids, ISO dates": TEXT_IDS | {"time": pl.from_epoch("time")},
}


def measure(work: str, path: str) -> None:
    print(json.dumps(timed(lambda: WORK[work](path), runs=3) | {"peak": peak_gib()}))


def write(shape: str, path: str, rows: str) -> None:
    log = simulated_log(138_000, 27_278, int(rows)).lazy()
    log = log.with_columns(rating=(pl.col("time") % 10 + 1) / 2).with_columns(**SHAPES[shape])
    log.sink_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    print("null")


def main(rows: int) -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for shape in SHAPES:
            # A child inherits its parent's peak memory, so the parent must stay small.
            run_apart("reading", "write", shape, path, rows)
            bare = run_apart("reading", "measure", "polars", path)["median"]
            for work, target in TARGETS.items():
                ours = run_apart("reading", "measure", work, path)
                ratio = ours["median"] / bare
                results.append(
                    {
                        "Log": shape,
                        "Work": work,
                        "Ours, s": ours["median"],
                        "Polars, s": bare,
                        "Ratio": ratio,
                        "First call, s": ours["first"],
                        "Peak, GiB": ours["peak"],
                        "Target": f"≤ {target:g}×: {verdict(ratio <= target)}",
                    }
                )
    print(f"{rows:,} rows of user, item, time and rating\n")
    print_table(results)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["measure", *arguments]:
            measure(*arguments)
        case ["write", *arguments]:
            write(*arguments)
        case arguments:
            main(int(arguments[0]) if arguments else ROWS)
