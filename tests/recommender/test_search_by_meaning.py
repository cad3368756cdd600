import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec.errors import RipplerecWarning
from ripplerec.io import encoder
from ripplerec.kernels.signs import SignCodes
from tests.encoders import tiny_encoder

GOODS = [["sofa", "couch", "settee"], ["mug", "cup"], ["lamp"], ["rug"], ["desk"], ["towel"]]
MAKERS = ["Alder", "Birch", "Cedar"]


def furniture(folder):
    goods = ["couch", "mug", "cup", "lamp", "rug", "desk", "towel"]
    names = [f"{maker} {good}" for good in goods for maker in MAKERS]
    log = [
        {"user": f"{name.split()[0]} {n}", "item": name[::-1]} for name in names for n in range(3)
    ]
    items = pl.DataFrame({"item": [name[::-1] for name in names], "name": names})
    return rr.fit(rr.read(log, items=items), "hybrids", embed=tiny_encoder(folder, GOODS))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return furniture(tmp_path_factory.mktemp("encoder"))


def test_a_synonym_finds_its_items_in_the_order_of_taste(shop):
    for maker in MAKERS:
        found = shop.search("sofa", f"{maker} 0")
        assert found["name"][0] == f"{maker} couch"
        assert found["match"].to_list() == ["meaning"] * 3
    assert shop.search("sofa", where="name LIKE 'B%'")["name"].to_list() == ["Birch couch"]


def test_the_typed_word_goes_before_its_synonym(shop):
    assert shop.search("cup")["match"].to_list() == ["words"] * 3 + ["meaning"] * 3


def test_one_item_with_the_very_word_does_not_hide_its_synonyms(tmp_path):
    shop = furniture(tmp_path)
    wordy = [{"item": f"{m} couch"[::-1], "name": f"{m} couch towel rug"} for m in MAKERS]
    shop.update(items=[{"item": "new", "name": "Dune sofa"}, *wordy])
    first, *others = shop.search("sofa")["name"]
    assert first == "Dune sofa" and {*others} == {item["name"] for item in wordy}


def test_gibberish_means_nothing(shop):
    assert shop.search("xqzvw").is_empty()


def test_new_and_changed_items_are_found_by_meaning_at_once(tmp_path):
    shop = furniture(tmp_path)
    shop.search("sofa")
    changed = {"item": "Alder couch"[::-1], "name": "Alder lamp shade"}
    shop.update(items=[{"item": "new", "name": "Dune settee"}, changed])
    assert {*shop.search("sofa")["name"]} == {"Birch couch", "Cedar couch", "Dune settee"}


def test_without_the_encoder_words_still_work(tmp_path):
    shop = furniture(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    encoder._installed.cache_clear()
    with pytest.warns(RipplerecWarning, match="by words alone"):
        assert shop.search("cup")["match"].to_list() == ["words"] * 3


@given(st.integers(1, 200), st.integers(1, 150), st.integers(1, 50), st.integers(0, 99))
def test_a_shortlist_is_the_allowed_items_whose_signs_differ_least(n_items, width, n, seed):
    rng = np.random.default_rng(seed)
    vectors, query = rng.normal(size=(n_items, width)), rng.normal(size=width)
    is_allowed, offset = rng.random(n_items) < 0.7, query - vectors.mean(axis=0)
    weights = np.searchsorted([0.3, 0.9, 1.5] * offset.std(keepdims=True), np.abs(offset))
    distances = ((vectors > vectors.mean(axis=0)) != (offset > 0)) @ weights
    order = np.argsort(distances, kind="stable")
    found = SignCodes.of(vectors).shortlist(query, n, is_allowed)
    assert found.tolist() == sorted(order[is_allowed[order]][:n])
