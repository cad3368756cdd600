"""A fit leaves fees and products that are gone out of lists, and says so."""

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop

SHOP = simulated_shop(300)
DAY, START = 86_400, 1_700_000_000


def listed(model):
    lists = model.recommend(k=1000, repeats=True)["item"], model.similar(k=50)["item"]
    return {item for items in lists for item in items}


def fit(log, onto=None, **options):
    return rr.fit(rr.read(log, **options), "probs", onto=onto)


@pytest.mark.parametrize(
    "form",
    [
        lambda sales: sales,
        lambda sales: sales.sample(fraction=1, shuffle=True, seed=0),
        lambda sales: sales.sort("InvoiceNo", "StockCode"),
        lambda sales: sales.drop("Quantity"),
        lambda sales: sales.reverse(),
    ],
    ids=["as is", "shuffled", "sorted", "no quantities", "reversed"],
)
def test_a_fee_is_known_by_its_behaviour_alone(form):
    sales = SHOP.sales.drop("Description").with_columns(
        pl.col("StockCode").replace("POST", "P100x")
    )
    model = fit(form(sales))
    assert {*sales["StockCode"]} - listed(model) == {"P100x"}
    assert "P100x" in " ".join(model.run.notes)


def test_a_best_seller_and_an_accessory_are_products():
    rng, sales = np.random.default_rng(0), SHOP.sales.filter(pl.col("StockCode") != "POST")
    staple = sales.sample(fraction=0.1, seed=0).with_columns(StockCode=pl.lit("milk"))
    hosts = sales.filter(pl.col("StockCode").is_in(["P070", "P152"]))
    accessory = hosts.with_columns(StockCode=pl.lit("battery"), Quantity=pl.lit(1, pl.Int64))
    log = pl.concat(
        [pl.concat([sales, staple])[rng.permutation(len(sales) + len(staple))], accessory]
    )
    assert fit(log.drop("Description")).info()["left_out"]["fees"] == 0


def test_a_manual_charge_is_known_by_credits_that_match_no_purchase():
    orders = SHOP.sales.drop_nulls().unique("CustomerID", maintain_order=True).head(80)
    manual = orders.with_columns(StockCode=pl.lit("X"), Quantity=np.tile([3, -1], 40))
    assert "X" not in listed(fit(pl.concat([manual, SHOP.sales])))


@pytest.mark.parametrize("keep", ["fees", "all", "POST"])
def test_one_flag_brings_a_fee_back(keep):
    assert "POST" in listed(fit(SHOP.sales, keep=keep))


def test_keep_refuses_a_word_that_it_does_not_know():
    with pytest.raises(rr.InputError, match=r"--keep takes fees.*'fess'"):
        fit(SHOP.sales, keep="fess")


def log_of(days_of, rate=1.0):
    """Random buyers for each item, on the days of its range."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{rng.integers(200)}", item, START + day * DAY + int(rng.integers(DAY)))
        for item, days in days_of.items()
        for day in days
        if rng.random() < rate
    ]
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row")


STEADY = {f"steady{number}": range(500) for number in range(30)}


def test_a_stale_product_leaves_until_it_sells_and_a_seasonal_one_returns_in_time(tmp_path):
    others = {"gone": range(200), "in season": range(135, 190), "off season": range(250, 300)}
    model = fit(log := log_of(STEADY | others, 0.5), tmp_path / "m")
    assert {*others} & listed(model) == {"in season"}
    assert "gone" in " ".join(model.run.notes)
    model.update([{"user": "u1", "item": "gone"}], fresh=True)
    assert "gone" in listed(model)
    assert {*others} <= listed(fit(log, keep="stale"))


def test_nothing_is_stale_where_old_items_come_back_or_the_shop_was_shut():
    rarities = {f"rare{number}": range(1500) for number in range(300)}
    assert fit(log_of(rarities, 0.003)).info()["left_out"]["stale"] == 0
    shut = log_of(dict.fromkeys(STEADY, range(300)) | {"first back": [*range(300), 499]})
    assert fit(shut).info()["left_out"]["stale"] == 0


def test_a_random_split_keeps_stale_items():
    split = rr.split(rr.read(log_of(STEADY | {"gone": range(200)}, 0.5)), method="random")
    assert "gone" in listed(rr.fit(split.train, "probs"))


@pytest.mark.parametrize("columns", [["StockCode"], ["StockCode", "brand"]], ids=len)
@pytest.mark.parametrize("route", ["fit", "save"])
def test_products_dropped_from_the_items_file_stay_out_until_they_are_back(
    tmp_path, route, columns
):
    def night(products, **options):
        data = rr.read(SHOP.sales, items=products, **options)
        if route == "fit":
            return rr.fit(data, "probs", onto=tmp_path / "m")
        (model := rr.fit(data, "probs")).save(tmp_path / "m")
        return model

    products = SHOP.products[columns].filter(pl.col("StockCode") != "P002")
    fewer = products.filter(pl.col("StockCode") != "P001")
    assert {"P001", "P002"} <= listed(night(products))  # No file ever had P002.
    for tonight in (fewer, fewer, None, fewer):
        model = night(tonight)
        assert {"P001", "P002"} & listed(model) == {"P002"}
    model.refit()
    assert "P001" not in listed(model)
    model.update(items=products.head(1))
    model.refit()
    assert "P001" in listed(model)
    assert "P001" in listed(night(products))
    assert "P001" in listed(night(fewer, keep="dropped"))
    with pytest.raises(rr.InputError, match="items file has 9 items"):
        night(products.head(9))


def test_a_charge_behind_another_is_found_too():
    sales, rng = SHOP.sales.drop("Description"), np.random.default_rng(0)
    orders = sales.unique("InvoiceNo", maintain_order=True)
    wrap = orders.filter(rng.random(len(orders)) < 0.1).with_columns(StockCode=pl.lit("WRAP"))
    postage = orders.with_columns(StockCode=pl.lit("POST"), Quantity=pl.lit(1, pl.Int64))
    log = pl.concat([sales.filter(pl.col("StockCode") != "POST"), wrap, postage])
    assert {*log["StockCode"]} - listed(fit(log)) == {"WRAP", "POST"}
