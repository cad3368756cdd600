"""Exploration: its propensities are true, it keeps to every rule, and it learns from clicks."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.kernels.thompson import chances_of_best

HISTORY = ["P031", "P042"]


def fitted():
    shop = simulated_shop(100)
    return rr.fit(rr.read(shop.sales, items=shop.products), rr.HybridS(mix=0.5))


@pytest.fixture(scope="module")
def shop():
    return fitted()


def alike(shop, n, **options):
    """The lists of n visitors with one history, who differ only in their draws."""
    return shop.recommend(histories={f"v{i}": HISTORY for i in range(n)}, seed=0, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_chances_are_those_of_drawing_from_each_posterior(seed):
    rng = np.random.default_rng(seed)
    means, deviations = rng.normal(0, 0.5, 12), rng.uniform(0.2, 0.9, 12)
    winners = rng.normal(means, deviations, (200_000, 12)).argmax(axis=1)
    seen = np.bincount(winners, minlength=12) / len(winners)
    assert chances_of_best(means, deviations) == pytest.approx(seen, abs=0.006)


@pytest.mark.parametrize("options", [{}, {"max_per": {"brand": 3}, "pin": "P200", "variety": 0.3}])
def test_propensities_match_the_observed_frequencies(shop, options):
    drawn = alike(shop, n := 4000, explore=0.3, **options).filter(rule="explore")
    for _, place in drawn.group_by("rank"):
        items = place.group_by("item", "propensity").len()
        assert items["item"].is_unique().all()
        common = items.filter(pl.col("propensity") * n >= 10)
        seen, due = common["len"].to_numpy(), n * common["propensity"].to_numpy().astype(float)
        assert len(common) > 1
        assert stats.chisquare([*seen, n + 9 - seen.sum()], [*due, n + 9 - due.sum()]).pvalue > 1e-3


def test_rules_and_caps_hold_in_every_draw(shop):
    rules = {"pin": "P200", "promote": {"category = 'Pets'": 0.2}, "max_per": {"brand": 3}}
    lists = alike(shop, 200, explore=1, columns=["brand", "category"], explain=True, **rules)
    assert len(lists) == lists.n_unique(["user", "item"]) == 2000
    assert lists.filter(rank=1)["item"].unique().to_list() == ["P200"]
    assert lists.group_by("user", "brand").len()["len"].max() == 3
    assert lists.group_by("user").agg((pl.col("category") == "Pets").sum())["category"].min() >= 2
    drawn = lists.filter(pl.col("propensity").is_not_null())
    assert len(drawn) == 1400
    assert drawn["rule", "reason"].unique().rows() == [("explore", "Something to try")]


def test_new_items_get_their_turn_unless_they_are_barred():
    shop = fitted()
    shop.update(items=[{"item": name} for name in ("new", "retired", "disliked", "excluded")])
    shop.retire("retired")
    lists = shop.recommend(explore=0.5, dislikes="disliked", exclude="excluded", users=range(300))
    assert {item for item in lists["item"] if item.islower()} == {"new"}


def test_short_lists_and_other_sources(shop):
    only = ["P001", "P002", "P003"]
    assert sorted(shop.recommend(history=HISTORY, only=only, explore=1)["item"]) == only
    assert shop.recommend("C001", where="price < 0", explore=0.5).is_empty()
    assert "P001" not in shop.similar("P001", k=100, explore=1)["item"]
    due = shop.again(k=100)["user", "item"].rows()
    assert {*shop.again(k=2, explore=0.5)["user", "item"].rows()} <= {*due}
    assert shop.trending(4, explore=0.25)["rule"].to_list() == [None, None, None, "explore"]


def test_a_seed_fixes_the_draws_however_the_users_are_batched(shop):
    everyone = shop.recommend(explore=0.3, seed=7, threads=2)
    assert shop.recommend("C050", explore=0.3, seed=7).equals(everyone.filter(user="C050"))
    assert not shop.recommend(explore=0.3, seed=8).equals(everyone)
    assert not shop.recommend(explore=0.3).equals(shop.recommend(explore=0.3))
    assert shop.recommend(explore=0, seed=7).equals(shop.recommend())


@pytest.mark.parametrize(
    "bad", [{"explore": 1.5}, {"explore": np.nan}, {"seed": -1}, {"seed": 0.5}]
)
def test_bad_options_are_named(shop, bad):
    with pytest.raises(rr.InputError, match=f"{next(iter(bad))} must be"):
        shop.recommend("C001", **bad)
