"""Store models as a release writes them, with what they answered.

With the release's own code, `python -m tests.store.write_archives` adds the archive of its format
to `formats/`. It never replaces one.
"""

import json
import shutil
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.models.registry import MODELS, make_model
from ripplerec.server.in_process import posting_to
from ripplerec.store.manifest import FORMAT
from tests.encoders import tiny_encoder
from tests.store.answers import answers

ARCHIVES = Path(__file__).with_name("formats")
SMALL = {"dimensions": 4, "epochs": 1, "steps": 5, "neighbors": 8, "hidden": 4, "networks": 2}
EVENTS = [
    {"user": "C001", "item": "P002", "type": "purchase", "event_id": "before the refit"},
    {"user": "newcomer", "item": "P003", "type": "view", "event_id": "a view"},
    {"user": "C002", "item": "P900", "type": "purchase", "event_id": "a new item"},
    {"user": "C001", "item": "P004", "type": "dislike", "event_id": "a dislike"},
]
FROTHER = {"StockCode": "P900", "name": "Milk frother", "category": "Coffee", "price": 9.5}
FACTS = pl.DataFrame({"head": ["P006", "P007"], "relation": "fits", "tail": ["P011", "P012"]})
RULES = """
shelves.for_you = { k = 4, pin = "P010", boost = { "price > 20" = 1.2 } }
shelves.hot = { source = "trending", k = 2, promote = { "brand = 'Ember'" = 0.5 } }
shelves.alike = { source = "similar", by = "attributes", k = 3, where = "price < 60" }
shelves.due = { source = "again", k = 2 }
shelves.tried = { k = 3, explore = 0.3 }
pages.product = ["for_you", "hot", "alike", "due", "tried"]
experiments.personal.shelf = "for_you"
experiments.personal.variants = { control = { source = "popular" }, model = {} }
"""
# By module of Blend, so that it trains its networks on a log this small, and they take little room.
TINY_NETWORKS = {
    "model": {"ENOUGH_LIKES": 1, "ENOUGH_LABELS": 1},
    "sequence_network": {"FEWEST_STEPS": 1, "SIZE": 8, "GATES": 4},
}

SALES, PRODUCTS, CUSTOMERS = simulated_shop(60)
SALES, PRODUCTS = (table.filter(pl.col("StockCode") <= "P040") for table in (SALES, PRODUCTS))


def small(name, **settings):
    takes = type(make_model(name)).model_fields
    return make_model(name, **{key: SMALL[key] for key in SMALL.keys() & takes.keys()}, **settings)


def read(sales, products=PRODUCTS, **options):
    return rr.read(sales, items=products, users=CUSTOMERS, kg=FACTS, **options)


def labelled():
    likes = SALES.select("CustomerID", "StockCode", label=1).drop_nulls()
    others = np.random.default_rng(0).permutation(likes["StockCode"])
    return read(
        pl.concat([likes, likes.with_columns(StockCode=others, label=0).cast(likes.schema)])
    )


def in_steps(encoder):
    """Sessions with an order and no times. Items have embedded text, and vectors of their own."""
    sales = SALES.select(
        "CustomerID", "StockCode", session="InvoiceNo", step=pl.int_range(pl.len())
    )
    groups = PRODUCTS.group_by("category", maintain_order=True).agg(
        pl.col("name").str.to_lowercase().str.split(" ").list.slice(1).explode().unique().sort()
    )
    looks = PRODUCTS.select("category", "brand").to_dummies().to_numpy() + 0.1
    products = PRODUCTS.with_columns(embedding=looks)
    return read(sales, products, embed=tiny_encoder(encoder, groups["name"].to_list()))


def serve(model):
    """Log sessions, served lists, and events that name those lists."""
    with posting_to(str(model)) as post:
        post("/events", [{"session": s, "item": "P016"} for s in ("anonymous", "signed in")])
        post("/events", [{"session": "signed in", "user": "C004"}])
        for who in [{"session": "anonymous"}, *({"user": f"C00{n}"} for n in (4, 5, 6, 7))]:
            for shelf in post("/pages/product", who | {"item": "P013"})["shelves"][::4]:
                item = shelf["items"][-1]["item"]
                event = who | {"item": item, "request_id": shelf["request_id"]}
                post("/events", [event | {"type": "click"}, event | {"revenue": 12.5}])


def write_model(data, model, folder):
    """Two generations, and every kind of entry in the log. It is copied while it is open, so
    the latest entries are still in the write-ahead log, as they are after a crash."""
    rr.fit(data, model, onto=folder / "live")
    shop = rr.load(folder / "live", live=True)
    shop.update(EVENTS[:1], items=[FROTHER | {"price": 11.0}])
    shop.retire("P007")
    (folder / "rules.toml").write_text(RULES)
    shop.configure(folder / "rules.toml")
    shop.refit(force=True)
    shop.forget("C003")
    newcomer = {"CustomerID": "newcomer", "age": 40, "region": "North"}
    shop.update(EVENTS[1:], items=[FROTHER | {"name": "Sencha whisk"}], users=[newcomer])
    serve(folder / "live")
    shop.retire(["P005", "P006"])
    shop.restore(["P006", "P007"])
    shutil.copytree(folder / "live", folder / "model")

    users = shop.data.users.ids.drop_nulls()
    pairs = users.gather([*range(20), -1]).to_frame("user").join(shop.items[["item"]], how="cross")
    shop.score(pairs).write_parquet(folder / "scores.parquet")
    shop.items.write_parquet(folder / "items.parquet")
    (folder / "info.json").write_text(json.dumps(shop.info()))
    (folder / "time.txt").write_text(str(time.time()))
    (folder / "answers").mkdir()
    for name, table in answers(folder / "live").items():
        table.write_parquet(folder / "answers" / f"{name}.parquet")
    rr.rollback(folder / "live")
    rr.load(folder / "live").score(pairs).write_parquet(folder / "spare-scores.parquet")
    shutil.rmtree(folder / "live")


def write_models(folder):
    for name in MODELS:
        adviser = {"adviser": "lgcnhs"} if name == "blend" else {}
        write_model(read(SALES), small(name, **adviser), folder / name)
    for module, constants in TINY_NETWORKS.items():
        patch.multiple(f"ripplerec.models.blend.{module}", **constants).start()
    blend = small("blend", effort="high")
    write_model(labelled(), blend, folder / "labelled-blend")
    write_model(in_steps(folder / "steps-blend" / "encoder"), blend, folder / "steps-blend")


if __name__ == "__main__":
    if (path := ARCHIVES / f"{FORMAT}.tar.xz").exists():
        raise SystemExit(f"{path} exists. Delete it first, but only if its format is not released.")
    with TemporaryDirectory() as scratch:
        write_models(Path(scratch))
        with tarfile.open(path, "x:xz") as archive:
            for folder in sorted(Path(scratch).iterdir()):
                archive.add(folder, folder.name)
