"""What is known of each item, and which items a list may hold."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.data.types import Ids
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import InputError, UnknownIdError, listed, suggestion, warn
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import ListOptions
from ripplerec.state.cache import Cache
from ripplerec.state.snapshot import Snapshot

LARGEST_BOOST = 1e12  # of several factors together, so that scores stay finite
_COUNTED_COLUMNS = re.compile("users|days_since_last_event", re.IGNORECASE)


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


def item_indices(snapshot: Snapshot, items: Ids) -> Array:
    """As `known_items`, where an unknown id is an error."""
    keys = keys_of(items, "item", snapshot.data.options)
    indices = snapshot.data.items.index(keys)
    if unknown := [key for key, index in zip(keys, indices, strict=True) if index == UNKNOWN]:
        raise UnknownIdError(f"The catalogue has no item {listed(unknown)}.")
    return indices


def item_boost(snapshot: Snapshot, options: ListOptions) -> Array:
    """A multiplier for each item's score: 0 if a filter removes it, and else `score_factors`."""

    def build() -> Array:
        boost = score_factors(snapshot, options) * snapshot.is_active
        return boost if options.where is None else boost * matching(snapshot, options.where)

    key = "boost", options.where, options.novelty, *(options.boost or {}).items()
    boost = snapshot.cache.get(key, build)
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


def score_factors(snapshot: Snapshot, options: ListOptions) -> Array:
    """Each item's boost, times a factor that falls with popularity. No likes count as one."""
    factors = boost_factors(snapshot, options)
    if not options.novelty:
        return factors
    degrees = np.maximum(snapshot.interactions.degrees, 1)
    return factors * (degrees + 1) ** np.float32(-options.novelty)


def boost_factors(snapshot: Snapshot, options: ListOptions) -> Array:
    """The product of the `boost` factors whose conditions each item meets."""
    rules = tuple((options.boost or {}).items())

    def build() -> Array:
        factors = np.ones(snapshot.data.n_items)
        for sql, factor in rules:
            factors *= np.where(matching(snapshot, sql, "boost"), factor, 1)
        return factors.clip(1 / LARGEST_BOOST, LARGEST_BOOST).astype(np.float32)

    return snapshot.cache.get(("factors", rules), build)


def matching(snapshot: Snapshot, sql: str, option: str = "where") -> Array:
    """Which items meet a condition. An error names the option that it came in."""
    data = snapshot.data

    def build() -> Array:
        from ripplerec.data.attributes import item_kinds, separators_of
        from ripplerec.data.filters import check_numbers, sql_filter

        table, separators = item_table(snapshot), separators_of(item_kinds(data))
        try:
            condition = sql_filter(sql, table.schema, separators)
            check_numbers(sql, table, separators)
            return table.select(condition).to_series().to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"--{option} failed: {str(error).splitlines()[0]}") from None
        except InputError as error:
            raise InputError(str(error).replace("--where", f"--{option}")) from None

    if _COUNTED_COLUMNS.search(sql):
        return snapshot.cache.get(("matching", sql), build)
    # Events arrive all the time, and change no other column.
    sources = data.items, data.names, data.item_attributes
    version = hash(tuple(map(id, sources)))  # The entry holds them, so their ids stay taken.
    _, cache = snapshot.fit.cache.get("conditions", lambda: (sources, Cache()), version)
    return cache.get(sql, build)
