"""One model on one split with one seed: fit it, ask for its lists, and score them."""

import time
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds, tokens
from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.evaluation.groups import genre_column
from ripplerec.evaluation.metrics import (
    label_metrics,
    list_diversity,
    mean_accuracy,
    user_accuracy,
)
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.metrics.diversity import exposure, genre_diversity, hamming, novelty
from ripplerec.models.model import Model, Run
from ripplerec.recommender.fitting import fit
from ripplerec.recommender.recommender import Recommender
from ripplerec.splitting.labelled import is_label_task
from ripplerec.splitting.split import Split
from ripplerec.state.interactions import InteractionState
from ripplerec.state.manager import SnapshotManager

NOVELTIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
FRONTIER_USERS = 1000
SAMPLE_LENGTH = 5


@dataclass
class ModelResult:
    users: pl.DataFrame  # user, newcomer, and each accuracy metric
    places: pl.DataFrame  # item, and in how many of the tested users' lists it stands
    totals: dict[str, float]  # the metrics that belong to no one user
    notes: list[str] = field(default_factory=list)
    model: Model | None = None  # None for another tool's lists
    run: Run | None = None
    frontier: list[dict[str, float]] = field(default_factory=list)  # for each of NOVELTIES
    samples: pl.DataFrame | None = None  # the lists of `sample_users`, with reasons


def of_lists(lists: Array, split: Split) -> ModelResult:
    """Judge a list for each of `split.all_users`."""
    seekers = np.concatenate([split.users, split.newcomers])
    who = {"user": split.all_users.ids[seekers], "newcomer": np.isin(seekers, split.newcomers)}
    users = pl.DataFrame(who | user_accuracy(lists[seekers], split.wanted.take(seekers)))
    train, tested = split.train, lists[split.users]
    totals = list_diversity(tested, train)
    known = np.where(tested < train.n_items, tested, -1)
    if (genres := genre_rows(train)) is not None:
        totals["genre_diversity"] = float(genre_diversity(known, genres).mean())
    places = pl.DataFrame({"item": train.items.ids, "places": exposure(known, train.n_items)})
    return ModelResult(users, places, totals)


def of_model(model: Model, split: Split, k: int, run: Run, details: bool) -> ModelResult:
    """`details` adds what only the report shows: the novelty dial, and sample lists."""
    started = time.perf_counter()
    recommender = fit(split.train, model, seed=run.seed, device=run.device)
    fitted = time.perf_counter()
    recommender = with_context(recommender, split)
    tested = recommender.rank(split.users, k, repeats=split.repeats).items
    ranked = time.perf_counter()

    lists = np.full((len(split.all_users), k), -1, np.int32)
    lists[split.users, : tested.shape[1]] = tested
    if len(split.newcomers):
        lists[split.newcomers, : tested.shape[1]] = recommender.rank(split.newcomers, k).items
    outcome = of_lists(lists, split)
    outcome.model, outcome.run = model, recommender.run
    outcome.totals |= classification(recommender, split) | {
        "fit_seconds": fitted - started,
        "recommend_seconds": ranked - fitted,
        "megabytes": sum(_buffers(recommender.scorer).values()) / 1e6,
    }
    if details:
        outcome.frontier = _frontier(recommender, split, k)
        users = split.all_users.ids[sample_users(split)].to_list()
        length = min(k, SAMPLE_LENGTH)
        outcome.samples = recommender.recommend(
            users, k=length, repeats=split.repeats, explain=True
        )
    return outcome


def with_context(recommender: Recommender, split: Split) -> Recommender:
    """The same fit, listing from the split's whole histories. Even popularity stays as trained."""
    if split.context is None:
        return recommender
    snapshot = recommender.manager.snapshot
    interactions = replace(
        InteractionState.of(split.known),
        degrees=snapshot.interactions.degrees,
        last_times=snapshot.interactions.last_times,
    )
    return Recommender(SnapshotManager(replace(snapshot, interactions=interactions)))


def classification(recommender: Recommender, split: Split) -> dict[str, float]:
    """AUC and accuracy on the labelled test rows, if they hold both labels."""

    def score(rows: Events) -> Array:
        pairs = {"user": split.all_users.ids[rows.user], "item": split.all_items.ids[rows.item]}
        return recommender.score(pl.DataFrame(pairs))["score"].to_numpy()

    return label_metrics(score, split.train, split.test) if is_label_task(split.test) else {}


def genre_rows(data: Dataset) -> CSRPattern | None:
    """The genres of each item, if the items have any."""
    if data.item_attributes is None or (name := genre_column(data)) is None:
        return None
    pairs = tokens(data.item_attributes[name], item_kinds(data)[name])
    return CSRPattern.of(
        pairs["row"].to_numpy(), pairs["value"].rank("dense").to_numpy(), data.n_items
    )


def sample_users(split: Split) -> Array:
    """A light, a typical and a heavy user. They are picked by activity, not by any result."""
    order = np.argsort(split.query.histories.likes.rows.lengths, kind="stable")
    return split.users[order[np.unique((np.array([0.15, 0.5, 0.85]) * len(order)).astype(int))]]


def _frontier(recommender: Recommender, split: Split, k: int) -> list[dict[str, float]]:
    rows = np.sort(np.random.default_rng(0).permutation(len(split.users))[:FRONTIER_USERS])
    train = split.train
    points: list[dict[str, float]] = []
    for dial in NOVELTIES:
        lists = recommender.rank(split.users[rows], k, repeats=split.repeats, novelty=dial).items
        counts = exposure(lists, train.n_items)
        point = mean_accuracy(user_accuracy(lists, split.truth.take(rows)))
        if points and point["ndcg"] < points[0]["ndcg"] / 2:  # Nobody would turn the dial so far.
            break
        rarity = novelty(counts, train.item_degrees, train.n_users)
        points.append(point | {"hamming": hamming(lists), "novelty": rarity})
    return points


def _buffers(state: Any) -> dict[int, float]:
    """The bytes of each array and table in a scorer, by identity, so that none counts twice."""
    if isinstance(state, np.ndarray):
        return {id(state): state.nbytes}
    if isinstance(state, pl.DataFrame | pl.Series):
        return {id(state): state.estimated_size()}
    if is_dataclass(state):
        state = [getattr(state, part.name) for part in fields(state)]
    parts = state.values() if isinstance(state, dict) else state
    if not isinstance(state, dict | list | tuple):
        return {}
    return {key: size for part in parts for key, size in _buffers(part).items()}
