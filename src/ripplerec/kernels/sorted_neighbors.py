"""Nearest neighbours among sparse rows, by the sorted-neighbourhood method.

Rows are sorted so that alike ones lie together. Each column of a query then nominates only the
rows that have it and lie near the query, so a common column costs no more than a rare one.
"""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import NO_FLOOR, ItemFilter, Ranking, key_buffer, pack, trim, write_best

SORT_KEYS = 6


def sorted_rows(vectors: CSRMatrix, width: int) -> Array:
    """The rows in the order of their commonest column, then of their next commonest, and so on."""
    commonness = np.argsort(np.argsort(-np.bincount(vectors.indices, minlength=width), stable=True))
    owners = vectors.rows.owners
    columns = np.sort(owners.astype(np.int64) << 32 | commonness[vectors.indices]).astype(np.int32)
    places = np.arange(len(owners)) - vectors.indptr[owners]
    keys, is_key = np.full((SORT_KEYS, vectors.rows.n_rows), width, np.int32), places < SORT_KEYS
    keys[places[is_key], owners[is_key]] = columns[is_key]
    return np.lexsort(keys[::-1]).astype(np.int32)


def window_top(
    vectors: CSRMatrix, width: int, order: Array, queries: CSRMatrix, rows: Array,
    window: int, n: int, item_filter: ItemFilter,
) -> Ranking:  # fmt: skip
    """Each query's best n by dot product. It lies where its entry of `rows` does in `order`."""
    is_allowed = item_filter.boost[order] > 0
    allowed, places = order[is_allowed], np.empty(len(order), np.int32)
    places[order] = np.cumsum(is_allowed)
    table = vectors.take(allowed)
    holders, ranking = table.transposed(width).rows, Ranking.empty(len(rows), n)
    arguments = *queries, places.take(rows, mode="clip"), *table, allowed, *holders, window
    filters = item_filter.boost, *item_filter.excluded
    in_blocks(lambda a, b: _window_top(a, b, *arguments, *filters, *ranking), len(rows), 2048)
    return ranking


@kernel
def _window_top(
    start: int, stop: int, query_ptr: Array, columns: Array, weights: Array, places: Array,
    table_ptr: Array, table: Array, values: Array, allowed: Array,
    holder_ptr: Array, holders: Array, window: int,
    boost: Array, barred_ptr: Array, barred: Array, items: Array, scores: Array,
) -> None:  # fmt: skip
    n, query = items.shape[1], np.zeros(len(holder_ptr), np.float32)
    met_in, keys = np.full(len(allowed), -1, np.int32), key_buffer(n)
    for row in range(start, stop):
        own, count, floor = columns[query_ptr[row] : query_ptr[row + 1]], 0, NO_FLOOR
        for entry, column in enumerate(own):
            query[column] = weights[query_ptr[row] + entry]
        excluded = barred[barred_ptr[row] : barred_ptr[row + 1]]
        for column in own:
            line = holders[holder_ptr[column] : holder_ptr[column + 1]]
            first = max(
                min(np.searchsorted(line, places[row]) - window // 2, len(line) - window), 0
            )
            for place in line[first : first + window]:
                if met_in[place] == row:
                    continue
                met_in[place], total, item = row, np.float32(0), allowed[place]
                for entry in range(np.uint64(table_ptr[place]), np.uint64(table_ptr[place + 1])):
                    total += query[np.uint32(table[entry])] * values[entry]
                key = pack(total * boost[item], item)
                if key > floor and total > 0 and item not in excluded:
                    keys[count], count = key, count + 1
                    if count == len(keys):
                        floor, count = trim(keys, count, n), n
        for column in own:
            query[column] = 0
        write_best(keys, count, items[row], scores[row])
