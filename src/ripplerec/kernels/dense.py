"""Products with a dense table, which come out the same at any thread count."""

import numpy as np

from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.prefetching import prefetch_dense
from ripplerec.kernels.products import insert_term
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import Ranking

TALL_BLOCK = 4096  # rows
GRAM_BLOCKS = 64  # at most, since each one's sum is kept


@blas_threads(1)
def product(tall: Array, small: Array, out: Array | None = None) -> Array:
    """`tall @ small`, in blocks of rows. `out` may be some of `tall`'s own columns."""
    if out is None:
        out = np.empty((len(tall), small.shape[1]), np.result_type(tall, small))
    in_blocks(lambda a, b: np.matmul(tall[a:b], small, out=out[a:b]), len(tall), TALL_BLOCK)
    return out


@blas_threads(1)
def gram(tall: Array) -> Array:
    """`tall.T @ tall` as float64, summed over blocks of rows."""
    block = max(TALL_BLOCK, len(tall) // GRAM_BLOCKS + 1)
    parts = in_blocks(lambda a, b: tall[a:b].T @ tall[a:b], len(tall), block)
    return np.add.reduce(parts, dtype=np.float64)


def sum_rows(left: CSRMatrix, table: Array) -> Array:
    """`left @ table` for a float32 table, without importing SciPy."""
    sums = np.empty((len(left.indptr) - 1, table.shape[1]), np.float32)
    in_blocks(lambda start, stop: _sum_rows(start, stop, *left, table, sums), len(sums), 1024)
    return sums


def table_terms(left: CSRMatrix, table: Array, pairs: CSRPattern, n: int) -> tuple[Array, Ranking]:
    """The entries of `left @ table` at `pairs`, and the n columns of `left` that added the most."""
    sums, terms = np.zeros(len(pairs.indices), np.float32), Ranking.empty(len(pairs.indices), n)
    in_blocks(
        lambda start, stop: _table_terms(start, stop, *left, table, *pairs, sums, *terms),
        pairs.n_rows,
    )
    return sums, terms


@kernel
def _sum_rows(
    start: int, stop: int, indptr: Array, middles: Array, weights: Array, table: Array, sums: Array
) -> None:
    size = table.shape[1]
    for row in range(np.uint64(start), np.uint64(stop)):
        for column in range(np.uint64(size)):
            sums[row, column] = 0
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_dense(table, middles, entry)
            weight, middle = weights[entry], np.uint32(middles[entry])
            for column in range(np.uint64(size)):
                sums[row, column] += weight * table[middle, column]


@kernel
def _table_terms(
    start: int, stop: int, indptr: Array, middles: Array, weights: Array, table: Array,
    pair_ptr: Array, wanted: Array, sums: Array, sources: Array, terms: Array,
) -> None:  # fmt: skip
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            for pair in range(pair_ptr[row], pair_ptr[row + 1]):
                term = weights[entry] * table[middles[entry], wanted[pair]]
                sums[pair] += term
                insert_term(sources, terms, pair, middles[entry], term)
