"""Large simulated logs: read, fit, save, and recommend for everyone. Each run is its own process.

python -m benchmarks.scale [SHAPE:MODEL]...
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import peak_gib, print_table, run_apart, seconds
from ripplerec.data.simulated import simulated_log
from ripplerec.io.writing import write_tables

# Users, items and events. The first two are Table 1 of the LGCNHS paper.
SHAPES = {
    "movielens-20m": (138_000, 27_278, 20_000_000),
    "douban": (639_125, 140_502, 4_400_000),
    "douban-tenth": (63_912, 140_502, 440_000),
    "hostile": (63_912, 140_502, 440_000),  # with a bot, and an item that everyone has
    "million-items": (100_000, 1_000_000, 3_000_000),
    "hundred-million": (2_000_000, 200_000, 100_000_000),  # It runs only when named.
}
MODELS = ("hybrids", "blend", "lgcnhs")
RUNS = [f"{shape}:{model}" for shape in [*SHAPES][:-1] for model in MODELS]


def write_input(shape: str, folder: Path) -> None:
    n_users, n_items, _ = SHAPES[shape]
    rng, log = np.random.default_rng(1), simulated_log(*SHAPES[shape])
    if shape == "hostile":
        bot = pl.DataFrame({"user": n_users, "item": rng.permutation(n_items)[:50_000]})
        hit = pl.DataFrame({"user": np.arange(n_users), "item": n_items})
        extra = pl.concat([bot, hit], how="vertical_relaxed").with_columns(time=log["time"][0])
        log = pl.concat([log, extra], how="vertical_relaxed")
    log.write_parquet(folder / "events.parquet")
    if shape == "million-items":
        items = {
            "item": np.arange(n_items),
            "category": np.char.add("c", rng.integers(30, size=n_items).astype(str)),
            "brand": np.char.add("b", rng.integers(5000, size=n_items).astype(str)),
            "price": rng.lognormal(3, 1, n_items).round(2),
        }
        pl.DataFrame(items).write_parquet(folder / "items.parquet")


def measure(folder: Path, model: str) -> dict[str, float]:
    items = path if (path := folder / "items.parquet").exists() else None
    saved = folder / f"{model}.model"
    fit = seconds(
        lambda: rr.fit(rr.read(folder / "events.parquet", items=items), model, onto=saved)
    )
    fit_gib, rec = peak_gib(), rr.load(saved)
    print(f"Fitted in {fit:.0f} s and {fit_gib:.1f} GiB.", file=sys.stderr)
    lists = seconds(lambda: write_tables(rec.batches(k=20), folder / "lists.parquet"))
    size = sum(path.stat().st_size for path in saved.rglob("*")) / 2**30
    return {
        "read, fit and save, s": fit,
        "GiB until then": fit_gib,
        "top 20 for all, s": lists,
        "peak GiB": peak_gib(),
        "on disk, GiB": size,
    }


def main(runs: list[str]) -> None:
    rows = []
    for shape, model in (run.split(":") for run in runs):
        with TemporaryDirectory() as scratch:
            run_apart("scale", "--write", shape, scratch)
            rows.append(
                {"log": shape, "model": model} | run_apart("scale", "--measure", scratch, model)
            )
        print(rows[-1], file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", shape, folder]:
            print(json.dumps(write_input(shape, Path(folder))))
        case ["--measure", folder, model]:
            print(json.dumps(measure(Path(folder), model)))
        case runs:
            main(runs or RUNS)
