"""Attribute tables: their key, types, kinds and features."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.attributes import infer_kind, item_kinds, tokens
from ripplerec.data.features import Features
from ripplerec.io.reading import read_attributes

LOG = {"user": [1, 1, 2], "item": [1, 2, 3]}
PRODUCTS = """item,title,price,zip,tags,brand_id,added,in stock,page
1,Red tea mug,"$1,200.50",01234,"home, kitchen",7,31/01/2024,true,https://a
2,Blue tea pot,$3.00,98765,kitchen,7,01/02/2024,FALSE,https://b
3,Red rug,n/a,,"home, floor",9,,,https://c
4,Mat,$8.00,01234,"floor, home",9,03/02/2024,true,https://d
Total,,1211.5,,,,,,
"""


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "products.csv"
    path.write_text(PRODUCTS)
    return path


def test_columns_get_natural_types_and_kinds(products):
    data = rr.read(LOG, items=products)
    assert data.items.ids.to_list() == [1, 2, 3, 4]
    assert data.item_attributes.row(0)[1:7] == (
        *(1200.5, "01234", "home, kitchen"),
        *(7, date(2024, 1, 31), True),
    )
    assert item_kinds(data) == {
        "title": "text",
        "price": "number",
        "zip": "category",
        "tags": "multi:,",
        "brand_id": "category",
        "added": "number",
        "in stock": "category",
    }
    assert "'tags' (multi)" in " ".join(data.summary)


def test_kinds_can_be_overridden(products):
    data = rr.read(LOG, items=products, attribute_types={"Zip": "number", "title": "ignore"})
    assert data.item_attributes["zip"].to_list() == [1234, 98765, None, 1234]
    assert "title" not in Features.of_items(data).encoders
    assert data.names[0] == "Red tea mug"


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ({"size": [7, 8, 9], "ref": [3, 2, 1]}, "ref"),
        ({"ref": [3, 2, 1], "rank": [1, 2, 3]}, "ref"),
        ({"Unnamed: 0": [1, 2, 3], "item_id": [3, 2, 1]}, "item_id"),
        ({"stock": [1, 2, 3], "sku": [3, 2, 50]}, "sku"),
    ],
)
def test_the_key_is_the_column_that_matches(table, key):
    assert rr.read(LOG, items=table).item_attributes.columns == [c for c in table if c != key]


def test_the_rows_of_a_repeated_id_are_gathered_and_counted():
    data = rr.read(LOG, items={"item": [1, 1, 2], "colour": ["red", "blue", "green"]})
    assert data.item_attributes["colour"].to_list() == ["red|blue", "green", None]
    assert "Gathered 1 row" in " ".join(data.summary)


def test_words_among_the_data_are_not_taken_for_a_header(tmp_path):
    (tmp_path / "items.csv").write_text("sku,form,shelf\nx,book,video\n1,book,top\n")
    data = rr.read(LOG, items=tmp_path / "items.csv")
    assert data.item_attributes.columns == ["form", "shelf"]


def test_later_items_take_the_same_types_and_features(products):
    data = rr.read(LOG, items=products)
    row = {"SKU": "new", "Title": "Red pot", "price": 3, "zip": 98765, "added": "1 Feb 2024"}
    later = read_attributes([row], data.items, data.options, data.item_attributes)
    assert later.table.rows() == [("Red pot", 3.0, "98765", date(2024, 2, 1))]
    assert (later.ids.to_list(), later.names.to_list()) == (["new"], ["Red pot"])
    features = Features.of_items(data)
    found = [features.labels[index] for index in features.encode(later.table).indices]
    assert found[:3] == [("title", "red"), ("price", "about 3"), ("zip", "98765")]


def test_a_later_fraction_widens_a_column_of_whole_numbers():
    data = rr.read(LOG, items={"item": [1, 2], "price": [3, 4]})
    for price in (5, 5.5):
        row = [{"item": 9, "price": str(price)}]
        later = read_attributes(row, data.items, data.options, data.item_attributes)
        assert repr(later.table["price"][0]) == repr(price)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["Action|Comedy", "Drama"], "multi"),
        (["Paris, France", "Lima, Peru", "Oslo, Norway"], "category"),
        (["AC/DC", "Queen", "Abba", "Queen"], "category"),
        (["A warm, soft rug for the hall", "A tall mug, in red, for tea"], "text"),
        ([None, None], "ignore"),
    ],
)
def test_a_kind_is_inferred_from_the_cells(cells, kind):
    assert infer_kind(pl.Series("x", cells, pl.String)) == kind


def test_tokens_split_cells_and_skip_gaps():
    pairs = tokens(pl.Series(["a | b|a", None, "", "b"]), "multi")
    assert pairs.rows() == [(0, "a"), (0, "b"), (3, "b")]
    assert tokens(pl.Series(["The 红茶, a pot"]), "text")["value"].to_list() == [
        *("the", "红", "茶", "pot")
    ]


def test_numbers_fall_into_even_bands():
    bands = tokens(pl.Series([*range(100), None]), "number")["value"]
    assert bands.to_list() == [f"{n // 10 * 10} to {n // 10 * 10 + 9}" for n in range(100)]
    assert tokens(pl.Series([1.5, 2, 1.5]), "number")["value"].to_list() == ["1.5", "2", "1.5"]


def test_features_equal_a_dense_encoding():
    table = pl.DataFrame({"genres": ["a|b", "b", None], "price": [10.0, 20.0, None]})
    features = Features.fit(table)
    later = pl.DataFrame({"genres": ["a|b", "new", None], "price": [12.5, 99, float("nan")]})
    half, near, far = 0.5**0.5, 0.75 / np.hypot(0.75, 0.25), 0.25 / np.hypot(0.75, 0.25)
    dense = features.encode(later).to_scipy(features.width).toarray()
    np.testing.assert_allclose(dense, [[half, half, near, far], [0, 0, 0, 1], [0] * 4], rtol=1e-6)


def test_no_attributes_give_no_features():
    features = Features.of_users(rr.read(LOG))
    assert features.width == 0
    assert features.encode(pl.DataFrame({"age": [1, 2]})).indptr.tolist() == [0, 0, 0]
