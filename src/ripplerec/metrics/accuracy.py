"""How well lists match what users went on to like. Each metric gives one value for each user."""

import numpy as np

from ripplerec.kernels.csr import Array, CSRPattern


def hits(lists: Array, truth: CSRPattern) -> Array:
    """Which places of the rows × k lists hold one of the row's true items. Padding is -1."""
    rows = np.repeat(np.arange(len(lists)), lists.shape[1])
    return (truth.find(rows, lists.ravel()) >= 0).reshape(lists.shape)


def precision(found: Array, n_true: Array) -> Array:
    """Hits over places. A list that falls short still has k places."""
    return found.mean(axis=1)


def recall(found: Array, n_true: Array) -> Array:
    return found.sum(axis=1) / n_true


def ndcg(found: Array, n_true: Array) -> Array:
    """The discounted gain, over that of the best possible list."""
    gains = _discounts(found.shape[1])
    return found @ gains / np.cumsum(gains)[np.minimum(n_true, len(gains)) - 1]


def paper_ndcg(found: Array, n_true: Array) -> Array:
    """The LGCNHS paper's NDCG, whose best list has a hit in every place however few are true."""
    gains = _discounts(found.shape[1])
    return found @ gains / gains.sum()


def average_precision(found: Array, n_true: Array) -> Array:
    """The precision at each hit, summed and divided by all true items, as in trec_eval."""
    precisions = found.cumsum(axis=1) / np.arange(1, found.shape[1] + 1)
    return (precisions * found).sum(axis=1) / n_true


def reciprocal_rank(found: Array, n_true: Array) -> Array:
    return found.any(axis=1) / (found.argmax(axis=1) + 1)


def hit_rate(found: Array, n_true: Array) -> Array:
    return np.minimum(found.sum(axis=1), 1.0)


def f1(mean_precision: float, mean_recall: float) -> float:
    """Equation 13 of the LGCNHS paper: the harmonic mean of the two means over users."""
    total = mean_precision + mean_recall
    return 2 * mean_precision * mean_recall / total if total else 0.0


def _discounts(k: int) -> Array:
    return 1 / np.log2(np.arange(2, k + 2))


PER_USER = {
    "ndcg": ndcg,
    "recall": recall,
    "precision": precision,
    "map": average_precision,
    "mrr": reciprocal_rank,
    "hit_rate": hit_rate,
    "paper_ndcg": paper_ndcg,
}
