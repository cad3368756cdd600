"""Loops that tell whether two logs hold the same events."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array


@kernel
def pair_off(keys: Array, rows: Array, other_keys: Array, other_rows: Array) -> Array:
    """For each row, the place of its match on the other side, or -1. No row is matched twice.

    A row is the start and end of a time window, then further fields. Matching rows have equal
    keys, windows that overlap, and no fields that differ. NaN differs from nothing.
    Both sides are sorted by key, then start.
    """
    matches, taken = np.full(len(keys), -1, np.int64), np.zeros(len(other_keys), np.bool_)
    first = 0
    for row in range(len(keys)):
        key, start, end = keys[row], rows[row, 0], rows[row, 1]
        while first < len(other_keys) and (
            other_keys[first] < key
            or (other_keys[first] == key and (taken[first] or other_rows[first, 1] < start))
        ):
            first += 1
        for other in range(first, len(other_keys)):
            if other_keys[other] != key or other_rows[other, 0] > end:
                break
            differs = taken[other] or other_rows[other, 1] < start
            for field in range(2, rows.shape[1]):
                differs = differs or abs(rows[row, field] - other_rows[other, field]) > 0
            if not differs:
                matches[row], taken[other] = other, True
                break
    return matches


@kernel
def hash_texts(text: Array, lengths: Array) -> Array:
    """The 64-bit FNV-1a hash of each run of bytes, or 0 for an empty one.

    These are stored, and Polars' own hashes may change from one version to the next.
    """
    hashes, start = np.zeros(len(lengths), np.uint64), 0
    for run, length in enumerate(lengths):
        value = np.uint64(0xCBF29CE484222325)
        for byte in text[start : start + length]:
            value = (value ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[run] = value if length else np.uint64(0)
        start += length
    return hashes.view(np.int64)
