"""The default product page: likeness by users where there are enough, and else by attributes."""

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_top
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.scorer import within
from ripplerec.recommender.catalogue import item_names
from ripplerec.recommender.merging import best_of
from ripplerec.state.cooccurrence import Cooccurrence
from ripplerec.state.snapshot import Snapshot

# Added to each item's users. Two rare items may share a couple of very busy users by chance.
SHRINKAGE = 10
ATTRIBUTE_WEIGHT = 0.5  # for an item without users; it falls as they come
ENOUGH_USERS = 50  # From here on, attributes are not looked at.
HOLDERS = 2000  # the most liked items of each attribute value, so that the search is not quadratic
MOST_NAMESAKES = 8


def related(
    snapshot: Snapshot, together: Cooccurrence, query: Query, n: int, item_filter: ItemFilter
) -> Ranking:
    """Each item keeps the higher of its two likenesses, and a name is listed only once."""
    items, degrees = query.histories.likes.indices, snapshot.interactions.degrees
    namesakes, most = _namesakes(snapshot)
    depth = n if most == 1 else min((n + 1) * min(most, MOST_NAMESAKES), len(degrees))
    trust = snapshot.cache.get(
        "trust", lambda: np.sqrt(1 - SHRINKAGE / (degrees + 0.5 + SHRINKAGE))
    )
    found = together.top(items, depth, ItemFilter(item_filter.boost * trust, item_filter.excluded))
    found = Ranking(found.items, found.scores * trust[items, None])

    content = snapshot.content
    thin = np.flatnonzero((degrees[items] < ENOUGH_USERS) | (found.items[:, 0] < 0))
    if content is not None and len(thin):
        vectors, holders = content.vectors_of(items[thin]), _best_holders(snapshot, content)
        # Among items that look alike, those that somebody has chosen come first.
        chosen = ItemFilter(item_filter.boost * np.sqrt(trust), item_filter.excluded.take(thin))
        alike = product_top(vectors, holders, depth, within(chosen, content.n_items))
        weights = ATTRIBUTE_WEIGHT * (1 - trust[items[thin], None] ** 2)
        by_users = Ranking(found.items[thin], found.scores[thin])
        both = best_of(by_users, Ranking(alike.items, alike.scores * weights), depth)
        found.items[thin], found.scores[thin] = both
    return found if most == 1 else _without_namesakes(found, items, namesakes, n)


def _best_holders(snapshot: Snapshot, content: Content) -> CSRMatrix:
    def build() -> tuple[Content, CSRMatrix]:
        holders = content.holders
        values = holders.rows.owners
        order = np.lexsort((-snapshot.interactions.degrees[holders.indices], values))
        places = np.empty_like(order)
        places[order] = np.arange(len(order)) - holders.indptr[values]
        return content, holders.keep(places < HOLDERS)

    # The entry holds the content, so that no other object can take over its id.
    return snapshot.fit.cache.get("best holders", build, id(content))[1]


def _namesakes(snapshot: Snapshot) -> tuple[Array, int]:
    """A number for each item's name, and how many items have the commonest one."""
    names = snapshot.data.names

    def build() -> tuple[object, Array, int]:
        numbers = item_names(snapshot).rank("dense").to_numpy().astype(np.int64)
        return names, numbers, int(np.bincount(numbers).max())

    if names is None:
        return np.empty(0, np.int64), 1
    return snapshot.fit.cache.get("namesakes", build, id(names))[1:]


def _without_namesakes(found: Ranking, sources: Array, names: Array, n: int) -> Ranking:
    """The first n of each row whose names are neither the source's nor an earlier item's."""
    rows = CSRPattern.from_padded(found.items)
    keys = rows.owners.astype(np.int64) << 32 | names[rows.indices]
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    kept = found.to_sparse().keep(is_first & (names[rows.indices] != names[sources][rows.owners]))
    return listed_top(kept, n, np.ones(len(names), np.float32))
