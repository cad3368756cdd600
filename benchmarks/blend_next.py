"""Blend's accuracy on what comes next, with default settings. Name some sets to run only those.

python -m benchmarks.blend_next [--validation] [--shuffled] [beauty titles ml-1m diginetica tafeng]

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
from ripplerec.data.events import LIKED, SEEN, Events
from ripplerec.data.histories import Histories
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.accuracy import hits, ndcg

MAX_SECONDS, MAX_GIB = 120, 3


class Case(NamedTuple):
    """Tables of user, item and time, where the time counts each user's steps."""

    train: pl.DataFrame
    histories: pl.DataFrame  # what each list is made from
    truth: pl.DataFrame
    repeats: bool = False
    items: Path | None = None


def sequences(path: Path, skip: int = 0) -> pl.DataFrame:
    """A line is one user's items in order, after `skip` other fields."""
    lines = [[*map(int, line.split()[skip:])] for line in path.read_text().splitlines()]
    table = pl.DataFrame({"item": lines}).with_row_index("user").explode("item")
    return table.with_columns(time=pl.int_range(pl.len()).over("user"))


BACK = pl.col("time").max().over("user") - pl.col("time")


def last_item(log: pl.DataFrame, validation: bool, items: Path | None = None) -> Case:
    """The item before the last is in the history, but is not trained on."""
    log = log.filter(BACK > 0) if validation else log
    return Case(log.filter(BACK > 1), log.filter(BACK > 0), log.filter(BACK == 0), items=items)


def sessions(log: pl.DataFrame, validation: bool) -> Case:
    if validation:  # Every prefix of the latest sessions, as in the test file.
        is_late = pl.col("user") > pl.col("user").quantile(0.93)
        log, late = log.filter(~is_late), log.filter(is_late)
        late = late.filter(pl.col("item").is_in(log["item"].implode()))
        cuts = late.select("user", cut="time").with_row_index("case")
        cases = cuts.join(late, "user").filter(pl.col("time") <= pl.col("cut"))
        cases = cases.select("item", "time", user="case").filter(pl.len().over("user") > 1)
    else:
        cases = sequences(DATA / "diginetica" / "test.txt")
    cases = cases.with_columns(pl.col("user") + log["user"].max() + 1)
    return Case(log, cases.filter(BACK > 0), cases.filter(BACK == 0), repeats=True)


def baskets(name: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "tafeng" / name).rename({"basket": "time"})


def next_basket(log: pl.DataFrame, validation: bool) -> Case:
    if validation:
        return Case(log.filter(BACK > 0), log.filter(BACK > 0), log.filter(BACK == 0), True)
    return Case(log, log, baskets("future.csv"), repeats=True)


class Benchmark(NamedTuple):
    log: Callable[[], pl.DataFrame]
    cut: Callable[[pl.DataFrame, bool], Case]
    k: int
    targets: dict[str, float]


beauty = partial(sequences, DATA / "beauty" / "sequences.txt", skip=1)
with_titles = partial(last_item, items=DATA / "beauty" / "items.csv")
movielens = partial(sequences, DATA / "ml-1m-order" / "sequences.txt", skip=1)
diginetica = partial(sequences, DATA / "diginetica" / "train.txt")
tafeng = partial(baskets, "history.csv")
BENCHMARKS = {
    "beauty": Benchmark(beauty, last_item, 10, {"recall": 0.107, "ndcg": 0.066}),
    "titles": Benchmark(beauty, with_titles, 10, {"recall": 0.125, "ndcg": 0.076}),
    "ml-1m": Benchmark(movielens, last_item, 10, {"recall": 0.33, "ndcg": 0.197}),
    "diginetica": Benchmark(diginetica, sessions, 20, {"recall": 0.575, "mrr": 0.21}),
    "tafeng": Benchmark(tafeng, next_basket, 10, {"recall": 0.17, "ndcg": 0.155}),
}


def measure(scorer: rr.Scorer, data: rr.Dataset, case: Case, k: int) -> dict[str, float]:
    """Over the whole catalogue. An item that the training side lacks is a miss."""
    users = case.histories["user"].unique().sort()

    def indexed(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        rows = np.searchsorted(users.to_numpy(), table["user"].to_numpy()).astype(np.int32)
        return rows, data.items.index(table["item"].cast(data.items.ids.dtype))

    rows, items = indexed(case.histories)
    times = case.histories["time"].to_numpy().astype(np.float64)
    events = Events(rows, items, np.full(len(rows), LIKED | SEEN, np.uint8), times)
    histories = Histories.of(events.take(items >= 0), len(users))
    query = rr.Query(histories, np.full(len(users), -1, np.int32), data.now, case.repeats)
    lists = scorer.top(query, k, ItemFilter.excluding(query.excluded, data.n_items)).items

    rows, items = indexed(case.truth.filter(pl.col("user").is_in(users.implode())))
    sizes = np.bincount(rows, minlength=len(users))
    found = hits(lists, CSRPattern.of(rows[items >= 0], items[items >= 0], len(users)))
    return {
        "recall": float(np.mean(found.sum(axis=1) / sizes)),
        "ndcg": float(ndcg(found, sizes).mean()),
        "mrr": float(np.mean(found.any(axis=1) / (1 + found.argmax(axis=1)))),
    }


def shuffled(log: pl.DataFrame) -> pl.DataFrame:
    """Each user's steps in a random order."""
    steps = log.select("user", "time").unique().sort("user", "time")
    draws = pl.Series(np.random.default_rng(0).random(len(steps)))
    steps = steps.with_columns(draw=draws).with_columns(
        new=pl.col("draw").rank("ordinal").over("user").cast(pl.Int64)
    )
    return log.join(steps, ["user", "time"]).select("user", "item", time="new")


def fit_and_measure(case: Case, k: int, ordered: bool = True) -> dict[str, Any]:
    data = rr.read(case.train, items=case.items)
    if not ordered:
        data = data.with_events(replace(data.events, time=None))
    start = time.perf_counter()
    scorer = rr.Blend().fit(data, rr.Run())
    cost = {"fit, s": time.perf_counter() - start, "GiB": peak_gib()}
    return measure(scorer, data, case, k) | cost


def one(name: str, validation: bool, shuffle: bool) -> dict[str, Any]:
    log, cut, k, targets = BENCHMARKS[name]
    row: dict[str, Any] = {"data": name, "k": k}
    if shuffle:
        case = cut(shuffled(log()), True)
        for label, ordered in [("shuffled", True), ("without order", False)]:
            found = fit_and_measure(case, k, ordered)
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
