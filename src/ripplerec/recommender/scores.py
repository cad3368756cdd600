"""Scores for given pairs, and the users who score highest for one item."""

import numpy as np
import polars as pl

from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import warn
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.progress import track
from ripplerec.recommender.recipients import anonymous_users
from ripplerec.state.snapshot import Snapshot

USERS_AT_A_TIME = 8192


def score_pairs(snapshot: Snapshot, pairs: pl.DataFrame, repeats: bool) -> pl.DataFrame:
    """An unknown item scores 0. A user with no likes gets a stranger's score."""
    data = snapshot.data
    users, items = data.users.index(pairs["user"]), data.items.index(pairs["item"])
    known = items != UNKNOWN
    asked, rows = np.unique(
        np.where(users == UNKNOWN, data.n_users, users)[known], return_inverse=True
    )
    distinct = CSRPattern.of(rows, items[known], len(asked))
    found, is_stranger = [np.empty(0, np.float32)], [np.empty(0, bool)]
    with track("Scoring", len(asked)) as advance:
        for start in range(0, len(asked), USERS_AT_A_TIME):
            some = slice(start, start + USERS_AT_A_TIME)
            query, wanted = snapshot.query(asked[some], repeats), distinct.take(some)
            found.append(snapshot.scorer.score(query, wanted))
            is_stranger.append((query.histories.likes.rows.lengths == 0)[wanted.owners])
            advance(query.n_rows)
    places = distinct.find(rows, items[known])
    scores, fallback = np.zeros(len(pairs), np.float32), ~known
    scores[known], fallback[known] = (
        np.concatenate(found)[places],
        np.concatenate(is_stranger)[places],
    )
    no_opinion = fallback & known & (scores == 0)
    scores[no_opinion] = snapshot.popular.shares[items[no_opinion]]
    if snapshot.fit.has_labels:
        # An estimate from attributes is not bounded, as the model's probabilities are.
        cold = known & snapshot.is_cold(items)
        scores[cold] = scores[cold].clip(0, 1)
    return pairs.select("user", "item").with_columns(
        score=pl.Series(scores), fallback=pl.Series(fallback)
    )


def best_users(
    snapshot: Snapshot, item: int, k: int, repeats: bool, barred: Array
) -> tuple[Array, Array]:
    """The k users with the highest score for an item, and their scores.

    Users who score 0 are left out. Among equals, the busier come first.
    """
    n_users, name = snapshot.data.n_users, snapshot.data.items.ids[item]
    anonymous = anonymous_users(snapshot)
    if not _is_known(snapshot, item):
        warn(
            f"The model knows nothing of the item {name!r}, so it has no audience. "
            "It needs attributes that other items share, or some events and a refit."
        )
        return np.empty(0, np.int64), np.empty(0, np.float32)
    if not snapshot.fit.scorer.personal:
        warn("This model scores every user alike, so the audience is just the most active users.")
    scores, activity = np.zeros((2, n_users), np.float32)
    with track("Scoring users", n_users) as advance:
        for start in range(0, n_users, USERS_AT_A_TIME):
            users = np.arange(start, min(start + USERS_AT_A_TIME, n_users), dtype=np.int32)
            query = snapshot.query(users, repeats)
            activity[users] = query.histories.likes.rows.lengths
            is_open = activity[users] > 0
            is_open[query.excluded.owners[query.excluded.indices == item]] = False
            pairs = CSRPattern(offsets(is_open), np.full(is_open.sum(), item, np.int32))
            scores[users[is_open]] = snapshot.scorer.score(query, pairs)
            advance(len(users))
    scores[barred] = scores[anonymous] = 0
    scored = np.flatnonzero(scores)
    best = scored[np.lexsort((-activity[scored], -scores[scored]))[:k]]
    if not len(best):
        warn(f"Nothing ties the item {name!r} to any user who could be listed for it.")
    return best, scores[best]


def _is_known(snapshot: Snapshot, item: int) -> bool:
    """Whether an item has content that scores it, or had any event at the fit."""
    if snapshot.is_cold(np.array([item]))[0]:
        return True
    if item >= snapshot.fit.n_items:
        return False
    return bool(snapshot.interactions.degrees[item] or (snapshot.data.events.item == item).any())
