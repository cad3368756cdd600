"""Reranking a deeper list of candidates, for variety and for caps such as two of a brand."""

from functools import partial

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.lists import pick_varied
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.recommender.alike import alike_for_variety
from ripplerec.recommender.catalogue import Caps, item_caps
from ripplerec.recommender.fallback import Lists, Top, with_fallback
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

POOL_CELLS = 2**22  # rows × candidates that are reranked at a time
CANDIDATES_PER_PLACE = 2.5  # when variety or a cap reranks them
MAX_CANDIDATES = 2000  # from the model. If a cap needs more, popular items follow.


def reranked(
    snapshot: Snapshot, top: Top, query: Query, item_filter: ItemFilter, options: ListOptions
) -> Lists:
    """Lists of k. A row that its caps leave short is tried again, with more candidates."""
    n_items, filled = len(item_filter.boost), partial(with_fallback, snapshot, top, options)
    k = min(options.k, n_items)
    if not options.variety and not options.max_per:
        return filled(query, item_filter, k, k)

    caps = item_caps(snapshot, options)
    lists = Lists(*Ranking.empty(query.n_rows, k), np.zeros((query.n_rows, k), bool))
    longest = min(k, _longest_list(caps, item_filter.boost))
    rows, depth = np.arange(query.n_rows), int(CANDIDATES_PER_PLACE * k) + 5
    while len(rows) and longest:
        depth, unfinished = min(depth, n_items), []
        for some in np.array_split(rows, -(-len(rows) * depth // POOL_CELLS)):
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


def _picks(snapshot: Snapshot, pool: Lists, k: int, variety: float, caps: Caps) -> Array:
    """The places in each row's pool that make its list, padded with -1."""
    picks = np.full((len(pool.items), k), -1, np.int32)
    alike = alike_for_variety(snapshot) if variety else CSRPattern.empty(0).weighted()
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
