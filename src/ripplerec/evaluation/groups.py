"""The groups of users and of items that fairness is measured over.

Each function gives a table of `row`, an index, and `group`, an Enum in the order to show them.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds, magnitudes, tokens, user_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError, counted, suggestion
from ripplerec.kernels.csr import Array

ACTIVITY, POPULARITY = "activity", "popularity"
UNKNOWN = "(not given)"
TIERS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "bottom half": 1.0}
GENRE_NAMES = ("genres", "genre", "categories", "category", "class")


def user_groups(data: Dataset, by: str, tested: Array) -> pl.DataFrame:
    """By an attribute, or by activity in four bands that hold the tested users about equally."""
    kinds = user_kinds(data)
    if by != ACTIVITY or by in kinds:
        return _by_attribute(data.user_attributes, kinds, by, "user", ACTIVITY)
    likes = data.histories.likes.rows.lengths[tested]
    ends = np.quantile(likes, [0.25, 0.5, 0.75], method="lower")
    # Where most users have the longest history, as in a capped log, the others still stand apart.
    band = np.searchsorted(np.minimum(ends, likes.max() - 1), likes)
    names = {}
    for number in np.unique(band):
        low, high = likes[band == number].min(), likes[band == number].max()
        names[number] = f"{low:,} to {high:,} likes" if low < high else counted(low, "like")
    group = pl.Series(band).replace_strict(names, return_dtype=pl.Enum(list(names.values())))
    return pl.DataFrame({"row": tested.astype(np.int32), "group": group})


def item_groups(data: Dataset, by: str) -> pl.DataFrame:
    """By an attribute, or by how many users like each item."""
    kinds = item_kinds(data)
    if by != POPULARITY or by in kinds:
        return _by_attribute(data.item_attributes, kinds, by, "item", POPULARITY)
    ends = np.ceil(np.array(list(TIERS.values())) * data.n_items)
    tier = np.searchsorted(ends, np.arange(data.n_items), "right")
    group = pl.Series(list(TIERS), dtype=pl.Enum(list(TIERS))).gather(tier)
    return pl.DataFrame({"row": by_popularity(data).astype(np.int32), "group": group})


def by_popularity(data: Dataset) -> Array:
    return np.argsort(-data.item_degrees, kind="stable")


def genre_column(data: Dataset) -> str | None:
    """The item attribute that the NRH paper's diversity counts, going by its name."""
    named = {column.lower(): column for column in item_kinds(data)}
    return next((named[name] for name in GENRE_NAMES if name in named), None)


def worth_showing(table: pl.DataFrame | None, kinds: Mapping[str, str]) -> list[str]:
    """Up to two attributes that fall into few enough groups to take in at a glance."""
    if table is None:
        return []
    named = (name for name, kind in kinds.items() if kind not in ("text", "number"))
    return [n for n in named if 2 <= tokens(table[n], kinds[n])["value"].n_unique() <= 25][:2]


def _by_attribute(
    table: pl.DataFrame | None, kinds: Mapping[str, str], by: str, role: str, built_in: str
) -> pl.DataFrame:
    """Numbers fall into bands, in order. Other groups go from the largest to the smallest."""
    if table is None or by not in kinds:
        raise InputError(
            f"There is no {role} attribute {by!r}. {suggestion(by, [*kinds, built_in])}"
        )
    members = tokens(table[by], kinds[by])
    if kinds[by] == "number":
        places = magnitudes(table[by])[members["row"].to_numpy()]
        order = members.sort(pl.lit(pl.Series(places)))["value"].unique(maintain_order=True)
    else:
        order = (
            members["value"]
            .value_counts()
            .sort("count", "value", descending=[True, False])["value"]
        )
    everyone = pl.DataFrame({"row": np.arange(table.height, dtype=np.int32)})
    groups = pl.Enum(list(dict.fromkeys([*order, UNKNOWN])))
    joined = everyone.join(members, on="row", how="left", maintain_order="left")
    return joined.select("row", group=pl.col("value").fill_null(UNKNOWN).cast(groups))
