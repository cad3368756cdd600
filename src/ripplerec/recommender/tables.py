"""Lists as the tables that users get."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from ripplerec.kernels.csr import Array
from ripplerec.recommender.catalogue import item_column
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

_FALSE = pl.Series("fallback", [False])


def list_table(
    snapshot: Snapshot, owners: pl.Series, rows: Array, lists: Lists, options: ListOptions
) -> pl.DataFrame:
    """A row for each listed item. List r belongs to `owners[rows[r]]`."""
    data, (items, scores, fallback) = snapshot.data, lists
    if len(rows) == 1 and items[0, -1] >= 0:
        # Polars takes longer to build a short table than a scorer takes to fill it,
        # so one full list gets the cheapest constructors.
        items, k = items[0], items.shape[1]
        flags = fallback[0].tolist()
        owner, rank = owners.new_from_index(int(rows[0]), k), _ranks(k)
        take = partial(_from_cached_list, snapshot, items.tolist())
        score = pl.Series("score", scores[0].tolist(), pl.Float32)
        marks = pl.Series("fallback", flags) if any(flags) else _FALSE.new_from_index(0, k)
    else:
        real = items >= 0
        row, place = np.nonzero(real)
        items, owner = items[real], taken(owners, rows[row])
        take = partial(_from_column, items)
        rank = pl.Series("rank", place.astype(np.int32) + 1)
        score, marks = pl.Series("score", scores[real]), pl.Series("fallback", fallback[real])
    columns = [owner, rank, take("item", data.items.ids), score, marks]
    if data.names is not None:
        columns.append(take("name", data.names))
    for name in options.columns:
        column, used = item_column(snapshot, name), [column.name for column in columns]
        if column.name not in {"item", "name"} & {*used}:
            alias = f"item_{column.name}" if column.name in {*used, "reason"} else column.name
            columns.append(taken(column, items).alias(alias))
    return pl.DataFrame(columns)


def list_records(snapshot: Snapshot, lists: Lists) -> list[list[dict[str, Any]]]:
    """Each list's rows as plain values, without Polars."""
    data = snapshot.data
    ids = _cached_list(snapshot, "item", data.items.ids)
    names = None if data.names is None else _cached_list(snapshot, "name", data.names)
    answers = []
    for items, scores, fallback in zip(*(part.tolist() for part in lists), strict=True):
        records = [
            {
                "rank": place + 1,
                "item": ids[item],
                "score": scores[place],
                "fallback": fallback[place],
            }
            for place, item in enumerate(items)
            if item >= 0
        ]
        if names is not None:
            for record, item in zip(records, items, strict=False):
                record["name"] = names[item]
        answers.append(records)
    return answers


def _cached_list(snapshot: Snapshot, name: str, column: pl.Series) -> list[Any]:
    return snapshot.fit.cache.derived(name, column, column.to_list)


def _from_cached_list(
    snapshot: Snapshot, rows: list[int], name: str, column: pl.Series
) -> pl.Series:
    values = _cached_list(snapshot, name, column)
    return pl.Series(name, [values[row] for row in rows], column.dtype)


def _from_column(rows: Array, name: str, column: pl.Series) -> pl.Series:
    return taken(column, rows).alias(name)


def taken(column: pl.Series, rows: Array) -> pl.Series:
    return column[rows.astype(np.uint32)]


def taken_or_gap(column: pl.Series, rows: Array) -> pl.Series:
    """As `taken`, where row -1 gives a gap."""
    return taken(pl.concat([column.clear(1), column], rechunk=False), rows + 1)


@lru_cache(64)
def _ranks(k: int) -> pl.Series:
    return pl.Series("rank", np.arange(1, k + 1, dtype=np.int32))
