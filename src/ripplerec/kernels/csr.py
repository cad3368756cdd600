"""Ragged rows in CSR form, with the fixed dtypes that the kernels are compiled for.

These are bare tuples of arrays because SciPy's checks cost more than scoring one user.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ripplerec.saved import saved

Array: TypeAlias = NDArray[Any]
Selection: TypeAlias = Array | slice


def offsets(lengths: Array) -> Array:
    """The `indptr` of rows with these lengths."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=indptr[1:])
    return indptr


def locate(indptr: Array, rows: Selection) -> tuple[Array, Selection]:
    """The `indptr` of some rows, and where their entries lie."""
    if isinstance(rows, slice):
        bounds = indptr[rows.start : rows.stop + 1]
        return bounds - bounds[0], slice(bounds[0], bounds[-1])
    starts = indptr[rows]
    lengths = indptr[rows + 1] - starts
    taken = offsets(lengths)
    return taken, (starts - taken[:-1]).repeat(lengths) + np.arange(taken[-1])


@saved("csr.pattern")
class CSRPattern(NamedTuple):
    """A list of column indices for each row.

    Examples
    --------
    >>> import numpy as np
    >>> pairs = rr.CSRPattern.of(np.array([0, 1, 1]), np.array([7, 5, 2]), n_rows=2)
    >>> pairs.row(1).tolist()
    [2, 5]
    """

    indptr: Array  # int64
    indices: Array  # int32

    @staticmethod
    def empty(n_rows: int) -> "CSRPattern":
        return CSRPattern(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32))

    @staticmethod
    def of(rows: Array, columns: Array, n_rows: int) -> "CSRPattern":
        """The distinct columns of each row, in ascending order."""
        keys = np.sort(rows.astype(np.int64) << 32 | columns)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return CSRPattern(offsets(np.bincount(keys >> 32, minlength=n_rows)), keys.astype(np.int32))

    @staticmethod
    def from_padded(table: Array) -> "CSRPattern":
        """The entries of a 2-D array that are not the padding, -1."""
        items = table.astype(np.int32, copy=False).ravel()
        padded = CSRPattern(np.arange(len(table) + 1) * table.shape[1], items)
        return padded.keep(items >= 0)

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def owners(self) -> Array:
        """The row of each entry."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(self.lengths)

    def row(self, row: int) -> Array:
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def take(self, rows: Selection) -> "CSRPattern":
        indptr, places = locate(self.indptr, rows)
        return CSRPattern(indptr, self.indices[places])

    def keep(self, entries: Array) -> "CSRPattern":
        """The same rows, with only the entries where the mask is true."""
        places = entries.nonzero()[0]
        return CSRPattern(places.searchsorted(self.indptr), self.indices[places])

    def union(self, other: "CSRPattern") -> "CSRPattern":
        if not len(other.indices):
            return self
        owners = np.concatenate([self.owners, other.owners])
        return CSRPattern.of(owners, np.concatenate([self.indices, other.indices]), self.n_rows)

    def find(self, rows: Array, columns: Array) -> Array:
        """Where each (row, column) lies among the entries, or -1. Rows must be ascending."""
        keys = np.append(self.owners.astype(np.int64) << 32 | self.indices, np.iinfo(np.int64).max)
        wanted = rows.astype(np.int64) << 32 | columns
        places = np.searchsorted(keys, wanted)
        return np.where(keys[places] == wanted, places, -1)

    def weighted(self, values: Array | None = None) -> "CSRMatrix":
        """A matrix with these entries, each 1 unless `values` are given."""
        if values is None:
            values = np.ones(len(self.indices), np.float32)
        return CSRMatrix(self.indptr, self.indices, values.astype(np.float32, copy=False))


@saved("csr.matrix")
class CSRMatrix(NamedTuple):
    """A CSR matrix."""

    indptr: Array  # int64
    indices: Array  # int32
    values: Array  # float32

    @staticmethod
    def from_scipy(matrix: Any) -> "CSRMatrix":
        csr = matrix.tocsr()
        return CSRPattern(csr.indptr.astype(np.int64), csr.indices.astype(np.int32)).weighted(
            csr.data
        )

    @staticmethod
    def stack(blocks: Sequence["CSRMatrix"]) -> "CSRMatrix":
        return CSRMatrix(
            offsets(np.concatenate([block.rows.lengths for block in blocks])),
            np.concatenate([block.indices for block in blocks]),
            np.concatenate([block.values for block in blocks]),
        )

    @property
    def rows(self) -> CSRPattern:
        return CSRPattern(self.indptr, self.indices)

    def take(self, rows: Selection) -> "CSRMatrix":
        indptr, places = locate(self.indptr, rows)
        return CSRMatrix(indptr, self.indices[places], self.values[places])

    def keep(self, entries: Array) -> "CSRMatrix":
        return self.rows.keep(entries).weighted(self.values[entries])

    def to_scipy(self, n_columns: int) -> Any:
        from scipy.sparse import csr_array

        # SciPy copies the indices unless both arrays have one dtype.
        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        return csr_array((self.values, self.indices, indptr), (len(indptr) - 1, n_columns))

    def transposed(self, n_columns: int) -> "CSRMatrix":
        return CSRMatrix.from_scipy(self.to_scipy(n_columns).T)
