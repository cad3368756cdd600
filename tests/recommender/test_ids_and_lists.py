import numpy as np
import pandas as pd
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.recommender import batches, reranking

LOG = pl.DataFrame({"user": [1, 1, 2, 2, 2, 3, 3, 10**12], "item": [7, 8, 7, 8, 9, 9, 10, 11]})


@pytest.fixture(scope="module")
def rec():
    return rr.fit(LOG, "probs")


def test_an_id_is_the_same_as_a_number_or_as_text_and_keeps_its_type(rec):
    forms = [1, "1", 1.0, [np.int64(1)], pl.Series([1]), pd.Series(["1"]), np.array([1])]
    assert all(rec.recommend(form).equals(rec.recommend([1])) for form in forms)
    assert rec.recommend(10**12).select("user", "item").dtypes == [pl.Int64, pl.Int64]


def test_leading_zeros_make_another_id():
    rec = rr.fit(pl.DataFrame({"user": ["7", "007", "007"], "item": ["a", "a", "b"]}), "probs")
    assert rec.recommend([7, "007"])["user", "item"].rows() == [("7", "b")]


def test_a_short_list_is_filled_with_marked_popular_items(rec):
    found = rec.recommend(1)
    assert found["item", "fallback"].rows() == [(9, False), (10, True), (11, True)]
    assert found["score"].is_sorted(descending=True)


def test_a_stranger_gets_the_most_popular_with_ties_by_id(rec):
    found = rec.recommend(["guest", 1], k=3)
    assert found.filter(user="guest")["item"].to_list() == [7, 8, 9]
    assert rec.score([("guest", 7)])["score"].item() == found["score"][0] == 0.5


def test_a_path_is_a_file_of_users_and_text_is_an_id(rec, tmp_path):
    (path := tmp_path / "users.csv").write_text("user\n3\n1\n")
    assert rec.recommend(path, k=1)["user"].to_list() == [3, 1]
    assert rec.recommend(str(path), k=1)["fallback"].to_list() == [True]


def test_a_history_adds_to_a_users_own_for_one_call(rec):
    assert rec.recommend(1, history=[9], dislikes=[11])["item"].to_list() == [10]
    assert len(rec.recommend(1)) == 3


def test_a_low_rating_is_seen_but_not_liked():
    log = LOG.with_columns(rating=pl.Series([5, 1, 5, 5, 5, 5, 5, 5]))
    rec = rr.fit(rr.read(log, min_rating=4), "probs")
    assert 8 not in rec.recommend(1)["item"]
    assert rec.explain(1, 9).parts["item"].to_list() == [7]


def test_records_are_the_tables_rows(rec):
    users = [1, "guest", 2, 1]
    assert rec.records(users, 3) == [rec.recommend(u, 3).drop("user").to_dicts() for u in users]


def test_batches_are_bounded_and_add_up_to_the_whole(monkeypatch):
    rec = rr.fit(simulated_log(300, 100, 3000), "probs")
    whole = rec.recommend(k=5, variety=0.4, explain=True)
    monkeypatch.setattr(batches, "BATCH_CELLS", 200)
    monkeypatch.setattr(reranking, "POOL_CELLS", 800)
    parts = list(rec.batches(k=5, variety=0.4, explain=True))
    assert max(map(len, parts)) == 200
    assert pl.concat(parts).equals(whole)


def test_a_cap_counts_each_value_of_a_multi_valued_cell():
    genres = pl.DataFrame({"item": [7, 8, 9, 10, 11], "genre": ["a|b", "b", "c", "a", None]})
    rec = rr.fit(rr.read(LOG, items=genres), "popular")
    assert rec.recommend("guest", max_per={"genre": 1})["item"].to_list() == [7, 9, 11]


def test_every_item_can_be_filtered_without_an_items_table():
    log = LOG.with_columns(time=pl.Series([1, 1, 1, 2, 9, 9, 20, 30]) * 86_400 + 1_700_000_000)
    rec = rr.fit(log, "popular")
    wheres = {"users = 1": [10, 11], "days_since_last_event > 21": [7, 8], "name = '9'": [9]}
    for where, items in wheres.items():
        assert rec.recommend("guest", where=where)["item"].to_list() == items
    assert rec.recommend("guest", where="users > 9").is_empty()


def test_one_shared_purchase_does_not_top_a_similar_list():
    pairs = [(0, "tea"), (0, "oddity"), (1, "tea"), (1, "milk"), (2, "tea"), (2, "milk")]
    pairs += [(user, "milk") for user in range(3, 200)]
    rec = rr.fit(pl.DataFrame(pairs, ["user", "item"], orient="row"), "heats")
    assert rec.similar("tea")["item"].to_list() == ["milk", "oddity"]


def test_guests_baskets_count_for_also_bought():
    log = pl.DataFrame(
        {
            "InvoiceNo": [1, 1, 2, 2, 3, 4, 5, 6],
            "CustomerID": [None, None, None, None, 1, 1, 2, 2],
            "item": ["tea", "cup"] * 2 + ["tea", "jam"] * 2,
        }
    )
    rec = rr.fit(log, "probs")
    assert [rec.similar("tea", 1, by=by)["item"].item() for by in ("basket", "users")] == [
        "cup",
        "jam",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 10**9}, "1,000,000"),
        ({"novelty": 2}, "from 0 to 1"),
        ({"variety": float("nan")}, "from 0 to 1"),
        ({"varity": 1}, "Did you mean 'variety'"),
        ({"max_per": {"brand": 1}}, "no attribute 'brand'"),
        ({"max_per": {"name": 0}}, "above 0"),
        ({"columns": ["user"]}, "Did you mean 'users'"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_options_are_named(rec, options, message):
    with pytest.raises(rr.InputError, match=message):
        rec.recommend(1, **options)


def test_a_model_that_cannot_use_attributes_says_so():
    rec = rr.fit(rr.read(LOG, users=pl.DataFrame({"user": [1, 2], "age": [20, 60]})), "probs")
    assert "cannot use user attributes" in rec.run.notes[0]
    with pytest.warns(rr.RipplerecWarning, match="cannot use user attributes"):
        assert rec.recommend(attributes={"age": 30})["fallback"].all()
