"""Turn what a user hands to `update` into changes for the ledger."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.recommender.overlap import NOT_BEFORE, new_events
from ripplerec.recommender.snapshot import Snapshot
from ripplerec.store.log import ID, NAME, Change


@dataclass(frozen=True)
class Update:
    """What an update did with each row."""

    events: int = 0  # added
    items: int = 0  # described, whether new or not
    users: int = 0
    duplicates: int = 0  # events that the model held already
    forgotten: int = 0  # rows about forgotten users
    set_aside: int = 0  # rows that are not events, such as impressions
    summary: tuple[str, ...] = ()  # how the input was read

    def __str__(self) -> str:
        from ripplerec.data.reading.table import counted

        others = (
            ("described {}", self.items, "item"),
            ("described {}", self.users, "user"),
            ("skipped {} that the model already held", self.duplicates, "event"),
            ("skipped {} about forgotten users", self.forgotten, "row"),
        )
        told = [words.format(counted(n, noun)) for words, n, noun in others if n]
        return "; ".join([f"Added {counted(self.events, 'event')}", *told]) + "."


class Incoming:
    """Input that has been read and checked, so that applying it cannot fail halfway."""

    def __init__(
        self, snapshot: Snapshot, events: Any, items: Any, users: Any, fresh: bool
    ) -> None:
        from ripplerec.data.reading import read_log
        from ripplerec.data.reading.stances import without_stray_returns

        self.fresh = fresh
        self.changes: list[Change] = []
        self.summary: list[str] = []
        self.set_aside = self.forgotten = self.n_events = 0
        if items is not None:
            self._describe(snapshot, "items", items)
        if users is not None:
            self._describe(snapshot, "users", users)
        if events is not None:
            log = read_log(events, snapshot.data.options)
            self.summary += log.summary
            rows = without_stray_returns(log.table, snapshot.data.items)
            self.set_aside = log.set_aside.total() + len(log.table) - len(rows)
            columns = [
                c.cast(pl.String) if c.name in ("user", "item", "basket") else c for c in rows
            ]
            table = self._without_future_times(pl.DataFrame(columns), snapshot.ledger.now)
            self.changes.append(Change.of("events", table))

    def decide(self, snapshot: Snapshot) -> list[Change]:
        """What is still to be applied to the latest snapshot."""
        ledger = snapshot.ledger
        changes = [ledger.without_forgotten(change) for change in self.changes]
        self.forgotten = sum(
            len(a.keys) - len(b.keys) for a, b in zip(self.changes, changes, strict=True)
        )
        if changes and (events := changes[-1]).kind == "events":
            self.n_events = len(events.keys)
            if self.n_events and not self.fresh:
                events = events.keep(new_events(ledger, events.table).tolist())
            table = events.table
            if ledger.now is not None and ("time" not in table or table["time"].has_nulls()):
                arrival = pl.Series(NOT_BEFORE, [ledger.now], pl.Float64).new_from_index(
                    0, len(table)
                )
                events = events._replace(table=table.hstack([arrival]))
            changes[-1] = events
        return changes

    def report(self, sizes: list[int]) -> Update:
        added = {change.kind: size for change, size in zip(self.changes, sizes, strict=True)}
        events, items, users = added.get("events", 0), added.get("items", 0), added.get("users", 0)
        duplicates = self.n_events - events
        return Update(
            events, items, users, duplicates, self.forgotten, self.set_aside, tuple(self.summary)
        )

    def _without_future_times(self, log: pl.DataFrame, now: float | None) -> pl.DataFrame:
        """One sender's wrong clock would move `now`, and so age everyone's history for good."""
        tomorrow = time.time() + DAY
        if "time" not in log or now is None or now > tomorrow:
            return log
        if not (n_future := np.count_nonzero(log["time"].to_numpy() > tomorrow)):
            return log
        self.summary.append(f"Events dated in the future count as having no time: {n_future:,}.")
        return log.with_columns(pl.when(pl.col("time") <= tomorrow).then("time"))

    def _describe(self, snapshot: Snapshot, kind: Literal["items", "users"], source: Any) -> None:
        from ripplerec.data.reading import read_attributes

        data = snapshot.data
        known, like = (
            (data.items, data.item_attributes)
            if kind == "items"
            else (data.users, data.user_attributes)
        )
        read = read_attributes(source, known, data.options, like, role=kind[:-1], update=True)
        columns = [read.ids.cast(pl.String).alias(ID), *read.table]
        if read.names is not None:
            columns.append(read.names.alias(NAME))
        self.changes.append(Change.of(kind, pl.DataFrame(columns)))
        self.summary += read.summary
        if like is None and read.table.width > (read.names is not None):
            self.summary.append(
                f"The model was fitted without attributes of {kind}: refit to use them in scores."
            )
