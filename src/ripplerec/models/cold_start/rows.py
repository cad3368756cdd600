"""Replacing rows of a sparse matrix, as items arrive or change."""

import numpy as np

from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern


def with_rows(matrix: CSRMatrix, rows: Array, new: CSRMatrix, height: int) -> CSRMatrix:
    """The matrix, grown to `height`, with `rows` replaced by those of `new`."""
    before = len(matrix.indptr) - 1
    both = CSRMatrix.stack([matrix, CSRPattern.empty(1).weighted(), new])
    sources = np.minimum(np.arange(height), before)
    sources[rows] = before + 1 + np.arange(len(rows))
    return both.take(sources)
