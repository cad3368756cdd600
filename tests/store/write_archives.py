"""Store models as a release writes them, with what they answered: `python write_archives.py`.

Run it with the release's own code. It adds the archives that its format lacks to `formats/`.
"""

import json
import shutil
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.models.registry import MODELS, make_model
from ripplerec.store.manifest import FORMAT

ARCHIVES = Path(__file__).with_name("formats")
SMALL = {"dimensions": 4, "epochs": 1, "steps": 5, "neighbors": 8, "adviser": "lgcnhs"}
EVENTS = [
    {"user": "C001", "item": "P002", "type": "purchase", "event_id": "before the refit"},
    {"user": "newcomer", "item": "P003", "type": "view", "event_id": "a view"},
    {"user": "C002", "item": "P900", "type": "purchase", "event_id": "a new item"},
    {"user": "C001", "item": "P004", "type": "dislike", "event_id": "a dislike"},
]
FROTHER = {"StockCode": "P900", "name": "Milk frother", "category": "Coffee", "price": 9.5}
FACTS = pl.DataFrame({"head": ["P006", "P007"], "relation": "fits", "tail": ["P011", "P012"]})


def tiny(name):
    sales, products, customers = simulated_shop(60)
    few = pl.col("StockCode") <= "P040"
    data = rr.read(sales.filter(few), items=products.filter(few), users=customers, kg=FACTS)
    takes = type(make_model(name)).model_fields
    return data, make_model(name, **{key: SMALL[key] for key in SMALL.keys() & takes.keys()})


def trained(labelled):
    """Enough events for Blend to train its networks, and an attribute that names each user."""
    sales, products, customers = simulated_shop(500)
    sales = sales.filter(pl.col("StockCode") <= "P120")
    customers = customers.with_columns(email=pl.col("CustomerID") + "@example.org")
    rng = np.random.default_rng(0)
    if labelled:
        likes = sales.select("CustomerID", "StockCode", label=1).drop_nulls()
        others = likes.with_columns(StockCode=rng.permutation(likes["StockCode"]), label=0)
        sales = pl.concat([likes, others.cast(likes.schema)])
    else:
        sales = sales.with_columns(rating=rng.integers(3, 6, len(sales)))
    data = rr.read(sales, items=products.head(125), users=customers, kg=FACTS)
    return data, rr.Blend(neighbors=10, hidden=8, networks=2, epochs=2)


def write_model(data, model, folder):
    """Two generations, and every kind of entry in the log. It is copied while it is open, so
    the latest entries are still in the write-ahead log, as they are after a crash."""
    rr.fit(data, model, onto=folder / "live")
    shop = rr.load(folder / "live", live=True)
    shop.update(EVENTS[:1], items=[FROTHER | {"price": 11.0}])
    shop.retire("P007")
    shop.refit()
    shop.forget("C003")
    newcomer = {"CustomerID": "newcomer", "age": 40, "region": "North"}
    shop.update(EVENTS[1:], items=[FROTHER], users=[newcomer])
    shop.retire(["P005", "P006"])
    shop.restore(["P006", "P007"])
    shutil.copytree(folder / "live", folder / "model")

    users = shop.data.users.ids.drop_nulls()
    pairs = users.gather([*range(20), -1]).to_frame("user").join(shop.items[["item"]], how="cross")
    shop.score(pairs).write_parquet(folder / "scores.parquet")
    shop.items.write_parquet(folder / "items.parquet")
    (folder / "info.json").write_text(json.dumps(shop.info()))
    rr.rollback(folder / "live")
    rr.load(folder / "live").score(pairs).write_parquet(folder / "spare-scores.parquet")
    shutil.rmtree(folder / "live")


def write_archive(name, makers):
    if (path := ARCHIVES / f"{name}.tar.xz").exists():
        return
    with TemporaryDirectory() as scratch, tarfile.open(path, "x:xz") as archive:
        for kind, make in makers.items():
            write_model(*make(), Path(scratch, kind))
            archive.add(Path(scratch, kind), kind)


if __name__ == "__main__":
    write_archive(FORMAT, {name: lambda name=name: tiny(name) for name in MODELS})
    blends = {"blend": lambda: trained(False), "labelled-blend": lambda: trained(True)}
    write_archive(f"{FORMAT}-trained", blends)
