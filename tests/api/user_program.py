"""A user's program, for a type checker to read and nobody to run.

Each wrong call has an ignore comment. The checker reports any that it did not need.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import assert_type

import polars as pl

import ripplerec as rr

data = rr.read(Path("sales.csv"), items=pl.DataFrame(), min_rating=4, date_order="day-first")
assert_type(data, rr.Dataset)
assert_type(rr.read([{"user": 1, "item": "tea"}], event_weights={"view": 0.2}), rr.Dataset)

shop = rr.fit(data, rr.HybridS(mix=0.3), retire="POST", onto="shop.model")
assert_type(shop, rr.Recommender)
assert_type(rr.load("shop.model", live=True), rr.Recommender)
email = shop.recommend(["C001", 17850], k=5, where="price < 30", max_per={"brand": 2})
assert_type(email, pl.DataFrame)
assert_type(shop.batches(email["user"], exclude_pairs=email), Iterator[pl.DataFrame])
assert_type(shop.similar("P013", by="basket", only=Path("stock.csv")), pl.DataFrame)
assert_type(shop.score([("C001", "P013")]), pl.DataFrame)
assert_type(shop.explain(None, "P021", history=["P013"]).reason, str)
assert_type(shop.update([{"user": "C001", "item": "P013"}]).events, int)

split = rr.split(data, "time", share=0.2)
tuned = rr.tune(split, rr.EASE, seconds=10)
assert_type(tuned.model, rr.Model)
models = [tuned, "blend", rr.LGCNHS(preset="paper", layers=2), rr.NRH("lastfm", walks=5)]
assert_type(rr.evaluate(split, (tuned, "blend", rr.Blend(epochs=3))).table, pl.DataFrame)


@rr.register
class Trending(rr.Popular):
    name = "trending"
    days: float = rr.setting(14.0, "The half-life.", gt=0, tune=rr.Span(1, 365, log=True))


assert_type(Trending(days=7).days, float)

_ = rr.fitt  # type: ignore[attr-defined]
rr.read(42)  # type: ignore[arg-type]
rr.read("sales.csv", min_ratng=4)  # type: ignore[call-arg]
rr.read("sales.csv", date_order="dayfirst")  # type: ignore[arg-type]
rr.fit(data, seed="one")  # type: ignore[arg-type]
rr.HybridS(mixx=0.3)  # type: ignore[call-arg]
rr.Blend(epochs="many")  # type: ignore[arg-type]
rr.LightGCN(loss="hinge")  # type: ignore[arg-type]
Trending(days="week")  # type: ignore[arg-type]
shop.recommend("C001", varity=0.3)  # type: ignore[call-arg]
shop.recommend("C001", k="5")  # type: ignore[arg-type]
shop.similar("P013", by="colour")  # type: ignore[arg-type]
rr.evaluate(data, tune_seconds="60")  # type: ignore[arg-type]
rr.write(shop, "lists.csv")  # type: ignore[arg-type]
