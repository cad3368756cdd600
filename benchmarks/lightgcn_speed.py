"""LightGCN's speed beside torch-geometric, RecBole and implicit. Name some parts to run only those.

python -m benchmarks.lightgcn_speed [step gowalla movielens]
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, run_apart, seconds, timed, verdict
from ripplerec.evaluation.metrics import user_accuracy
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.lightgcn.fitting import sides
from ripplerec.models.lightgcn.network import Network
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import given_split, user_split
from ripplerec.training.loop import Adam
from ripplerec.training.session import session

Row = dict[str, Any]

BATCH = 8192
STEP_RUNS = 15


def compared(work: str, ours: Row, peer: str, theirs: Row, target: float, ok: bool = True) -> Row:
    ratio = theirs["median"] / ours["median"]
    return {
        "work": work,
        "ours, s": ours["median"],
        "first call, s": ours["first"],
        "GiB": peak_gib(),
        "peer": peer,
        "peer, s": theirs["median"],
        "peer GiB": theirs["peak"],
        "ratio": ratio,
        "target": target,
        "Recall@20": ours.get("recall", ""),
        "peer Recall@20": theirs.get("recall", ""),
        "": verdict(ok and ratio >= target),
    }


def gowalla_split() -> Split:
    return given_split(rr.read(DATA / "gowalla"), rr.read(DATA / "gowalla" / "test.txt"))


def recall(lists: Array, split: Split) -> float:
    return float(user_accuracy(lists, split.truth)["recall"].mean())


def written(split: Split, folder: Path) -> Path:
    """The split's indices, for a peer. RecBole insists on validation rows, even to time a step."""
    valid = split.train.valid or split.test.take(slice(1))
    parts = {"train": split.train.events, "valid": valid, "test": split.test}
    np.savez(folder / "split.npz", **{name: [e.user, e.item] for name, e in parts.items()})
    return folder / "split.npz"


def recbole(work: str, path: Path, **settings: Any) -> Row:
    return run_apart("peers.recbole_lightgcn", work, path, json.dumps(settings), peers="numpy1")


def step(folder: Path) -> Iterator[Row]:
    split, model = gowalla_split(), rr.LightGCN(loss="bpr", batch_size=BATCH)
    with session(0, "cpu") as device:
        network = Network(model, *sides(model, split.train, rr.Run()), device)
        network.use(split.train, np.random.default_rng(0))
        optimizer = Adam(network, 1e-3)
        ours = timed(lambda: optimizer.descend(network.next_loss()), STEP_RUNS)
    path, work = written(split, folder), "Gowalla: one BPR step"
    theirs = run_apart("peers.geometric_lightgcn", path, BATCH, STEP_RUNS, peers="current")
    yield compared(work, ours, "torch-geometric", theirs, 4)
    theirs = recbole("steps", path, n_layers=3, train_batch_size=BATCH)
    yield compared(work, ours, "RecBole", theirs, 4)


def gowalla(folder: Path) -> Iterator[Row]:
    split, fits = gowalla_split(), []
    took = seconds(lambda: fits.append(rr.LightGCN().fit(split.train, rr.Run(device="cpu"))))
    scorer, path = fits[0], written(split, folder)
    found = recall(scorer.top(split.query, 20, split.item_filter).items, split)
    epoch = recbole("steps", path)
    yield compared(
        "Gowalla: a whole default fit, run once",
        {"first": took, "median": took, "recall": found},
        f"one RecBole epoch, extrapolated from 5 of its {epoch['steps']} steps",
        epoch | {"median": epoch["median"] * epoch["steps"]},
        1,
        found >= 0.183 and peak_gib() < 1.5,
    )
    # How much of the catalogue can be skipped depends on the factors, so both kinds are timed.
    users = scorer.user_vectors(split.train.query())
    np.savez(folder / "LightGCN.npz", users=users, items=scorer.items.vectors)
    for name in ("ALS", "LightGCN"):
        yield top_20(split, path, folder / f"{name}.npz")


def top_20(split: Split, path: Path, factors: Path) -> Row:
    theirs = run_apart("peers.implicit_factors", path, factors, peers="current")
    theirs["recall"] = recall(np.array(theirs["lists"], np.int32)[split.users], split)
    users, items = np.load(factors).values()
    item_filter, lists = ItemFilter.excluding(split.train.query().excluded, len(items)), []
    ours = timed(lambda: lists.append(Factors(items).top(users, 20, item_filter).items), runs=3)
    ours["recall"] = recall(lists[0][split.users], split)
    return compared(f"Gowalla: top 20 from {factors.stem} factors", ours, "implicit", theirs, 2)


def movielens(folder: Path) -> Iterator[Row]:
    """RecBole's protocol: 8:1:1 for each user, and validation items are left out of the lists."""
    split = user_split(rr.read(DATA / "ml-100k" / "u.data", rating_scale="none"), 0.1)
    known = split.train.events
    inner = user_split(split.train, 1 / 9)
    held = inner.all_items.ids[inner.test.item]
    valid = CSRPattern.of(inner.test.user, split.train.items.index(held), split.train.n_users)
    is_valid = valid.find(known.user, known.item) >= 0
    train = split.train.with_events(known.take(~is_valid), known.take(is_valid))
    fits = []
    ours = timed(lambda: fits.append(rr.LightGCN().fit(train, rr.Run(device="cpu"))), runs=3)
    ours["recall"] = recall(
        fits[0].top(train.query(split.users), 20, split.item_filter).items, split
    )
    theirs = recbole("fit", written(replace(split, train=train), folder))
    no_worse = ours["recall"] >= theirs["recall"]
    yield compared("MovieLens 100K: fit to early stop", ours, "RecBole", theirs, 20, no_worse)


PARTS = {"step": step, "gowalla": gowalla, "movielens": movielens}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table([row for part in sys.argv[1:] or PARTS for row in PARTS[part](Path(scratch))])
