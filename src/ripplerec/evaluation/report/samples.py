"""A few users, with what each model showed them and why."""

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.histories import Histories
from ripplerec.errors import counted
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.outcome import sample_users
from ripplerec.evaluation.verdict import like_verb
from ripplerec.io.reading.ratings import COUNTS
from ripplerec.kernels.csr import Array
from ripplerec.report.page import Sample, Section, Suggestion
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
            f"{'Session' if split.method == 'session' else 'User'} {split.all_users.ids[user]}",
            _history(split, user),
            {name: _suggestions(lists[name], split, user) for name in shown},
        )
        for user in sample_users(split).tolist()
    ]
    about = (
        "The top of some users' lists. They were picked by the length of their history, never by "
        f"a result. A hit is an item that they {like_verb(split.train)} in the test."
    )
    return Section("Sample users", [about, *cards])


def _history(split: Split, user: int) -> list[str]:
    history = split.known.histories.take(np.array([user]))
    liked, times = history.likes.indices, history.last_times
    order = np.arange(len(liked)) if times is None else np.argsort(-times, kind="stable")
    shown, remarks = liked[order[:HISTORY_SHOWN]], _remarks(split.train, history)
    names = [
        f"{name} ({remarks[item]})" if item in remarks else name
        for item, name in zip(shown, _names(split.train, shown), strict=True)
    ]
    verb = like_verb(split.train).capitalize()
    more = f", and {len(liked) - HISTORY_SHOWN:,} more" * (len(liked) > HISTORY_SHOWN)
    wanted = counted(len(split.wanted.row(user)), "item")
    return [f"{verb}: {' · '.join(names) or 'nothing'}{more}.", f"To find in the test: {wanted}."]


def _suggestions(lists: pl.DataFrame, split: Split, user: int) -> list[Suggestion]:
    rows = lists.filter(split.all_users.index(lists["user"]) == user)
    items, wanted = split.train.items.index(rows["item"]), split.wanted.row(user)
    tested = Histories.of(split.test.take(split.test.user == user), len(split.all_users))
    remarks = _remarks(split.train, tested)
    badges = [
        "" if item not in wanted else f"hit, {remarks[item]}" if item in remarks else "hit"
        for item in items
    ]
    return [*map(Suggestion, _names(split.train, items), rows["reason"], badges)]


def _remarks(data: Dataset, history: Histories) -> dict[int, str]:
    """How one user liked items, where it was not by a plain choice: "rated 4", or "browsed"."""
    liked = history.likes.indices
    remarks = dict.fromkeys(np.setdiff1d(liked, history.seen.indices).tolist(), "browsed")
    if history.ratings is not None and data.options.rating_scale != COUNTS:
        pairs = zip(liked.tolist(), history.ratings, strict=True)
        remarks |= {item: f"rated {rating:g}" for item, rating in pairs if not np.isnan(rating)}
    return remarks


def _names(data: Dataset, items: Array) -> list[str]:
    ids = data.items.ids[items].cast(pl.String)
    return (ids if data.names is None else data.names[items].fill_null(ids)).to_list()
