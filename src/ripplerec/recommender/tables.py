"""Lists as the tables that users get."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from ripplerec.kernels.csr import Array
from ripplerec.recommender.catalogue import item_column
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

Records = list[dict[str, Any]]  # the rows of one list
# More columns of a list, with a value for each listed item, and the types of those that exist.
Notes = Mapping[str, Sequence[Any]]
NOTES = {"rule": pl.String, "propensity": pl.Float32, "reason": pl.String}

_FALSE = pl.Series("fallback", [False])


def list_table(
    snapshot: Snapshot,
    owners: pl.Series,
    rows: Array,
    lists: Lists,
    options: ListOptions,
    notes: Notes | None = None,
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
    if options.columns:
        used = [*(column.name for column in columns), *(notes or ())]
        for alias, column in attribute_columns(snapshot, options.columns, used).items():
            columns.append(taken(column, items).alias(alias))
    columns += [pl.Series(name, values, NOTES[name]) for name, values in (notes or {}).items()]
    return pl.DataFrame(columns)


def list_records(
    snapshot: Snapshot, lists: Lists, columns: Iterable[str] = (), notes: Notes | None = None
) -> list[Records]:
    """Each list's rows as plain values, which is quicker than a table."""
    data = snapshot.data
    ids = _cached_list(snapshot, "item", data.items.ids)
    answers = [
        [
            {"rank": place + 1, "item": ids[item], "score": scores[place], "fallback": flags[place]}
            for place, item in enumerate(items)
            if item >= 0
        ]
        for items, scores, flags in zip(*(part.tolist() for part in lists), strict=True)
    ]
    if data.names is None and not columns and not notes:
        return answers
    items, more = lists.items[lists.items >= 0], dict[str, Sequence[Any]]()
    if data.names is not None:
        names = _cached_list(snapshot, "name", data.names)
        more["name"] = [names[item] for item in items.tolist()]
    used = ["user", "shelf", "variant", "rank", "item", "score", "fallback", *more, *(notes or ())]
    for alias, column in attribute_columns(snapshot, columns, used).items():
        more[alias] = taken(column, items).to_list()
    for name, values in (more | dict(notes or {})).items():
        for record, value in zip(chain.from_iterable(answers), values, strict=True):
            record[name] = value
    return answers


def attribute_columns(
    snapshot: Snapshot, names: Iterable[str], used: Iterable[str]
) -> dict[str, pl.Series]:
    """The item attributes to add to a list, under names that its own columns leave free."""
    used, found = {*used, "propensity", "reason"}, {}
    for column in (item_column(snapshot, name) for name in names):
        if column.name not in {"item", "name"} & used:
            found[f"item_{column.name}" if column.name in used else column.name] = column
    return found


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
