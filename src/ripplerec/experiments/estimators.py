"""Off-policy estimators of a click rate: SNIPS and doubly robust, with 95% intervals."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.kernels.csr import Array

Z = NormalDist().inv_cdf(0.975)
FOLDS = 5
PRIOR_CLICKS = 5  # how strongly the click model pulls an item's or a rank's rate to the average


class Rate(NamedTuple):
    click_rate: float
    low: float
    high: float


def snips(clicks: Array, weights: Array, units: Array) -> Rate:
    """The weighted mean of the clicks. Rows with one number in `units` may be correlated."""
    rate = float(weights @ clicks / weights.sum())
    return _with_interval(rate, weights * (clicks - rate) / weights.sum(), weights, units)


def doubly_robust(
    clicks: Array, weights: Array, units: Array, of_shown: Array, of_policy: Array
) -> Rate:
    """The click model's rate for the policy, plus its weighted error on what was shown."""
    terms = of_policy + weights * (clicks - of_shown)
    rate = float(terms.mean())
    return _with_interval(rate, (terms - rate) / len(terms), weights, units)


def effective_size(weights: Array) -> float:
    """How many equally weighted rows would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights))


def predicted_clicks(log: pl.DataFrame, policy: pl.DataFrame) -> tuple[Array, Array]:
    """For each row, the chance of a click on the item shown, and on what the policy would show.

    The model is a rank's rate times an item's lift. It is cross-fitted, so that no row is
    predicted from its own unit's clicks. Both tables have `context` and a numbered `item`.
    """
    items, contexts, clicks = (log[name].to_numpy() for name in ("item", "context", "click"))
    ranks, folds = log["rank"].rank("dense").to_numpy(), log["unit"].to_numpy() % FOLDS
    chosen, chosen_in, chances = (policy[n].to_numpy() for n in ("item", "context", "probability"))
    n_items, (of_shown, of_policy) = max(items.max(), chosen.max()) + 1, np.zeros((2, len(log)))
    for fold in range(FOLDS):
        is_held, is_used = folds == fold, folds != fold
        average = clicks @ is_used / max(is_used.sum(), 1)
        by_rank = (average * _lifts(ranks, clicks * is_used, average * is_used))[ranks]
        lifts = _lifts(items, clicks * is_used, by_rank * is_used, n_items)
        of_shown[is_held] = (by_rank * lifts[items])[is_held]
        mean_lifts = np.bincount(chosen_in, chances * lifts[chosen])
        of_policy[is_held] = (by_rank * mean_lifts[contexts])[is_held]
    return of_shown, of_policy


def _lifts(groups: Array, clicks: Array, expected: Array, n: int = 0) -> Array:
    found, due = (np.bincount(groups, each, n) + PRIOR_CLICKS for each in (clicks, expected))
    return found / due


def _with_interval(rate: float, errors: Array, weights: Array, units: Array) -> Rate:
    """Wilson's interval, for the sample size that would have the variance of these error terms.

    A few heavy rows with no click look certain, so that size is at most the effective one.
    """
    rate, size = min(max(rate, 0), 1), effective_size(weights)
    if 0 < rate < 1 and (variance := float(np.square(np.bincount(units, errors)).sum())):
        size = min(size, rate * (1 - rate) / variance)
    centre = (rate + Z**2 / (2 * size)) / (1 + Z**2 / size)
    reach = Z * math.sqrt(rate * (1 - rate) / size + (Z / (2 * size)) ** 2) / (1 + Z**2 / size)
    return Rate(rate, max(centre - reach, 0), min(centre + reach, 1))
