import polars as pl

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop

SHOP = simulated_shop(150)


def test_an_item_that_one_person_bought_is_placed_by_its_attributes_not_by_their_other_goods():
    pets = SHOP.sales.filter(pl.col("Description").str.contains("dog")).drop_nulls()
    sale = pets.tail(1).with_columns(StockCode=pl.lit("N1"), Description=pl.lit("Tea cosy"))
    cosy = pl.DataFrame([{"StockCode": "N1", "name": "Tea cosy", "category": "Tea"}])
    items = pl.concat([SHOP.products, cosy], how="diagonal")
    rec = rr.fit(rr.read(pl.concat([SHOP.sales, sale]), items=items), "probs")
    auto, by_users = (rec.similar("N1", 5, by=by, columns="category") for by in ("auto", "users"))
    assert auto["category"].to_list() == ["Tea"] * 5 != by_users["category"].to_list()


def test_a_page_lists_each_name_once_and_not_its_own():
    variants = SHOP.products.with_columns(pl.col("name").str.replace(r"^\w+ ", ""))
    rec = rr.fit(rr.read(SHOP.sales, items=variants), "probs")
    pages = rec.similar(k=4).join(variants.select(source="StockCode", own="name"), "source")
    assert len(pages) == 4 * len(variants) == pages.n_unique(["source", "name"])
    assert (pages["name"] != pages["own"]).all()


def test_a_filter_moves_no_score():
    rec = rr.fit(rr.read(SHOP.sales, items=SHOP.products), "probs")
    whole = rec.similar("P013", 60, columns="price").filter(pl.col("price") < 15)
    assert rec.similar("P013", 5, where="price < 15")["item", "score"].equals(
        whole[:5, ["item", "score"]]
    )
