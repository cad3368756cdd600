"""Skip-gram with negative sampling. One thread trains a space, so the seed decides the result."""

import numpy as np

from ripplerec.kernels.compiling import inlined, vector_kernel
from ripplerec.kernels.csr import Array
from ripplerec.kernels.walks import next_uniform

NEGATIVES = 5
NOISE_POWER = 0.75
NOISE_SLOTS_A_NODE = 8
SATURATED = 8.0
_SIGMOID = (1 / (1 + np.exp(-np.linspace(-SATURATED, SATURATED, 1025)))).astype(np.float32)


def noise_table(walks: Array) -> Array:
    """Nodes, each about as often as its visits to the power 3/4, to draw negatives from."""
    visits = np.bincount(walks[walks >= 0])
    totals = np.cumsum(visits**NOISE_POWER)
    marks = np.linspace(0, totals[-1], NOISE_SLOTS_A_NODE * len(visits), endpoint=False)
    return np.searchsorted(totals, marks, "right").astype(np.int32)


@inlined
def _sigmoid(x: float) -> np.float32:
    place = (min(max(x, -SATURATED), SATURATED) + SATURATED) * (512 / SATURATED) + 0.5
    return _SIGMOID[np.uint32(place)]


@vector_kernel
def skip_gram(
    walks: Array, window: int, noise: Array, first_rate: float, last_rate: float,
    state: np.uint64, vectors: Array, contexts: Array,
) -> None:  # fmt: skip
    """One pass of gradient descent over the walks, in place, as the rate falls evenly.

    Word2vec draws negatives for every (node, context) pair. Here a node draws them once for its
    whole window and weighs them by its size: the same loss in expectation, for a third of the work.
    """
    width = np.uint64(vectors.shape[1])
    others = np.empty(2 * window + NEGATIVES, np.uint32)
    steps = np.empty(len(others), np.float32)
    change = np.empty(width, np.float32)
    for row, walk in enumerate(walks):
        rate = np.float32(first_rate + (last_rate - first_rate) * row / len(walks))
        for place, node in enumerate(walk):
            if node < 0:
                break
            state, draw = next_uniform(state)
            reach, n_near = 1 + int(draw * window), 0
            for near in range(max(place - reach, 0), min(place + reach + 1, len(walk))):
                others[n_near] = walk[near]
                n_near += near != place and walk[near] >= 0
            for slot in range(n_near, n_near + NEGATIVES):
                state, draw = next_uniform(state)
                others[slot] = noise[np.uint32(draw * len(noise))]

            centre = np.uint32(node)
            for slot in range(n_near + NEGATIVES):
                other, product = others[slot], np.float32(0)
                for column in range(width):
                    product += vectors[centre, column] * contexts[other, column]
                belief = _sigmoid(float(product))
                steps[slot] = rate * (1 - belief if slot < n_near else -n_near * belief)
            change[:] = 0
            for slot in range(n_near + NEGATIVES):
                other, step = others[slot], steps[slot]
                for column in range(width):
                    change[column] += step * contexts[other, column]
                    contexts[other, column] += step * vectors[centre, column]
            for column in range(width):
                vectors[centre, column] += change[column]
