"""Gowalla's fixed split, for the benchmarks that measure through the public interface."""

import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA


def training() -> rr.Dataset:
    return rr.read(DATA / "gowalla" / "train.txt")


def recall(lists: pl.DataFrame) -> float:
    test = rr.read(DATA / "gowalla" / "test.txt")
    truth = pl.DataFrame(
        {"user": test.users.ids[test.events.user], "item": test.items.ids[test.events.item]}
    )
    found = truth.join(lists.select("user", "item", hit=True), on=["user", "item"], how="left")
    return found.group_by("user").agg(pl.col("hit").fill_null(False).mean())["hit"].mean()
