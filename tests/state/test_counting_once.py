"""An event that is both posted and exported counts once, at its own time."""

import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.kernels.matching import hash_texts

DAY, HOUR = 86_400, 3600
T = 1_740_000_000 // DAY * DAY + 12 * HOUR + 337  # 12:05:37
OLD = [
    {"user": f"u{n % 9}", "item": f"i{n % 7}", "time": T - 40 * DAY + n * 7919} for n in range(60)
]

# What is posted of sale n at time t, and what the export says of it.
WAYS = {
    "event id": (lambda n, t: {"event_id": n}, lambda n, t: {"event_id": n, "time": t + 900}),
    "order": (lambda n, t: {"basket": f"o{n}"}, lambda n, t: {"basket": f"o{n}", "time": t + DAY}),
    "fractions": (lambda n, t: {"time": t + 0.7}, lambda n, t: {}),
    "minutes": (lambda n, t: {}, lambda n, t: {"time": t // 60 * 60}),
    "rounded minutes": (lambda n, t: {}, lambda n, t: {"time": round(t / 60) * 60}),
    "days": (lambda n, t: {}, lambda n, t: {"time": t // DAY * DAY}),
    "local days": (lambda n, t: {}, lambda n, t: {"time": (t + 13 * HOUR) // DAY * DAY}),
    "clock": (lambda n, t: {}, lambda n, t: {"time": t - 3}),
    "local time": (lambda n, t: {}, lambda n, t: {"time": t + 5.5 * HOUR + 2}),
    "other ids": (lambda n, t: {"event_id": f"web-{n}"}, lambda n, t: {"event_id": f"db-{n}"}),
    "carts for orders": (lambda n, t: {"basket": f"cart{n}"}, lambda n, t: {"basket": f"o{n}"}),
}  # fmt: skip


def seen(sales, way, first=0):
    return [sale | way(n, sale["time"]) for n, sale in enumerate(sales, first)]


@pytest.mark.parametrize("route", ["fit", "save", "update"])
@pytest.mark.parametrize("way", WAYS)
def test_an_exported_sale_counts_once_and_a_repeat_still_counts(tmp_path, way, route):
    posted, exported = WAYS[way]
    sales = [{"user": f"u{n}", "item": "new", "time": T + n * 611} for n in range(8)]
    repeats = [sale | {"time": sale["time"] + 3 * DAY} for sale in sales[:2]]
    old, folder = seen(OLD, exported, 100), tmp_path / "m"
    rr.fit(old, "popular", onto=folder)
    rr.load(folder, live=True).update(seen(sales, posted), fresh=True)
    export = old + seen(sales + repeats, exported)
    if route == "fit":
        rr.fit(export, "popular", onto=folder)
    elif route == "save":
        rr.fit(export, "popular").save(folder)
    else:
        assert rr.load(folder, live=True).update(export).events == len(repeats)
    assert rr.load(folder).info()["events"] == len(export)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"time": T}, {"time": T + 1}),
        ({"time": T - 37}, {"time": T + 23}),  # two whole minutes
        ({"time": T, "basket": "a"}, {"time": T, "basket": "b"}),
        ({"time": T, "event_id": "a"}, {"time": T, "event_id": "b"}),
        ({"time": T, "type": "view"}, {"time": T, "type": "cart"}),
        [{"time": T + lag, "type": "view", "basket": "one session"} for lag in (0, 90)],
    ],
)
def test_a_repeat_in_a_later_file_counts(first, second):
    model = rr.fit(OLD, "popular")
    for event in (first, second):
        assert model.update([{"user": "u1", "item": "i1"} | event]).events == 1


def test_a_late_post_of_an_exported_event_is_known_by_its_id():
    export = seen(OLD, lambda n, t: {"event_id": n + 1})
    model = rr.fit(export, "popular")
    assert model.update([export[3] | {"time": None}], fresh=True).duplicates == 1


def test_event_ids_hash_as_the_fnv_standard_says():
    hashes = hash_texts(np.frombuffer(b"afoobar", np.uint8), np.array([1, 0, 6]))
    assert hashes.view(np.uint64).tolist() == [0xAF63DC4C8601EC8C, 0, 0x85944171F73967E8]


def test_an_update_during_a_fit_counts_once(folder, sales, monkeypatch):
    day, real = [{"user": "new", "item": "P001", "time": datetime(2025, 11, 2)}], rr.ProbS.fit

    def fit(*arguments):
        rr.load(folder, live=True).update([*day, day[0] | {"item": "P002"}])
        return real(*arguments)

    monkeypatch.setattr(rr.ProbS, "fit", fit)
    model = rr.fit(pl.concat([sales, pl.DataFrame(day)]), "probs", onto=folder, force=True)
    assert model.info()["events"] == len(sales) + 2


@pytest.mark.parametrize("refit", [False, True])
def test_two_programs_that_save_the_same_update_count_it_once(folder, sales, refit):
    day = [{"user": "new", "item": "P001", "time": datetime(2025, 11, 2)}]
    for model in [rr.load(folder), rr.load(folder)]:
        model.update(day)
        if refit:
            model.refit()
        model.save(folder)
    assert model.info()["events"] == len(sales) + 1
    assert len(rr.logged_events(folder)) == 1


def test_logged_events_take_the_meaning_that_tonights_fit_gives_them(tmp_path):
    rated = [event | {"rating": 5} for event in OLD]
    rr.fit(rr.read(rated, min_rating=1), "popular", onto=tmp_path / "m")
    events = [{"user": user, "item": "i1", "time": T, "rating": 3} for user in ("a", "b")]
    rr.load(tmp_path / "m", live=True).update(events, fresh=True)
    model = rr.fit(rr.read(rated + events[:1], min_rating=4), "popular", onto=tmp_path / "m")
    assert (len(model.data.events), model.data.events.liked.sum()) == (62, 60)


def recent_shop(folder):
    shift = time.time() - HOUR - OLD[-1]["time"]
    rr.fit(export := seen(OLD, lambda n, t: {"time": t + shift}), "popular", onto=folder)
    return export


def test_an_event_with_no_time_keeps_the_time_of_its_arrival(tmp_path):
    export, before = recent_shop(folder := tmp_path / "m"), time.time()
    rr.load(folder, live=True).update([{"user": "new", "item": "i1"}], fresh=True)
    arrival = rr.logged_events(folder)["time"].item().timestamp()
    assert before - 0.01 < arrival < time.time() + 0.01
    later = {"user": "u1", "item": "i1", "time": before + HOUR}
    for model in (rr.load(folder), rr.fit([*export, later], "popular", onto=folder)):
        assert model.data.events.time[-1] == pytest.approx(arrival, abs=0.01)


def test_arrivals_move_an_old_models_present_only_once_they_are_many(folder, sales):
    live = rr.load(folder, live=True)
    present = live.info()["latest_event"]
    live.update([{"user": "new", "item": "P001"}], fresh=True)
    live.refit()
    assert live.info()["latest_event"] == present
    assert rr.fit(sales, "probs", onto=folder).info()["latest_event"] == present
    live.update(sales.head(len(sales) // 10).drop("time"), fresh=True)
    live.refit()
    latest = datetime.fromisoformat(live.info()["latest_event"])
    assert (datetime.now(UTC) - latest).total_seconds() < HOUR


@pytest.mark.parametrize("route", ["fit", "update"])
def test_a_batch_posted_late_with_no_times_matches_only_rows_that_are_new(tmp_path, route):
    export, live = recent_shop(folder := tmp_path / "m"), rr.load(folder, live=True)
    sale = {"user": "new", "item": "i1"}
    repeat = {"user": export[-1]["user"], "item": export[-1]["item"]}
    for event in (repeat, sale):
        live.update([event], fresh=True)
    export.append(sale | {"time": time.time() - 1800})
    rr.fit(export, "popular", onto=folder) if route == "fit" else live.update(export)
    assert rr.load(folder).info()["events"] == len(export) + 1


def test_a_late_post_is_known_by_its_order_but_a_second_line_is_not():
    model = rr.fit(export := seen(OLD, lambda n, t: {"basket": f"o{n}"}), "popular")
    line = export[3] | {"basket": "new"}
    assert [model.update([e], fresh=True).events for e in (export[3], line, line)] == [0, 1, 1]


def test_a_rollback_keeps_a_quick_repeat(tmp_path):
    rr.fit(OLD, "popular", onto=tmp_path / "m")
    live = rr.load(tmp_path / "m", live=True)
    live.update([{"user": "u1", "item": "i1", "time": T}], fresh=True)
    live.refit()
    live.update([{"user": "u1", "item": "i1", "time": T + 35}], fresh=True)
    rr.fit(OLD, "popular", onto=tmp_path / "m")
    rr.rollback(tmp_path / "m")
    assert rr.load(tmp_path / "m").info()["events"] == len(OLD) + 2
