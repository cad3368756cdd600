"""Joining and matching short rows of items, in any order, without sorting them."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array, CSRPattern


def merged(first: CSRPattern, second: CSRPattern, n_items: int) -> tuple[CSRPattern, Array]:
    """Each row of `first`, then what that row of `second` adds. Also where the second's went."""
    indptr, places = np.zeros(len(first.indptr), np.int64), np.empty(len(second.indices), np.int64)
    items = np.empty(len(first.indices) + len(places), np.int32)
    _merge(*first, *second, np.zeros(n_items, np.int32), indptr, items, places)
    return CSRPattern(indptr, items[: indptr[-1]]), places


def found_in(rows: CSRPattern, pairs: CSRPattern, n_items: int) -> Array:
    """Where each pair lies among the entries of `rows`, or -1."""
    places = np.empty(len(pairs.indices), np.int64)
    _find(*rows, *pairs, np.zeros(n_items, np.int32), places)
    return places


# In both loops, `slots` holds 1 + each item's latest place. That of an earlier row is too low.


@kernel
def _merge(
    first_ptr: Array, first: Array, second_ptr: Array, second: Array,
    slots: Array, indptr: Array, items: Array, places: Array,
) -> None:  # fmt: skip
    count = 0
    for row in range(len(indptr) - 1):
        for entry in range(first_ptr[row], first_ptr[row + 1]):
            items[count] = first[entry]
            slots[first[entry]] = count = count + 1
        for entry in range(second_ptr[row], second_ptr[row + 1]):
            items[count] = item = second[entry]
            is_new = slots[item] <= indptr[row]
            count += is_new
            slots[item] = count if is_new else slots[item]
            places[entry] = slots[item] - 1
        indptr[row + 1] = count


@kernel
def _find(
    indptr: Array, items: Array, pair_ptr: Array, wanted: Array, slots: Array, places: Array
) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            slots[items[entry]] = entry + 1
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            slot = slots[wanted[pair]]
            places[pair] = slot - 1 if slot > indptr[row] else -1
