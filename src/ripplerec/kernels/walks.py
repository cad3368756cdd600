"""Node2vec's second-order random walks, drawn by rejection so that no edge needs a table."""

import numpy as np

from ripplerec.kernels.compiling import inlined, kernel
from ripplerec.kernels.csr import Array, CSRMatrix


def random_walks(
    graph: CSRMatrix, starts: Array, length: int, p: float, q: float, seed: int
) -> Array:
    """A walk of `length` nodes from each int32 start, padded with -1 after a dead end.

    Having come from t, a walk takes an edge to x in proportion to the edge's weight times 1 / p
    if x is t, 1 if an edge leads from t to x, and 1 / q otherwise. Rows must be ascending.
    """
    totals = np.concatenate([[0], np.cumsum(graph.values, dtype=np.float64)])
    walks = np.full((len(starts), length), -1, np.int32)
    walks[:, 0] = starts
    _walk(graph.indptr, graph.indices, totals, 1 / p, 1 / q, np.uint64(seed), walks)
    return walks


@inlined
def next_uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state, and a number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(bits >> np.uint64(11)) * 2.0**-53


@inlined
def _last_at_most(values: Array, start: int, stop: int, limit: float) -> int:
    """The last place of an ascending stretch whose value is at most `limit`, or else `start`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (values[np.uint64(start + half)] <= limit)
        size -= half
    return start


@kernel
def _walk(
    indptr: Array, tails: Array, totals: Array,
    back: float, away: float, state: np.uint64, walks: Array,
) -> None:  # fmt: skip
    ceiling = max(back, 1.0, away)
    # All walks advance together, which lets the processor overlap their cache misses.
    for step in range(1, walks.shape[1]):
        for walk in range(len(walks)):
            here = walks[walk, step - 1]
            if here < 0 or indptr[here] == indptr[here + 1]:
                continue
            start, stop = indptr[here], indptr[here + 1]
            before = walks[walk, max(step - 2, 0)]
            while True:
                state, draw = next_uniform(state)
                mark = totals[start] + draw * (totals[stop] - totals[start])
                node = tails[_last_at_most(totals, start, stop, mark)]
                if step == 1 or stop - start == 1:
                    break
                state, draw = next_uniform(state)
                bar = draw * ceiling
                if node == before:
                    bias = back
                elif min(1.0, away) <= bar < max(1.0, away):
                    near = tails[_last_at_most(tails, indptr[before], indptr[before + 1], node)]
                    bias = 1.0 if near == node else away
                else:  # Both biases give the same answer, which saves the search.
                    bias = away
                if bar < bias:
                    break
            walks[walk, step] = node
