"""Lists in a section where someone has never shopped, beside that section's best-sellers.

python -m benchmarks.cross_domain [--validation] [--embed NAME] [--model NAME] [beauty movielens]

A quarter of the users keep only their events in the section that they use most, so the fit sees
them as one-section shoppers. Each then gets a list, with `where`, in every other section that they
really used. --validation takes another quarter, and leaves out the test's. Use it to choose.
"""

import argparse
from typing import Any

import numpy as np
import polars as pl

import ripplerec as rr
from benchmarks.blend_next import beauty
from benchmarks.harness import DATA, print_table
from ripplerec.kernels.csr import CSRPattern
from ripplerec.metrics.accuracy import hits, ndcg, recall

MIN_ITEMS = 100  # in a section


def cosmetics() -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    """The file does not say which attribute is the section, so it is each item's commonest."""
    items = pl.read_csv(DATA / "beauty" / "items.csv")
    values = items.select("item", section=pl.col("attributes").str.split("|")).explode("section")
    commonest = values.sort(pl.len().over("section"), "section").group_by("item").last()
    return beauty(), items.join(commonest, "item"), {"sequence_col": "step"}


def movielens() -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    """Ratings of 4 or more. A film's section is its first genre."""
    folder = DATA / "ml-latest-small"
    log = pl.read_csv(folder / "ratings.csv").filter(pl.col("rating") >= 4)
    items = pl.read_csv(folder / "movies.csv").rename({"movieId": "item"})
    items = items.with_columns(section=pl.col("genres").str.split("|").list.first())
    log = log.select(user="userId", item="movieId", time="timestamp")
    return log, items.filter(pl.col("item").is_in(log["item"].implode())), {}


def split(log: pl.DataFrame, items: pl.DataFrame, validation: bool) -> list[pl.DataFrame]:
    """The events to fit on, and the hidden ones with their sections."""
    log = log.join(items.select("item", "section"), "item", maintain_order="left")
    if validation:
        log = log.filter(pl.col("user") % 4 != 0)
    by_use = pl.col("section").sort_by(pl.col("uses"), "section").last().over("user")
    log = log.with_columns(uses=pl.len().over("user", "section")).with_columns(home=by_use)
    is_hidden = (pl.col("user") % 4 == int(validation)) & (pl.col("section") != pl.col("home"))
    return [log.filter(~is_hidden).drop("section", "uses", "home"), log.filter(is_hidden)]


def measured(shop: rr.Recommender, hidden: pl.DataFrame, section: str) -> pl.DataFrame:
    users = hidden["user"].unique().sort()
    lists = shop.recommend(users, where=f"section = '{section}'")
    table = shop.data.items.index(lists["item"]).reshape(len(users), 10)
    rows, wanted = users.search_sorted(hidden["user"]), shop.data.items.index(hidden["item"])
    truth = CSRPattern.of(rows.to_numpy(), wanted, len(users))
    found = hits(table, truth)
    metrics = {"recall": recall(found, truth.lengths), "ndcg": ndcg(found, truth.lengths)}
    return pl.DataFrame({"user": users, **metrics})


def row(name: str, ours: pl.DataFrame, best_sellers: pl.DataFrame) -> dict[str, Any]:
    """The interval treats each user, and not each list, as one observation."""
    gains = ours.select("user", gain=pl.col("ndcg") - best_sellers["ndcg"])
    spread = gains.group_by("user").agg((pl.col("gain") - gains["gain"].mean()).sum())["gain"]
    return {
        "section": name,
        "lists": len(ours),
        "Recall@10": ours["recall"].mean(),
        "best-sellers' Recall": best_sellers["recall"].mean(),
        "NDCG@10": ours["ndcg"].mean(),
        "best-sellers' NDCG": best_sellers["ndcg"].mean(),
        "± on the difference": 1.96 * np.linalg.norm(spread) / len(ours),
    }


if __name__ == "__main__":
    sets = {"beauty": cosmetics, "movielens": movielens}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--embed")
    parser.add_argument("--model")
    given = parser.parse_args()
    for name in given.sets or sets:
        log, items, options = sets[name]()
        known, hidden = split(log, items, given.validation)
        options |= {"embed": given.embed} if given.embed else {}
        data = rr.read(
            known, items=items, keep="all", attribute_types={"section": "category"}, **options
        )
        shops = rr.fit(data, given.model), rr.fit(data, "popular")
        sections = items["section"].value_counts(sort=True).filter(pl.col("count") >= MIN_ITEMS)
        parts = {
            section: [measured(shop, hidden.filter(section=section), section) for shop in shops]
            for section in sections["section"]
        }
        whole = map(pl.concat, zip(*parts.values(), strict=True))
        print_table(
            [*(row(key, *part) for key, part in parts.items()), row(f"{name}: all", *whole)]
        )
