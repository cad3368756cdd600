import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.evaluation.protocol import validation_split


def assert_same_events(found, expected):
    assert (found is None) == (expected is None)
    for name, column in vars(expected).items() if expected else ():
        np.testing.assert_array_equal(getattr(found, name), column, err_msg=name, strict=True)


@pytest.mark.parametrize("method", ["time", "random", "user", "lgcnhs", "nrh"])
def test_a_split_survives_its_files(store, tmp_path, method):
    split = rr.split(store, method)
    rr.write_split(split, tmp_path / "split")
    back = rr.read_split(tmp_path / "split")
    assert_same_events(back.train.events, split.train.events)
    assert_same_events(back.train.valid, split.train.valid)
    for found, expected in zip(back.wanted, split.wanted, strict=True):
        np.testing.assert_array_equal(found, expected)
    assert back.train.item_attributes.equals(split.train.item_attributes)
    assert (back.method, back.about) == (split.method, split.about)
    assert_same_events(validation_split(back).test, validation_split(split).test)


def test_odd_ids_and_low_ratings_survive(tmp_path):
    ids = ["007", "7", "NA", "=1+1", 'a,"b"', "日本"]
    log = pl.DataFrame({"user": ids}).join(pl.DataFrame({"item": ids}), how="cross")
    data = rr.read(log.with_columns(rating=pl.int_range(36) % 5 + 1), min_rating=3)
    rr.write_split(split := rr.split(data), tmp_path)
    assert_same_events(rr.read_split(tmp_path).test, split.test)
    assert set(pl.read_csv(tmp_path / "train.csv")["stance"]) == {"liked+seen", "disliked+seen+low"}


def test_another_tool_can_train_on_the_files_and_be_scored(store, tmp_path):
    rr.write_split(rr.split(store), tmp_path)
    lists = rr.fit(rr.read(tmp_path / "train.csv"), "probs").recommend()
    table = rr.evaluate(rr.read_split(tmp_path), "probs", lists=lists, details=False).table
    assert table["ndcg"][0] == pytest.approx(table["ndcg"][1], abs=0.005)


def test_a_split_never_replaces_anything(store, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(rr.InputError, match="already exists"):
        rr.write_split(rr.split(store), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("test.csv", lambda text: text.replace("C0", "X0")),
        ("train.csv", lambda text: text[: text.index("\n", 1000)]),
        ("train.csv", lambda text: ""),
        ("split.json", lambda text: "[]"),
    ],
)
def test_a_changed_split_is_refused(store, tmp_path, name, damage):
    rr.write_split(rr.split(store), tmp_path)
    (tmp_path / name).write_text(damage((tmp_path / name).read_text()))
    with pytest.raises(rr.InputError, match="Cannot read the split"):
        rr.read_split(tmp_path)
