"""Turn what a user hands to `update` into changes for the ledger."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from ripplerec.data.arrivals import lacks_times, stamped
from ripplerec.state.dedup import new_in_update, previous_times
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import ID, NAME, Change


@dataclass(frozen=True)
class Update:
    """What an update did with each row.

    Examples
    --------
    >>> done = rr.load("shop.model").update([{"user": "C001", "item": "P013"}])
    >>> done.events, done.duplicates
    (1, 0)
    """

    events: int = 0  # added
    items: int = 0  # described, whether new or not
    users: int = 0
    duplicates: int = 0  # events that the model held already
    forgotten: int = 0  # rows about forgotten users
    set_aside: int = 0  # rows that are not events, such as impressions
    summary: tuple[str, ...] = ()  # how the input was read

    def __str__(self) -> str:
        from ripplerec.io.reading.table import counted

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
        self,
        snapshot: Snapshot,
        events: Any,
        items: Any,
        users: Any,
        fresh: bool,
        orders: Any = None,
    ) -> None:
        from ripplerec.io.reading import read_log
        from ripplerec.io.reading.feedback import without_stray_returns

        self.changes: list[Change] = []
        self.summary: list[str] = []
        self.set_aside = self.forgotten = self.n_events = 0
        if items is not None:
            self._describe(snapshot, "items", items)
        if users is not None:
            self._describe(snapshot, "users", users)
        if events is not None:
            log = read_log(events, snapshot.data.options, orders=orders)
            self.summary += log.summary
            rows = without_stray_returns(log.table, snapshot.data.items)
            self.set_aside = log.set_aside.total() + len(log.table) - len(rows)
            columns = [
                c.cast(pl.String) if c.name in ("user", "item", "basket") else c for c in rows
            ]
            self.changes.append(Change.of("events", pl.DataFrame(columns), fresh))

    def decide(self, snapshot: Snapshot) -> list[Change]:
        """What is still to be applied to the latest snapshot."""
        interactions = snapshot.interactions
        changes = [interactions.without_forgotten(change) for change in self.changes]
        self.forgotten = sum(
            len(a.keys) - len(b.keys) for a, b in zip(self.changes, changes, strict=True)
        )
        if changes and (events := changes[-1]).kind == "events":
            self.n_events = len(events.keys)
            events = new_in_update(interactions, events)
            if events.keys and lacks_times(log := events.table):
                events = events._replace(
                    table=stamped(log, interactions.now, previous_times(interactions, log))
                )
            changes[-1] = events
        return changes

    def report(self, sizes: list[int]) -> Update:
        added = {change.kind: size for change, size in zip(self.changes, sizes, strict=True)}
        events, items, users = added.get("events", 0), added.get("items", 0), added.get("users", 0)
        duplicates = self.n_events - events
        return Update(
            events, items, users, duplicates, self.forgotten, self.set_aside, tuple(self.summary)
        )

    def _describe(self, snapshot: Snapshot, kind: Literal["items", "users"], source: Any) -> None:
        from ripplerec.io.reading import read_attributes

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
