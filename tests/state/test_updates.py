"""Updates, forgetting and nightly retraining, against a fit on the same events."""

import io
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec.data.simulated import simulated_log, simulated_shop

SALES = simulated_shop(120).sales
KEPT = SALES.filter(pl.col("Quantity") > 0)
AUTUMN, WINTER = datetime(2025, 9, 1), datetime(2025, 11, 1)
EARLY = SALES.filter(pl.col("InvoiceDate") < WINTER)


@pytest.fixture
def folder(tmp_path):
    rr.fit(EARLY, "probs", onto=tmp_path / "shop.model")
    return tmp_path / "shop.model"


def history_table(data):
    likes = data.histories.likes.rows
    columns = {"user": data.users.ids[likes.owners], "item": data.items.ids[likes.indices]}
    more = {"count": data.histories.counts, "last": data.histories.last_times}
    return pl.DataFrame(columns | more).sort("user", "item")


@settings(max_examples=10)
@given(st.lists(st.integers(50, 399), min_size=1, max_size=4))
def test_any_run_of_overlapping_updates_gives_the_whole_log(cuts):
    log = simulated_log(30, 25, 400).sort("time")
    starts = sorted(cuts)
    rec = rr.fit(log[: starts[0]], "popular")
    for start, stop in zip(starts, [*starts[1:], 400], strict=True):
        rec.update(log[start - 20 : stop])
    whole = rr.read(log)
    assert history_table(rec.data).equals(history_table(whole))
    assert rec.items.sort("item")["users"].to_list() == whole.item_degrees.tolist()


def test_an_update_is_read_with_the_saved_options():
    log = pl.DataFrame({"who": [1, 1, 2], "what": [*"aba"], "stars": [5, 5, 5]})
    options = {"user_col": "who", "item_col": "what", "rating_col": "stars", "min_rating": 4}
    rec = rr.fit(rr.read(log, **options), "probs")
    rec.update(pl.DataFrame({"who": [3, 3], "what": [*"ab"], "stars": [5, 1]}))
    assert rec.items["item", "users"].rows() == [("a", 3), ("b", 1)]


def test_a_wrong_clock_does_not_move_the_models_time(folder):
    rec = rr.load(folder)
    before = rec.info()["latest_event"]
    done = rec.update([{"user": "new", "item": "P001", "time": "2199-12-31"}])
    assert (done.events, rec.info()["latest_event"]) == (1, before)
    assert "future" in " ".join(done.summary)


def test_the_latest_of_a_like_and_a_dislike_holds():
    rec = rr.fit(pl.DataFrame({"user": [1, 1, 2], "item": [*"aba"]}), "probs")
    for label in (0, 1, 0, 1):
        assert rec.update([{"user": 1, "item": "a", "label": label}]).events == 1
        assert ("a" in rec.recommend(1, repeats=True)["item"]) == bool(label)


def test_a_view_leaves_the_item_in_the_list_and_a_purchase_does_not(folder):
    rec = rr.load(folder)
    item = rec.recommend("C001")["item"][0]
    rec.update([{"user": "C001", "item": item, "type": "view"}])
    assert (
        rec.recommend("C001", explain=True).filter(item=item)["reason"].item().startswith("Viewed")
    )
    rec.update([{"user": "C001", "item": item, "type": "purchase"}])
    assert item not in rec.recommend("C001")["item"]


@pytest.mark.parametrize("live", [False, True])
def test_an_event_id_is_taken_once(folder, live):
    event = {"user": "C001", "item": "P100", "event_id": "e1"}
    rec = rr.load(folder, live=live)
    assert [rec.update([event, event], fresh=True).events for _ in range(2)] == [1, 0]
    rec.save(folder)
    assert rr.load(folder).update([event], fresh=True).duplicates == 1


def test_changes_stay_in_memory_until_saved(folder, tmp_path):
    rec = rr.load(folder)
    rec.update([{"user": "new", "item": "P001"}])
    assert rr.load(folder).info()["since_fit"]["events"] == 0
    for path in (folder, folder, tmp_path / "copy.model"):
        rec.save(path)
        assert rr.load(path).info()["since_fit"] == {"events": 1, "users": 1, "items": 0}
        assert rr.logged_events(path)["user", "item"].rows() == [("new", "P001")]


def test_attributes_of_every_type_survive_the_log(tmp_path):
    items = {"item": ["P001", "P002"], "id": ["x", "y"], "since": [AUTUMN.date()] * 2}
    items |= {"price": [1, 2], "on": [True, False], "tags": ["a", "a|b"]}
    rec = rr.fit(rr.read(EARLY, items=pl.DataFrame(items)), "probs", onto=tmp_path / "m")
    new = {"item": "N", "id": "z", "since": WINTER.date(), "price": 2.5, "on": True, "tags": "b"}
    rec.update(items=pl.DataFrame([new]))
    rec.update(items=[{"item": "P001", "price": 9}])
    rec.save(tmp_path / "m")
    table = rr.load(tmp_path / "m").items.select(*items)
    assert table.filter(item="N").to_dicts() == [new]
    assert table.filter(item="P001")["id", "price"].rows() == [("x", 9)]


@pytest.mark.parametrize("onto", [True, False])
def test_a_nightly_fit_counts_each_event_once_and_keeps_what_was_decided(folder, onto):
    live = rr.load(folder, live=True)
    live.update(SALES.filter(pl.col("InvoiceDate") >= AUTUMN))
    live.update([{"user": "web", "item": "P001"}], fresh=True)
    live.retire("POST")
    live.forget("C001")
    export = SALES.filter(pl.col("InvoiceDate") < WINTER + timedelta(days=30))
    if onto:
        rr.fit(export, "heats", onto=folder)
    else:
        rr.fit(export, "heats").save(folder)
    live.refresh()
    for rec in (live, rr.load(folder)):
        info = rec.info()
        assert (info["model"], info["retired"]) == ("heats", ["POST"])
        assert info["events"] == len(KEPT) - len(KEPT.filter(CustomerID="C001")) + 1
        assert "C001" not in rec.data.users.ids
    assert live.update(SALES.filter(CustomerID="C001")).events == 0


def test_a_click_without_a_time_matches_its_row_in_the_next_export(folder):
    row = KEPT.filter(pl.col("InvoiceDate") >= WINTER).drop_nulls().row(0, named=True)
    old = EARLY.drop_nulls().row(0, named=True)  # Bought again, which the export does not show yet.
    clicks = [{"user": sale["CustomerID"], "item": sale["StockCode"]} for sale in (row, old)]
    rr.load(folder, live=True).update(clicks, fresh=True)
    assert rr.fit(pl.concat([EARLY, pl.DataFrame([row])]), "probs", onto=folder).info()[
        "events"
    ] == (len(EARLY.filter(pl.col("Quantity") > 0)) + 2)


def test_a_much_smaller_or_scrambled_export_needs_force(folder):
    scrambled = EARLY.with_columns(
        StockCode=np.random.default_rng(0).integers(900, size=len(EARLY))
    )
    for export, message in ((EARLY.head(100), "far fewer"), (scrambled, "held-out score fell")):
        with pytest.raises(rr.InputError, match=f"{message}.*--force"):
            rr.fit(export, "probs", onto=folder)
    assert rr.load(folder).info()["generation"] == 1
    assert rr.fit(EARLY.head(100), "probs", onto=folder, force=True).info()["generation"] == 2


def test_rollback_brings_back_the_old_model_with_the_new_events(folder):
    with pytest.raises(rr.InputError, match="no earlier generation"):
        rr.rollback(folder)
    before = rr.load(folder).recommend("C002")
    rr.fit(SALES, "heats", onto=folder)
    rr.load(folder, live=True).update([{"user": "new", "item": "P001"}])
    rr.rollback(folder)
    assert rr.load(folder).recommend("C002").equals(before)
    assert not rr.load(folder).recommend("new", k=1)["fallback"].item()


@pytest.mark.parametrize("live", [False, True])
def test_a_forgotten_user_leaves_no_byte_behind(tmp_path, live):
    secret, folder = "someone@example.org", tmp_path / "m"
    sales = EARLY.with_columns(pl.col("CustomerID").replace("C001", secret))
    people = pl.DataFrame({"CustomerID": [secret, "C002"], "town": ["Secretville", "Elsewhere"]})
    for _ in range(2):  # Two generations.
        rr.fit(rr.read(sales, users=people), "probs", onto=folder)
    rec = rr.load(folder, live=live)
    rec.update([{"user": secret, "item": "P200"}], users=[{"user": secret, "town": "Secretburg"}])
    rec.forget(secret)
    rec.save(folder)
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content += pl.read_parquet(io.BytesIO(content)).write_json().encode()
        assert secret.encode() not in content and b"Secret" not in content, path
    n_left = len(EARLY.filter(pl.col("Quantity") > 0, pl.col("CustomerID").ne_missing("C001")))
    for _ in range(2):
        assert rr.load(folder).info()["events"] == n_left
        rr.rollback(folder)


def test_exported_events_read_back_as_they_went_in(folder):
    live = rr.load(folder, live=True)
    kinds = ["view", "cart", "purchase", "dislike"]
    live.update(
        [
            {"user": "u", "item": f"P00{n + 1}", "type": kind, "time": 1.77e9 + n}
            for n, kind in enumerate(kinds)
        ]
    )
    again = rr.read(rr.logged_events(folder)).events
    logged = live.data.events.take(slice(-4, None))
    for column in ("feedback", "weight", "time"):
        assert getattr(again, column).tolist() == getattr(logged, column).tolist()
