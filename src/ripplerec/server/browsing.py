"""Finding items and users, and looking at what a user has chosen."""

import numpy as np
import polars as pl

from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.kernels.csr import Array
from ripplerec.recommender.catalogue import item_names, item_table
from ripplerec.recommender.recommender import Recommender
from ripplerec.server.replies import HttpError, Json
from ripplerec.server.schemas import SearchQuery
from ripplerec.state.snapshot import Snapshot


def find_items(recommender: Recommender, params: SearchQuery) -> Json:
    """Items that are not retired: one with exactly this id, and then the most popular."""
    snapshot = recommender.manager.snapshot
    items = snapshot.data.items
    texts = item_names(snapshot) + " " + items.ids.cast(pl.String)
    found = np.flatnonzero(_matches(texts, params.q) & snapshot.is_active)
    order = np.lexsort((-snapshot.interactions.degrees[found], found != items.find(params.q)))
    return _described(snapshot, found[order], params.k)


def find_users(recommender: Recommender, params: SearchQuery) -> Json:
    users = recommender.manager.snapshot.data.users
    found = np.flatnonzero(_matches(users.ids.cast(pl.String), params.q))
    first = found[np.argsort(found != users.find(params.q), kind="stable")[: params.k]]
    return {"users": [{"user": user} for user in users.ids.gather(first)], "total": len(found)}


def history(recommender: Recommender, user: str, k: int) -> Json:
    """The items that a user likes, latest first."""
    snapshot = recommender.manager.snapshot
    key = snapshot.interactions.user_id(snapshot.data.options.key("user", user))
    if (index := snapshot.data.users.find(key)) == UNKNOWN:
        raise HttpError(404, f"The model has no user {user[:60]!r}.", "user")
    histories = snapshot.interactions.histories(np.array([index], np.int32))
    items, times = histories.likes.indices, histories.last_times
    return _described(snapshot, items if times is None else items[np.argsort(-times)], k)


def _matches(texts: pl.Series, words: str) -> Array:
    lowered, matches = texts.str.to_lowercase(), texts.is_not_null()
    for word in set(words.lower().split()):
        matches &= lowered.str.contains(word, literal=True)
    return matches.to_numpy()


def _described(snapshot: Snapshot, items: Array, k: int) -> Json:
    rows = item_table(snapshot).select(pl.all().gather(items[:k]))
    return {"items": rows.to_dicts(), "total": len(items)}
