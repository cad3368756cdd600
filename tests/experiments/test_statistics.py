import math

import numpy as np
import pytest
from scipy import integrate, stats

from ripplerec.experiments import statistics
from ripplerec.experiments.comparison import judged
from ripplerec.experiments.statistics import has_sample_ratio_mismatch, lift_over

EVEN = {"a": 0.5, "b": 0.5}


def purchases(rng, n, mean):
    return rng.poisson(mean * rng.gamma(0.5, 2, n))


def test_the_ends_of_the_interval_are_where_the_mixture_test_rejects():
    rng = np.random.default_rng(0)
    control, variant = purchases(rng, 4000, 1), purchases(rng, 3000, 1.2)
    lift, *ends = lift_over(control, variant)
    assert lift == pytest.approx(variant.mean() / control.mean() - 1)
    noise = math.hypot(stats.sem(control), stats.sem(variant)) / np.mean(
        [control.mean(), variant.mean()]
    )
    for end in ends:
        z = stats.ttest_ind(variant, (1 + end) * control, equal_var=False).statistic
        mixture, _ = integrate.quad(
            lambda true, z=z: (
                stats.norm.pdf(z * noise, true, noise)
                * stats.norm.pdf(true, 0, statistics.LIKELY_LIFT)
            ),
            -1,
            1,
            points=[z * noise],
        )
        assert mixture / stats.norm.pdf(z * noise, 0, noise) == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize("true", [0, 0.3])
def test_daily_looks_seldom_lose_the_true_lift(true):
    rng, missed, looks = np.random.default_rng(1), 0, 0
    for _ in range(100):
        control, variant = purchases(rng, 3000, 1), purchases(rng, 3000, 1 + true)
        found = [lift_over(control[:n], variant[:n]) for n in range(100, 3001, 100)]
        found = [each for each in found if each.low is not None]
        missed += any(not each.low <= true <= each.high for each in found)
        looks += len(found)
    assert missed <= 5
    assert looks > 2800


@pytest.mark.parametrize(
    ("control", "variant", "verdict"),
    [
        ([], [], "too little data"),
        ([1] * 49, [5] * 49, "too little data"),
        ([0] * 500, [1] * 500, "too little data"),
        ([1] * 3 + [0] * 497, [1] * 9 + [0] * 491, "too little data"),
        ([1] * 100, [1] * 100, "no clear difference"),
        ([1] * 100, [2] * 100, "better"),
        ([1, 0] * 100, [0] * 200, "worse"),
        ([1, 0] * 100, [1, 0] * 99 + [500, 0], "too little data"),  # one wholesaler
        ([1, 0] * 300, [2, 0] * 200, "sample-ratio mismatch"),
    ],
)
def test_verdicts(control, variant, verdict):
    found = judged({"a": np.array(control), "b": np.array(variant)}, EVEN)["b"]
    assert found.verdict == verdict
    assert (found.lift.low is None) == (verdict == "too little data")


def test_more_variants_widen_each_interval():
    counts = dict(zip("abc", purchases(np.random.default_rng(2), (3, 900), 1), strict=True))
    two, three = (
        judged(counts, EVEN)["b"].lift,
        judged(counts, dict.fromkeys("abc", 1 / 3))["b"].lift,
    )
    assert three.low < two.low < two.high < three.high


def test_a_mismatch_is_judged_by_the_due_shares():
    assert has_sample_ratio_mismatch([50_000, 48_000], [0.5, 0.5])
    assert not has_sample_ratio_mismatch([9_020, 980], [0.9, 0.1])
    firsts = (np.random.default_rng(3).random((100, 3000)) < 0.9).cumsum(axis=1)
    looks = ((row[n - 1], n - row[n - 1]) for row in firsts for n in range(100, 3001, 100))
    assert not any(has_sample_ratio_mismatch(look, [0.9, 0.1]) for look in looks)
