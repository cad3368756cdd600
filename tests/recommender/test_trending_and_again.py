"""What is rising, and what is due."""

import random

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.recommender import trending

DAY, NOW = 86_400, 1_700_000_000


def sales(item, a_day, days, end=NOW):
    """By a different person each time."""
    ages = np.arange(int(a_day * days)) / a_day
    return [
        {"user": f"{item} {end} {n}", "item": item, "time": end - age * DAY}
        for n, age in enumerate(ages)
    ]


STEADY = [row for n, rate in enumerate([30, 10, 5, 3, 1, 1]) for row in sales(f"s{n}", rate, 90)]


def rising(shop):
    return shop.trending().filter(~pl.col("fallback"))["item"].to_list()


def test_a_rise_beats_a_best_seller_a_fluke_and_one_keen_buyer():
    spike = sales("spike", 1, 90, NOW - 1) + sales("spike", 15, 3)
    past = sales("past", 1, 90, NOW - 1) + sales("past", 30, 3, NOW - 30 * DAY)
    keen = [row | {"user": "bot"} for row in sales("keen", 500, 1)]
    shop = rr.fit(STEADY + spike + past + keen + sales("fluke", 2, 1), "popular")
    assert rising(shop) == ["spike"]
    found = shop.trending(3, explain=True)
    assert found["item", "reason"].rows() == [
        ("spike", "Trending"),
        ("s0", "Popular"),
        ("s1", "Popular"),
    ]


def test_a_busy_week_for_the_whole_shop_is_no_trend():
    rush = [
        row
        for n, rate in enumerate([30, 10, 5, 3, 1, 1])
        for row in sales(f"s{n}", 2 * rate, 7, NOW + 1)
    ]
    assert rising(rr.fit(STEADY + rush, "popular")) == []


def test_the_score_is_the_shrunk_ratio_to_the_expected_count():
    log = pl.DataFrame(STEADY + sales("s4", 15, 6, NOW - 1))
    half_life = trending.HALF_LIFE
    ages = (NOW - log["time"].to_numpy()) / half_life
    lately, usually, own = 0.5**ages, 0.5 ** (ages / trending.USUAL), log["item"].to_numpy() == "s4"
    expected = lately.sum() * usually[own].sum() / usually.sum()
    wanted = (lately[own].sum() + trending.PRIOR) / (expected + trending.PRIOR)
    assert rr.fit(log, "popular").trending(1)["score"][0] == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("time", [None, NOW + 60, NOW + 3000 * DAY])
def test_posted_events_count_at_once_however_they_are_batched(time):
    posted = [
        {"user": f"new {n % 30}", "item": ["s5", "unheard of"][n % 3 == 0]} for n in range(60)
    ]
    posted = [row | {"time": time} if time else row for row in posted]
    at_once, piecemeal = rr.fit(STEADY, "popular"), rr.fit(STEADY, "popular")
    at_once.update(posted, fresh=True)
    for start in range(0, 60, 20):
        piecemeal.trending()
        piecemeal.update(posted[start : start + 20], fresh=True)
    assert rising(at_once) == ["s5", "unheard of"]
    assert piecemeal.trending()["score"].to_list() == pytest.approx(
        at_once.trending()["score"].to_list()
    )


def test_without_times_only_posted_events_make_a_trend():
    shop = rr.fit(pl.DataFrame(STEADY).drop("time"), "popular")
    with pytest.warns(rr.RipplerecWarning, match="no times"):
        assert rising(shop) == []
        shop.update([{"user": f"new {n}", "item": "s5"} for n in range(9)])
        assert rising(shop) == ["s5"]


def bought(item, *days_ago, user="ann", type="purchase"):
    return [
        {"user": user, "item": item, "time": NOW - days * DAY, "type": type} for days in days_ago
    ]


def others():
    rng, rows = random.Random(0), []
    for n in range(40):
        start = rng.randrange(30)
        rows += bought("filters", start, start + 30, start + 60, user=f"u{n}")
        rows += bought("sofa", rng.randrange(90), user=f"u{n}")
    return rows + bought("sofa", 0, user="latest")


@pytest.fixture
def grocer():
    ann = [
        *bought("milk", 7, 14, 21, 28, 35),
        *bought("coffee", 2, 32, 62, 92),  # not for weeks yet
        *bought("tea", 60, 67, 74, 81, 88),  # long overdue
        *bought("filters", 30),  # once, but others come back for it
        *bought("sofa", 30, 30.01),  # one visit
        *bought("cake", 7, 14, 21, type="view"),
        *bought("milk", 0, type="view"),
        *bought("soap", 10, 20, 30),
        *bought("soap", 5, type="dislike"),
    ]
    return rr.fit(others() + ann, "probs")


def test_again_lists_only_what_is_due(grocer):
    due = grocer.again("ann")
    assert due["item"].to_list() == ["milk", "filters", "tea"]
    assert grocer.again("nobody").is_empty()
    assert grocer.again().filter(user="ann").equals(due)
    assert grocer.again("ann", exclude="milk", variety=0.3)["item"].to_list() == ["filters", "tea"]


@pytest.mark.parametrize(
    ("times", "days_ago", "is_listed"),
    [
        (1, 55, True),
        (1, 65, False),
        (2, 115, True),
        (2, 125, False),
        (9, 355, True),
        (9, 365, False),
    ],
)
def test_a_habit_of_few_purchases_is_given_up_sooner(times, days_ago, is_listed):
    monthly = bought("filters", *range(days_ago, days_ago + 30 * times, 30))
    due = rr.fit(others() + monthly, "popular").again("ann", explain=True)
    said = "once," if times == 1 else f"{times} times, last"
    assert due["reason"].to_list() == [f"Bought {said} {days_ago} days ago"] * is_listed


def test_buying_it_again_takes_it_off_the_list(grocer):
    grocer.update([{"user": "ann", "item": "milk"}], fresh=True)
    assert grocer.again("ann")["item"].to_list() == ["filters", "tea"]


def test_without_a_clock_again_goes_by_steps_or_by_counts():
    orders = {"milk": [1, 2, 3, 4, 5, 6], "rice": [2, 6], "sofa": [3]}
    log = pl.DataFrame(
        [("ann", item, step) for item, steps in orders.items() for step in steps]
        + [(f"u{n}", "sofa", 50) for n in range(30)],
        ["user", "item", "step"],
        orient="row",
    )
    assert rr.fit(rr.read(log, sequence_col="step"), "popular").again("ann")["item"].to_list() == [
        "milk"
    ]
    assert rr.fit(log.drop("step"), "popular").again("ann")["item"].to_list() == ["milk", "rice"]
