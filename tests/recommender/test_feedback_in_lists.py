"""Returns, low ratings, counts, views and stray labels, as a kept model's lists show them."""

import random

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.splitting.labelled import is_label_task

DAY, START = 86_400, 1_700_000_000
RNG = random.Random(0)
SHELVES = {genre: [f"{genre}{n:02}" for n in range(20)] for genre in ("jazz", "folk", "soul")}
LOG = pl.DataFrame(
    [
        (f"{genre} fan {n}", item, 1, START + RNG.randrange(100 * DAY))
        for genre, shelf in SHELVES.items()
        for n in range(30)
        for item in RNG.sample(shelf, 6)
    ],
    ["user", "item", "quantity", "time"],
    orient="row",
)
NOW = START + 100 * DAY


def events(items, **fields):
    return [{"user": "ann", "item": item, "time": NOW} | fields for item in items]


def top(model, **options):
    return model.recommend("ann", **options)["item"].to_list()


def genres(model):
    return {item[:4] for item in top(model, k=5)}


@pytest.mark.parametrize("undo", [{"quantity": -1}, {"type": "return"}, {"rating": 1}])
def test_what_is_undone_later_stays_undone_through_the_nightly_fit(tmp_path, undo):
    bought = events(SHELVES["jazz"][:6] + SHELVES["folk"][:1], quantity=1)
    export, folder = pl.concat([LOG, pl.DataFrame(bought)], how="diagonal"), tmp_path / "model"
    assert genres(rr.fit(export, "probs", onto=folder)) == {"jazz"}
    live = rr.load(folder, live=True)
    live.update(events(SHELVES["jazz"][:6], time=NOW + DAY, **undo))
    assert genres(live) == genres(rr.fit(export, "probs", onto=folder)) == {"folk"}

    elsewhere = rr.fit(export, "probs")
    elsewhere.update(rr.logged_events(folder))
    assert genres(elsewhere) == {"folk"}
    elsewhere.update(events(SHELVES["jazz"][:6], time=NOW + 2 * DAY))
    assert genres(elsewhere) == {"jazz"}


def test_a_return_brings_in_no_item_and_is_counted_apart():
    model = rr.fit(LOG, "probs")
    done = model.update(events(["jazz00", "discount"], quantity=-1))
    assert (done.events, done.set_aside) == (1, 1)
    assert [model.info()[key] for key in ("items", "events", "returns")] == [60, len(LOG), 1]


def test_a_part_return_that_is_posted_and_exported_counts_once(tmp_path):
    bought = events(["jazz00"], quantity=2)
    returned = events(["jazz00"], quantity=-1, time=NOW + DAY)
    rr.fit(pl.concat([LOG, pl.DataFrame(bought)], how="diagonal"), "probs", onto=tmp_path / "m")
    rr.load(tmp_path / "m", live=True).update(returned, fresh=True)
    export = pl.concat([LOG, pl.DataFrame(bought + returned)], how="diagonal")
    model = rr.fit(export, "probs", onto=tmp_path / "m")
    assert genres(model) == {"jazz"} and not model.recommend("ann")["fallback"].any()


@pytest.mark.parametrize("name", ["blend", "hybrids", "ease"])
@pytest.mark.parametrize(("loved", "tried"), [("jazz", "folk"), ("folk", "jazz")])
def test_the_list_follows_the_plays(name, loved, tried):
    model = rr.fit(LOG.rename({"quantity": "plays"}), name)
    model.update(events(SHELVES[loved][:3], plays=5000) + events(SHELVES[tried][:4], plays=1))
    assert genres(model) == {loved}


def test_views_leave_the_top_for_a_day_and_stay_in_the_list():
    viewed = {"jazz01", "jazz02", "jazz03"}
    model, echoing = rr.fit(LOG, "probs"), rr.fit(rr.read(LOG, view_cooldown=0), "probs")
    for each in (model, echoing):
        each.update(events(sorted(viewed), type="view"))
    plain = top(echoing)
    assert set(plain[:3]) == viewed
    assert top(model) == plain[3:8] + plain[:3] + plain[8:]
    assert top(model, k=2) == plain[3:5]
    assert top(model, repeats=True) == plain
    assert set(top(model, only=sorted(viewed))) == viewed
    assert not viewed & set(top(model, variety=0.3)[:5])
    scores = [dict(each.recommend("ann")[["item", "score"]].rows()) for each in (model, echoing)]
    assert scores[0] == scores[1]
    everyone = model.recommend()
    assert everyone.filter(user="ann")["item"].to_list() == top(model)
    assert everyone.filter(user="jazz fan 0").equals(echoing.recommend("jazz fan 0"))

    model.update([{"user": "bob", "item": "soul01", "time": NOW + 2 * DAY}])
    assert top(model) == plain


@pytest.mark.parametrize(
    ("unlabelled", "ones", "zeros", "is_the_task"),
    [(800, 1, 1, False), (800, 30, 900, False), (0, 800, 1, False), (20, 300, 900, True)],
)
def test_a_few_labels_do_not_change_the_task(unlabelled, ones, zeros, is_the_task):
    labels = [None] * unlabelled + [1] * ones + [0] * zeros
    rows = pl.int_range(len(labels), eager=True)
    data = rr.read(pl.DataFrame({"user": rows % 40, "item": rows // 40, "label": labels}))
    assert is_label_task(data.events) == is_the_task
    assert rr.split(data).method == ("nrh" if is_the_task else "user")
