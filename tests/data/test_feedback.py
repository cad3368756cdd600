"""What ratings, returns, counts and event words are taken to mean."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.options import ReadOptions
from ripplerec.io.reading import read_log
from ripplerec.kernels.histories import DISLIKED, LIKED, RETURNED, SEEN
from ripplerec.splitting.strategies import time_folds
from ripplerec.splitting.validation import Validation

START = 1_700_000_000


def read(header, rows, **options):
    return rr.read(pl.DataFrame(rows, header.split(), orient="row", strict=False), **options)


def likes(data):
    """The weight of each (user, item) that is liked."""
    found = data.histories.likes
    pairs = zip(data.users.ids[found.rows.owners], data.items.ids[found.indices], strict=True)
    return dict(zip(pairs, found.values.tolist(), strict=True))


def rated(counts, **options):
    ratings = [float(rating) for rating, n in counts.items() for _ in range(n)]
    return read("user item rating", [(i % 7, i, x) for i, x in enumerate(ratings)], **options)


@pytest.mark.parametrize(
    ("counts", "scale", "disliked"),
    [
        ({1: 9, 2: 15, 3: 40, 4: 50, 5: 30}, "1..5", {1, 2}),
        ({4: 90, 5: 70}, "1..5", set()),
        ({2: 1, 3: 1}, "1..5", {2}),
        ({0.5: 3, 2.5: 9, 3: 40, 4.5: 60}, "0.5..5", {0.5, 2.5}),
        ({0: 300, 1: 2, 5: 20, 6: 30, 10: 60}, "1..10", {1, 5}),
        ({0: 2, 1: 3, 4: 9, 5: 30, 10: 80}, "0..10", {0, 1, 4}),
        ({1: 20, 2: 40, 3: 60}, "1..3", {1}),
        ({0: 90, 1: 30}, "0..1", {0}),
        ({1: 200}, "0..1", set()),
        ({-1: 90, 1: 30}, "-1..1", {-1}),
        ({-9.5: 10, -0.5: 20, 0.5: 20, 9.5: 30}, "-9.5..9.5", {-9.5, -0.5}),
        ({20: 10, 49: 10, 50: 10, 95: 90}, "0..100", {20, 49}),
        ({1: 200, 3: 900, 5: 900, 55: 1}, "1..5", {1}),
        ({1: 150, 2: 40, 3: 15, 9: 2}, "counts", set()),
        ({-1: 1, 3: 5, 4000: 2}, "counts", {-1}),
    ],
)
def test_the_scale_is_inferred(counts, scale, disliked):
    data = rated(counts)
    given = np.repeat(list(counts), list(counts.values()))
    assert data.options.rating_scale == scale
    assert set(given[data.events.feedback & DISLIKED > 0]) == disliked
    assert set(given[~data.events.liked]) == disliked
    assert any("--rating-scale" in line for line in data.summary)


def test_a_scale_can_be_given_or_turned_off():
    counts = {1: 1, 3: 1, 5: 1}
    assert rated(counts, rating_scale="1..10").events.liked.tolist() == [False] * 3
    assert rated(counts, rating_scale="none").events.liked.all()
    feedback_bits = rated(counts, rating_scale="none", min_rating=4).events.feedback
    assert feedback_bits.tolist() == [SEEN, SEEN, LIKED | SEEN]
    assert (rated(counts, min_rating=4).events.feedback & DISLIKED > 0).tolist() == [1, 0, 0]
    with pytest.raises(rr.InputError, match=r"such as 1\.\.5"):
        rated(counts, rating_scale="5..1")


def test_a_products_average_rating_is_nobodys_dislike():
    rows = [(user, item, 1.1 + item / 5) for user in range(3) for item in range(20)]
    assert read("user item rating", rows).events.liked.all()
    rows = [(user, item, rating + user / 10) for user, item, rating in rows]
    assert not read("user item rating", rows).events.liked.all()


def test_an_update_is_read_on_the_first_logs_scale():
    def liked(options):
        return read_log([{"user": 1, "item": 1, "rating": 4}], options).table["feedback"][0] & LIKED

    assert not liked(rated({3: 1, 9: 3}).options)
    assert liked(rated({3: 1, 5: 3}).options)


def test_a_model_stored_without_these_options_reads_as_it_did():
    rows = [{"rating": 1}, {"quantity": -1}, {"type": "return"}]
    log = read_log([{"user": 1, "item": 1} | row for row in rows], ReadOptions())
    assert log.table["feedback"].to_list() == [LIKED | SEEN]


@pytest.mark.parametrize("options", [{}, {"min_rating": 4}])
def test_the_latest_rating_holds_in_any_order_of_rows(options):
    low = 3 if options else 1
    rows = [("u", "fell", 5, 1), ("u", "fell", low, 2), ("u", "rose", low, 1), ("u", "rose", 5, 2)]
    rows = [(*row[:3], START + row[3]) for row in rows]
    for ordered in (rows, rows[::-1]):
        assert set(likes(read("user item rating time", ordered, **options))) == {("u", "rose")}


@pytest.mark.parametrize("last", [("review", 1), ("refund", None)])
def test_a_view_does_not_bring_back_what_was_undone(last):
    kinds = [("view", None), ("purchase", None), last, ("view", None)]
    rows = [("u", "a", *kind, START + n) for n, kind in enumerate(kinds)]
    rows += [("u", "b", "review", 5, START)]
    assert set(likes(read("user item event rating time", rows))) == {("u", "b")}


def test_returns_agree_with_a_running_balance():
    rng = random.Random(0)
    times = rng.sample(range(START, START + 10**6), 3000)
    rows = [
        (rng.randrange(30), rng.randrange(25), rng.choice([1, 2, 3, -1, -2, -4]), t) for t in times
    ]
    balance = {}
    for user, item, quantity, _ in sorted(rows, key=lambda row: row[3]):
        balance[user, item] = max(balance.get((user, item), 0) + quantity, 0)
    held = {pair: np.log1p(units) for pair, units in balance.items() if units}
    means = {u: np.mean([x for (user, _), x in held.items() if user == u]) for u in range(30)}
    expected = {pair: x / means[pair[0]] for pair, x in held.items()}
    assert likes(read("user item qty time", rows, counts="weigh")) == pytest.approx(expected)
    assert likes(read("user item qty time", rows)) == dict.fromkeys(held, 1)
    bought = {(user, item) for user, item, quantity, _ in rows if quantity > 0}
    assert set(likes(read("user item qty time", rows, returns="ignore"))) == bought


@pytest.mark.parametrize(
    ("events", "stands"),
    [
        ([("order", 3), ("Returned", None)], False),
        ([("order", 3), ("return", 1)], True),
        ([("order", 3), ("return", 1), ("refunds", -2)], False),
        ([("order", None), ("order", None), ("cancelled", None)], True),
        ([("return", None), ("order", None)], False),  # Without times, the purchase came first.
        ([("order", 0.3), ("return", 0.1), ("return", 0.2)], False),
    ],
)
def test_a_return_by_its_type(events, stands):
    rows = [("u", "a", kind, n and float(n)) for kind, n in events] + [("u", "b", "order", 1.0)]
    assert (("u", "a") in likes(read("user item event quantity", rows))) == stands


def test_a_return_that_can_have_no_purchase_is_set_aside():
    rows = [(1, "u", "mug", 2), (2, "u", "mug", -1), (3, None, "mug", -1), (4, "u", "discount", -1)]
    data = read("order_id user item quantity", rows)
    assert data.events.feedback.tolist() == [LIKED | SEEN, RETURNED]
    assert data.items.ids.to_list() == ["mug"]


@pytest.mark.parametrize("column", ["weight", "count"])
def test_negative_values_that_undo_nothing_are_dislikes(column):
    data = read(f"user item {column}", [("u", "a", 1), ("u", "b", -1), ("v", "a", -1)])
    assert data.histories.disliked.lengths.tolist() == [1, 1]


def test_counts_weigh_alike_as_a_column_as_rows_and_as_ratings():
    plays = {"a": 1, "b": 7, "c": 255}
    expected = pytest.approx({("u", "a"): 1 / 4, ("u", "b"): 3 / 4, ("u", "c"): 2})
    rows = [("u", item, n) for item, n in plays.items()]
    assert likes(read("user item plays", rows)) == expected
    assert likes(read("user item rating", rows)) == expected
    assert likes(read("user item", [row[:2] for row in rows for _ in range(row[2])])) == expected
    assert set(likes(read("user item plays", rows, counts="ignore")).values()) == {1}
    assert set(likes(read("user item qty order_id", [(*row, 1) for row in rows])).values()) == {1}
    assert set(likes(read("user item", [("u", "a"), ("u", "a"), ("u", "b")])).values()) == {1}
    assert likes(read("user item plays", [*rows, ("u", "d", None)]))["u", "d"] == 1


@pytest.mark.parametrize(
    ("words", "weight", "feedback"),
    [
        ("clicks,Views,Product Viewed,item_view,select_item,browsing,page_views", 0.2, LIKED),
        ("carts,added_to_cart,Product Added to Wishlist,saves,favourited", 0.5, LIKED),
        ("orders,Purchases,Order Completed,Placed Order,buys,watching,ratings", 1, LIKED | SEEN),
        ("dislikes,thumbs_down,hidden", 1, DISLIKED | SEEN),
        ("returns,Order Refunded,canceled,cancelled", 1, RETURNED),
    ],
)
def test_the_forms_of_a_word_mean_the_same(words, weight, feedback):
    rows = [("u", "a", word) for word in ["buy", *words.split(",")]]
    events = read("user item type", rows).events.take(slice(1, None))
    assert events.feedback.tolist() == [feedback] * (len(rows) - 1)
    assert events.weight == pytest.approx(weight)


def test_a_flag_covers_the_forms_of_its_word():
    rows = [("u", "a", "clicks"), ("u", "b", "carts")]
    events = read("user item type", rows, event_weights={"click": 0.7}, owned_events="cart").events
    assert events.weight == pytest.approx([0.7, 0.5])
    assert events.feedback.tolist() == [LIKED, LIKED | SEEN]


def test_unknown_types_are_refused_unless_they_describe_items_or_users():
    pairs = [(user, item) for user in range(6) for item in range(6)]
    with pytest.raises(rr.InputError, match=r"'kind0'.*--event-weight"):
        read("user item type", [(u, i, f"kind{(u + i) % 2}") for u, i in pairs])
    for side in (0, 1):
        data = read("user item type", [(*pair, f"kind{pair[side] % 2}") for pair in pairs])
        assert data.events.weight is None
        assert any("'type'" in line for line in data.summary[2:])


def test_held_out_low_ratings_and_returns_are_not_wanted():

    events = [("old", 5, 1), ("good", 5, 1), ("bad", 1, 1), ("back", None, 1), ("late", None, 1)]
    events += [("back", None, -1), ("x", 4, 1), ("y", 4, 1), ("z", 4, 1), ("w", 4, 1)]
    events += [("late", None, -1)]
    rows = [("u", *event, START + n) for n, event in enumerate(events)]
    data = read("user item rating quantity time", rows)
    first, _ = time_folds(data, 2, share=0.9)
    assert first.all_items.ids[first.truth.indices].to_list() == ["good"]
    train, held = data.events.take(slice(1)), data.events.take(slice(1, 6))
    truth = Validation.of(replace(data, events=train, valid=held), 0).truth
    assert data.items.ids[truth.indices].to_list() == ["good", "late"]
