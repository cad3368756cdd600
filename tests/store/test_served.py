"""What every store's log of served lists must do."""

import time

import polars as pl
import pytest

from ripplerec.data.events import DAY
from ripplerec.state.forgetting import digest
from ripplerec.state.served import erase_users
from ripplerec.store import served
from ripplerec.store.opening import open_store
from ripplerec.store.served import SCHEMA
from ripplerec.store.served_file import ServedFile


@pytest.fixture
def log(new_place):
    with (store := open_store(new_place())).writing() as manifest:
        store.switch(manifest._replace(generations=[store.write([], "popular", 0, None)]))
    return store.open_served()


def append(log, *users, lost=0):
    rows = [{"user": user, "shelf": "s", "items": ["a", "b"]} for user in users]
    with log.transaction():
        log.append(pl.DataFrame(rows, SCHEMA).drop("position"), lost)


def users(log, after=0):
    return [user for table, _ in log.tables(after) for user in table.collect()["user"]]


def test_lists_come_back_in_order_from_any_position(log):
    assert (users(log), log.end(), log.index()) == ([], 0, [])
    append(log, "ann", None)
    position = log.end()
    append(log, "bob", lost=3)
    assert users(log) == ["ann", None, "bob"]
    assert users(log, position) == ["bob"]
    assert [(batch.lists, batch.lost) for batch in log.index()] == [(2, 0), (1, 3)]


def test_a_failed_transaction_leaves_nothing(log):
    append(log, "ann")
    with pytest.raises(ZeroDivisionError), log.transaction():
        log.delete(log.end())
        raise ZeroDivisionError
    assert users(log) == ["ann"]


def test_a_reader_gets_each_list_once_though_batches_were_merged(log, monkeypatch):
    monkeypatch.setattr(served, "MERGED_LISTS", 3)
    append(log, "ann", lost=1)
    position = log.end()
    for user in ("bob", "cy", "dee"):
        append(log, user, lost=1)
    log.tidy()
    assert [(batch.lists, batch.lost) for batch in log.index()] == [(3, 3), (1, 1)]
    assert users(log, position) == ["bob", "cy", "dee"]


def test_lists_expire_by_age_and_by_number(log, monkeypatch):
    now = time.time()
    for user, days in [("old", served.KEPT_DAYS + 1), ("ann", 3), ("bob", 2), ("cy", 1)]:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: now - days * DAY)
            append(log, user)
    log.tidy()
    assert users(log) == ["ann", "bob", "cy"]
    monkeypatch.setattr(served, "MAX_LISTS", 2)
    log.tidy()
    assert users(log) == ["bob", "cy"]


def test_erasing_leaves_all_others(log):
    append(log, "ann", "bob", None)
    append(log, "ann")
    append(log, "cy")
    erase_users(log, {digest("ann")})
    assert users(log) == ["bob", None, "cy"]


def test_a_copy_holds_the_same_and_goes_on(log, tmp_path):
    append(log, "ann", lost=2)
    append(log, "bob")
    log.copy_to(copy := ServedFile(tmp_path / "copy.sqlite"))
    assert copy.index() == log.index()
    append(copy, "cy")
    assert users(copy) == ["ann", "bob", "cy"]


def test_erased_bytes_leave_the_disk(tmp_path):
    append(log := ServedFile(tmp_path / "served.sqlite"), "ann")
    body = log.read(0, 1)[0].body
    assert body[:100] in log.path.read_bytes()
    erase_users(log, {digest("ann")})
    assert [path.name for path in tmp_path.iterdir()] == ["served.sqlite"]
    assert b"ann" not in log.path.read_bytes()
