"""Dot products of user and item vectors, fused with what is wanted from them.

Ranking multiplies one cache-sized tile at a time, longest item vectors first, and a row leaves as
soon as no shorter vector could enter its list. BLAS rounds differently for each shape of tile, so
it only nominates items: every score that comes back is from `dot`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ripplerec.kernels.compiling import kernel, vector_kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import insert_term
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import (
    CHUNK,
    ItemFilter,
    Ranking,
    boosted,
    pack,
    packed_score,
    trim,
    write_best,
)
from ripplerec.saved import saved

BLOCK_ROWS = 1024
TILE_CELLS = 2**19
ROUNDING = 1e-5  # more than BLAS and `dot` differ by, as a share of the two lengths' product


@saved("factors")
@dataclass(frozen=True, eq=False)
class Factors:
    """A vector for each item. `users` is always a float32 array with a vector for each row."""

    vectors: Array  # float32, items × dimensions

    def top(self, users: Array, n: int, item_filter: ItemFilter) -> Ranking:
        """The n allowed items with the largest products. A row of zeros gets none."""
        order, _, _, lengths = self._by_length
        boost = item_filter.boost[order]
        reach = lengths * boost
        ranking = Ranking.empty(len(users), n)

        def rank(start: int, stop: int) -> None:
            rows = slice(start, stop)
            part = Ranking(ranking.items[rows], ranking.scores[rows])
            self._rank(users[rows], boost, reach, item_filter.excluded.take(rows), part)

        if n and len(users):
            in_blocks(rank, len(users), BLOCK_ROWS)
        return ranking

    def at(self, users: Array, pairs: CSRPattern) -> Array:
        """The product of each row's vector with those of its listed items."""
        products = np.empty(len(pairs.indices), np.float32)
        in_blocks(
            lambda start, stop: _dots_at(start, stop, users, self.vectors, *pairs, products),
            pairs.n_rows,
        )
        return products

    def terms(self, weights: CSRMatrix, sources: Array, pairs: CSRPattern, n: int) -> Ranking:
        """For each entry of `at(weights @ sources, pairs)`, the n sources that added most."""
        terms = Ranking.empty(len(pairs.indices), n)
        vectors = sources, self.vectors
        in_blocks(
            lambda start, stop: _terms(start, stop, *weights, *vectors, *pairs, *terms),
            pairs.n_rows,
        )
        return terms

    @cached_property
    def _by_length(self) -> tuple[Array, Array, Array, Array]:
        """Items from the longest vector down, each item's place, and vectors and lengths so."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        order = np.argsort(-lengths).astype(np.int32)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return order, places, self.vectors[order], lengths[order]

    def _rank(
        self, users: Array, boost: Array, reach: Array, barred: CSRPattern, out: Ranking
    ) -> None:
        order, places, vectors, lengths = self._by_length
        n, width = out.items.shape[1], TILE_CELLS // max(len(users), 32)
        sizes = np.linalg.norm(users, axis=1)
        slack = sizes * (ROUNDING * lengths[0] * max(boost.max(), 1))
        keys = np.empty((len(users), 2 * n + CHUNK), np.int64)
        counts, floors = np.zeros(len(users), np.int64), np.full(len(users), -np.inf, np.float32)
        starts = np.arange(0, len(order), width)
        reach_from = np.maximum.accumulate(np.maximum.reduceat(reach, starts)[::-1])[::-1]
        barred_places = places[barred.indices]
        for start, longest in zip(starts.tolist(), reach_from, strict=True):
            rows = np.flatnonzero((sizes > 0) & (sizes * longest + slack >= floors))
            if not len(rows):
                break
            tile = slice(start, start + width)
            _gather(
                users[rows] @ vectors[tile].T, rows, start, users, vectors[tile], order[tile],
                boost[tile], barred.indptr, barred_places, slack, n, keys, counts, floors,
            )  # fmt: skip
        _write_all(keys, counts, *out)


@vector_kernel
def dot(left: Array, row: int, right: Array, column: int) -> Any:
    total = np.float32(0)
    for axis in range(np.uint64(left.shape[1])):
        total += left[np.uint64(row), axis] * right[np.uint64(column), axis]
    return total


@kernel
def _gather(
    tile: Array, rows: Array, offset: int, users: Array, vectors: Array, items: Array,
    boost: Array, barred_ptr: Array, barred: Array, slack: Array,
    n: int, keys: Array, counts: Array, floors: Array,
) -> None:  # fmt: skip
    """Add to each row's keys the tile's items that reach its floor, and raise the floor."""
    width, is_boosted = len(items), (boost != 1).any()
    for line, row in enumerate(rows):
        if is_boosted:
            for column in range(width):
                rough = boosted(tile[line, column], boost[column])
                tile[line, column] = rough if boost[column] > 0 else -np.inf
        for entry in range(barred_ptr[row], barred_ptr[row + 1]):
            if 0 <= barred[entry] - offset < width:
                tile[line, barred[entry] - offset] = -np.inf
        count, bar = counts[row], np.float32(floors[row] - slack[row])
        for start in range(0, width, CHUNK):
            first, last = np.uint64(start), np.uint64(min(start + CHUNK, width))
            above = np.int32(0)
            for place in range(first, last):
                above |= np.int32(tile[line, place] > bar)
            if not above:
                continue
            for place in range(first, last):
                if tile[line, place] > bar:
                    score = boosted(dot(users, row, vectors, place), boost[place])
                    keys[row, count] = pack(score, items[place])
                    count += 1
            if count >= 2 * n:
                floors[row], count = packed_score(trim(keys[row], count, n)), n
                bar = np.float32(floors[row] - slack[row])
        counts[row] = count


@kernel
def _write_all(keys: Array, counts: Array, items: Array, scores: Array) -> None:
    for row, count in enumerate(counts):
        write_best(keys[row], count, items[row], scores[row])


@kernel
def _dots_at(
    start: int, stop: int, users: Array, vectors: Array, indptr: Array, wanted: Array, out: Array
) -> None:
    for row in range(start, stop):
        for pair in range(indptr[row], indptr[row + 1]):
            out[pair] = dot(users, row, vectors, wanted[pair])


@kernel
def _terms(
    start: int, stop: int, indptr: Array, listed: Array, weights: Array,
    sources: Array, vectors: Array, pair_ptr: Array, wanted: Array, items: Array, terms: Array,
) -> None:  # fmt: skip
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            for pair in range(pair_ptr[row], pair_ptr[row + 1]):
                term = weights[entry] * dot(sources, listed[entry], vectors, wanted[pair])
                if items[pair, -1] < 0 or term > terms[pair, -1]:
                    insert_term(items, terms, pair, listed[entry], term)
