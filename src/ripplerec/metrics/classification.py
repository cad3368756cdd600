"""How well scores tell rows with label 1 from rows with label 0."""

import numpy as np

from ripplerec.kernels.csr import Array

THRESHOLD = 0.5


def auc(labels: Array, scores: Array) -> float:
    """The chance that a positive row outscores a negative one. A tie counts as half."""
    negatives, positives = np.sort(scores[labels == 0]), np.sort(scores[labels == 1])
    if not len(negatives) or not len(positives):
        return np.nan
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def accuracy(labels: Array, scores: Array, threshold: float = THRESHOLD) -> float:
    """Equation 24 of the NRH paper: the share of rows that fall on their side of the threshold."""
    return float(np.mean((scores >= threshold) == (labels == 1)))


def best_threshold(labels: Array, scores: Array) -> float:
    """The threshold with the best accuracy on these rows, midway between two of their scores."""
    values, groups = np.unique(scores.astype(np.float64), return_inverse=True)
    gains = np.cumsum(np.bincount(groups, np.where(labels == 1, -1, 1)))
    best = int(np.argmax(gains))
    return float(values[best : best + 2].mean())
