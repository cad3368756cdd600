"""What embeddings do for lists. Only the titles' meaning relates the items of one kind."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.attributes import PHRASES, tokens
from ripplerec.data.projection import projected
from ripplerec.models.cold_start import content, local_ridge
from ripplerec.state import attribute_notes

NEW = [{"item": "couch", "title": "couch"}, {"item": "cup", "title": "cup"}]


@pytest.fixture
def data(sales, products, folder):
    return rr.read(sales, items=products, embed=folder)


def kinds(items):
    return {int(item[1:]) // 20 for item in items}


def test_a_new_item_reaches_those_who_chose_its_synonyms(data):
    shop = rr.fit(data, "hybrids")
    shop.update(items=NEW)
    for user, item in [("U0", "couch"), ("U2", "cup")]:
        assert shop.recommend(user, k=1, only=["couch", "cup"])["item"].to_list() == [item]
    for by in ("auto", "attributes"):
        assert kinds(shop.similar("couch", by=by)["item"]) == {0}
    assert shop.similar("P040", k=1, by="attributes", only=["couch", "cup"])["item"][0] == "cup"


def test_only_changed_text_changes_an_item_s_meaning(data):
    shop = rr.fit(data, "probs")
    before = shop.manager.snapshot.content.meaning
    shop.update(items=[{"item": "P000", "title": "sofa0"}])
    assert shop.manager.snapshot.content.meaning is before
    shop.update([{"user": "U0", "item": "nameless"}])
    shop.update(items=[{"item": "P000", "title": "sofa0"}])
    shop.update(items=[{"item": "P001", "title": "cup"}])
    assert kinds(shop.similar("P001", by="attributes")["item"]) == {2}
    assert shop.similar("nameless")["item"].len() == 10


def test_the_local_kernel_is_ridge_regression_on_squared_cosines(sales, products, folder):
    items = products.with_columns(brand=pl.format("b{}", pl.int_range(120) // 10))
    fitted = rr.fit(rr.read(sales, items=items, embed=folder), "probs").manager.snapshot.content
    traits, meaning = fitted.vectors.to_scipy(fitted.width).toarray(), fitted.meaning
    assert 0.2 < meaning.share < 0.8
    both = np.hstack([traits * (1 - meaning.share) ** 0.5, meaning.vectors * meaning.share**0.5])
    kernel, near = (both @ both.T).clip(0) ** 2, np.arange(1, 30)
    expected = np.linalg.solve(
        kernel[np.ix_(near, near)] + local_ridge.RIDGE * np.eye(29), kernel[near, 0]
    )
    support = np.append(near, [-1, -1])[None]
    found = local_ridge.local_ridge_weights(fitted.vectors, meaning, np.array([0]), support)
    assert found.values == pytest.approx(expected, abs=1e-4)


def test_the_trial_takes_embeddings_where_the_attributes_say_less(
    sales, products, folder, monkeypatch
):
    monkeypatch.setattr(content, "FEWEST_TRIED", 10)
    monkeypatch.setattr(content, "LOCAL_SHARE", 2)
    items = products.with_columns(floor=pl.format("f{}", pl.int_range(120) // 60))
    shop = rr.fit(rr.read(sales, items=items, embed=folder), "probs")
    assert shop.manager.snapshot.content.is_local


def test_phrases_stay_within_a_row():
    found = tokens(pl.Series(["red tea pot", None, "mug"]), PHRASES)
    assert found.rows() == [
        *((0, value) for value in ("red", "tea", "pot", "red tea", "tea pot")),
        (2, "mug"),
    ]


def test_variety_keeps_twins_apart_that_no_user_shares():
    log = [
        (f"{item}{n}", item)
        for item, fans in zip("abc", (9, 8, 7), strict=True)
        for n in range(fans)
    ]
    vectors = [[1, 0, 0], [1, 0.01, 0], [0, 0, 1.0]]
    items = [{"item": item, "vector": v} for item, v in zip("abc", vectors, strict=True)]
    log = pl.DataFrame(log, ["user", "item"], orient="row")
    for table, expected in [(None, "ab"), (items, "ac")]:
        shop = rr.fit(rr.read(log, items=table), "popular")
        assert "".join(shop.recommend(history=[], k=2, variety=0.6)["item"]) == expected


def test_blend_finds_alike_items_that_nobody_chose_together(products, folder):
    log = products.select("item", user="item")
    shop = rr.fit(rr.read(log, items=products, embed=folder))
    found = shop.recommend(history=["P021"], k=5, explain=True)
    assert kinds(found["item"]) == {1}
    assert found["reason"].str.contains("lamp1").all()


def test_lightgcn_starts_from_embeddings(data):
    data = data.with_events(data.events.take(data.events.item % 20 != 0))
    model = rr.LightGCN(dimensions=16, steps=20, patience=None, first_layer="features")
    vectors = model.fit(data, rr.Run()).items.vectors
    assert (vectors[::20] @ vectors[1::20].T).argmax(axis=1).tolist() == [*range(6)]


def test_vectors_that_predict_nothing_change_nothing(sales, products):
    noise = np.random.default_rng(0).normal(size=(120, 16))
    items = products.with_columns(image=noise)
    data = rr.read(sales, items=items)
    noisy, plain = rr.fit(data), rr.fit(replace(data, embeddings={}))
    assert noisy.recommend(variety=0.3).equals(plain.recommend(variety=0.3))
    assert any("'image' do not predict" in note for note in noisy.run.notes)
    assert projected(rr.read(sales, items=items, features="image"))


def test_a_fit_suggests_embeddings_where_words_tell(sales, products, folder, monkeypatch):
    monkeypatch.setattr(attribute_notes, "FEWEST_ITEMS", 100)
    worded = products.with_columns(pl.col("title").str.replace(r"\d+", " no. $0"))

    def is_suggested(items, **options):
        notes = rr.fit(rr.read(sales, items=items), "popular", **options).run.notes
        return any("would probably help" in note for note in notes)

    assert is_suggested(worded)
    assert not is_suggested(products) and not is_suggested(worded, embed=folder)
