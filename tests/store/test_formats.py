"""What a release stored opens whole in this one.

`formats/` holds models and their logs as each released format wrote them. Never rewrite a
released archive. At a release with a new format, `write_archives.py` adds the next.
"""

import json
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ripplerec as rr
from ripplerec import saved
from ripplerec.models.registry import MODELS, model_class
from ripplerec.store import serialization
from ripplerec.store.migrations import FORMAT_1_TAGS
from ripplerec.store.opening import open_store
from tests.store.answers import answers

ARCHIVES = sorted(Path(__file__).with_name("formats").glob("*.tar.xz"))
LOGGED = [
    {"user": "C001", "item": "P002", "type": "purchase", "event_id": "before the refit"},
    {"user": "newcomer", "item": "P003", "type": "view", "event_id": "a view"},
    {"user": "C002", "item": "P900", "type": "purchase", "event_id": "a new item"},
    {"user": "C001", "item": "P004", "type": "dislike", "event_id": "a dislike"},
]


def stored_models():
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            for name in sorted({name.split("/")[0] for name in tar.getnames()}):
                yield pytest.param((archive, name), id=f"{archive.name.split('.')[0]}-{name}")


def only(pattern):
    """Run a test on the stored models whose id, such as 1-blend, matches."""
    chosen = [each for each in stored_models() if re.search(pattern, each.id)]
    return pytest.mark.parametrize("stored", chosen, indirect=True)


@pytest.fixture(params=list(stored_models()))
def stored(request, tmp_path, monkeypatch):
    archive, name = request.param
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, [m for m in tar if m.name.startswith(f"{name}/")], filter="data")
    monkeypatch.setenv("RIPPLEREC_ENCODER", str(tmp_path / name / "encoder"))
    return tmp_path / name


def assert_scores(model, path):
    scores = pl.read_parquet(path)
    found = rr.load(model).score(scores["user", "item"])
    assert_frame_equal(found, scores, rel_tol=1e-3, abs_tol=1e-5)


def assert_answers(model, stored):
    """At the time of writing, since served lists are kept for only so long."""
    if (stored / "encoder").exists():
        pytest.importorskip("onnxruntime")  # `make lowest` goes without the `embed` extra.
    with patch("time.time", return_value=float((stored / "time.txt").read_text())):
        found = answers(model)
    assert found["results"]["clicks"].sum() and found["results"]["revenue"].sum()
    for path in (stored / "answers").iterdir():
        wanted = pl.read_parquet(path)
        assert_frame_equal(found[path.stem][wanted.columns], wanted, rel_tol=1e-3, abs_tol=1e-5)


def archived(key):
    """The values of a key in every stored tree."""
    values = set()
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            for member in (member for member in tar if member.name.endswith("tree.json")):
                tree = tar.extractfile(member).read().decode()
                values |= {*re.findall(rf'{{"{key}": "([^"]+)", "fields"', tree)}
    return values


def built_in_tags():
    import ripplerec.state.snapshot  # noqa: F401 (it registers what every model saves)

    for name in MODELS:
        model_class(name)
    return {tag for tag, cls in saved.CLASSES.items() if saved.is_built_in(cls)}


def test_the_archives_hold_every_class_of_format_1():
    assert archived("class") == FORMAT_1_TAGS.keys()


def test_the_archives_hold_every_class_that_is_saved_today():
    never_stored = {"model.node2vec-side"}  # It gives vectors, and no model.
    assert archived("tag") == built_in_tags() - never_stored


def test_no_built_in_tag_is_a_python_name():
    assert all(re.fullmatch(r"[a-z0-9_.-]+", tag) for tag in built_in_tags())


def test_a_renamed_class_with_a_renamed_field_still_opens(tmp_path, monkeypatch):
    @saved.saved("test.thing")
    @dataclass
    class Before:
        old: int

    checksum = serialization.write_tree(Before(7), tmp_path / "tree")
    monkeypatch.delitem(saved.CLASSES, "test.thing")

    @saved.saved("test.thing", new="old")
    @dataclass
    class After:
        new: int
        added: int = 1

    assert serialization.read_tree(tmp_path / "tree", checksum, "popular") == After(7)
    with pytest.raises(TypeError, match="same tag"):
        saved.saved("test.thing")(Before)


def test_a_stored_model_answers_as_it_did(stored):
    shop = rr.load(stored / "model")
    assert_scores(stored / "model", stored / "scores.parquet")
    items = pl.read_parquet(stored / "items.parquet")
    assert_frame_equal(shop.items[items.columns], items)
    then, now = json.loads((stored / "info.json").read_text()), shop.info()
    assert then.pop("settings").items() <= now["settings"].items()
    assert then.items() <= now.items()
    assert rr.logged_events(stored / "model")[:4, list(LOGGED[0])].to_dicts() == LOGGED
    if (stored / "answers").exists():
        assert_answers(stored / "model", stored)
    else:  # Format 1 logged nothing more.
        assert len(rr.logged_events(stored / "model")) == len(LOGGED)


def test_a_stored_model_answers_the_same_in_the_current_format(stored):
    rr.load(stored / "model").save(stored / "again")
    assert '"class"' not in (stored / "again/generations/1/tree.json").read_text()
    assert_scores(stored / "again", stored / "scores.parquet")
    assert rr.logged_events(stored / "again").equals(rr.logged_events(stored / "model"))
    if (spare := stored / "spare-scores.parquet").exists():
        rr.rollback(stored / "model")
        assert_scores(stored / "model", spare)


@only("hybrids")
def test_a_stored_model_moves_to_a_database_and_back(stored, new_url):
    rr.copy(stored / "model", url := new_url())
    rr.copy(url, stored / "back")
    for place in (url, stored / "back"):
        assert_scores(place, stored / "scores.parquet")
        assert rr.logged_events(place).equals(rr.logged_events(stored / "model"))
        if (stored / "answers").exists():
            assert_answers(place, stored)
    rr.load(url, live=True).restore("P005")  # The first write brings it to the current format.
    assert "P005" not in rr.load(url).info()["retired"]
    assert [key for _, key, *_ in open_store(url).open_log().entries()].count("listing:P005") == 1


@only("^1-|hybrids|steps")
def test_a_stored_model_can_be_updated_rolled_back_and_refitted(stored):
    shop = rr.load(stored / "model", live=True)
    done = shop.update([LOGGED[1], *({"user": user, "item": "P009"} for user in ("C003", "late"))])
    assert (done.duplicates, done.forgotten, done.events) == (1, 1, 1)
    events = shop.info()["events"]
    rr.rollback(stored / "model")
    shop.refit()
    again = rr.load(stored / "model")
    assert again.info()["events"] == events
    listed = again.recommend("C001", k=200, repeats=True, explain=True)["item"]
    assert {"P004", "P005"}.isdisjoint(listed)
    assert "P006" in again.recommend("late", k=200)["item"]
