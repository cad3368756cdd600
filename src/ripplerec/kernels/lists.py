"""From a ranked pool to a final list, and the graph paths that explain it."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array

TAKEN = np.float32(-np.inf)


@kernel
def pick_varied(
    start: int, stop: int, pool: Array, scores: Array, variety: float, n_items: int,
    alike_ptr: Array, alike: Array, similarity: Array,
    group_ptr: Array, groups: Array, caps: Array, picks: Array,
) -> None:  # fmt: skip
    """Fill each row of `picks` with places in its pool, by maximal marginal relevance.

    A candidate's gain is (1 - variety) × its score, scaled to 0..1 within the pool, less
    variety × its similarity to the nearest item picked. No group gets more picks than its cap.
    """
    width = pool.shape[1]
    # Items outside the pool share one spare place, which saves the inner loop a branch.
    place_of = np.full(n_items, width, np.int32)
    plain, gain = np.zeros(width + 1, np.float32), np.zeros(width + 1, np.float32)
    room, weight = caps.copy(), np.float32(variety)
    for row in range(start, stop):
        size = 0
        while size < width and pool[row, size] >= 0:
            place_of[pool[row, size]] = size
            size += 1
        lowest = scores[row, max(size - 1, 0)]
        scale = (1 - weight) / max(scores[row, 0] - lowest, np.float32(1e-30))
        for place in range(size):
            plain[place] = gain[place] = (scores[row, place] - lowest) * scale

        count = first = 0
        while count < picks.shape[1] and first < size:
            # Gain only falls, and the pool is sorted, so the search can stop early.
            best, place = first, first + 1
            while place < size and plain[place] > gain[best]:
                best = place if gain[place] > gain[best] else best
                place += 1
            item, gain[best] = pool[row, best], TAKEN
            while first < size and gain[first] == TAKEN:
                first += 1
            if len(caps):
                fits = True
                for entry in range(group_ptr[item], group_ptr[item + 1]):
                    fits &= room[groups[entry]] > 0
                if not fits:
                    continue
                for entry in range(group_ptr[item], group_ptr[item + 1]):
                    room[groups[entry]] -= 1
            picks[row, count] = best
            count += 1
            if item + 1 < len(alike_ptr):
                for near in range(np.uint64(alike_ptr[item]), np.uint64(alike_ptr[item + 1])):
                    other = np.uint32(place_of[np.uint32(alike[near])])
                    gain[other] = min(gain[other], plain[other] - weight * similarity[near])

        for place in range(size):
            place_of[pool[row, place]] = width
        for place in range(count if len(caps) else 0):
            item = pool[row, picks[row, place]]
            for entry in range(group_ptr[item], group_ptr[item + 1]):
                room[groups[entry]] += 1


@kernel
def connecting_edges(indptr: Array, neighbors: Array, sources: Array, targets: Array) -> Array:
    """For each pair, the source's edge to the target, or else to their rarest shared neighbour.

    Neighbours are ascending. -1 stands for no such edge.
    """
    edges = np.full(len(sources), -1, np.int64)
    for pair, (source, target) in enumerate(zip(sources, targets)):  # noqa: B905
        if min(source, target) < 0 or max(source, target) + 1 >= len(indptr):
            continue
        other, rarest = indptr[target], len(neighbors) + 1
        for edge in range(indptr[source], indptr[source + 1]):
            node = neighbors[edge]
            if node == target:
                edges[pair] = edge
                break
            while other < indptr[target + 1] and neighbors[other] < node:
                other += 1
            degree = indptr[node + 1] - indptr[node]
            if other < indptr[target + 1] and neighbors[other] == node and degree < rarest:
                edges[pair], rarest = edge, degree
    return edges
