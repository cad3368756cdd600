"""Columns whose cells, and not their names, say what they are."""

import polars as pl
import pytest

import ripplerec as rr

ROWS = range(120)
LOG = pl.DataFrame({"user": [n % 11 for n in ROWS], "item": [f"i{n % 7}" for n in ROWS]})


def with_column(name, values):
    return LOG.with_columns(pl.Series(name, values))


@pytest.mark.parametrize("name", ["Transaction Type", "document_kind", "Status"])
@pytest.mark.parametrize("word", ["Return", "Refunded Order", "Cancelled Order"])
def test_a_column_that_tells_sales_from_returns_is_the_type(name, word):
    data = rr.read(with_column(name, [word if n >= 100 else "Sale" for n in ROWS]))
    assert data.events.liked.sum() == 100


def test_a_status_with_other_words_is_pointed_out():
    data = rr.read(with_column("status", ["cancelled" if n % 9 else "shipped" for n in ROWS]))
    assert data.events.liked.all() and "'cancelled'" in " ".join(data.summary)


@pytest.mark.parametrize(("name", "period"), [("Weight", 7), ("score", 11), ("score", 7)])
def test_a_fact_about_the_item_or_the_user_is_no_quantity_or_rating(name, period):
    data = rr.read(with_column(name, [n % period * 0.5 for n in ROWS]))
    assert data.events.liked.sum() == len(LOG)


def test_compact_times_to_the_minute():
    data = rr.read(with_column("time", [202401010900 + n % 60 for n in ROWS]))
    assert data.events.time.min() == 1_704_099_600


def test_the_orders_dates_outrank_one_stamp_on_all_lines():
    lines = LOG.select("item", order_id=pl.col("user"), created_at=pl.lit("2025-01-01"))
    days = [f"2024-03-{n + 1:02}" for n in range(11)]
    orders = pl.DataFrame({"order_id": range(11), "user": range(11), "created_at": days})
    assert len(set(rr.read(lines, orders=orders).events.time)) == 11


@pytest.mark.parametrize("words", [("Y", "N"), ("yes", "no"), ("TRUE", "FALSE")])
@pytest.mark.parametrize("where", ["ok = true", "ok <> false", "ok = '{}'", "NOT ok = false"])
def test_a_filter_takes_any_spelling_of_true(words, where):
    items = [{"item": f"i{n}", "ok": words[n > 1], "size": "big"} for n in range(7)]
    model = rr.fit(rr.read(LOG, items=items), "popular")
    assert {*model.recommend("new", where=where.format(words[0]))["item"]} == {"i0", "i1"}
    with pytest.raises(rr.InputError, match="'big' is neither true nor false"):
        model.recommend("new", where="size = true")
