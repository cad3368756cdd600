"""Fits, refits, rollbacks, backups and restored logs never lose what was acknowledged."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.state import manager
from ripplerec.store import folder as folder_module
from ripplerec.store import opening
from ripplerec.store import sqlite_log as log_module

EVENT = {"user": "new", "item": "P001"}


def test_rollback_works_in_a_fresh_process(folder, sales):
    rr.fit(sales, "popular", onto=folder)
    subprocess.run([sys.executable, "-m", "ripplerec", "rollback", folder], check=True)
    assert rr.load(folder).model.name == "probs"


@pytest.mark.parametrize("route", ["fit", "save"])
@pytest.mark.parametrize(("role", "value"), [("type", "view"), ("quantity", 1), ("rating", 5)])
def test_a_lost_column_stops_a_fit_until_it_is_named(tmp_path, sales, role, value, route):
    def replace(table, **options):
        data = rr.read(table, **options)
        if route == "fit":
            rr.fit(data, "popular", onto=tmp_path / "m")
        else:
            rr.fit(data, "popular").save(tmp_path / "m")

    replace(sales.with_columns(pl.lit(value).alias(role)))
    with pytest.raises(rr.InputError, match=f"had '{role}'.*--{role}-col"):
        replace(sales)
    assert rr.load(tmp_path / "m").info()["generation"] == 1
    replace(sales.with_columns(other=pl.lit(value)), **{f"{role}_col": "other"})
    replace(sales, **{f"{role}_col": "none"})
    replace(sales)


@pytest.mark.parametrize("sent", ["soon", 3, 2.5, True, date(2025, 1, 1)], ids=str)
@pytest.mark.parametrize("exported", ["many", 7, 0.5, False, date(2024, 2, 2)], ids=str)
def test_the_export_decides_an_attributes_type(folder, sales, sent, exported):
    rr.load(folder, live=True).update(items=[{"item": "N", "stock": sent}])
    data = rr.read(sales, items=[{"item": "P001", "stock": exported}])
    stock = dict(rr.fit(data, "popular", onto=folder).items["item", "stock"].rows())
    assert stock["P001"] == exported and isinstance(stock["P001"], str) == isinstance(exported, str)
    if type(sent) is type(exported):
        assert stock["N"] == sent


def test_a_log_with_one_attribute_in_several_types_still_opens(folder, sales):
    for number, value in enumerate(["soon", 3, True, 2.5, date(2025, 1, 1)]):
        data = rr.read(sales, items=[{"item": "P001", "stock": value}])
        rr.fit(data, "popular", onto=folder, force=True)
        rr.load(folder, live=True).update(items=[{"item": f"N{number}", "stock": value}])
    assert rr.fit(data, "popular", onto=folder).items["item"].str.starts_with("N").sum() == 5


@pytest.mark.parametrize("live", [False, True])
def test_a_refit_on_junk_needs_force(folder, sales, live):
    rng, model = np.random.default_rng(0), rr.load(folder, live=live)
    users = sales["user"].sample(30_000, with_replacement=True, seed=0)
    model.update(pl.DataFrame({"user": users, "item": rng.integers(20_000, size=30_000)}))
    with pytest.raises(rr.InputError, match=r"held-out score fell.*--force"):
        model.refit()
    assert model.info()["since_fit"]["events"] > 0
    model.refit(force=True)
    assert model.info()["since_fit"]["events"] == 0


@pytest.mark.parametrize("old_task", [None, "random"])  # A model of format 1 names none.
def test_only_scores_of_one_task_are_compared(folder, sales, monkeypatch, old_task):
    real = rr.ProbS.fit
    results = [(old_task, 0.4), ("next", 0.1), ("next", 0.02)]

    def fit(model, data, run):
        if model.neighbors == 7:  # The safeguard has a ProbS of its own.
            run.task, run.held_out = results.pop(0)
        return real(model, data, run)

    monkeypatch.setattr(rr.ProbS, "fit", fit)
    rr.fit(sales, rr.ProbS(neighbors=7), onto=folder)
    rr.load(folder, live=True).refit()
    with pytest.raises(rr.InputError, match=r"fell from 0\.100 to 0\.020"):
        rr.load(folder, live=True).refit()


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen in the middle of the next ProbS fit."""
    real, actions = rr.ProbS.fit, []

    def fit(*arguments):
        while actions:
            actions.pop()()
        return real(*arguments)

    monkeypatch.setattr(rr.ProbS, "fit", fit)
    return actions.append


@pytest.mark.parametrize("slow", ["refit", "fit"])
@pytest.mark.parametrize("quick", ["fit", "rollback"])
def test_slow_training_does_not_undo_what_finished_meanwhile(folder, sales, meanwhile, slow, quick):
    rr.fit(sales, "heats", onto=folder)
    rr.fit(sales, "probs", onto=folder)
    meanwhile(
        lambda: rr.fit(sales, "heats", onto=folder) if quick == "fit" else rr.rollback(folder)
    )
    with pytest.raises(rr.InputError, match="replaced the model while this one trained"):
        rr.load(folder, live=True).refit() if slow == "refit" else rr.fit(
            sales, "probs", onto=folder
        )
    assert rr.load(folder).model.name == "heats"


def test_a_forget_or_refit_meanwhile_does_not_stop_a_fit(folder, sales, meanwhile):
    meanwhile(lambda: rr.load(folder, live=True).forget("C001"))
    meanwhile(lambda: rr.load(folder, live=True).refit())
    assert "C001" not in rr.fit(sales, "probs", onto=folder).data.users.ids


def backup(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_restored_log_loses_no_later_write_and_no_decision(folder, sales, tmp_path, in_place):
    log, live = folder / "log.sqlite", rr.load(folder, live=True)
    live.update([EVENT, {"user": "C001", "item": "P001"}], fresh=True)
    live.retire("P002")
    backup(log, tmp_path / "backup")
    live.update([EVENT] * 5, fresh=True)
    live.restore("P002")
    live.retire("P003")
    live.refit()
    live.forget("C001")
    if in_place:
        backup(tmp_path / "backup", log)
    else:
        for path in folder.glob("log.sqlite*"):
            path.unlink()
        shutil.copy(tmp_path / "backup", log)

    with pytest.warns(rr.RipplerecWarning, match="older than the model"):
        live.update([{"user": "after", "item": "P001"}])
    for model in (live, rr.load(folder), rr.fit(sales, "probs", onto=folder)):
        assert "after" in model.data.users.ids and "C001" not in model.data.users.ids
        assert model.info()["retired"] == ["P003"]
    assert "C001" not in rr.logged_events(folder)["user"]


def test_a_running_reader_misses_no_write_after_a_restore(folder, tmp_path):
    backup(folder / "log.sqlite", tmp_path / "backup")
    reader = rr.load(folder, live=True)
    reader.update([EVENT] * 5, fresh=True)
    backup(tmp_path / "backup", folder / "log.sqlite")
    rr.load(folder, live=True).update([{"user": "after", "item": "P001"}])
    reader.refresh()
    assert "after" in reader.data.users.ids


def test_copies_are_whole_while_events_and_fits_arrive(folder, sales, tmp_path):
    live, stop, acknowledged = rr.load(folder, live=True), threading.Event(), [0]

    def write():
        while not stop.is_set():
            acknowledged[0] += live.update([EVENT], fresh=True).events
            if acknowledged[0] % 20 == 0:
                live.refit(force=True)

    (writer := threading.Thread(target=write)).start()
    try:
        for number in range(12):
            before = acknowledged[0]
            rr.copy(folder, copy := tmp_path / "backups" / str(number))
            logged = len(rr.logged_events(copy))
            assert rr.load(copy).info()["events"] - len(sales) == logged >= before
    finally:
        stop.set()
        writer.join()
    assert len(list((tmp_path / "backups").iterdir())) == 12


def test_a_copy_replaces_nothing_and_is_never_damaged(folder, tmp_path):
    for target in (folder, tmp_path, folder / "inside"):
        with pytest.raises(rr.InputError, match=r"exists already|inside the model"):
            rr.copy(folder, target)
    (folder / "generations" / "1" / "0.npy").write_bytes(b"rot")
    with pytest.raises(rr.ModelFileError, match="damaged"):
        rr.copy(folder, tmp_path / "copy")
    assert [path.name for path in tmp_path.iterdir()] == ["shop.model"]


def test_entries_that_say_the_same_again_replace_each_other(folder):
    live = rr.load(folder, live=True)
    for night in range(5):
        live.update(items=[{"item": "P001", "price": night, "brand": "a"}])
        live.update(items=[{"item": "P001", "price": 10 + night}], users=[{"user": "u", "age": 3}])
        live.retire("P002")
        live.restore("P002")
    with closing(sqlite3.connect(folder / "log.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM entries").fetchone() == (4,)
    for model in (live, rr.load(folder)):
        assert model.items.filter(item="P001")["price", "brand"].rows() == [(14, "a")]
        assert model.info()["retired"] == []


def test_a_generation_is_tried_again_after_a_passing_fault(folder, sales, monkeypatch):
    monkeypatch.setattr(manager, "RETRY_SECONDS", 0)
    live = rr.load(folder, live=True)
    rr.fit(sales, "popular", onto=folder)
    tree = folder / "generations" / "2" / "tree.json"
    away = tree.rename(folder / "away")
    with pytest.warns(rr.RipplerecWarning, match="Keeping the model in use") as told:
        live.refresh()
        live.refresh()
    away.rename(tree)
    live.refresh()
    assert (live.model.name, live.manager.problem, len(told)) == ("popular", None, 1)


def test_a_reader_without_the_right_to_write_sees_updates(folder, sales, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(log_module.os, "access", lambda *_: False)
        reader = rr.load(folder, live=True)
    assert not (folder / "log.sqlite-wal").exists()
    script = "import sys, ripplerec as rr; rr.load(sys.argv[1], live=True).retire('P001')"
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert not reader.manager.is_current()
    reader.refresh()
    assert reader.info()["retired"] == ["P001"]
    writer = rr.load(
        folder, live=True
    )  # While it is open, its entries stay in the write-ahead log.
    for count in (1, 2):
        writer.update([EVENT], fresh=True)
        reader.refresh()
        assert reader.info()["events"] == len(sales) + count


def test_windows_is_refused_before_any_work(tmp_path, sales, monkeypatch):
    monkeypatch.setattr(opening, "sys", type("sys", (), {"platform": "win32"}))
    with pytest.raises(rr.RipplerecError, match="WSL"):
        rr.fit(sales, "popular", onto=tmp_path / "m")
    assert not any(tmp_path.iterdir())


def test_a_failed_save_leaves_no_event_under_another_user(folder, monkeypatch):
    model = rr.load(folder)
    model.refit()
    for number in range(3):  # The last leaves spare room in the buffer of recent events.
        model.update([{"user": "C001", "item": f"own{number}"}], fresh=True)
    rr.load(folder, live=True).update([{"user": "C002", "item": "P001"}], fresh=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder_module.ModelFolder, "write", lambda *_: 1 / 0)
        model.save(folder)
    model.update([{"user": "C004", "item": "private"}], fresh=True)
    owners = [u for u in ("C002", "C004") if "private" not in model.recommend(u, k=1000)["item"]]
    assert owners == ["C004"]
