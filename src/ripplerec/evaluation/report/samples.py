"""A few users, with what each model showed them and why."""

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.outcome import sample_users
from ripplerec.evaluation.report.page import Sample, Section, Suggestion
from ripplerec.kernels.csr import Array
from ripplerec.splitting.split import Split

MOST_MODELS = 2  # beside popularity
HISTORY_SHOWN = 6


def samples(result: Leaderboard) -> Section | None:
    split = result.splits[-1]
    made = {name: result.outcomes[name][-1].samples for name in result.models}
    lists = {name: table for name, table in made.items() if table is not None}
    if not lists:
        return None
    shown = [*[name for name in lists if name != BASELINE][:MOST_MODELS], BASELINE]
    cards = [
        Sample(
            str(split.all_users.ids[user]),
            _history(split, user),
            {name: _suggestions(lists[name], split, user) for name in shown},
        )
        for user in sample_users(split).tolist()
    ]
    about = (
        "A light, a typical and a heavy user, picked by the length of their history alone. "
        "A hit is an item that they went on to like in the test."
    )
    return Section("Sample users", [about, *cards])


def _history(split: Split, user: int) -> str:
    history = split.known.histories.take(np.array([user]))
    liked = history.likes.indices
    if history.last_times is not None:
        liked = liked[np.argsort(-history.last_times, kind="stable")]
    more = f", and {len(liked) - HISTORY_SHOWN:,} more" * (len(liked) > HISTORY_SHOWN)
    names = " · ".join(_names(split.train, liked[:HISTORY_SHOWN])) or "nothing"
    return f"Liked {names}{more}. Likes to find in the test: {len(split.wanted.row(user)):,}."


def _suggestions(lists: pl.DataFrame, split: Split, user: int) -> list[Suggestion]:
    rows = lists.filter(split.all_users.index(lists["user"]) == user)
    items = split.train.items.index(rows["item"])
    hits = np.isin(items, split.wanted.row(user)).tolist()
    return [*map(Suggestion, _names(split.train, items), rows["reason"], hits)]


def _names(data: Dataset, items: Array) -> list[str]:
    ids = data.items.ids[items].cast(pl.String)
    return (ids if data.names is None else data.names[items].fill_null(ids)).to_list()
