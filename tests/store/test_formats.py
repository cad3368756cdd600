"""What a release stored opens whole in this one.

`formats/N.tar.xz` holds a tiny model of each kind, with its log, as format N wrote them. Never
rewrite one. When the format changes, run this file as a script to add the next.
"""

import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.models.registry import MODELS, make_model
from ripplerec.store.folder import FORMAT

ARCHIVES = Path(__file__).with_name("formats")
SMALL = {"dimensions": 4, "epochs": 1, "steps": 5, "neighbors": 8, "adviser": "lgcnhs"}
EVENTS = [
    {"user": "C001", "item": "P002", "type": "purchase", "event_id": "before the refit"},
    {"user": "newcomer", "item": "P003", "type": "view", "event_id": "a view"},
    {"user": "C002", "item": "P900", "type": "purchase", "event_id": "a new item"},
    {"user": "C001", "item": "P004", "type": "dislike", "event_id": "a dislike"},
]


def write_model(name, folder):
    """Two generations, and every kind of entry in the log, with what the model then answered."""
    sales, products, customers = simulated_shop(60)
    few = pl.col("StockCode") <= "P040"
    facts = pl.DataFrame({"head": ["P006", "P007"], "relation": "fits", "tail": ["P011", "P012"]})
    data = rr.read(sales.filter(few), items=products.filter(few), users=customers, kg=facts)
    takes = type(make_model(name)).model_fields
    model = make_model(name, **{key: SMALL[key] for key in SMALL.keys() & takes.keys()})
    rr.fit(data, model, onto=folder / "model")
    shop = rr.load(folder / "model", live=True)
    shop.update(EVENTS[:1])
    shop.refit()
    shop.forget("C003")
    shop.update(
        EVENTS[1:],
        items=[{"StockCode": "P900", "name": "Milk frother", "category": "Coffee", "price": 9.5}],
        users=[{"CustomerID": "newcomer", "age": 40, "region": "North"}],
    )
    shop.retire(["P005", "P006"])
    shop.restore("P006")
    users = shop.data.users.ids.drop_nulls().to_frame("user")
    pairs = users.join(shop.items.select("item"), how="cross")
    shop.score(pairs).write_parquet(folder / "scores.parquet")
    shop.items.write_parquet(folder / "items.parquet")
    (folder / "info.json").write_text(json.dumps(shop.info()))


def stored_models():
    for archive in sorted(ARCHIVES.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            for name in sorted({name.split("/")[0] for name in tar.getnames()}):
                yield pytest.param((archive, name), id=f"{archive.name.split('.')[0]}-{name}")


@pytest.fixture(params=list(stored_models()))
def stored(request, tmp_path):
    archive, name = request.param
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, [m for m in tar if m.name.startswith(f"{name}/")], filter="data")
    return tmp_path / name


def test_every_format_has_an_archive():
    assert all((ARCHIVES / f"{number + 1}.tar.xz").exists() for number in range(FORMAT))


def test_a_stored_model_answers_as_it_did(stored):
    shop, scores = rr.load(stored / "model"), pl.read_parquet(stored / "scores.parquet")
    assert_frame_equal(shop.score(scores["user", "item"]), scores, rel_tol=1e-3, abs_tol=1e-5)
    items = pl.read_parquet(stored / "items.parquet")
    assert_frame_equal(shop.items[items.columns], items)
    then, now = json.loads((stored / "info.json").read_text()), shop.info()
    assert then.pop("settings").items() <= now["settings"].items()
    assert then.items() <= now.items()
    assert rr.logged_events(stored / "model")[list(EVENTS[0])].to_dicts() == EVENTS


def test_a_stored_model_can_be_updated_rolled_back_and_refitted(stored):
    shop = rr.load(stored / "model", live=True)
    done = shop.update([EVENTS[1], *({"user": user, "item": "P009"} for user in ("C003", "late"))])
    assert (done.duplicates, done.forgotten, done.events) == (1, 1, 1)
    events = shop.info()["events"]
    rr.rollback(stored / "model")
    shop.refit()
    again = rr.load(stored / "model")
    assert again.info()["events"] == events
    listed = again.recommend("C001", k=50, repeats=True, explain=True)["item"]
    assert "P006" in listed and {"P004", "P005"}.isdisjoint(listed)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        tarfile.open(ARCHIVES / f"{FORMAT}.tar.xz", "x:xz") as new,
    ):
        for kind in MODELS:
            write_model(kind, Path(scratch, kind))
            new.add(Path(scratch, kind), kind)
