"""Vectors that users bring in the items table."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec.data.embeddings import Embeddings
from ripplerec.server.app import create_app

IDS = [f"P{n:03}" for n in range(120)]
VECTORS = np.random.default_rng(0).normal(size=(120, 6))
UNITS = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)


def rows(changes=()):
    vectors = dict(enumerate(VECTORS.tolist())) | dict(changes)
    return [{"item": item, "image": vectors[n]} for n, item in enumerate(IDS)]


def in_form(form, records, tmp_path):
    path = tmp_path / f"items.{form}"
    texts = [row | {"image": row["image"] and json.dumps(row["image"])} for row in records]
    match form:
        case "parquet":
            pl.DataFrame(records).write_parquet(path)
        case "json":
            path.write_text(json.dumps(records))
        case "jsonl":
            path.write_text("\n".join(map(json.dumps, records)))
        case "csv":
            pl.DataFrame(texts).write_csv(path)
        case "pandas":
            return pd.DataFrame(
                [r | {"image": r["image"] and np.array(r["image"])} for r in records]
            )
        case "records":
            return records
    return path


FORMS = ["parquet", "json", "jsonl", "csv", "pandas", "records"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_vectors(form, sales, tmp_path):
    data = rr.read(sales, items=in_form(form, rows({3: None})[::-1], tmp_path))
    expected = UNITS * (np.arange(120) != 3)[:, None]
    assert data.embeddings["image"].fitted == pytest.approx(expected, abs=1e-6)
    assert data.item_attributes is None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("cell", "problem"),
    [([0.5, -1.0], "has 2 numbers, where the other vectors have 6"), ([np.nan] * 6, "NaN")],
)
def test_a_bad_vector_is_named(form, cell, problem, sales, tmp_path):
    with pytest.raises(rr.InputError, match=rf"row [89], column 'image': .*{problem}"):
        rr.read(sales, items=in_form(form, rows({7: cell}), tmp_path))


def test_other_lists_of_numbers_stay_attributes(sales):
    items = {
        "item": IDS,
        "category_ids": [[9, 4, 7, n] for n in range(120)],
        "sizes": [[6.0, 6.5, 7.0, 7.5]] * 120,
        "box": [[10.5, 3.2, 7.0]] * 120,
    }
    assert not rr.read(sales, items=items).embeddings
    data = rr.read(sales, items=items, attribute_types={"box": "vector"})
    assert [*data.embeddings] == ["box"]


def test_an_update_brings_vectors_of_the_model_s_size(sales, tmp_path):
    rr.fit(rr.read(sales, items=rows()), "hybrids", onto=tmp_path / "model")
    shop = rr.load(tmp_path / "model", live=True)
    shop.update(items=[{"item": "NEW", "image": [3, 0, 0, 4.0, 0, 0]}, {"item": "P000"}])
    with pytest.raises(rr.InputError, match="has 2 numbers, where the other vectors have 6"):
        shop.update(items=[{"item": "BAD", "image": [1, 2]}])
    nightly = rr.fit(rr.read(sales, items=rows()), "hybrids", onto=tmp_path / "model")
    for data in (shop.data, nightly.data):
        found = data.embeddings["image"].take(data.items.index(["NEW", "P000"]))
        assert found == pytest.approx(np.array([[0.6, 0, 0, 0.8, 0, 0], UNITS[0]]), abs=1e-6)
        assert "BAD" not in data.items.ids


def test_a_server_takes_vectors(sales, tmp_path):
    rr.fit(rr.read(sales, items=rows()), "hybrids", onto=(path := tmp_path / "model"))
    with TestClient(create_app(path), "http://localhost", client=("127.0.0.1", 1)) as client:
        bad = client.post("/items", json=[{"item": "NEW", "image": [1, 0.5]}])
        assert bad.status_code == 422 and "has 2 numbers" in bad.text
        client.post("/items", json=[{"item": "NEW", "image": [3, 0, 0, 4.0, 0, 0]}])
    assert rr.load(path).data.embeddings["image"].later[0, 3] == pytest.approx(0.8)


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), max_size=5))
def test_updated_embeddings_are_a_plain_table(updates):
    table = np.zeros((11, 6), np.float32)
    table[:4] = UNITS[:4]
    embeddings, rng = Embeddings(table[:4].copy()), np.random.default_rng(0)
    for items in map(np.array, updates):
        table[items] = new = rng.normal(size=(len(items), 6)).astype(np.float32)
        embeddings = embeddings.with_rows(items, new, items)
    assert (embeddings.take(np.arange(11)) == table).all()
    assert embeddings.cosines(table[0], 11) == pytest.approx(table @ table[0], abs=1e-5)


@pytest.mark.parametrize(
    ("cell", "message"),
    [([1.5, 2.5], r"'\[1.5, 2.5\]' has 2 numbers"), ("hello", "'hello' is not a list of 4")],
)
def test_an_error_shows_the_cell_as_it_was_given(cell, message):
    items = [{"item": "a", "vector": [1.0, 0, 0, 0]}]
    shop = rr.fit(rr.read([{"user": 1, "item": "a"}], items=items), "popular")
    with pytest.raises(rr.InputError, match=message):
        shop.update(items=[{"item": "b", "vector": cell}])
