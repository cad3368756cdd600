"""Spread resource times a weight from factors, for only the items that the resource reaches."""

from typing import NamedTuple

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.factors import Factors, dot
from ripplerec.kernels.prefetching import prefetch_dense, prefetch_sparse, usual_length
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, write_positive

LARGEST_EXPONENT = 60  # leaves room in a float32 for the resource


class Allocation(NamedTuple):
    """The rows × items weights: each dot product, or its exponential."""

    users: Array
    items: Factors
    exponential: bool

    def at(self, pairs: CSRPattern) -> Array:
        return _weights(self.items.at(self.users, pairs), self.exponential)

    def top(self, left: CSRMatrix, right: CSRMatrix, n: int, item_filter: ItemFilter) -> Ranking:
        """The best n positive entries in each row of these weights times `left @ right`."""
        ranking = Ranking.empty(len(self.users), n)
        factors = self.users, self.items.vectors, self.exponential
        arguments = *left, *right, *factors, item_filter.boost, *item_filter.excluded, *ranking
        in_blocks(lambda start, stop: _top(start, stop, *arguments), len(self.users))
        return ranking


@inlined
def _weight(product: np.float32, exponential: bool) -> np.float32:
    return np.exp(min(product, np.float32(LARGEST_EXPONENT))) if exponential else product


@kernel
def _weights(products: Array, exponential: bool) -> Array:
    for pair, product in enumerate(products):
        products[pair] = _weight(product, exponential)
    return products


@kernel
def _top(
    start: int, stop: int,
    left_ptr: Array, middles: Array, shares: Array,
    right_ptr: Array, columns: Array, values: Array,
    users: Array, vectors: Array, exponential: bool,
    boost: Array, barred_ptr: Array, barred: Array, items: Array, scores: Array,
) -> None:  # fmt: skip
    width, length = len(boost), usual_length(right_ptr)
    resource, found = np.zeros(width, np.float32), np.empty(width, np.float32)
    reached, keys = np.empty(width + 1, np.uint32), np.empty(width + 1, np.int64)
    for row in range(start, stop):
        n_reached = np.uint64(0)
        for entry in range(left_ptr[row], left_ptr[row + 1]):
            prefetch_sparse(right_ptr, columns, values, length, middles, entry)
            share, middle = shares[entry], middles[entry]
            for place in range(np.uint64(right_ptr[middle]), np.uint64(right_ptr[middle + 1])):
                item = np.uint32(columns[place])
                before = resource[item]
                resource[item] = after = before + share * values[place]
                reached[n_reached] = item
                n_reached += np.uint64((before == 0) & (after != 0))
        for entry in range(barred_ptr[row], barred_ptr[row + 1]):
            resource[barred[entry]] = 0

        listed = reached[:n_reached]
        for entry, item in enumerate(listed):
            prefetch_dense(vectors, listed, entry)
            weight = _weight(dot(users, row, vectors, item), exponential)
            found[entry] = weight * resource[item] * boost[item]
            resource[item] = 0
        write_positive(found, reached, n_reached, keys, True, items[row], scores[row])
