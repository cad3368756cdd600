"""Histories that come with a request: in order, and never stored."""

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.recommender.recipients import Recipients

RNG = np.random.default_rng(0)
ROWS = [(u, (s + at) % 20, at) for u, s in enumerate(RNG.integers(0, 20, 150)) for at in range(5)]
LOG = pl.DataFrame(ROWS, ["user", "item", "step"], orient="row")
TIMED = LOG.select("user", "item", time=1_740_000_000 + 100 * pl.col("user") + pl.col("step"))
VISITS = {7: [3, 9, 3, 4], 2: [11], 900: [5, 4, 3]}  # Two ids are also those of users.


@pytest.fixture(scope="module", params=["steps", "times"])
def model(request):
    return rr.fit(LOG if request.param == "steps" else TIMED)


@pytest.mark.parametrize("users", [None, [149]])
def test_a_history_is_ordered_and_comes_last(model, users):
    snapshot = model.manager.snapshot
    recipients = Recipients.of(snapshot, users, history=[3, 9, 3, 4])
    query = recipients.query(snapshot, recipients.rows, repeats=False)
    histories = query.histories
    latest = np.argsort(histories.last_times)[-3:]
    assert histories.likes.indices[latest].tolist() == [9, 3, 4]
    assert histories.counts[latest[1]] >= 2 and histories.last_times.max() == query.now


def test_many_histories_give_the_lists_of_each_alone(model):
    rows = [(visit, item, at) for visit, items in VISITS.items() for at, item in enumerate(items)]
    table = pl.DataFrame(rows, ["session_id", "item", "step"], orient="row").sort("item")
    before = model.info()
    for source in (VISITS, table):
        lists = model.recommend(histories=source, k=5, explain=True)
        for visit, items in VISITS.items():
            alone = model.recommend(history=items, k=5)
            assert lists.filter(user=visit)["item"].equals(alone["item"])
    assert model.info() == before


def test_a_visitor_with_only_unknown_items_still_gets_a_list(model):
    with pytest.warns(match="Unknown items in the histories"):
        lists = model.recommend(histories={"a": ["nothing"], "b": []}, k=2)
    assert lists["user"].to_list() == ["a", "a", "b", "b"] and lists["fallback"].all()


def test_rows_without_order_are_one_step(model):
    table = pl.DataFrame({"user": "a", "item": [3, 9, 4]})
    with pytest.warns(match="one step"):
        assert model.recommend(histories=table).equals(model.recommend(histories=table.reverse()))


def test_histories_take_no_other_person(model):
    with pytest.raises(rr.InputError, match="Leave out users"):
        model.recommend([1], histories=VISITS)


def test_with_steps_only_the_latest_views_leave_the_top():
    views = pl.DataFrame([(999, at, at) for at in range(12)], LOG.schema, orient="row")
    log = pl.concat(
        [LOG.with_columns(type=pl.lit("purchase")), views.with_columns(type=pl.lit("view"))]
    )
    lists = rr.fit(log, "popular").recommend(999, only=[*range(12)], k=12)
    assert {*lists["item"][:2]} == {0, 1} and len(lists) == 12
