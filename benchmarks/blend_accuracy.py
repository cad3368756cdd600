"""Blend's accuracy with default settings. Name some parts to run only those.

python -m benchmarks.blend_accuracy [gowalla movielens retail labels ease]
"""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.classification import auc
from ripplerec.splitting.labelled import asked_pairs, labelled_split
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import given_split, lgcnhs_split, random_split, time_split

Row = dict[str, Any]

FILLING_GAPS = rr.Blend(holdout="random")  # as `evaluate` sets it on a random split
PENALTIES = (20, 70, 250, 900)
NOVELTIES = [step / 50 for step in range(25, 51)]


def row(data: str, name: str, value: float, target: float, at_most: bool = False) -> Row:
    met = value <= target if at_most else value >= target
    return {"data": data, "measure": name, "Blend": value, "target": target, "": verdict(met)}


def fitted(model: rr.Model, split: Split) -> rr.Scorer:
    return model.fit(split.train, rr.Run())


def measured(scorer: rr.Scorer, split: Split, k: int) -> dict[str, float]:
    return all_metrics(split, scorer.top(split.query, k, split.item_filter))


def gowalla() -> Iterator[Row]:
    split = given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))
    found = measured(fitted(rr.Blend(), split), split, 20)
    yield row("Gowalla", "Recall@20", found["recall"], 0.205)
    yield row("Gowalla", "NDCG@20", found["ndcg"], 0.165)


def movielens() -> Iterator[Row]:
    split = lgcnhs_split(rr.read(DATA / "ml-100k", rating_scale="none"))
    scorer = fitted(FILLING_GAPS, split)
    found = measured(scorer, split, 30)
    yield row("MovieLens 100K", "Recall@30", found["recall"], 0.485)
    yield row("MovieLens 100K", "NDCG@30", found["ndcg"], 0.385)

    # The target is a point on the trade-off: the most novelty that keeps the paper's recall.
    everyone, name = split.train.query(), "MovieLens 100K"
    for novelty in NOVELTIES:
        item_filter = ItemFilter((1 + split.train.item_degrees) ** -novelty, everyone.excluded)
        novel = all_metrics(split, scorer.top(everyone, 30, item_filter))
        if novel["recall"] < 0.42:
            break
        found, name = novel, f"MovieLens 100K, novelty {novelty}"
    yield row(name, "Recall@30", found["recall"], 0.42)
    yield row(name, "Hamming distance", found["hamming"], 0.945)
    yield row(name, "intra-similarity", found["intra_similarity"], 0.30, at_most=True)


def retail() -> Iterator[Row]:
    """The targets' protocol leaves returns out. By default they cancel their purchases."""
    for returns, name in [("ignore", "Online Retail"), ("cancel", "Online Retail, net of returns")]:
        data = rr.read(DATA / "online-retail" / "sales.csv.gz", returns=returns)
        data = data.with_events(data.events.take(data.events.user >= 0))
        split = time_split(data, at=datetime(2011, 11, 12)).on_known_items()
        scorer = fitted(rr.Blend(), split)
        yield row(name, "NDCG@10, new items", measured(scorer, split, 10)["ndcg"], 0.17)
        with_repeats = measured(scorer, split.with_repeats(), 10)
        yield row(name, "NDCG@10, with repeats", with_repeats["ndcg"], 0.405)


def labels() -> Iterator[Row]:
    for folder, target in [("lastfm", 0.90), ("book-crossing", 0.825), ("ml-1m", 0.936)]:
        options = {"min_rating": 4, "rating_scale": "none"} if folder == "ml-1m" else {}
        train, test = labelled_split(rr.read(DATA / folder, **options))
        users, pairs, places = asked_pairs(test, train.n_users)
        scores = rr.Blend().fit(train, rr.Run()).score(train.query(users), pairs)[places]
        yield row(folder, "AUC", auc(test.label, scores), target) | {
            "beside": f"calibration error {calibration_error(test.label, scores):.3f}"
        }


def calibration_error(labels: np.ndarray, chances: np.ndarray) -> float:
    """The mean gap between the predicted and the true share of label 1, over ten bins."""
    gaps = np.bincount((chances * 10).astype(int), chances - labels)
    return float(np.abs(gaps).sum() / len(labels))


def ease(*folders: str) -> Iterator[Row]:
    """Against EASE, whose penalty is chosen by splitting the training side the same way."""
    plays = "lastfm/user_artists.dat"
    for folder in folders or ("ml-100k", "ml-1m", "lastfm", plays, "ml-latest-small", "douban-3k"):
        data = rr.read(DATA / folder)
        data = data.with_events(data.events.take(data.events.column("label") != 0))  # Last.FM's
        timed = data.now is not None and np.ptp(data.events.time) > 0
        for cut in [random_split, time_split] if timed else [random_split]:
            split = cut(data)
            inner = cut(split.train)
            marks = [measured(fitted(rr.EASE(l2=l2), inner), inner, 10)["ndcg"] for l2 in PENALTIES]
            l2 = PENALTIES[np.argmax(marks)]
            peer = measured(fitted(rr.EASE(l2=l2), split), split, 10)["ndcg"]
            blend, lead = (rr.Blend(), 1.15) if cut is time_split else (FILLING_GAPS, 1.02)
            own = measured(fitted(blend, split), split, 10)["ndcg"]
            beside = f"{len(split.users):,} users; EASE(l2={l2}) {peer:.4f}"
            name = f"{folder}, {split.method} split"
            yield row(name, "NDCG@10", own, lead * peer) | {"beside": beside}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gowalla, movielens, retail, labels, ease)}
    for name in sys.argv[1:] or parts:
        print_table(list(parts[name]()))
