"""Products of two sparse matrices, fused with what is wanted from them.

With histories on the left and item neighbours on the right, these recommend, score and explain.
With the graph on both sides, they find the neighbours. The full product never exists.
"""

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.prefetching import prefetch_sparse, usual_length
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, write_positive


def product_top(
    left: CSRMatrix,
    right: CSRMatrix,
    n: int,
    item_filter: ItemFilter,
    less: float = 0.0,
    ordered: bool = True,
) -> Ranking:
    """The best n positive entries in each row of `left @ right - less`, for `less` >= 0.

    It is quicker if they need not be `ordered`.
    """
    ranking = Ranking.empty(len(left.indptr) - 1, n)
    filters = item_filter.boost, *item_filter.excluded
    in_blocks(
        lambda start, stop: _product_top(
            start, stop, *left, *right, less, ordered, *filters, *ranking
        ),
        len(ranking.items),
        _block_size(len(item_filter.boost)),
    )
    return ranking


def product_at(left: CSRMatrix, right: CSRMatrix, pairs: CSRPattern, n_columns: int) -> Array:
    """The entries of `left @ right` at the given columns of each row."""
    values = np.empty(len(pairs.indices), np.float32)
    in_blocks(
        lambda start, stop: _product_at(start, stop, *left, *right, *pairs, n_columns, values),
        pairs.n_rows,
        _block_size(n_columns),
    )
    return values


def product_terms(
    left: CSRMatrix, right: CSRMatrix, pairs: CSRPattern, n: int, n_columns: int
) -> Ranking:
    """For each entry of `product_at`, the n columns of `left` that added the most to it.

    A column may stand only once in each row of `pairs`.
    """
    terms = Ranking.empty(len(pairs.indices), n)
    in_blocks(
        lambda start, stop: _product_terms(start, stop, *left, *right, *pairs, n_columns, *terms),
        pairs.n_rows,
        _block_size(n_columns),
    )
    return terms


def _block_size(n_columns: int) -> int:
    """Each block zeroes its own scratch row, so a wider row needs longer blocks to pay for it."""
    return max(256, n_columns // 256)


@inlined
def insert_term(sources: Array, values: Array, pair: int, source: int, value: float) -> None:
    """Keep a pair's row of terms sorted, largest first, as one more arrives."""
    place = sources.shape[1]
    while place > 0 and (sources[pair, place - 1] < 0 or values[pair, place - 1] < value):
        place -= 1
        if place + 1 < sources.shape[1]:
            sources[pair, place + 1] = sources[pair, place]
            values[pair, place + 1] = values[pair, place]
    if place < sources.shape[1]:
        sources[pair, place], values[pair, place] = source, value


@kernel
def _product_top(
    start: int, stop: int,
    left_ptr: Array, middles: Array, weights: Array,
    right_ptr: Array, columns: Array, values: Array,
    less: float, ordered: bool, boost: Array, barred_ptr: Array, barred: Array,
    items: Array, scores: Array,
) -> None:  # fmt: skip
    width, length = len(boost), usual_length(right_ptr)
    sums, found = np.zeros(width, np.float32), np.empty(width, np.float32)
    touched, keys = np.empty(width + 1, np.uint32), np.empty(width + 1, np.int64)
    for row in range(start, stop):
        work = 0
        for entry in range(left_ptr[row], left_ptr[row + 1]):
            work += right_ptr[middles[entry] + 1] - right_ptr[middles[entry]]
        # A busy row is cheaper to sweep afterwards than to keep track of as it fills.
        sweep = work > width // 2
        n_touched = np.uint64(0)
        for entry in range(left_ptr[row], left_ptr[row + 1]):
            prefetch_sparse(right_ptr, columns, values, length, middles, entry)
            weight, middle = weights[entry], middles[entry]
            places = range(np.uint64(right_ptr[middle]), np.uint64(right_ptr[middle + 1]))
            if sweep:
                for place in places:
                    sums[np.uint32(columns[place])] += weight * values[place]
                continue
            for place in places:
                column = np.uint32(columns[place])
                before = sums[column]
                sums[column] = before + weight * values[place]
                touched[n_touched] = column
                n_touched += np.uint64(np.float32(before).view(np.int32) == 0)
        for entry in range(barred_ptr[row], barred_ptr[row + 1]):
            sums[barred[entry]] = 0
        if sweep:
            n_touched = np.uint64(width)
            for place in range(n_touched):
                found[place] = (sums[place] - np.float32(less)) * boost[place]
                sums[place], touched[place] = 0, place
        else:
            for place in range(n_touched):
                column = touched[place]
                found[place] = (sums[column] - np.float32(less)) * boost[column]
                sums[column] = 0
        write_positive(found, touched, n_touched, keys, ordered, items[row], scores[row])


@kernel
def _product_at(
    start: int, stop: int,
    left_ptr: Array, middles: Array, weights: Array,
    right_ptr: Array, columns: Array, values: Array,
    pair_ptr: Array, wanted: Array, width: int, out: Array,
) -> None:  # fmt: skip
    sums, length = np.zeros(width, np.float32), usual_length(right_ptr)
    for row in range(start, stop):
        if pair_ptr[row] == pair_ptr[row + 1]:
            continue
        # Only the wanted sums are read, so the others may hold what earlier rows left.
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            sums[wanted[pair]] = 0
        for entry in range(left_ptr[row], left_ptr[row + 1]):
            prefetch_sparse(right_ptr, columns, values, length, middles, entry)
            weight, middle = weights[entry], middles[entry]
            for place in range(np.uint64(right_ptr[middle]), np.uint64(right_ptr[middle + 1])):
                sums[np.uint32(columns[place])] += weight * values[place]
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            out[pair] = sums[wanted[pair]]


@kernel
def _product_terms(
    start: int, stop: int,
    left_ptr: Array, middles: Array, weights: Array,
    right_ptr: Array, columns: Array, values: Array,
    pair_ptr: Array, wanted: Array, width: int, sources: Array, terms: Array,
) -> None:  # fmt: skip
    pair_of = np.full(width, -1, np.int32)
    for row in range(start, stop):
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            pair_of[wanted[pair]] = pair
        for entry in range(left_ptr[row], left_ptr[row + 1]):
            weight, middle = weights[entry], middles[entry]
            for place in range(np.uint64(right_ptr[middle]), np.uint64(right_ptr[middle + 1])):
                pair = pair_of[np.uint32(columns[place])]
                if pair >= 0:
                    insert_term(sources, terms, pair, middle, weight * values[place])
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            pair_of[wanted[pair]] = -1
