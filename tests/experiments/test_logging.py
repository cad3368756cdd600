"""The log of served lists, and the items that sink because of it."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.server import logger
from ripplerec.server.in_process import posting_to
from ripplerec.state import impressions, served
from ripplerec.store.served_file import SERVED, ServedFile


def logged(model):
    return pl.concat([table.collect() for table, _ in ServedFile(model / SERVED).tables()])


def metric(site, outcome):
    text = site.client.get("/metrics").text
    return float(text.partition(f'served_lists_total{{outcome="{outcome}"}} ')[2].split()[0])


def settle(*sites):
    for site in sites:
        site.lists.flush()
    for site in sites:
        site.client.app.state.service.recommender.refresh()
        site.lists.read_back()


def test_every_route_logs_its_lists_in_order_but_no_preview(model, site):
    answers = [
        site.client.get("/users/C001/recommendations").json(),
        site.client.get("/sessions/s/recommendations?novelty=0.1").json(),
        site.client.get("/items/P001/similar").json(),
        *site.post("/recommendations/batch", {"users": ["C002"]})["lists"],
        *site.post("/pages/home", {"user": "C003"})["shelves"],
    ]
    preview = site.client.post("/shelves/best", headers={"Ripplerec-Preview": "true"})
    assert preview.json()["request_id"] is None
    site.lists.flush()
    table = logged(model)
    assert table["user"].to_list() == ["C001", "session:s", None, "C002", "C003", "C003"]
    for answer, row in zip(answers, table.to_dicts(), strict=True):
        assert int(answer["request_id"][1:], 16) == row["request_id"]
        assert [each["item"] for each in answer["items"]] == row["items"]
        assert answer.get("variant") == row["variant"]
    assert metric(site, "logged") == 6


def test_a_stopping_server_writes_its_last_lists_and_a_copy_has_them(model, tmp_path):
    with posting_to(model) as post:
        post("/shelves/best", {"user": "C001"})
    rr.copy(model, tmp_path / "copy")
    assert rr.results(tmp_path / "copy").table["lists"].sum() == 1


def test_a_locked_log_delays_no_request_and_what_overflows_is_counted(model, site, monkeypatch):
    monkeypatch.setattr(served, "MAX_WAITING", 12)
    with closing(sqlite3.connect(model / SERVED, timeout=60)) as db:
        db.execute("BEGIN EXCLUSIVE")
        for _ in range(5):
            assert site.shelf(user="C001")[1]
        site.send(user="C001", item="P001")
    found = site.results()
    assert (found["rows"][0]["lists"], found["lost"], metric(site, "lost")) == (2, 3, 3)
    assert "3 served lists" in found["notes"][-1]


def test_a_log_that_cannot_be_written_fails_no_request(model, start, monkeypatch):
    (model / SERVED).mkdir()
    monkeypatch.setattr(logger, "PATIENCE_SECONDS", 0)
    site = start()
    assert site.shelf(user="C001")[0]
    site.lists.flush()
    assert metric(site, "lost") == 1
    (model / SERVED).rmdir()
    assert site.results()["lost"] == 1


def test_forgetting_reaches_the_lists_that_another_worker_has_yet_to_write(
    model, start, monkeypatch
):
    monkeypatch.setattr(logger, "FLUSH_SECONDS", 3600)
    one, other = start(), start()
    for person in ({"session": "s"}, {"user": "C001"}, {"user": "C002"}):
        one.shelf(**person)
        other.shelf(**person)
    one.send(session="s", user="C001")
    settle(one)
    one.client.delete("/users/C001")
    assert logged(model)["user"].to_list() == ["C002"]
    other.shelf(user="C001")
    settle(one, other)
    assert logged(model)["user"].to_list() == ["C002", "C002"]
    assert [*one.lists.impressions._of_user] == ["C002"]


def test_ignored_items_sink_for_that_user_on_every_worker(start):
    one, other = start(), start()
    first, request_id = one.shelf(user="new")
    for site in [one, other] * 10:
        site.shelf(user="new")
    one.send(user="new", item=first[1], type="click", request_id=request_id)
    settle(one, other)
    later = start()
    sunk, *others = (site.shelf(user="new")[0] for site in (one, other, later))
    assert others == [sunk, sunk]
    assert first[0] not in sunk
    assert {*one.shelf(user="someone else")[0]} == {*first}

    snapshot = one.client.app.state.service.snapshot
    items, _ = one.lists.impressions.discounts(snapshot, "new")
    assert snapshot.data.items.find(first[1]) not in items


@pytest.mark.parametrize(("setting", "value"), [("WINDOW", 0), ("CAPACITY", 25)])
def test_old_impressions_lapse(start, monkeypatch, setting, value):
    monkeypatch.setattr(logger, "FLUSH_SECONDS", 3600)
    monkeypatch.setattr(impressions, setting, value)
    site = start()
    first, *_ = (site.shelf(user="new")[0] for _ in range(12))
    settle(site)
    assert site.shelf(user="new")[0] == first
