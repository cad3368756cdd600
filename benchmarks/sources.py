"""Whether `trending` and `again` come true on Online Retail, beside the obvious alternatives.

For each date, the model sees the log up to it, and is judged on the days that follow.
"""

import argparse
from datetime import UTC, datetime

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.harness import DATA, print_table
from ripplerec.data.events import DAY

VALIDATION = ["2011-04-04", "2011-05-09", "2011-06-13", "2011-07-18"]  # for choosing constants
TEST = ["2011-08-22", "2011-09-19", "2011-10-17", "2011-11-14"]
K = 5
REORDER_DAYS = 14


def days(log: pl.DataFrame, date: float, start: int, stop: int) -> pl.DataFrame:
    return log.filter(pl.col("time").is_between(date + start * DAY, date + stop * DAY, "left"))


def trends(shop: rr.Recommender, log: pl.DataFrame, date: float) -> dict[str, float]:
    """The listed items' share of next week's buyers, over their share in the 12 weeks before."""
    last_week = days(log, date, -7, 0).group_by("item").agg(n=pl.col("user").n_unique())
    lists = {
        "trending": shop.trending(2 * K)["item"],
        "last week's best sellers": last_week.sort("n", "item").tail(2 * K)["item"],
    }

    def share(items: pl.Series, start: int, stop: int) -> float:
        return days(log, date, start, stop)["item"].is_in(items.implode()).mean()

    return {name: share(items, 0, 7) / share(items, -84, 0) for name, items in lists.items()}


def reorders(shop: rr.Recommender, log: pl.DataFrame, date: float) -> dict[str, float]:
    """The share of listed items that were bought soon. Each user's lists are equally long."""
    due = shop.again(k=K).select("user", "item")
    own = days(log, date, -999, 0).group_by("user", "item").agg(pl.len(), pl.col("time").max())
    own = own.join(due.group_by("user").agg(k=pl.len()), on="user")
    lists = {"again": due}
    for name, order in {"most bought": ["len", "time"], "last bought": ["time", "len"]}.items():
        ranked = own.sort(*order, "item", descending=True)
        lists[name] = ranked.filter(pl.int_range(pl.len()).over("user") < pl.col("k"))
    soon = days(log, date, 0, REORDER_DAYS)
    return {
        name: len(rows.join(soon, on=["user", "item"], how="semi")) / len(rows)
        for name, rows in lists.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true", help="use the earlier dates")
    dates = VALIDATION if parser.parse_args().validation else TEST
    data = rr.read(DATA / "online-retail" / "sales.csv.gz")
    bought = data.events.take(data.events.liked & (data.events.user >= 0))
    log = pl.DataFrame(
        {
            "user": data.users.ids.gather(bought.user),
            "item": data.items.ids.gather(bought.item),
            "time": bought.time // DAY * DAY,
        }
    ).unique()
    rows = []
    for text in dates:
        date = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        shop = rr.fit(data.with_events(data.events.take(data.events.time < date)), "popular")
        fees = shop.items.filter(~shop.manager.snapshot.is_active)["item"]
        sold = log.filter(~pl.col("item").is_in(fees.implode()))
        rows.append({"date": text} | trends(shop, sold, date) | reorders(shop, sold, date))
    means = {name: float(np.mean([row[name] for row in rows])) for name in [*rows[0]][1:]}
    print_table([*rows, {"date": "mean"} | means])


if __name__ == "__main__":
    main()
