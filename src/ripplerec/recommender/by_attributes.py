"""The items most like others by their attributes, in a time that grows linearly with the items."""

from ripplerec.kernels.csr import Array
from ripplerec.kernels.products import product_top
from ripplerec.kernels.sorted_neighbors import sorted_rows, window_top
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.scorer import within
from ripplerec.state.snapshot import Snapshot

EXACT_WORK = 2**28  # shared values that a batch may count, to compare every pair that has one
WINDOW = 1000  # the candidates that each value nominates, beyond a list's length


def alike_by_attributes(
    snapshot: Snapshot, content: Content, items: Array, n: int, item_filter: ItemFilter
) -> Ranking:
    """The best n allowed items for each of these.

    Comparing all pairs in a category is quadratic, so a large batch compares only likely ones.
    Scores are exact either way.
    """
    vectors, item_filter = content.vectors_of(items), within(item_filter, content.n_items)
    indptr = content.holders.indptr
    if (indptr[vectors.indices + 1] - indptr[vectors.indices]).sum() <= EXACT_WORK:
        return product_top(vectors, content.holders, n, item_filter)
    table = content.vectors, content.width
    order = snapshot.fit.cache.derived("sorted items", content, lambda: sorted_rows(*table))
    return window_top(*table, order, vectors, items, WINDOW + n, n, item_filter)
