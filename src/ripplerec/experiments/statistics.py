"""Tests for an experiment that stay valid however often someone looks at them.

An ordinary 95% interval, checked every day, excludes the truth sooner or later. These rest on
mixture likelihood ratios, which by Ville's inequality ever reach 1/α with a chance of at most α.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array

ALPHA = 0.05
MISMATCH_ALPHA = 0.001
LIKELY_LIFT = 0.2  # the mixture's standard deviation. It affects the power, and not the validity.
MIN_USERS = 50  # in each variant, for its mean to be near normal
SPLIT_PRIOR = 100  # the prior's weight in users: mismatches of a few percent are found soonest


class Lift(NamedTuple):
    """0.1 is 10% more than the control. With too little data, there is no interval."""

    lift: float | None
    low: float | None = None
    high: float | None = None


def lift_over(control: Array, variant: Array, comparisons: int = 1) -> Lift:
    """Compare the users' purchases, given as a count for each user.

    The interval is Fieller's for a ratio of means, with the critical value of the normal mixture
    sequential test in place of 1.96. All `comparisons` with the control share the chance of error.
    """
    if not len(variant) or not control.any():
        return Lift(None)
    base, mean = float(control.mean()), float(variant.mean())
    lift = mean / base - 1
    if min(len(control), len(variant)) < MIN_USERS:
        return Lift(lift)
    base_variance, variance = _variance_of_mean(control), _variance_of_mean(variant)
    noise = (base_variance + variance) / ((base + mean) / 2) ** 2
    z2 = _squared_critical_value(noise, ALPHA / comparisons)
    # The ratios r for which (mean − r base)² ≤ z² (variance + r² base_variance).
    a, b, c = base**2 - z2 * base_variance, base * mean, mean**2 - z2 * variance
    if a <= 0:  # The control's own mean cannot yet be told from 0, so no ratio is too high.
        return Lift(lift)
    root = math.sqrt(b * b - a * c)
    return Lift(lift, max((b - root) / a, 0) - 1, (b + root) / a - 1)


def has_sample_ratio_mismatch(users: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether the variants' numbers of users are too far from their due shares to be chance.

    The statistic is the Bayes factor of a Dirichlet prior around those shares against them exactly.
    """
    evidence = math.lgamma(SPLIT_PRIOR) - math.lgamma(SPLIT_PRIOR + sum(users))
    for count, share in zip(users, shares, strict=True):
        prior = SPLIT_PRIOR * share
        evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return evidence > -math.log(MISMATCH_ALPHA)


def _variance_of_mean(counts: Array) -> float:
    """Where all users agree so far, the next may not. So one purchase's worth of doubt is added."""
    return (float(np.var(counts, ddof=1)) + 1 / len(counts)) / len(counts)


def _squared_critical_value(noise: float, alpha: float) -> float:
    """The z² at which the mixture's likelihood ratio is 1/α, for a lift of variance `noise`."""
    ratio = noise / LIKELY_LIFT**2
    return (1 + ratio) * (math.log1p(1 / ratio) - 2 * math.log(alpha))
