"""Weighted sums of embeddings, and the sparse updates that train them."""

import numpy as np

from ripplerec.kernels.compiling import vector_kernel
from ripplerec.kernels.csr import Array


@vector_kernel
def pool(indptr: Array, items: Array, weights: Array, table: Array) -> Array:
    """Rows × ways × size: each row's embeddings, summed under each column of `weights`."""
    sums = np.zeros((len(indptr) - 1, weights.shape[1], table.shape[1]), np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            item = np.uint32(items[entry])
            for way in range(weights.shape[1]):
                weight = weights[entry, way]
                if weight != 0:
                    for axis in range(np.uint64(table.shape[1])):
                        sums[row, np.uint64(way), axis] += weight * table[item, axis]
    return sums


@vector_kernel
def unpool(indptr: Array, items: Array, weights: Array, errors: Array, gradient: Array) -> None:
    """Add the table's gradient, given that of `pool`'s result."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            item = np.uint32(items[entry])
            for way in range(weights.shape[1]):
                weight = weights[entry, way]
                if weight != 0:
                    for axis in range(np.uint64(gradient.shape[1])):
                        gradient[item, axis] += weight * errors[row, np.uint64(way), axis]


@vector_kernel
def adagrad(items: Array, table: Array, gradient: Array, squares: Array, rate: float) -> None:
    """Move these items' rows, with one Adagrad scale for each row, and clear their gradients."""
    size = table.shape[1]
    for item in items:
        square = np.float32(0)
        for axis in range(np.uint64(size)):
            square += gradient[item, axis] * gradient[item, axis]
        squares[item] += square / size
        step = np.float32(rate / np.sqrt(squares[item] + 1e-8))
        for axis in range(np.uint64(size)):
            table[item, axis] -= step * gradient[item, axis]
            gradient[item, axis] = 0
