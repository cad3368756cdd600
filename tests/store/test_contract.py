"""What every store promises. Each test runs on a folder and on PostgreSQL."""

import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.dataset import text_hashes
from ripplerec.data.simulated import simulated_log
from ripplerec.store import copying
from ripplerec.store.changes import Change
from ripplerec.store.log import FEW_ENTRIES, changes_of
from ripplerec.store.manifest import Manifest
from ripplerec.store.opening import open_store
from ripplerec.store.postgres import log as postgres_log
from ripplerec.store.served import SCHEMA, scan
from tests.servers import PASSWORD

LOG = simulated_log(60, 40, 600)
RULES = '[shelves.top]\nsource = "popular"\n[pages]\nhome = ["top"]\n'
ODD_IDS = ["", "nul\0", "'; --%s", "é😀\\", os.urandom(6000).hex()]


@pytest.fixture
def place(new_place):
    rr.fit(LOG, "probs", onto=(place := new_place()))
    return place


@pytest.fixture
def log(place):
    return open_store(place).open_log()


def events(*ids, user="u"):
    return Change.of("events", pl.DataFrame({"event_id": ids, "user": user, "feedback": 1}))


def append(log, *changes):
    with log.transaction():
        return [log.append(change) for change in changes]


def keys(log, **where):
    return [entry[1] for entry in log.entries(**where)]


def test_an_empty_place_holds_no_model_and_stays_empty(new_place):
    store = open_store(place := new_place())
    for action in (rr.load, rr.rollback, rr.logged_events, lambda p: rr.copy(p, new_place())):
        with pytest.raises(rr.ModelFileError, match="no saved model"):
            action(place)
    with pytest.raises(ZeroDivisionError), store.writing():
        store.write([np.arange(3)], "popular", 0, None)
        append(store.open_log(create=True), events("a"))
        1 / 0  # noqa: B018
    assert (store.existing(), store.has_log) == (None, False)
    rr.fit(LOG, "popular", onto=place)
    assert rr.logged_events(place).is_empty()


def test_a_generation_counts_once_the_manifest_names_it(new_place):
    store, reader = open_store(place := new_place()), open_store(place)
    with store.writing() as manifest:
        first = store.write([np.arange(5)], "popular", 0, None)
        store.switch(Manifest(manifest.identity, [first]))
        stamp, second = reader.stamp(), store.write([np.ones(2)], "popular", 7, first.lineage)
        assert reader.stamp() == stamp and reader.manifest().generations == (first,)
        store.switch(Manifest(manifest.identity, [second], 7))
    assert reader.stamp() != stamp and reader.manifest()[:3] == (manifest.identity, (second,), 7)
    assert (second.number, second.lineage, reader.read(second)[0].tolist()) == (2, 1, [1, 1])
    with pytest.raises(rr.ModelFileError, match="damaged"):
        reader.read(first)


def test_one_writer_publishes_at_a_time(place):
    def publish(_):
        with (store := open_store(place)).writing() as manifest:
            written = store.write([], "popular", 0, None)
            store.switch(Manifest(manifest.identity, [written], manifest.position + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(publish, range(8)))
    manifest = open_store(place).manifest()
    assert (manifest.position, manifest.generations[0].number) == (8, 9)


def test_the_log_agrees_with_a_dictionary(log, monkeypatch):
    monkeypatch.setattr(postgres_log, "PAGE_ENTRIES", 3)
    rng, held = random.Random(0), {}
    for _ in range(60):
        ids, user = (
            rng.choices([*"abcdefgh", *ODD_IDS[1:]], k=rng.randrange(5)),
            rng.choice(ODD_IDS),
        )
        kind, end = rng.choice(["events", "retire", "restore", "erase"]), log.end()
        if kind == "erase":
            assert log.erase([user])
            held = {key: entry for key, entry in held.items() if entry[1] != user}
        elif ids:
            change = events(*ids, user=user) if kind == "events" else Change.of_ids(kind, ids)
            new = len({*change.keys} - {*held}) if kind == "events" else len(ids)
            assert append(log, change) == [new]
            for key in change.keys:
                if kind != "events":
                    held.pop(key, None)
                held.setdefault(key, (kind, user if kind == "events" else None))
        assert [entry[1:4] for entry in log.entries()] == [(k, *v) for k, v in held.items()]
        assert log.end() >= max([end, *(entry[0] for entry in log.entries())])
        assert {*log.users()} == {user for _, user in held.values()} - {None}
        assert log.known(["id:a", "id:nul\0", "none"]) == {"id:a", "id:nul\0"} & {*held}


def test_the_log_is_read_by_position_and_kind(log):
    append(log, events("a", "b"), Change.of_ids("forget", ["f"]))
    middle = log.end()
    append(log, events("c"), Change.of_ids("forget", ["g"]))
    assert keys(log, after=middle) == ["id:c", "forget:g"]
    assert keys(log, until=middle, kind="events") == keys(log, limit=2) == ["id:a", "id:b"]
    assert (log.forgotten(), log.forgotten(middle)) == ({"f", "g"}, {"g"})
    assert log.read(log.end()) == ([], log.end())
    with log.transaction():
        log.skip_to(far := 2**60)
    append(log, events("d"))
    assert log.end() == far + 1


def test_a_transaction_is_seen_whole_or_not_at_all(place, log):
    reader = open_store(place).open_log()
    with pytest.raises(ZeroDivisionError), log.transaction():
        log.append(events("a"))
        1 / 0  # noqa: B018
    with log.transaction():
        log.append(events("b"))
        assert (keys(reader), reader.end()) == ([], 0)
        log.append(events("c"))
    assert keys(reader) == ["id:b", "id:c"]


def test_a_reader_skips_nothing_while_slow_and_quick_writers_race(place, log):
    def write(writer):
        own = open_store(place).open_log()
        for number in range(25):
            with own.transaction():
                own.append(events(f"{writer} {number}"))
                threading.Event().wait(0.002 * writer)  # It commits long after it took a position.

    seen, position = [], 0
    with ThreadPoolExecutor(3) as pool:
        writers, is_over = [pool.submit(write, writer) for writer in range(3)], False
        while not is_over:
            is_over = all(writer.done() for writer in writers)
            changes, position = log.read(position)
            seen += [key for change in changes for key in change.keys]
    assert len(seen) == len({*seen}) == 75


def test_models_side_by_side_keep_apart(place, new_place):
    rr.fit(LOG, "popular", onto=(other := new_place()))
    event = [{"user": "u", "item": 1, "event_id": "same"}]
    assert [rr.load(p, live=True).update(event).events for p in (place, other)] == [1, 1]
    rr.load(other, live=True).forget("u")
    assert [len(rr.logged_events(p)) for p in (place, other)] == [1, 0]
    assert [rr.load(p).model.name for p in (place, other)] == ["probs", "popular"]


@pytest.mark.parametrize("target", ["new_folder", "new_url"])
def test_a_copy_loses_nothing(place, target, request, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "PAGE_ENTRIES", 2)
    live = rr.load(place, live=True)
    live.update([{"user": user, "item": 3} for user in (1, 2, "new")], fresh=True)
    live.refit()
    live.update(items=[{"item": 3, "price": 2.5}])
    live.retire(4)
    (rules := tmp_path / "rules.toml").write_text(RULES)
    live.configure(rules)
    with (served := open_store(place).open_served()).transaction():
        served.append(pl.DataFrame([{"user": "1"}, {"user": "2"}], SCHEMA).drop("position"))
    live.forget(2)
    rr.copy(place, copy := request.getfixturevalue(target)())

    def whole(place):
        store = open_store(place)
        manifest, log = store.manifest(), store.open_log()
        files = [{f.name: f.read_bytes() for f in store.files(g)} for g in manifest.generations]
        return manifest[:4], files, log.entries(), log.end(), store.open_served().read(0, 9)

    assert whole(copy) == whole(place)
    assert scan(whole(copy)[-1]).collect()["user"].to_list() == ["1"]
    assert rr.load(copy).recommend().equals(live.recommend())
    with pytest.raises(rr.InputError, match="exists already"):
        rr.copy(place, copy)


@pytest.mark.parametrize("values", [(True, 2), (2.5, True), (1, "x"), (1, 2.5)])
def test_writers_that_disagree_on_a_type_leave_one_readable_model(place, values):
    writers = [rr.load(place, live=True) for _ in values]
    for item, (writer, value) in enumerate(zip(writers, values, strict=True)):
        writer.update(items=[{"item": item, "sale": value}])
    writers[0].refresh()
    attributes = rr.load(place).data.item_attributes
    assert attributes["sale"][0] == values[0]
    assert all(writer.data.item_attributes.equals(attributes) for writer in writers)


def test_short_and_long_runs_of_entries_are_read_alike(log):
    ids = [*ODD_IDS[1:], *map(str, range(FEW_ENTRIES))]
    table = events(*ids).table.with_columns(time=pl.int_range(pl.len()) / 7, basket=None)
    append(log, Change.of("events", table))
    [short], [long] = (changes_of(log.entries(limit=n), 0)[0] for n in (10, len(ids)))
    assert short.table.schema == long.table.schema
    assert short.table.equals(table[:10]) and long.table.equals(table)
    assert (text_hashes(short.table["event_id"]) == text_hashes(table["event_id"])[:10]).all()


def test_a_model_is_saved_elsewhere_with_its_log(place, new_folder, new_url):
    rr.load(place, live=True).update([{"user": "new", "item": 3}])
    for target in (new_folder(), new_url()):
        rr.load(place).save(target)
        assert rr.logged_events(target)["user"].to_list() == ["new"]


@pytest.mark.parametrize("live", [False, True])
def test_a_pickle_holds_no_password(place, live, monkeypatch):
    pickled = pickle.dumps(model := rr.load(place, live=live))
    assert PASSWORD.encode() not in pickled
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    copy = pickle.loads(pickled)
    copy.retire(3)
    if not live:
        copy.save(place)
    assert (rr.load(place).info()["retired"], model.info()["retired"]) == (["3"], [])


def test_every_command_takes_the_place(new_place, tmp_path, capsys):
    LOG.write_csv(sales := tmp_path / "sales.csv")
    (rules := tmp_path / "rules.toml").write_text(RULES)
    place, copy = new_place(), new_place()
    for line in [
        f"fit {sales} --model probs -o {place}",
        *(f"{words} {place}" for words in ("info", "info --json", "refit", "rollback")),
        f"update {place} {sales}",
        *(f"{command} {place} 3" for command in ("retire", "restore", "similar", "forget")),
        f"recommend {place} --user 1",
        f"configure {place} {rules}",
        f"page {place} home --user 1",
        f"search {place} 4",
        *(f"{command} {place}" for command in ("trending", "results", "export")),
        f"copy {place} {copy}",
    ]:
        assert cli.run(line.split()) == 0, line
    assert PASSWORD not in "".join(capsys.readouterr())
    assert rr.load(copy).info()["forgotten_users"] == 1
