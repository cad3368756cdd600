"""Blend's accuracy on what comes next, with default settings. Name some sets to run only those.

python -m benchmarks.blend_next [--validation] [--shuffled] [beauty titles embedded ml-1m ...]

--validation leaves the test sets alone, and cuts the training side the same way. Use it to choose
anything. --shuffled permutes each history, which leaves nothing for the order signals to find.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, run_apart, verdict
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.splitting.sequential import basket_split, given_sessions, last_split
from ripplerec.splitting.split import Split

MAX_SECONDS, MAX_GIB = 120, 3
BACK = pl.col("step").max().over("user") - pl.col("step")


def sequences(path: Path, skip: int = 0) -> pl.DataFrame:
    """A line is one user's items in order, after `skip` other fields."""
    lines = [[*map(int, line.split()[skip:])] for line in path.read_text().splitlines()]
    table = pl.DataFrame({"item": lines}).with_row_index("user").explode("item")
    return table.with_columns(step=pl.int_range(pl.len()).over("user"))


def baskets(name: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "tafeng" / name).rename({"basket": "step"})


def last_item(log: pl.DataFrame, validation: bool, **reading: Any) -> Split:
    log = log.filter(BACK > 0) if validation else log
    return last_split(rr.read(log, sequence_col="step", **reading))


def next_basket(log: pl.DataFrame, validation: bool) -> Split:
    log = log if validation else pl.concat([log, baskets("future.csv")])
    return basket_split(rr.read(log, sequence_col="step"))


def sessions(log: pl.DataFrame, validation: bool) -> Split:
    if validation:  # Every prefix of the last sessions, with known items only, as in the test file.
        is_late = pl.col("user") > pl.col("user").quantile(0.93)
        log, late = log.filter(~is_late), log.filter(is_late)
        late = late.filter(pl.col("item").is_in(log["item"].implode()))
        cuts = late.select("user", cut="step").with_row_index("case")
        cases = cuts.join(late, "user").filter(pl.col("step") <= pl.col("cut"))
        cases = cases.select("item", "step", user="case")
    else:
        cases = sequences(DATA / "diginetica" / "test.txt")
    sides = (side.rename({"user": "session"}) for side in (log, cases))
    return given_sessions(*(rr.read(side, sequence_col="step") for side in sides))


class Benchmark(NamedTuple):
    log: Callable[[], pl.DataFrame]
    cut: Callable[[pl.DataFrame, bool], Split]
    k: int
    targets: dict[str, float]


beauty = partial(sequences, DATA / "beauty" / "sequences.txt", skip=1)
with_titles = partial(last_item, items=DATA / "beauty" / "items.csv")
embedded = partial(with_titles, embed="Xenova/all-MiniLM-L6-v2")
movielens = partial(sequences, DATA / "ml-1m-order" / "sequences.txt", skip=1)
diginetica = partial(sequences, DATA / "diginetica" / "train.txt")
tafeng = partial(baskets, "history.csv")
BENCHMARKS = {
    "beauty": Benchmark(beauty, last_item, 10, {"recall": 0.107, "ndcg": 0.066}),
    "titles": Benchmark(beauty, with_titles, 10, {"recall": 0.125, "ndcg": 0.076}),
    "embedded": Benchmark(beauty, embedded, 10, {"recall": 0.125, "ndcg": 0.076}),
    "ml-1m": Benchmark(movielens, last_item, 10, {"recall": 0.33, "ndcg": 0.197}),
    "diginetica": Benchmark(diginetica, sessions, 20, {"recall": 0.575, "mrr": 0.21}),
    "tafeng": Benchmark(tafeng, next_basket, 10, {"recall": 0.17, "ndcg": 0.155}),
}


def shuffled(log: pl.DataFrame) -> pl.DataFrame:
    """Each user's steps in a random order."""
    steps = log.select("user", "step").unique().sort("user", "step")
    steps = steps.with_columns(draw=np.random.default_rng(0).random(len(steps)))
    steps = steps.with_columns(new=pl.col("draw").rank("ordinal").over("user").cast(pl.Int64))
    return log.join(steps, ["user", "step"]).select("user", "item", step="new")


def fit_and_measure(split: Split, k: int, ordered: bool = True) -> dict[str, Any]:
    """Over the whole catalogue. An item that the training side lacks is a miss."""
    train = split.train
    train = train if ordered else train.with_events(replace(train.events, time=None))
    start = time.perf_counter()
    scorer = rr.Blend().fit(train, rr.Run())
    cost = {"fit, s": time.perf_counter() - start, "GiB": peak_gib()}
    found = hits(scorer.top(split.query, k, split.item_filter).items, split.truth)
    return {
        "cases": len(found),
        "recall": float(np.mean(found.sum(axis=1) / split.truth.lengths)),
        "ndcg": float(ndcg(found, split.truth.lengths).mean()),
        "mrr": float(np.mean(found.any(axis=1) / (1 + found.argmax(axis=1)))),
    } | cost


def one(name: str, validation: bool, shuffle: bool) -> dict[str, Any]:
    log, cut, k, targets = BENCHMARKS[name]
    row: dict[str, Any] = {"data": name, "k": k}
    if shuffle:
        split = cut(shuffled(log()), True)
        for label, ordered in [("shuffled", True), ("without order", False)]:
            found = fit_and_measure(split, k, ordered)
            row |= {f"{metric}, {label}": found[metric] for metric in ("recall", "ndcg")}
        return row
    row |= fit_and_measure(cut(log(), validation), k)
    if not validation:
        row["target"] = ", ".join(f"{metric} {value}" for metric, value in targets.items())
        row["accuracy"] = verdict(all(row[metric] >= targets[metric] for metric in targets))
        row["cost"] = verdict(row["fit, s"] < MAX_SECONDS and row["GiB"] < MAX_GIB)
    return row


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=[*BENCHMARKS])
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--shuffled", action="store_true")
    parser.add_argument("--json", action="store_true", help="one set, in this process")
    given = parser.parse_args()
    if given.json:
        print(json.dumps(one(given.names[0], given.validation, given.shuffled)))
        return
    flags = ["--validation"] * given.validation + ["--shuffled"] * given.shuffled
    print_table([run_apart("blend_next", name, "--json", *flags) for name in given.names])


if __name__ == "__main__":
    main()
