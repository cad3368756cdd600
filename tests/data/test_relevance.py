import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.features import Features
from ripplerec.data.graph import Graph
from ripplerec.data.simulated import simulated_shop

SHOP = simulated_shop(150)


def with_noise(seed=0):
    rng, n = np.random.default_rng(seed), len(SHOP.products)
    return SHOP.products.with_columns(
        on_hand=rng.random(n) < 0.8, markup=rng.random(n), bin=rng.choice([*"abcdefgh"], n)
    )


@pytest.mark.parametrize("seed", range(5))
def test_tastes_are_kept_by_strength_and_random_columns_are_not(seed):
    weights = Features.of_items(rr.read(SHOP.sales, items=with_noise(seed))).weights
    assert weights["category"] > weights["brand"] > 0
    assert not {"on_hand", "markup", "bin"} & weights.keys()


def test_sales_figures_are_no_taste():
    sold = SHOP.sales.group_by("StockCode").len("sold")
    assert "sold" not in Features.of_items(rr.read(SHOP.sales, items=sold)).encoders


@pytest.mark.parametrize("model", ["blend", "probs"])
def test_columns_for_filtering_change_no_list_and_the_fit_names_them(model):
    sales = SHOP.sales.filter(~pl.col("StockCode").str.ends_with("7"))
    plain, noisy = (rr.fit(rr.read(sales, items=t), model) for t in (SHOP.products, with_noise()))
    assert plain.recommend(k=30).equals(noisy.recommend(k=30))
    assert plain.similar(by="attributes").equals(noisy.similar(by="attributes"))
    assert noisy.recommend("C001", where="on_hand", columns="on_hand")["on_hand"].all()
    assert any("only for filtering" in note and "'markup'" in note for note in noisy.run.notes)
    assert "markup" not in Graph.of(noisy.data).relation_names


def test_a_named_feature_is_kept_untested():
    def kept(features):
        return {
            *Features.of_items(rr.read(SHOP.sales, items=with_noise(), features=features)).encoders
        }

    assert kept("Markup") == kept(()) | {"markup"}
    assert kept("all") == {*with_noise().columns[1:]}
    with pytest.raises(rr.InputError, match="Did you mean 'markup'"):
        kept("markups")


def test_a_log_too_small_to_judge_by_keeps_every_column():
    features = Features.of_items(rr.read(SHOP.sales.head(30), items=with_noise()))
    assert {*features.encoders} == {*with_noise().columns[1:]}


def test_names_in_the_log_describe_items_that_come_at_the_fit_or_later():
    rec = rr.fit(rr.read(SHOP.sales), "probs")
    rec.update([{"CustomerID": "new", "StockCode": "N1", "Description": "Long dog lead"}])
    for _ in range(2):
        assert rec.similar("N1", 3)["name"].str.contains("dog").all()
        rec.refit()
