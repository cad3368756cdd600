"""How far a mean over users can be trusted. Each user is one observation."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtr, stdtrit  # scipy.stats takes half a second to import.

from ripplerec.kernels.csr import Array

CONFIDENCE = 0.95
SIGNIFICANCE = 1 - CONFIDENCE


def margin(values: Array) -> float:
    """Half the width of Student's confidence interval for the mean."""
    if len(values) < 2:
        return np.nan
    return float(stdtrit(len(values) - 1, 1 - SIGNIFICANCE / 2) * _standard_error(values))


def paired_p(first: Array, second: Array) -> float:
    """The two-sided p-value of the paired t-test."""
    gaps = first - second
    if len(gaps) < 2 or np.allclose(gaps, 0):
        return 1.0
    if np.allclose(gaps, gaps[0]):
        return 0.0
    return float(2 * stdtr(len(gaps) - 1, -abs(gaps.mean()) / _standard_error(gaps)))


def ratio_interval(first: Array, second: Array) -> tuple[float, float] | None:
    """Fieller's interval for the ratio of two paired means. None if the second might be zero.

    It holds each r for which the paired test cannot tell `first` from r times `second`.
    """
    if not second.mean() > margin(second):
        return None
    means, count = np.array([first.mean(), second.mean()]), len(first)
    spread = stdtrit(count - 1, 1 - SIGNIFICANCE / 2) ** 2 * np.cov(first, second) / count
    (c, b), (_, a) = np.outer(means, means) - spread
    root = max(b * b - a * c, 0) ** 0.5
    return float(max(b - root, 0) / a), float((b + root) / a)


def auc_margin(labels: Array, scores: Array, users: Array) -> float:
    """Half of DeLong's interval for the AUC, with each user's rows as one observation."""
    influence = np.zeros(len(labels))
    for label, sign in [(1, 1), (0, -1)]:
        own, others = scores[labels == label], np.sort(scores[labels != label])
        below = np.searchsorted(others, own) + np.searchsorted(others, own, "right")
        influence[labels == label] = sign * (below - below.mean()) / (2 * len(others) * len(own))
    by_user = np.bincount(np.unique(users, return_inverse=True)[1], influence)
    return margin(by_user * len(by_user))


def holm_p_values(best: str, values: Mapping[str, Array]) -> dict[str, float]:
    """Each other model's p-value against the best, with Holm's correction for their number."""
    raw = {name: paired_p(values[best], own) for name, own in values.items() if name != best}
    names = sorted(raw, key=raw.__getitem__)
    scaled = [raw[name] * (len(names) - place) for place, name in enumerate(names)]
    return dict(zip(names, np.minimum(np.maximum.accumulate(scaled), 1).tolist(), strict=True))


def _standard_error(values: Array) -> float:
    return values.std(ddof=1) / len(values) ** 0.5
