"""Ask the processor for rows before a loop needs them.

A history's rows lie all over a large matrix, and waiting for one takes longer than reading it.
"""

from ripplerec.kernels.compiling import inlined
from ripplerec.kernels.csr import Array
from ripplerec.kernels.intrinsics import prefetch

AHEAD = 4  # rows


@inlined
def prefetch_dense(table: Array, rows: Array, entry: int) -> None:
    """The row of the table that is named a little after `entry`."""
    coming = rows[min(entry + AHEAD, len(rows) - 1)]
    prefetch(table, coming * table.shape[1], (coming + 1) * table.shape[1])


@inlined
def usual_length(indptr: Array) -> int:
    """A length that covers most rows. A loop over each row's own would be mispredicted."""
    return int(3 * indptr[-1] // (2 * len(indptr)) + 32)


@inlined
def prefetch_sparse(
    indptr: Array, columns: Array, values: Array, length: int, rows: Array, entry: int
) -> None:
    """The row that is named a little after `entry`, and where a still later one starts."""
    later = rows[min(entry + 3 * AHEAD, len(rows) - 1)]
    prefetch(indptr, later, later + 1)
    first = indptr[rows[min(entry + AHEAD, len(rows) - 1)]]
    prefetch(columns, first, first + length)
    prefetch(values, first, first + length)
