"""The default for `similar`: co-occurrence where an item has enough users, and else attributes."""

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.recommender.alike import by_content
from ripplerec.recommender.catalogue import item_names
from ripplerec.recommender.merging import best_of
from ripplerec.state.cooccurrence import Cooccurrence
from ripplerec.state.snapshot import Snapshot

# Two rare items may share a few busy users by chance, so their similarity is shrunk toward 0.
SHRINKAGE = 10
ATTRIBUTE_WEIGHT = 0.5  # for an item without users. It falls as the item gains them.
ENOUGH_USERS = 50  # From here on, attributes are not looked at.
MAX_DUPLICATE_NAMES = 8


def related(
    snapshot: Snapshot, cooccurrence: Cooccurrence, query: Query, n: int, item_filter: ItemFilter
) -> Ranking:
    """Each item keeps the higher of its two similarities, and a name is listed only once."""
    items, degrees = query.histories.likes.indices, snapshot.interactions.degrees
    name_codes, most = _name_codes(snapshot)
    depth = n if most == 1 else min((n + 1) * min(most, MAX_DUPLICATE_NAMES), len(degrees))
    confidence = snapshot.cache.get(
        "confidence", lambda: np.sqrt(1 - SHRINKAGE / (degrees + 0.5 + SHRINKAGE))
    )
    found = cooccurrence.top(
        items, depth, ItemFilter(item_filter.boost * confidence, item_filter.excluded)
    )
    found = Ranking(found.items, found.scores * confidence[items, None])

    sparse = np.flatnonzero((degrees[items] < ENOUGH_USERS) | (found.items[:, 0] < 0))
    if snapshot.content is not None and len(sparse):
        # Among items that look alike, those that somebody has chosen come first.
        chosen = ItemFilter(
            item_filter.boost * np.sqrt(confidence), item_filter.excluded.take(sparse)
        )
        alike = by_content(snapshot, items[sparse], depth, chosen)
        weights = ATTRIBUTE_WEIGHT * (1 - confidence[items[sparse], None] ** 2)
        by_users = Ranking(found.items[sparse], found.scores[sparse])
        both = best_of(by_users, Ranking(alike.items, alike.scores * weights), depth)
        found.items[sparse], found.scores[sparse] = both
    return found if most == 1 else _with_distinct_names(found, items, name_codes, n)


def _name_codes(snapshot: Snapshot) -> tuple[Array, int]:
    """A number for each item's name, and how many items have the commonest one."""
    names = snapshot.data.names

    def build() -> tuple[Array, int]:
        numbers = item_names(snapshot).rank("dense").to_numpy().astype(np.int64)
        return numbers, int(np.bincount(numbers).max())

    if names is None:
        return np.empty(0, np.int64), 1
    return snapshot.fit.cache.derived("name codes", names, build)


def _with_distinct_names(found: Ranking, sources: Array, names: Array, n: int) -> Ranking:
    """The first n of each row whose names are neither the source's nor an earlier item's."""
    places = np.full((len(sources), n), -1)
    codes = np.where(found.items >= 0, names[found.items], -1)
    for row, own in enumerate(names[sources].tolist()):
        first = {-1: -1, own: -1}  # each name's first place, after the padding and the source
        for place, code in enumerate(codes[row].tolist()):
            first.setdefault(code, place)
            if len(first) == n + 2:
                break
        places[row, : len(first) - 2] = [*first.values()][2:]
    kept, is_listed = (np.arange(len(sources))[:, None], places), places >= 0
    return Ranking(np.where(is_listed, found.items[kept], -1), found.scores[kept] * is_listed)
