"""From a scorer's top items to finished lists: popular fallbacks, diversity and caps."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.lists import pick_varied
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.popular import PopularScorer
from ripplerec.recommender.catalogue import Caps, item_caps
from ripplerec.recommender.echoes import without_echoes
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

Top = Callable[[Query, int, ItemFilter], Ranking]

BATCH_CELLS = 2**20  # rows × k that are ranked at a time
CANDIDATES_PER_PLACE = 2.5  # when variety or a cap reranks them
MAX_CANDIDATES = 2000  # from the model. If a cap needs more, popular items follow.
UNSOLD_SHARE = 1e-20  # a popularity that ranks an item after all that have sold


class Lists(NamedTuple):
    items: Array  # as in a `Ranking`
    scores: Array
    fallback: Array  # bool, rows × k: popularity or a cold start put the item there


def batch_size(k: int) -> int:
    return min(max(BATCH_CELLS // k, 1), 32_768)


def make_lists(
    snapshot: Snapshot, top: Top, query: Query, item_filter: ItemFilter, options: ListOptions
) -> Lists:
    hours = snapshot.data.options.view_cooldown
    if not hours or query.repeats or not snapshot.interactions.has_types:
        return _reranked(snapshot, top, query, item_filter, options)

    def make(query: Query, item_filter: ItemFilter, k: int) -> Lists:
        return _reranked(snapshot, top, query, item_filter, options._replace(k=k))

    return without_echoes(make, query, item_filter, options.k, hours, bool(options.max_per))


def _reranked(
    snapshot: Snapshot, top: Top, query: Query, item_filter: ItemFilter, options: ListOptions
) -> Lists:
    n_items, filled = len(item_filter.boost), partial(_with_fallback, snapshot, top, options)
    k = min(options.k, n_items)
    if not options.variety and not options.max_per:
        return filled(query, item_filter, k, k)

    caps = item_caps(snapshot, options)
    lists = Lists(*Ranking.empty(query.n_rows, k), np.zeros((query.n_rows, k), bool))
    longest = min(k, _longest_list(caps, item_filter.boost))
    rows, depth = np.arange(query.n_rows), int(CANDIDATES_PER_PLACE * k) + 5
    while len(rows) and longest:
        depth, unfinished = min(depth, n_items), []
        for some in np.array_split(rows, -(-len(rows) * depth // (4 * BATCH_CELLS))):
            asked = (
                (query, item_filter)
                if len(some) == query.n_rows
                else (query.take(some), item_filter.take(some))
            )
            pool = filled(*asked, depth, min(depth, max(MAX_CANDIDATES, 3 * k)))
            picks = _picks(snapshot, pool, k, options.variety, caps)
            places = picks + depth * np.arange(len(some))[:, None]
            for whole, part, padding in zip(lists, pool, (-1, 0, False), strict=True):
                whole[some] = np.where(picks < 0, padding, part.take(places))
            unfinished.append(some[(picks[:, longest - 1] < 0) & (pool.items[:, -1] >= 0)])
        rows, depth = np.concatenate(unfinished) if depth < n_items else rows[:0], 4 * depth
    return lists


def _with_fallback(
    snapshot: Snapshot,
    top: Top,
    options: ListOptions,
    query: Query,
    item_filter: ItemFilter,
    n: int,
    n_own: int,
) -> Lists:
    """The model's best `n_own` of each row, followed by popular items up to n.

    An unsold item is a fallback only if `only` or `where` leaves nothing else.
    """
    items, scores = top(query, n_own, item_filter)
    if n > n_own:
        items = np.pad(items, ((0, 0), (0, n - n_own)), constant_values=-1)
        scores = np.pad(scores, ((0, 0), (0, n - n_own)))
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


def _picks(snapshot: Snapshot, pool: Lists, k: int, variety: float, caps: Caps) -> Array:
    """The places in each row's pool that make its list, padded with -1."""
    picks = np.full((len(pool.items), k), -1, np.int32)
    alike = snapshot.similar_items if variety else CSRPattern.empty(0).weighted()
    arguments = pool.items, pool.scores, float(variety), snapshot.data.n_items, *alike
    in_blocks(
        lambda start, stop: pick_varied(start, stop, *arguments, *caps.groups, caps.most, picks),
        len(picks),
        2048,
    )
    return picks


def _longest_list(caps: Caps, boost: Array) -> int:
    """An upper bound on a capped list's length, so that the search for more items can stop."""
    if not len(caps.most):
        return len(boost)
    allowed = boost > 0
    members = caps.groups.indices[allowed[caps.groups.owners]]
    sizes = np.minimum(np.bincount(members, minlength=len(caps.most)), caps.most)
    return int(sizes.sum() + np.count_nonzero(allowed & (caps.groups.lengths == 0)))
