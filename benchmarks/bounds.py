"""What the bounds for large logs cost in accuracy.

No real log here is large enough to meet most of them, so each is tightened until it binds on
MovieLens 1M as hard as it does on the shapes of `benchmarks.scale`.

python -m benchmarks.bounds [lgcnhs blend hybrids nrh]
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import ripplerec as rr
from benchmarks.harness import DATA, print_table
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.metrics.classification import auc
from ripplerec.models.blend.effort import EFFORTS
from ripplerec.splitting.labelled import asked_pairs, labelled_split
from ripplerec.splitting.strategies import user_split

Row = dict[str, Any]

ALL = 10**9


def lists(label: str, model: rr.Model, constants: dict[str, Any] | None = None) -> Row:
    """`constants` are named from inside `ripplerec.models`."""
    split = user_split(rr.read(DATA / "ml-1m" / "ratings.dat", rating_scale="none"))
    with ExitStack() as stack:
        for name, value in (constants or {}).items():
            stack.enter_context(patch(f"ripplerec.models.{name}", value))
        scorer = model.fit(split.train, rr.Run())
    found = all_metrics(split, scorer.top(split.query, 20, split.item_filter))
    return {"model": model.name, "bound": label} | {key: found[key] for key in ("recall", "ndcg")}


def lgcnhs() -> Iterator[Row]:
    yield lists("none", rr.LGCNHS())
    yield lists("a fifth of the edges a step", rr.LGCNHS(max_edges=165_000))
    yield lists("160 steps, each of a tenth of the users", rr.LGCNHS(steps=160, batch_size=604))


def blend() -> Iterator[Row]:
    model = rr.Blend(holdout="random")
    steps, efforts, usual = (
        "blend.user_knn.NEIGHBOR_STEPS",
        "blend.model.EFFORTS",
        EFFORTS["medium"],
    )
    yield lists("none", model, {steps: ALL})
    yield lists("similar users from about a twentieth", model, {steps: 4000})
    for label, effort in [
        ("the networks learn from a tenth of the users", usual._replace(lists=600)),
        ("a fit on a quarter of the users", usual._replace(events=200_000)),
    ]:
        yield lists(label, model, {steps: ALL, efforts: {"medium": effort}})


def hybrids() -> Iterator[Row]:
    yield lists("none", rr.HybridS())
    yield lists("a history counts 500 items", rr.HybridS(), {"neighbors.MAX_GROUP": 500})


def nrh() -> Iterator[Row]:
    train, test = labelled_split(rr.read(DATA / "ml-1m", min_rating=4, rating_scale="none"))
    users, pairs, places = asked_pairs(test, train.n_users)
    portraits = rr.NRH().portraits(train, rr.Run())
    for steps in (10**6, 2000, 250):
        run = rr.Run()
        scorer = rr.NRH(max_steps=steps).fit_with(train, run, portraits)
        scores = scorer.score(train.query(users), pairs)[places]
        yield {"max_steps": steps, "taken": run.curve[-1]["step"], "AUC": auc(test.label, scores)}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lgcnhs, blend, hybrids, nrh)}
    for name in sys.argv[1:] or parts:
        print_table(list(parts[name]()))
