"""Known-item search beside BM25. Name some sets to run only those.

python -m benchmarks.search_accuracy [--tune | --validation] [--models FOLDER] [SET]...

The sets are beauty, retail and movielens.

Each query is made from the title of an item that its user went on to choose, after all that the
model was fitted on. Half of the users give the tuning queries, and the others those reported.
--tune prints the weights that suit the tuning queries best, and --validation measures on those.
--models keeps the fits for a rerun.
"""

import argparse
import json
import random
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import ripplerec as rr
from benchmarks.blend_next import beauty
from benchmarks.harness import DATA, print_table, run_apart
from benchmarks.known_items import KINDS, known_item_query
from ripplerec.io.encoder import SUGGESTED
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.search.pages import search_page
from ripplerec.recommender.search.ranking import Weights, find_matches
from ripplerec.splitting.masks import by_last_steps
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import time_split
from ripplerec.state.snapshot import Snapshot

QUERIES = 2000
WAYS = {  # whether meaning counts, and whether the user is known
    "words": (False, False),
    "words + meaning": (True, False),
    "words + user": (False, True),
    "words + meaning + user": (True, True),
}


class Case(NamedTuple):
    user: Any
    item: int
    kind: str
    text: str


def last_items(data: rr.Dataset, n: int) -> Split:
    events = data.events
    earlier, last = by_last_steps(events.user, events.time, events.liked, n)
    return Split.of(data.with_events(events.take(earlier)), events.take(last), "last")


def cosmetics() -> Split:
    items = DATA / "beauty" / "items.csv"
    return last_items(rr.read(beauty(), sequence_col="step", items=items), 1)


def retail() -> Split:
    data = rr.read(DATA / "online-retail", returns="ignore", keep="all")
    data = data.with_events(data.events.take(data.events.user >= 0))
    return time_split(data, at=datetime(2011, 11, 12))


def movielens() -> Split:
    folder = DATA / "ml-latest-small"
    data = rr.read(folder / "ratings.csv", items=folder / "movies.csv")
    return last_items(data, 10)


SETS = {"beauty": cosmetics, "retail": retail, "movielens": movielens}


def cases(split: Split, snapshot: Snapshot, for_tuning: bool) -> list[Case]:
    data, test, rng = snapshot.data, split.test, random.Random(for_tuning)
    titles = data.names.fill_null("").to_list()
    pairs = {
        (user, item)
        for user, item in zip(
            *(c[test.liked].tolist() for c in (test.user, test.item)), strict=True
        )
        if user % 2 == for_tuning and user < data.n_users and item < data.n_items
        if any(map(str.isalnum, titles[item]))
    }
    drawn = rng.sample(sorted(pairs), min(QUERIES, len(pairs)))
    return [
        Case(data.users.ids[user], item, kind, known_item_query(titles[item], kind, rng))
        for (user, item), kind in zip(drawn, KINDS * QUERIES, strict=False)
    ]


def our_lists(snapshot: Snapshot, asked: list[Case], by_meaning: bool, personal: bool) -> Any:
    found = np.full((len(asked), 10), -1)
    for row, case in zip(found, asked, strict=True):
        person = Recipients.of(snapshot, case.user) if personal else None
        items = search_page(snapshot, case.text, ListOptions(), 0, person, by_meaning).items
        row[: len(items)] = items
    return found


def bm25_lists(snapshot: Snapshot, asked: list[Case], tuning: list[Case]) -> dict[str, Any]:
    task = {
        "titles": snapshot.data.names.fill_null("").to_list(),
        "users": snapshot.interactions.degrees.tolist(),
        "queries": [case.text for case in asked],
        "tuning queries": [case.text for case in tuning],
        "tuning targets": [case.item for case in tuning],
    }
    with TemporaryDirectory() as folder:
        (path := Path(folder, "task.json")).write_text(json.dumps(task))
        return run_apart("peers.bm25", path, peers="current")


def rows(name: str, split: Split, snapshot: Snapshot, on_tuning: bool) -> Iterator[dict[str, Any]]:
    asked = cases(split, snapshot, on_tuning)
    lists = bm25_lists(snapshot, asked, cases(split, snapshot, True))
    lists |= {way: our_lists(snapshot, asked, *how) for way, how in WAYS.items()}
    kinds, targets = np.array([c.kind for c in asked]), np.array([[c.item] for c in asked])
    for way, found in lists.items():
        reciprocal = ((np.array(found) == targets) / np.arange(1, 11)).sum(axis=1)
        yield {
            f"{name}, {len(asked):,} queries": way,
            "MRR@10": reciprocal.mean(),
            "±": 1.96 * reciprocal.std() / len(asked) ** 0.5,
            "in the top 10": (reciprocal > 0).mean(),
        } | {kind: reciprocal[kinds == kind].mean() for kind in KINDS}


def examples(split: Split, snapshot: Snapshot) -> Iterator[tuple[Any, int]]:
    """For each tuning query that finds its item: all the matches' features, and its place."""
    ways = [*WAYS.values()]
    for number, case in enumerate(cases(split, snapshot, True)):
        by_meaning, personal = ways[number // len(KINDS) % len(ways)]
        query = Recipients.of(snapshot, case.user)
        person = snapshot.scorer, query.query(snapshot, query.rows, True)
        found = find_matches(
            snapshot, case.text, snapshot.is_active, person if personal else None, by_meaning
        )
        if case.item in found.items and len(found.items) > 1:
            yield found.features.astype(float), int(np.searchsorted(found.items, case.item))


def tuned(found: list[tuple[Any, int]]) -> Weights:
    """The weights under which the wanted items are likeliest, in a softmax over the matches."""

    def loss(weights: Any) -> tuple[float, Any]:
        logs = [(weights @ features, features, place) for features, place in found]
        value = sum(logsumexp(scores) - scores[place] for scores, _, place in logs)
        return value, sum(f @ softmax(scores) - f[:, place] for scores, f, place in logs)

    return Weights(*minimize(loss, Weights(), jac=True, method="L-BFGS-B").x.round(2).tolist())


def fitted(split: Split, path: Path | None) -> Snapshot:
    shop = (
        rr.load(path) if path and path.exists() else rr.fit(split.train, embed=SUGGESTED, onto=path)
    )
    return shop.manager.snapshot


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--models", type=Path)
    given, tuning = parser.parse_args(), []
    for name in given.sets or (["beauty", "retail"] if given.tune else SETS):
        split = SETS[name]()
        snapshot = fitted(split, given.models and given.models / name)
        if given.tune:
            tuning += examples(split, snapshot)
        else:
            print_table([*rows(name, split, snapshot, given.validation)])
    if tuning:
        print(tuned(tuning))
