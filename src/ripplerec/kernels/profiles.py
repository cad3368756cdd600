"""How well items' attributes match those of a history."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array


@kernel
def profile_matches(
    like_ptr: Array, likes: Array, vector_ptr: Array, traits: Array, values: Array, width: int,
    items: Array,
) -> Array:  # fmt: skip
    """The dot product of each of a row's `items` with the sum of its likes. NaN with no vector."""
    profile, matches = np.zeros(width, np.float32), np.full(items.shape, np.nan, np.float32)
    n_described = len(vector_ptr) - 1
    for row in range(len(items)):
        liked = likes[like_ptr[row] : like_ptr[row + 1]]
        liked = liked[liked < n_described]
        for item in liked:
            for entry in range(vector_ptr[item], vector_ptr[item + 1]):
                profile[traits[entry]] += values[entry]
        for place, item in enumerate(items[row]):
            if 0 <= item < n_described and vector_ptr[item] < vector_ptr[item + 1]:
                matches[row, place] = 0
                for entry in range(vector_ptr[item], vector_ptr[item + 1]):
                    matches[row, place] += profile[traits[entry]] * values[entry]
        for item in liked:
            for entry in range(vector_ptr[item], vector_ptr[item + 1]):
                profile[traits[entry]] = 0
    return matches
