"""All that is known of users and items at one moment: a dataset, and the changes since."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from hashlib import sha256
from typing import TypeVar

import numpy as np
import polars as pl

from ripplerec.data.arrivals import caught_up, placed
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import Histories
from ripplerec.data.vocabulary import Vocabulary, blanked
from ripplerec.kernels.csr import Array, locate, offsets
from ripplerec.kernels.histories import RETURNED
from ripplerec.saved import saved
from ripplerec.state.recent import Recent
from ripplerec.store.changes import ID, NAME, Change

Table = TypeVar("Table", pl.DataFrame, pl.Series)


def digest(key: str) -> str:
    """What is kept of a forgotten user, so that a later export cannot bring them back."""
    return sha256(f"ripplerec user {key}".encode()).hexdigest()


def are_among(keys: Iterable[str | None], digests: Collection[str]) -> list[bool]:
    return [key is not None and digest(key) in digests for key in keys]


def without_users(change: Change, digests: Collection[str]) -> Change:
    if not digests or not (column := change.user_column):
        return change
    return change.keep([not gone for gone in are_among(change.table[column], digests)])


@saved("interactions")
@dataclass(frozen=True, eq=False)
class InteractionState:
    """Immutable: applying a change gives a new ledger, at a cost that the log's size never sets."""

    data: Dataset  # Its ids and attributes are current. Its events lack the recent ones.
    by_user: tuple[Array, Array]  # of `data.events`, with one more row, empty, for later users
    degrees: Array  # float32: how many users like each item
    last_times: Array  # float64: each item's latest event, or NaN
    now: float | None
    retired: tuple[str, ...] = ()  # item ids
    forgotten: tuple[str, ...] = ()  # digests
    recent: Recent | None = None

    @staticmethod
    def of(
        data: Dataset, retired: tuple[str, ...] = (), forgotten: tuple[str, ...] = ()
    ) -> "InteractionState":
        indptr, order = data.by_user
        last_times = _latest(np.full(data.n_items, np.nan), data.events)
        index = np.append(indptr, indptr[-1]), order
        return InteractionState(
            data, index, data.item_degrees, last_times, data.now, retired, forgotten
        )

    @property
    def n_events(self) -> int:
        return len(self.data.events) + (self.recent.size if self.recent else 0)

    @cached_property
    def n_returns(self) -> int:
        """The events that only undo others. `info` counts them apart."""
        return sum(int(np.count_nonzero(part.feedback == RETURNED)) for part in self.parts)

    @property
    def has_types(self) -> bool:
        """Whether some events are views or the like, which leave an item in a user's lists."""
        return any(part.weight is not None for part in self.parts)

    @property
    def parts(self) -> list[Events]:
        return [self.data.events, *([self.recent.events] if self.recent else [])]

    @cached_property
    def settled(self) -> "InteractionState":
        """The same facts, with the recent events inside the dataset."""
        if self.recent is None:
            return self
        data = replace(self.data, events=Events.stack(self.parts))
        return InteractionState.of(data, self.retired, self.forgotten)

    def events_of(self, users: Array, extra: Events | None = None) -> tuple[Events, Array]:
        """A row of events for each user, sorted by item, and the rows' `indptr`.

        An index past the last user has none. `extra` events are added to every row.
        """
        indptr, order = self.by_user
        nobody = len(indptr) - 2
        if len(users) == 1:
            user = min(int(users[0]), nobody)
            indptr, places = locate(indptr, slice(user, user + 1))
        else:
            indptr, places = locate(indptr, np.minimum(users, nobody))
        events = self.data.events.take(order[places])
        later = [found] if self.recent and (found := self.recent.of_users(users)) else []
        if extra is not None:
            copies = np.tile(np.arange(len(extra)), len(users))
            later.append((extra.take(copies), np.repeat(np.arange(len(users)), len(extra))))
        if not later:
            return events, indptr
        rows = np.repeat(np.arange(len(users)), np.diff(indptr))
        rows = np.concatenate([rows, *(more_rows for _, more_rows in later)])
        events = Events.stack([events, *(more for more, _ in later)])
        in_order = np.argsort(rows << 32 | events.item, kind="stable")
        return events.take(in_order), offsets(np.bincount(rows, minlength=len(users)))

    def histories(self, users: Array, extra: Events | None = None) -> Histories:
        weigh_counts = self.data.options.counts == "weigh"
        return Histories.of_sorted(*self.events_of(users, extra), weigh_counts)

    def without_forgotten(self, change: Change) -> Change:
        return without_users(change, self._forgotten)

    def for_training(self) -> "InteractionState":
        """With all events inside the dataset, and the figures about items counted afresh."""
        data = self.settled.data
        if (events := caught_up(data.events)) is not data.events:
            data = replace(data, events=events)
        return InteractionState.of(data, self.retired, self.forgotten)

    def applied(self, *changes: Change) -> "InteractionState":
        return reduce(InteractionState._applied, changes, self)

    @cached_property
    def _forgotten(self) -> frozenset[str]:
        return frozenset(self.forgotten)

    def _applied(self, change: Change) -> "InteractionState":
        table = self.without_forgotten(change).table
        match change.kind:
            case _ if table.is_empty():
                return self
            case "events":
                return self._with_events(table)
            case "items":
                return self._grown(items=table[ID])._with_item_rows(table)
            case "users":
                data = (grown := self._grown(users=table[ID])).data
                rows = _with_rows(data.user_attributes, data.users, table)
                return replace(grown, data=replace(data, user_attributes=rows))
            case "retire":
                return replace(self, retired=tuple(sorted({*self.retired, *table[ID]})))
            case "restore":
                return replace(self, retired=tuple(sorted({*self.retired} - {*table[ID]})))
            case "forget":
                return self._without_users({*table[ID]} - self._forgotten)

    def _grown(self, **ids: pl.Series) -> "InteractionState":
        """With room for whichever of these users, items or baskets are new."""
        data, known = self.data, {name: getattr(self.data, name) for name in ids}
        grown = {
            name: Vocabulary.of(values) if known[name] is None else known[name].extended(values)
            for name, values in ids.items()
        }
        if grown == known:
            return self
        n_users, n_items = len(grown.get("users", data.users)), len(grown.get("items", data.items))
        more = n_items - data.n_items
        data = replace(
            data,
            **grown,  # type: ignore[arg-type]
            names=_padded(data.names, n_items),
            item_attributes=_padded(data.item_attributes, n_items),
            user_attributes=_padded(data.user_attributes, n_users),
        )
        degrees = np.append(self.degrees, np.zeros(more, np.float32))
        last_times = np.append(self.last_times, np.full(more, np.nan))
        return replace(self, data=data, degrees=degrees, last_times=last_times)

    def _with_events(self, log: pl.DataFrame) -> "InteractionState":
        ids = {
            f"{name}s": log[name].cast(pl.String)
            for name in ("user", "item", "basket")
            if name in log
        }
        grown = self._grown(**ids)
        data = grown.data
        events = placed(index_log(log, data.users, data.items, data.baskets), log, self.now)
        now = None if self.now is None else max(self.now, float(events.column("time").max()))
        if "name" in log and data.n_items > self.data.n_items:
            names = log.select(pl.col("name").alias(NAME), pl.col("item").alias(ID)).filter(
                events.item >= self.data.n_items
            )
            grown = grown._with_item_rows(names.drop_nulls().unique(ID, keep="first"))

        users = np.unique(events.user[events.user != GUEST])
        degrees = grown.degrees.copy()
        np.subtract.at(degrees, self.histories(users).likes.indices, 1)
        recent = self.recent.extended(events) if self.recent else Recent.of(events)
        last_times = _latest(grown.last_times.copy(), events)
        after = replace(grown, degrees=degrees, last_times=last_times, now=now, recent=recent)
        np.add.at(degrees, after.histories(users).likes.indices, 1)
        return after

    def _with_item_rows(self, table: pl.DataFrame) -> "InteractionState":
        data = self.data
        attributes = _with_rows(data.item_attributes, data.items, table.drop(NAME, strict=False))
        names = data.names
        if NAME in table:
            before = None if names is None else names.to_frame(NAME)
            after = _with_rows(before, data.items, table.select(ID, NAME))
            names = None if after is None else after[NAME].alias("name")
        return replace(self, data=replace(data, item_attributes=attributes, names=names))

    def _without_users(self, digests: set[str]) -> "InteractionState":
        if not digests:
            return self
        interactions = replace(self.settled, forgotten=tuple(sorted({*self.forgotten, *digests})))
        data = interactions.data
        gone = np.array([*are_among(data.users.ids.cast(pl.String), digests), False])
        if not gone.any():
            return interactions
        events = data.events.take(~gone[data.events.user])
        attributes, baskets = data.user_attributes, data.baskets
        if attributes is not None:
            attributes = pl.DataFrame([blanked(column, gone[:-1]) for column in attributes])
        if baskets is not None:
            unused = ~np.isin(np.arange(len(baskets)), events.column("basket"))
            baskets = baskets.blanked(unused)
        data = replace(
            data,
            users=data.users.blanked(gone[:-1]),
            events=events,
            baskets=baskets,
            valid=None if data.valid is None else data.valid.take(~gone[data.valid.user]),
            user_attributes=attributes,
            summary=(),  # It may quote an id.
        )
        return InteractionState.of(data, interactions.retired, interactions.forgotten)


def _latest(last_times: Array, events: Events) -> Array:
    if events.time is not None:
        np.fmax.at(last_times, events.item, events.time)
    return last_times


def _padded(table: Table | None, height: int) -> Table | None:
    if table is None or len(table) == height:
        return table
    return pl.concat([table, table.clear(height - len(table))], rechunk=table.n_chunks() > 16)


def _with_rows(
    table: pl.DataFrame | None, ids: Vocabulary, rows: pl.DataFrame
) -> pl.DataFrame | None:
    """The attribute table after these rows. A gap in them leaves the old value."""
    if rows.width == 1 or rows.is_empty():
        return table
    columns = {} if table is None else table.to_dict()
    rows = rows.group_by(ID, maintain_order=True).agg(pl.all().drop_nulls().last())
    source = pl.Series(dtype=pl.Int64).clear(len(ids))
    source = source.scatter(ids.index(rows[ID]), np.arange(len(rows)))
    for column in rows.drop(ID):
        old = columns.get(column.name, column.clear(len(ids)))
        column = _fitting(column, old.dtype) if old.count() else column
        columns[column.name] = pl.select(pl.coalesce(column.gather(source), old)).to_series()
    return pl.DataFrame(columns)


def _fitting(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A logged attribute in the type that it has now, which a later export may have changed.

    A value that does not fit is a gap. The log keeps dates as text.
    """
    if column.dtype == dtype or (column.dtype.is_numeric() and dtype.is_numeric()):
        return column
    text = column.cast(pl.String)
    if dtype == pl.Boolean:
        truth = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
        return text.str.to_lowercase().replace_strict(truth, default=None, return_dtype=dtype)
    if dtype in (pl.Date, pl.Datetime):
        moments = text.str.replace("T", " ").str.replace(r"^.{10}$", "$0 00:00:00")
        return moments.str.to_datetime("%F %T%.f", strict=False).cast(dtype)
    if dtype.is_integer() and not text.str.contains(".", literal=True).any():
        return text.cast(dtype, strict=False)
    return text.cast(pl.Float64 if dtype.is_numeric() else dtype, strict=False)
