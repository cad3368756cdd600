from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError
from ripplerec.splitting.strategies import (
    given_split,
    lgcnhs_split,
    random_split,
    time_folds,
    time_split,
    user_split,
)

BOUGHT = 3
seeds = st.integers(0, 2**32 - 1)


def dataset(rows, columns=("user", "item", "time", "basket")):
    log = pl.DataFrame(rows, schema=list(columns[: len(rows[0])]), orient="row")
    return Dataset.of_log(log.with_columns(feedback=BOUGHT))


def random_log(seed, n=200):
    rng = np.random.default_rng(seed)
    return dataset([(f"u{rng.integers(15)}", f"i{rng.zipf(1.5) % 40}", t) for t in range(n)])


def rows_of(events, users, items):
    return list(zip(users.ids[events.user], items.ids[events.item], events.time, strict=True))


def sides(split):
    train = split.train
    test = rows_of(split.test, split.all_users, split.all_items)
    return rows_of(train.events, train.users, train.items), test


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


@pytest.mark.parametrize("method", [random_split, user_split])
@given(seed=seeds)
def test_every_row_is_on_one_side_and_repeats_go_together(method, seed):
    data = random_log(seed)
    train, test = sides(method(data, 0.3, seed))
    assert sorted(train + test) == sorted(rows_of(data.events, data.users, data.items))
    assert not {row[:2] for row in train} & {row[:2] for row in test}
    assert (train, test) == sides(method(data, 0.3, seed))
    assert test != sides(method(data, 0.3, seed + 1))[1]


@given(seeds)
def test_each_user_gives_a_share_and_keeps_an_item(seed):
    train, test = sides(user_split(random_log(seed, 60), 0.25, seed))
    kept, given_up = (Counter(user for user, _ in {r[:2] for r in side}) for side in (train, test))
    assert given_up.keys() <= kept.keys()
    for user, count in (kept + given_up).items():
        assert given_up[user] == (max(round(count / 4), 1) if count > 1 else 0)


def test_the_training_side_of_a_time_split_does_not_depend_on_the_future():
    past = [("ann", "jam", 1, "b1"), (None, "tea", 2, "b2"), ("bob", "tea", 3, "b3")]
    future = [("ann", "ale", 8, "b0"), (None, "jam", 9, "b4"), ("abe", "tea", 9, "b5")]
    undated = [("ann", "rum", None, "b6")]
    data = dataset(future + past + undated)
    train = time_split(data.with_events(data.events, data.events), at=at(5)).train
    alone = dataset(past)
    for vocabulary in ("users", "items", "baskets"):
        assert getattr(train, vocabulary).ids.equals(getattr(alone, vocabulary).ids)
    for column in ("user", "item", "time", "basket"):
        assert np.array_equal(getattr(train.events, column), getattr(alone.events, column))
        assert np.array_equal(getattr(train.valid, column), getattr(alone.events, column))


def test_an_item_of_the_items_table_stays_in_the_catalogue():
    data = dataset([("ann", "jam", 1), ("ann", "ale", 8), ("ann", "rum", 9)])
    kinds = pl.DataFrame({"kind": [None, "spread", "drink"]})
    data = replace(data, item_attributes=kinds, names=pl.Series(["Ale", "Jam", "Rum"]))
    train = time_split(data, at=at(5)).train
    assert train.items.ids.to_list() == ["jam", "rum"]
    assert train.item_attributes["kind"].to_list() == ["spread", "drink"]
    assert train.names.to_list() == ["Jam", "Rum"]


def test_the_truth_drops_seen_items_and_counts_repeats_once():
    past = [("ann", "jam", 1), ("bob", "tea", 1)]
    future = [("ann", "jam", 8), ("ann", "tea", 8), ("ann", "tea", 9), ("ann", "ale", 9)]
    split = time_split(dataset([*past, *future, ("bob", "tea", 9), ("cy", "jam", 9)]), at=at(5))

    def truth(split):
        wanted = (split.all_items.ids[split.truth.row(row)] for row in range(len(split.users)))
        return dict(zip(split.all_users.ids[split.users], map(sorted, wanted), strict=True))

    assert truth(split) == {"ann": ["ale", "tea"]}
    assert truth(split.on_known_items()) == {"ann": ["tea"]}
    assert truth(split.with_repeats()) == {"ann": ["ale", "jam", "tea"], "bob": ["tea"]}
    assert split.all_users.ids[split.newcomers].to_list() == ["cy"]


def test_folds_tile_the_test_period_and_train_on_their_past():
    data = random_log(0)
    folds = [sides(fold) for fold in time_folds(data, 4)]
    assert [row for _, test in folds for row in test] == sides(time_split(data))[1]
    for train, test in folds:
        assert len(test) == 10
        assert len(train) == min(time for *_, time in test)


@pytest.mark.parametrize("method", [random_split, user_split])
def test_validation_rows_never_hold_a_tested_pair(method):
    data = random_log(0)
    split = method(data.with_events(data.events, data.events))
    assert rows_of(split.train.valid, split.train.users, split.train.items) == sides(split)[0]


def test_a_given_test_is_matched_by_id_and_leaves_the_validation_rows():
    train = dataset([("ann", "jam", 1), ("bob", "tea", 1), ("ann", "tea", 2), ("ann", "tea", 9)])
    train = train.with_events(train.events.take(slice(0, 2)), train.events.take(slice(2, 4)))
    rows = [("ann", "tea", 9), ("abe", "ale", 9)]
    split = given_split(train, dataset(rows))
    assert sides(split)[1] == rows
    assert split.train.valid.time.tolist() == [2]
    assert split.train.n_items == 2


def test_the_papers_split_follows_its_recipe():
    split = lgcnhs_split(dataset([(row % 7, row, row) for row in range(100)]))
    p, q = np.random.RandomState(42).permutation(100), np.random.RandomState(42).permutation(20)
    assert split.test.time.tolist() == sorted(p[:20][q[:10]])
    assert split.train.events.time[: -split.rejoined].tolist() == sorted(p[20:])
    assert split.train.events.time[-split.rejoined :].tolist() == sorted(p[:20][q[10:]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: time_split(dataset([("ann", "jam")])), "no times"),
        (lambda: time_split(random_log(0), at=at(10**6)), "leaves one side empty"),
        (lambda: time_folds(random_log(0), 100), "too few distinct times"),
        (lambda: random_split(random_log(0), 1.5), "between 0 and 1"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
