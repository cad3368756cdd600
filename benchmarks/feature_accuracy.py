"""Cold items, users who arrive by update, and audiences, each against its target.

python -m benchmarks.feature_accuracy [MODEL] [cold_items arrivals audiences]

The rows with embeddings download a sentence model.
"""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, print_table, verdict
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.io.encoder import SUGGESTED
from ripplerec.kernels.csr import CSRPattern
from ripplerec.splitting.strategies import lgcnhs_split, time_split

DAY = 86_400
SEEDS = range(5)
# How each set is read, and its targets without and with embeddings.
COLD = {
    "ml-100k-atomic": ({"rating_scale": "none"}, (0.41, 0.41)),
    "online-retail": ({"where": "Quantity > 0 AND CustomerID IS NOT NULL"}, (0.406, 0.44)),
}


def withheld_recalls(data: rr.Dataset, model: str, seeds: range = SEEDS) -> Iterator[float]:
    """A tenth of the items lose all their events, and are ranked among themselves."""
    for seed in seeds:
        withheld = np.random.default_rng(seed).permutation(data.n_items)[: data.n_items // 10]
        hidden = np.isin(data.events.item, withheld)
        rec = rr.fit(data.with_events(data.events.take(~hidden)), model)
        truth = CSRPattern.of(data.events.user[hidden], data.events.item[hidden], data.n_users)
        users = np.flatnonzero(truth.lengths)
        lists = rec.rank(users, 10, only=data.items.ids[withheld]).items
        yield float(user_accuracy(lists, truth.take(users))["recall"].mean())


def cold_items(model: str) -> Iterator[dict]:
    for name, (reading, targets) in COLD.items():
        for embed, target in zip((None, SUGGESTED), targets, strict=True):
            recalls = [*withheld_recalls(rr.read(DATA / name, embed=embed, **reading), model)]
            yield {
                "cold items": name,
                "embedded": bool(embed),
                "Recall@10": (mean := float(np.mean(recalls))),
                "sd": float(np.std(recalls)),
                "target": target,
                "": verdict(mean >= target),
            }


def arrivals(model: str) -> Iterator[dict]:
    """A tenth of the users are left out of the fit, and arrive by `update`."""
    split = lgcnhs_split(rr.read(DATA / "ml-100k" / "u.data", rating_scale="none"))
    train, rows = split.train, np.flatnonzero(split.users % 10 == 0)
    late = train.events.take(train.events.user % 10 == 0)
    early = train.with_events(train.events.take(train.events.user % 10 != 0))
    rec = rr.fit(early, rr.Blend(holdout="random") if model == "blend" else model)  # as the split
    log = {"user": train.users.ids[late.user], "item": train.items.ids[late.item]}
    rec.update(pl.DataFrame(log | {"rating": late.rating, "time": late.time}))

    def ndcg() -> float:
        lists = rec.rank(split.users[rows], 30).items
        return float(user_accuracy(lists, split.truth.take(rows))["ndcg"].mean())

    updated = ndcg()
    rec.refit()
    share = updated / ndcg()
    yield {"by update, NDCG@30": updated, "of a refit's": share, "": verdict(share >= 0.95)}


def audiences(model: str) -> Iterator[dict]:
    """Of the 100 customers picked for an item, the share who buy it in the last four weeks."""
    split = time_split(
        rr.read(DATA / "online-retail", returns="ignore"), at="2011-11-12"
    ).on_known_items()
    train, rec = split.train, rr.fit(split.train, model)
    recent = train.events.take(
        (train.events.time > train.now - 90 * DAY) & (train.events.user >= 0)
    )
    active = np.argsort(-np.bincount(recent.user, minlength=train.n_users), kind="stable")
    for repeats in (False, True):
        judged = split.with_repeats() if repeats else split
        buyers = CSRPattern.of(
            judged.truth.indices, judged.users[judged.truth.owners], train.n_items
        )
        items = np.random.default_rng(0).permutation(np.flatnonzero(buyers.lengths >= 10))[:40]
        seen, shares = train.histories.seen, []
        for item in items.tolist():
            ours = train.users.index(
                rec.audience(train.items.ids[item], 100, repeats=repeats)["user"]
            )
            others = (
                active if repeats else active[~np.isin(active, seen.owners[seen.indices == item])]
            )
            shares.append(
                [np.isin(users, buyers.row(item)).mean() for users in (ours, others[:100])]
            )
        mean, baseline = np.mean(shares, axis=0).tolist()
        yield {
            "repeats": repeats,
            "audience": mean,
            "most active": baseline,
            "": verdict(mean > baseline),
        }


if __name__ == "__main__":
    for part in (cold_items, arrivals, audiences):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print_table(list(part(sys.argv[1] if sys.argv[1:] else "blend")))
