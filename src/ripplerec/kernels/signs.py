"""The items nearest to one vector, by a scan of one bit for each dimension.

Two vectors at a small angle lie on the same side of the mean on most axes. Those bits are a 32nd
of the vectors' size, and need no training, so a process that searches once loses nothing by them.
"""

from typing import NamedTuple

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array

CHUNK = 16_384  # rows


class SignCodes(NamedTuple):
    mean: Array  # of the vectors
    codes: Array  # uint64, words × items

    @staticmethod
    def of(vectors: Array) -> "SignCodes":
        mean = vectors[:: len(vectors) // CHUNK + 1].mean(axis=0)
        chunks = np.split(vectors, range(CHUNK, len(vectors), CHUNK))
        return SignCodes(mean, np.hstack([_packed(chunk > mean).T for chunk in chunks]).copy())

    def shortlist(self, query: Array, n: int, is_allowed: Array) -> Array:
        """The n allowed items whose bits agree best with a query, in the order of their indices."""
        offset = query - self.mean
        # An axis counts once, twice or three times, by how far out the query lies on it.
        levels = np.abs(offset) > offset.std() * np.array([[0.3], [0.9], [1.5]])
        return _fewest_differences(
            self.codes, _packed(offset[None] > 0)[0], _packed(levels), is_allowed, n
        )


def _packed(bits: Array) -> Array:
    codes = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    codes[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1)
    return codes.view(np.uint64)


@kernel
def _fewest_differences(
    codes: Array, signs: Array, levels: Array, is_allowed: Array, n: int
) -> Array:
    n_items = codes.shape[1]
    distances = np.zeros(n_items, np.uint16)
    for word in range(len(codes)):
        line, sign = codes[word], signs[word]
        low, middle, high = levels[0, word], levels[1, word], levels[2, word]
        for item in range(n_items):
            bits = line[item] ^ sign
            distances[item] += _ones(bits & low) + _ones(bits & middle) + _ones(bits & high)
    counts = np.zeros(3 * 64 * len(codes) + 1, np.int64)
    for item in range(n_items):
        counts[distances[item]] += is_allowed[item]
    limit, room = 0, min(n, counts.sum())  # There is room for only some of those at the limit.
    found, count = np.empty(room, np.int32), 0
    while room > counts[limit]:
        room, limit = room - counts[limit], limit + 1
    for item in range(n_items):
        if distances[item] <= limit and is_allowed[item] and (distances[item] < limit or room):
            room -= distances[item] == limit
            found[count], count = item, count + 1
    return found


@inlined
def _ones(bits: np.uint64) -> np.uint64:
    """The number of set bits. LLVM knows this idiom, and emits one instruction for it."""
    bits = bits - (bits >> np.uint64(1) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + (bits >> np.uint64(2) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return bits * np.uint64(0x0101010101010101) >> np.uint64(56)
