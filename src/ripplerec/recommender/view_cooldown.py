"""Keep the pages that someone has just viewed off the top of their list."""

from collections.abc import Callable

import numpy as np

from ripplerec.data.events import CLOCK_TIMES_START, HOUR
from ripplerec.data.query import Query
from ripplerec.data.steps import steps_from_end
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.accuracy import hits
from ripplerec.recommender.fallback import Lists

RECENT_STEPS = 10
TOP_PLACES = 5


def just_viewed(query: Query, hours: float) -> CSRPattern:
    """The items that each row has lately looked at, and does not have. No time means just now.

    Step numbers say nothing of hours, so there it is those of the row's last few steps.
    """
    histories, likes = query.histories, query.histories.likes.rows
    if histories.last_times is not None and query.now is not None:
        times = histories.last_times
        if query.now < CLOCK_TIMES_START:
            likes = likes.keep(steps_from_end(likes.owners, times) < RECENT_STEPS)
        else:
            likes = likes.keep(~(times < query.now - hours * HOUR))
    return likes.keep(histories.seen.find(likes.owners, likes.indices) < 0)


def with_view_cooldown(
    make: Callable[[Query, ItemFilter, int], Lists],
    query: Query,
    item_filter: ItemFilter,
    k: int,
    hours: float,
    is_capped: bool,
) -> Lists:
    """Lists of k from `make`, whose top places hold nothing that was viewed in the last hours.

    Such an item moves down and is not dropped, since people do go back to what they looked at.
    Two lists that each keep to a cap may break it together, so a capped list does drop it.
    """
    lists, viewed = make(query, item_filter, k), just_viewed(query, hours)
    rows = np.flatnonzero(hits(lists.items[:, :TOP_PLACES], viewed).any(axis=1))
    if not len(rows):
        return lists
    barred = item_filter.take(rows)
    barred = barred._replace(excluded=barred.excluded.union(viewed.take(rows)))
    head = make(query.take(rows), barred, k if is_capped else min(k, TOP_PLACES))

    rest = lists.items[rows]
    is_listed = (rest[:, :, None] == head.items[:, None, :TOP_PLACES]).any(axis=2)
    is_kept = np.hstack([head.items >= 0, (rest >= 0) & ~is_listed & (not is_capped)])
    order = np.argsort(~is_kept, axis=1, kind="stable")[:, : rest.shape[1]]
    for whole, top in zip(lists, head, strict=True):
        merged = np.where(is_kept, np.hstack([top, whole[rows]]), -(whole is lists.items))
        whole[rows] = np.take_along_axis(merged, order, axis=1)
    return lists
