"""Several weighted sums over each history at once, at given items.

`weights` has a row for each entry of the histories and a column for each way to weigh it. Results
have a row for each sum and a column for each pair. An item may stand twice in a row of pairs.

The `_terms` kernels take the sums apart again. Given how much each sum counts for each pair
(`slopes`), they add what each entry of the history gave to `terms[starts[pair] + entry's place]`.
"""

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel, vector_kernel
from ripplerec.kernels.csr import Array
from ripplerec.kernels.intrinsics import LANES, accumulate
from ripplerec.kernels.prefetching import prefetch_dense, prefetch_sparse, usual_length


@inlined
def _find_hits(columns: Array, first: int, last: int, slots: Array, hits: Array) -> np.uint64:
    """List the places whose column is wanted. A branch here would be mispredicted often."""
    n_hits = np.uint64(0)
    for place in range(np.uint64(first), np.uint64(last)):
        hits[n_hits] = place
        n_hits += np.uint64(slots[np.uint32(columns[place])] != 0)
    return n_hits


@kernel
def neighbor_sums(
    indptr: Array, sources: Array, weights: Array,
    link_ptr: Array, columns: Array, links: Array,
    pair_ptr: Array, wanted: Array, width: int,
) -> Array:  # fmt: skip
    """Sums of weight × link, then the length and the largest of the first sum's terms.

    There can be six sums at most, as they share a vector register with those two.
    """
    n_sums, length = weights.shape[1], usual_length(link_ptr)
    assert n_sums + 2 <= LANES
    out = np.empty((n_sums + 2, len(wanted)), np.float32)
    slots = np.zeros(width, np.uint32)  # 1 + the item's place among the row's pairs
    hits = np.empty(width + 1, np.uint64)
    ways = np.zeros(LANES, np.float32)
    for row in range(len(indptr) - 1):
        first, n_pairs = pair_ptr[row], pair_ptr[row + 1] - pair_ptr[row]
        sums = np.zeros((n_pairs + 1, LANES), np.float32)
        for place in range(n_pairs):
            slots[wanted[first + place]] = place + 1
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_sparse(link_ptr, columns, links, length, sources, entry)
            ways[0] = ways[1] = weights[entry, 0]
            for way in range(n_sums):
                ways[way + 2] = weights[entry, way]
            run = link_ptr[sources[entry]], link_ptr[sources[entry] + 1]
            for hit in range(_find_hits(columns, run[0], run[1], slots, hits)):
                accumulate(sums, slots[np.uint32(columns[hits[hit]])], ways, links[hits[hit]])
        for pair in range(first, first + n_pairs):
            slot = slots[wanted[pair]]
            for way in range(n_sums):
                out[way, pair] = sums[slot, way + 2]
            out[n_sums, pair], out[n_sums + 1, pair] = np.sqrt(sums[slot, 0]), sums[slot, 1]
        for pair in range(first, first + n_pairs):
            slots[wanted[pair]] = 0
    return out


@kernel
def neighbor_terms(
    indptr: Array, sources: Array, weights: Array,
    link_ptr: Array, columns: Array, links: Array,
    pair_ptr: Array, wanted: Array, width: int,
    sums: Array, slopes: Array, starts: Array, terms: Array,
) -> None:  # fmt: skip
    """Take `neighbor_sums` apart. Here a row's pairs must be distinct."""
    n_sums = weights.shape[1]
    slots = np.zeros(width, np.uint32)  # 1 + the pair
    hits = np.empty(width + 1, np.uint64)
    for row in range(len(indptr) - 1):
        for asked in range(pair_ptr[row], pair_ptr[row + 1]):
            slots[wanted[asked]] = asked + 1
        for entry in range(indptr[row], indptr[row + 1]):
            source = sources[entry]
            n_hits = _find_hits(columns, link_ptr[source], link_ptr[source + 1], slots, hits)
            for hit in range(n_hits):
                pair, link = np.int64(slots[columns[hits[hit]]]) - 1, links[hits[hit]]
                term, total = weights[entry, 0] * link, 0.0
                for way in range(n_sums):
                    total += slopes[way, pair] * weights[entry, way] * link
                if sums[n_sums, pair] > 0:
                    total += slopes[n_sums, pair] * term * term / sums[n_sums, pair]
                if term >= sums[n_sums + 1, pair]:
                    total += slopes[n_sums + 1, pair] * term
                terms[starts[pair] + entry - indptr[row]] += total
        for asked in range(pair_ptr[row], pair_ptr[row + 1]):
            slots[wanted[asked]] = 0


@vector_kernel
def factor_sums(
    indptr: Array, sources: Array, weights: Array,
    vectors: Array, bands: Array,
    pair_ptr: Array, wanted: Array,
) -> Array:  # fmt: skip
    """Dot products with the history's summed vectors, over the first `bands[b + 1]` dimensions.

    The result has a row for each way to weigh and each b. `bands` starts with 0.
    """
    n_ways, n_bands, size = weights.shape[1], len(bands) - 1, vectors.shape[1]
    out = np.empty((n_ways * n_bands, len(wanted)), np.float32)
    for row in range(len(indptr) - 1):
        profiles = np.zeros((n_ways, size), np.float32)
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_dense(vectors, sources, entry)
            source = np.uint32(sources[entry])
            for way in range(np.uint64(n_ways)):
                weight = weights[entry, way]
                for axis in range(np.uint64(size)):
                    profiles[way, axis] += weight * np.float32(vectors[source, axis])
        for pair in range(pair_ptr[row], pair_ptr[row + 1]):
            prefetch_dense(vectors, wanted, pair)
            item = np.uint32(wanted[pair])
            for way in range(n_ways):
                total = np.float32(0)
                for band in range(n_bands):
                    for axis in range(np.uint64(bands[band]), np.uint64(bands[band + 1])):
                        total += profiles[np.uint64(way), axis] * np.float32(vectors[item, axis])
                    out[way * n_bands + band, pair] = total
    return out


@vector_kernel
def factor_terms(
    indptr: Array, sources: Array, weights: Array,
    vectors: Array, bands: Array,
    pair_ptr: Array, wanted: Array, slopes: Array, starts: Array, terms: Array,
) -> None:  # fmt: skip
    """Take `factor_sums` apart."""
    n_ways, n_bands = weights.shape[1], len(bands) - 1
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            source = np.uint32(sources[entry])
            for pair in range(pair_ptr[row], pair_ptr[row + 1]):
                item, link, total = np.uint32(wanted[pair]), np.float32(0), np.float32(0)
                for band in range(n_bands):
                    for axis in range(np.uint64(bands[band]), np.uint64(bands[band + 1])):
                        link += np.float32(vectors[source, axis]) * np.float32(vectors[item, axis])
                    for way in range(n_ways):
                        total += slopes[way * n_bands + band, pair] * weights[entry, way] * link
                terms[starts[pair] + entry - indptr[row]] += total


@vector_kernel
def closeness_sums(
    indptr: Array, sources: Array, vectors: Array, size: int, units: Array,
    pair_ptr: Array, wanted: Array,
) -> Array:  # fmt: skip
    """Sums of the 4th, 12th and 36th powers of the cosines with the history, and the largest 4th.

    Only the first `size` dimensions count, and `units` holds 1 / each vector's length in them.
    """
    out = np.zeros((4, len(wanted)), np.float32)
    cosines = np.zeros((4, len(wanted)), np.float32)
    history = np.zeros((4, size), np.float32)
    for row in range(len(indptr) - 1):
        pairs = range(np.uint64(pair_ptr[row]), np.uint64(pair_ptr[row + 1]))
        # Four items of the history at a time share each read of a vector.
        for first in range(indptr[row], indptr[row + 1], 4):
            n_sources = min(4, indptr[row + 1] - first)
            for place in range(n_sources):
                source = np.uint32(sources[first + place])
                for axis in range(np.uint64(size)):
                    history[place, axis] = np.float32(vectors[source, axis]) * units[source]
            for pair in pairs:
                item = np.uint32(wanted[pair])
                a = b = c = d = np.float32(0)
                for axis in range(np.uint64(size)):
                    value = np.float32(vectors[item, axis])
                    a += history[0, axis] * value
                    b += history[1, axis] * value
                    c += history[2, axis] * value
                    d += history[3, axis] * value
                unit = units[item]
                cosines[0, pair], cosines[1, pair] = a * unit, b * unit
                cosines[2, pair], cosines[3, pair] = c * unit, d * unit
            for place in range(n_sources):
                for pair in pairs:
                    # The floor keeps the powers clear of denormal numbers, which are slow.
                    cosine = max(cosines[place, pair], np.float32(0.1))
                    fourth = (cosine * cosine) * (cosine * cosine)
                    twelfth = fourth * fourth * fourth
                    out[0, pair] += fourth
                    out[1, pair] += twelfth
                    out[2, pair] += twelfth * twelfth * twelfth
                    out[3, pair] = max(out[3, pair], fourth)
    return out
