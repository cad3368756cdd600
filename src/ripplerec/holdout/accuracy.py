"""How well lists match what users went on to like. Each measure gives one value for each user."""

import numpy as np

from ripplerec.kernels.rows import Array, Rows


def hits(lists: Array, truth: Rows) -> Array:
    """Which places of the rows × k lists hold one of the row's true items. Padding is -1."""
    rows = np.repeat(np.arange(len(lists)), lists.shape[1])
    return (truth.find(rows, lists.ravel()) >= 0).reshape(lists.shape)


def recall(found: Array, n_true: Array) -> Array:
    return found.sum(axis=1) / n_true


def ndcg(found: Array, n_true: Array) -> Array:
    """The discounted gain, over that of the best possible list."""
    gains = 1 / np.log2(np.arange(2, found.shape[1] + 2))
    return found @ gains / np.cumsum(gains)[np.minimum(n_true, len(gains)) - 1]
