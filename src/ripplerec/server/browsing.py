"""Finding items and users, and looking at what a user has chosen."""

import numpy as np
import polars as pl

from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.kernels.csr import Array
from ripplerec.recommender.catalogue import item_table
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.search.pages import search_page
from ripplerec.recommender.search.words import folded
from ripplerec.server.replies import HttpError, Json
from ripplerec.server.schemas import HistoryQuery, SearchQuery
from ripplerec.state.snapshot import Snapshot


def find_items(recommender: Recommender, params: SearchQuery) -> Json:
    """A stranger's search by words alone, with all that is known of each item."""
    snapshot = recommender.manager.snapshot
    page = search_page(snapshot, params.q, ListOptions(params.k), params.offset, by_meaning=False)
    return _described(snapshot, page.items, page.total)


def find_users(recommender: Recommender, params: SearchQuery) -> Json:
    """Those whose id holds every word, whatever its case and accents. A whole id comes first."""
    snapshot, text = recommender.manager.snapshot, folded(params.q)
    users = snapshot.data.users
    plain = snapshot.cache.derived("folded users", users, lambda: _folded_ids(users.ids))
    matches = plain.is_not_null()
    for word in set(text.split()):
        matches &= plain.str.contains(word, literal=True)
    found = np.flatnonzero(matches.to_numpy())
    order = np.lexsort([(plain != text).gather(found).to_numpy(), found != users.find(params.q)])
    ids = users.ids.gather(found[order][params.offset :][: params.k])
    return {"users": [{"user": user} for user in ids], "total": len(found)}


def history(recommender: Recommender, user: str, params: HistoryQuery) -> Json:
    """The items that a user likes, latest first."""
    snapshot = recommender.manager.snapshot
    key = snapshot.interactions.user_id(snapshot.data.options.key("user", user))
    if (index := snapshot.data.users.find(key)) == UNKNOWN:
        raise HttpError(404, f"The model has no user {user[:60]!r}.", "user")
    histories = snapshot.interactions.histories(np.array([index], np.int32))
    items, times = histories.likes.indices, histories.last_times
    items = items if times is None else items[np.argsort(-times)]
    page = items[params.offset :][: params.k]
    browsed = np.isin(page, histories.seen.indices, invert=True)
    return _described(snapshot, page, len(items)) | {"browsed": browsed.tolist()}


def _folded_ids(ids: pl.Series) -> pl.Series:
    """Most ids only need lower case, which Polars gives far faster than `folded`."""
    texts = ids.cast(pl.String)
    others = texts.str.contains(r"[^ -~]|['`]").arg_true()
    return texts.str.to_lowercase().scatter(others, [*map(folded, texts.gather(others))])


def _described(snapshot: Snapshot, items: Array, total: int) -> Json:
    return {"items": item_table(snapshot).select(pl.all().gather(items)).to_dicts(), "total": total}
