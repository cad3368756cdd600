"""The inverse of a positive definite matrix, the same to the last bit at any thread count."""

from functools import partial

import numpy as np

from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array
from ripplerec.kernels.dense import product
from ripplerec.kernels.threads import each

BLOCK = 192
TILE = 4096  # columns of a block of rows, few enough to stay in the cache


@blas_threads(1)
def invert(matrix: Array) -> None:
    """Invert in place, or raise `LinAlgError`. LAPACK's result would depend on its threads.

    This is the sweep operator by blocks, on the lower triangle. It leaves minus the inverse.
    """
    starts = range(0, len(matrix), BLOCK)
    for start in starts:
        stop = start + BLOCK
        pivot = slice(start, stop)
        root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot].astype(np.float64)))
        root = root.astype(matrix.dtype)
        panel = product(np.vstack([matrix[pivot, :start].T, matrix[start:, pivot]]), root.T)
        longest_first = [row for row in reversed(starts) if row != start]
        each(partial(_subtract_outer, matrix, panel), longest_first)
        panel = product(panel, root)
        matrix[pivot, :start], matrix[stop:, pivot] = panel[:start].T, panel[stop:]
        matrix[pivot, pivot] = -root.T @ root
    for start in starts:
        stop = start + BLOCK
        matrix[start:stop, :stop] *= -1
        matrix[:start, start:stop] = matrix[start:stop, :start].T


def _subtract_outer(matrix: Array, panel: Array, row: int) -> None:
    """`matrix -= panel @ panel.T`, for one block of rows as far as the diagonal."""
    rows = slice(row, row + BLOCK)
    for column in range(0, rows.stop, TILE):
        columns = slice(column, min(column + TILE, rows.stop))
        matrix[rows, columns] -= panel[rows] @ panel[columns].T
