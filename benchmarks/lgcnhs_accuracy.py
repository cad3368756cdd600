"""The accuracy of LightGCN and LGCNHS. Name some parts to run only those.

python -m benchmarks.lgcnhs_accuracy [paper variants douban gowalla]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, verdict
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.evaluation.reproduce.published import LGCNHS_COLUMNS, LGCNHS_TABLES
from ripplerec.kernels.topk import ItemFilter
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import given_split, lgcnhs_split

Row = dict[str, Any]

SEEDS = (0, 1, 2)
SHOWN = ("recall", "ndcg", "hamming", "intra_similarity")
VARIANTS = {
    "defaults": {},
    "first_layer=ids": {"first_layer": "ids"},
    "first_layer=features": {"first_layer": "features"},
    "loss=bpr": {"loss": "bpr"},
    "weight=raw": {"weight": "raw"},
}


def fitted(model: rr.Model, split: Split, seed: int = 0) -> Any:
    run = rr.Run(seed)
    scorer = model.fit(split.train, run)
    print(model.name, "chose", run.chosen, file=sys.stderr)
    return scorer


def measured(scorer: rr.Scorer, split: Split, k: int) -> dict[str, float]:
    """Everyone gets a list, since the paper's H and I cover all users."""
    query = split.train.query()
    item_filter = ItemFilter.excluding(query.excluded, split.train.n_items)
    return all_metrics(split, scorer.top(query, k, item_filter))


def row(name: str, scorer: rr.Scorer, split: Split, k: int) -> Row:
    found = measured(scorer, split, k)
    return {"model": name, "L": k} | {key: found[key] for key in SHOWN}


def both(settings: dict[str, Any], split: Split, k: int, label: str = "") -> Iterator[Row]:
    scorer = fitted(rr.LGCNHS(**settings), split)
    yield row(f"lightgcn {label}", scorer.factors, split, k)
    yield row(f"lgcnhs {label}", scorer, split, k)


def paper() -> Iterator[Row]:
    """MovieLens 100K: the mean of the seeds, each of which must beat all six of the paper's."""
    split = lgcnhs_split(rr.read(DATA / "ml-100k", rating_scale="none"))
    scorers = [fitted(rr.LGCNHS(), split, seed) for seed in SEEDS]
    better = np.array([-1 if key == "intra_similarity" else 1 for key in LGCNHS_COLUMNS])
    for k, table in LGCNHS_TABLES["MovieLens 100K"].items():
        found = [measured(scorer, split, k) for scorer in scorers]
        ours = np.array([[each[key] for key in LGCNHS_COLUMNS] for each in found])
        least_recall = min(each["recall"] for each in found)
        met = (better * (ours - table["LGCNHS"]) > 0).all() and least_recall >= 0.45
        yield {"L": k, "": "paper"} | dict(zip(LGCNHS_COLUMNS, table["LGCNHS"], strict=True))
        means = dict(zip(LGCNHS_COLUMNS, ours.mean(axis=0), strict=True))
        yield {"L": k, "": f"ours: {verdict(met)}"} | means | {"least recall": least_recall}


def variants() -> Iterator[Row]:
    split = lgcnhs_split(rr.read(DATA / "ml-100k", rating_scale="none"))
    for label, settings in VARIANTS.items():
        yield from both(settings, split, 30, label)


def against_yardsticks(split: Split, k: int) -> Iterator[Row]:
    yield from both({}, split, k)
    for model in (rr.HybridS(), rr.Popular()):
        yield row(model.name, fitted(model, split), split, k)


def douban() -> Iterator[Row]:
    return against_yardsticks(lgcnhs_split(rr.read(DATA / "douban-3k", rating_scale="none")), 30)


def gowalla() -> Iterator[Row]:
    split = given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))
    lightgcn, *others = against_yardsticks(split, 20)
    met = lightgcn["recall"] >= 0.183 and peak_gib() < 1.5
    yield lightgcn | {"peak GiB": peak_gib(), "": verdict(met)}
    yield from others


PARTS = {part.__name__: part for part in (paper, variants, douban, gowalla)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        print(name)
        print_table(list(PARTS[name]()))
