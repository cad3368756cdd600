"""Kernel ridge regression of one sparse vector on a few others, by conjugate gradients."""

import numpy as np

from ripplerec.kernels.compiling import vector_kernel
from ripplerec.kernels.rows import Array

STEPS = 12


@vector_kernel
def solve_ridges(
    start: int, stop: int, indptr: Array, columns: Array, values: Array, width: int,
    support_ptr: Array, support: Array, ridge: float, weights: Array,
) -> None:  # fmt: skip
    """For each row of the support, solve (X Xᵀ + ridge · I) w = k, where X is its vectors.

    `weights` holds k on the way in, and w on the way out.
    """
    summed = np.zeros(width, np.float32)
    for row in range(start, stop):
        members = support[support_ptr[row] : support_ptr[row + 1]]
        solution = weights[support_ptr[row] : support_ptr[row + 1]]
        residual, direction, product = solution.copy(), solution.copy(), solution.copy()
        error = np.float32(0)
        for place in range(len(members)):
            error += residual[place] ** 2
            solution[place] = 0
        for _ in range(STEPS):
            if error < 1e-10:
                break
            for place, member in enumerate(members):
                for entry in range(np.uint64(indptr[member]), np.uint64(indptr[member + 1])):
                    summed[np.uint32(columns[entry])] += direction[place] * values[entry]
            curvature = np.float32(0)
            for place, member in enumerate(members):
                total = np.float32(ridge) * direction[place]
                for entry in range(np.uint64(indptr[member]), np.uint64(indptr[member + 1])):
                    total += summed[np.uint32(columns[entry])] * values[entry]
                product[place] = total
                curvature += total * direction[place]
            step, before, error = error / curvature, error, np.float32(0)
            for place, member in enumerate(members):
                solution[place] += step * direction[place]
                residual[place] -= step * product[place]
                error += residual[place] ** 2
                for entry in range(np.uint64(indptr[member]), np.uint64(indptr[member + 1])):
                    summed[np.uint32(columns[entry])] = 0
            for place in range(len(members)):
                direction[place] = residual[place] + error / before * direction[place]
