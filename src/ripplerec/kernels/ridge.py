"""Kernel ridge regression of one sparse vector on a few others, by conjugate gradients."""

import numpy as np

from ripplerec.kernels.compiling import inlined, vector_kernel
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.prefetching import prefetch_sparse, usual_length
from ripplerec.kernels.threads import in_blocks

STEPS = 12  # at most


def ridge_weights(
    vectors: CSRMatrix,
    width: int,
    targets: Array,
    support: CSRPattern,
    ridge: float,
    tolerance: float = 1e-3,
) -> CSRMatrix:
    """For each target's vector x, solve (X Xᵀ + ridge · I) w = X x, where X is its support's.

    It stops once the residual has shrunk to `tolerance` times the first.
    """
    weights = support.weighted()
    targets = targets.astype(np.int32)  # Each dtype would compile the kernel again.
    longest = int(support.lengths.max(initial=0))

    def block(start: int, stop: int) -> None:
        scratch = np.zeros(width, np.float32), np.empty((3, longest), np.float32)
        _solve(start, stop, *vectors, *scratch, targets, *weights, ridge, tolerance)

    # Each block zeroes a row as wide as the vectors.
    in_blocks(block, len(targets), max(16, len(targets) // 256))
    return weights


@inlined
def _dot(indptr: Array, columns: Array, values: Array, row: int, dense: Array) -> np.float32:
    total = np.float32(0)
    for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        total += dense[np.uint32(columns[entry])] * values[entry]
    return total


@vector_kernel
def _solve(
    start: int, stop: int, indptr: Array, columns: Array, values: Array,
    summed: Array, scratch: Array, targets: Array,
    support_ptr: Array, support: Array, weights: Array, ridge: float, tolerance: float,
) -> None:  # fmt: skip
    residual, direction, product = scratch[0], scratch[1], scratch[2]
    length = usual_length(indptr)
    for row in range(start, stop):
        members = support[support_ptr[row] : support_ptr[row + 1]]
        solution = weights[support_ptr[row] : support_ptr[row + 1]]
        own = range(indptr[targets[row]], indptr[targets[row] + 1])
        for entry in own:
            summed[columns[entry]] = values[entry]
        error = np.float32(0)
        for place, member in enumerate(members):
            prefetch_sparse(indptr, columns, values, length, members, place)
            residual[place] = direction[place] = _dot(indptr, columns, values, member, summed)
            error += residual[place] * residual[place]
            solution[place] = 0
        for entry in own:
            summed[columns[entry]] = 0
        enough = error * tolerance * tolerance + 1e-10
        for _ in range(STEPS):
            if error < enough:
                break
            for place, member in enumerate(members):
                for entry in range(np.uint64(indptr[member]), np.uint64(indptr[member + 1])):
                    summed[np.uint32(columns[entry])] += direction[place] * values[entry]
            curvature = np.float32(0)
            for place, member in enumerate(members):
                total = _dot(indptr, columns, values, member, summed)
                product[place] = total + np.float32(ridge) * direction[place]
                curvature += product[place] * direction[place]
            step, before, error = error / curvature, error, np.float32(0)
            for place, member in enumerate(members):
                solution[place] += step * direction[place]
                residual[place] -= step * product[place]
                error += residual[place] * residual[place]
                for entry in range(np.uint64(indptr[member]), np.uint64(indptr[member + 1])):
                    summed[np.uint32(columns[entry])] = 0
            for place in range(len(members)):
                direction[place] = residual[place] + error / before * direction[place]
