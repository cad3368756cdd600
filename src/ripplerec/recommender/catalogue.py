"""What is known of each item, and which items a list may hold."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.data.types import Ids
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import InputError, listed, suggestion, warn
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot


class Caps(NamedTuple):
    """A list may hold `most[g]` items of group g, such as one brand."""

    groups: CSRPattern  # of each item
    most: Array  # int32


def item_table(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each item: what `where` filters on, and `columns` picks from."""

    def build() -> pl.DataFrame:
        data, interactions = snapshot.data, snapshot.interactions
        now = interactions.clock_time
        days = (np.nan if now is None else now) - interactions.last_times
        columns = {
            "item": data.items.ids,
            "name": item_names(snapshot),
            "users": pl.Series(interactions.degrees.astype(np.int64)),
            "days_since_last_event": pl.Series(days / DAY, nan_to_null=True),
        }
        own = {} if data.item_attributes is None else data.item_attributes.to_dict()
        return pl.DataFrame(columns | own | {"item": data.items.ids})

    return snapshot.cache.get("item table", build)


def item_names(snapshot: Snapshot) -> pl.Series:
    """What to call each item: its name, or else its id."""

    def build() -> pl.Series:
        ids, names = snapshot.data.items.ids.cast(pl.String), snapshot.data.names
        return ids if names is None else names.fill_null(ids)

    return snapshot.cache.get("item names", build)


def item_column(snapshot: Snapshot, name: str) -> pl.Series:
    table = item_table(snapshot)
    for column in table:
        if column.name == name or (column.name.lower() == name.lower() and name not in table):
            return column
    raise InputError(f"Items have no attribute {name!r}. {suggestion(name, table.columns)}")


def known_items(snapshot: Snapshot, ids: Ids, place: str) -> Array:
    """The indices of the ids that are in the catalogue. A warning names the others."""
    keys = keys_of(ids, "item", snapshot.data.options)
    items = snapshot.data.items.index(keys)
    if len(unknown := np.flatnonzero(items == UNKNOWN)):
        warn(f"Unknown items in {place} were left out: {listed(keys[at] for at in unknown)}.")
    return items[items != UNKNOWN]


def item_boost(snapshot: Snapshot, options: ListOptions) -> Array:
    """A multiplier for each item's score: 0 if a filter removes it, and else its novelty factor."""
    key = "boost", options.where, options.novelty
    boost = snapshot.cache.get(key, lambda: _where_boost(snapshot, options.where, options.novelty))
    if options.only is not None:
        allowed, boost, whole = known_items(snapshot, options.only, "only"), boost * 0, boost
        boost[allowed] = whole[allowed]
    if options.exclude is not None:
        boost = boost.copy()
        boost[known_items(snapshot, options.exclude, "exclude")] = 0
    return boost


def item_caps(snapshot: Snapshot, options: ListOptions) -> Caps:
    wanted = tuple((options.max_per or {}).items())

    def build() -> Caps:
        from ripplerec.data.attributes import item_kinds, tokens

        items, groups, most = [np.empty(0, np.int32)], [np.empty(0, np.int32)], list[int]()
        for name, cap in wanted:
            column = item_column(snapshot, name)
            kind = item_kinds(snapshot.data).get(column.name, "")
            pairs = tokens(column, kind if kind.startswith("multi") else "category")
            items.append(pairs["row"].to_numpy())
            groups.append(pairs["value"].rank("dense").cast(pl.Int32).to_numpy() - 1 + len(most))
            most += [min(cap, len(column))] * pairs["value"].n_unique()
        rows = CSRPattern.of(np.concatenate(items), np.concatenate(groups), snapshot.data.n_items)
        return Caps(rows, np.array(most, np.int32))

    if not wanted:
        return Caps(CSRPattern.empty(0), np.empty(0, np.int32))
    return snapshot.cache.get(("caps", wanted), build)


def novelty_boost(snapshot: Snapshot, novelty: float) -> Array:
    """A factor that falls with popularity. An item with no likes counts as having one."""
    if not novelty:
        return np.ones(snapshot.data.n_items, np.float32)
    return (np.maximum(snapshot.interactions.degrees, 1) + 1) ** np.float32(-novelty)


def _where_boost(snapshot: Snapshot, where: str | None, novelty: float) -> Array:
    boost = novelty_boost(snapshot, novelty)
    if where is not None:
        from ripplerec.data.attributes import item_kinds, separators_of
        from ripplerec.data.filters import check_numbers, sql_filter

        table, separators = item_table(snapshot), separators_of(item_kinds(snapshot.data))
        condition = sql_filter(where, table.schema, separators)
        check_numbers(where, table, separators)
        try:
            passes = table.select(condition).to_series()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"--where failed: {str(error).splitlines()[0]}") from None
        boost *= passes.to_numpy()
    return boost * snapshot.is_active
