"""A scorer's top items, with popular ones where it has too few."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.popular import PopularScorer
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

Top = Callable[[Query, int, ItemFilter], Ranking]

UNSOLD_SHARE = 1e-20  # a popularity that ranks an item after all that have sold


class Lists(NamedTuple):
    items: Array  # as in a `Ranking`
    scores: Array
    fallback: Array  # bool, rows × k: popularity or a cold start put the item there


def with_fallback(
    snapshot: Snapshot,
    top: Top,
    options: ListOptions,
    query: Query,
    item_filter: ItemFilter,
    n: int,
    n_model: int,
) -> Lists:
    """The model's best `n_model` of each row, followed by popular items up to n.

    An unsold item is a fallback only if `only` or `where` leaves nothing else.
    """
    items, scores = top(query, n_model, item_filter)
    if n > n_model:
        items = np.pad(items, ((0, 0), (0, n - n_model)), constant_values=-1)
        scores = np.pad(scores, ((0, 0), (0, n - n_model)))
    fallback, starts = np.zeros(items.shape, bool), query.histories.likes.indptr
    if len(items) == 1 and starts[1] and items[0, -1] >= 0 and scores[0, 0]:  # The usual request.
        return Lists(items, scores, fallback)

    if query.attributes is None or not snapshot.fit.scorer.uses_user_attributes:
        fallback[starts[1:] == starts[:-1]] = True
    items[scores[:, 0] == 0] = -1  # The model has no opinion.
    may_be_unsold = options.only is None and snapshot.fit.scorer.personal
    if may_be_unsold and (unsold := fallback & (snapshot.interactions.degrees[items] == 0)).any():
        order = np.argsort(unsold, axis=1, kind="stable")
        items, scores = (
            np.take_along_axis(part, order, 1) for part in (np.where(unsold, -1, items), scores)
        )
    short = np.flatnonzero(items[:, -1] < 0)
    if len(short):
        own = items[short]
        n_listed = (own >= 0).sum(axis=1, keepdims=True)
        barred = item_filter.excluded.take(short).union(CSRPattern.from_padded(own))
        best_sellers = snapshot.popular
        if options.only is not None or options.where is not None:
            best_sellers = PopularScorer(best_sellers.shares.clip(UNSOLD_SHARE))
        popular = best_sellers.top(query, n, ItemFilter(item_filter.boost, barred))
        popular.scores[snapshot.interactions.degrees[popular.items] == 0] = 0
        place = np.arange(n) - n_listed
        filler, shares = (np.take_along_axis(part, np.maximum(place, 0), 1) for part in popular)
        # Popularity is on another scale, and must not seem to outscore the model's own items.
        floor = np.where(own >= 0, scores[short], 0).min(axis=1, keepdims=True, initial=0)
        items[short] = np.where(place < 0, own, filler)
        scores[short] = np.where(place < 0, scores[short], np.where(n_listed, floor, shares))
        fallback[short] |= place >= 0
    return Lists(items, scores, fallback)
