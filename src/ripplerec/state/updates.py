"""Turn what a user hands to `update` into changes to log."""

import os
import time
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, has_bare_sessions
from ripplerec.data.arrivals import ARRIVAL, lacks_times, with_arrival_stamps
from ripplerec.data.options import ID_ROLES
from ripplerec.data.sign_ins import SignIns
from ripplerec.errors import counted
from ripplerec.state.dedup import new_in_update, previous_times
from ripplerec.state.embedding import text_vector_changes
from ripplerec.state.interactions import InteractionState
from ripplerec.state.ordering import with_ordered_stamps
from ripplerec.state.snapshot import Snapshot
from ripplerec.state.vector_rows import vector_column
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
    sign_ins: int = 0  # times that a session got a new user

    def __str__(self) -> str:
        others = (
            ("recorded {}", self.sign_ins, "sign-in"),
            ("described {}", self.items, "item"),
            ("described {}", self.users, "user"),
            ("skipped {} that the model already held", self.duplicates, "event"),
            ("skipped {} about forgotten users", self.forgotten, "row"),
        )
        told = [words.format(counted(n, noun)) for words, n, noun in others if n]
        return "; ".join([f"Added {counted(self.events, 'event')}", *told]) + "."


class PendingUpdate:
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
        self.set_aside = self.forgotten = self.n_events = self.n_sign_ins = 0
        if items is not None:
            self._describe(snapshot, "items", items)
        if users is not None:
            self._describe(snapshot, "users", users)
        if events is not None:
            log = read_log(events, snapshot.data.options, orders=orders)
            self.summary += log.summary
            rows = without_stray_returns(log.table, snapshot.data.items)
            self.set_aside = log.set_aside.total() + len(log.table) - len(rows)
            rows = pl.DataFrame([c.cast(pl.String) if c.name in ID_ROLES else c for c in rows])
            if log.sign_ins is not None:
                self.changes.append(Change.of("sign_ins", log.sign_ins))
                self.bare_sign_ins = log.bare_sign_ins
            elif "session" in rows and has_bare_sessions(snapshot.data.options):
                # The log outlives this model, and the next one may have users too.
                rows = rows.with_columns(user=SESSION_PREFIX + pl.col("session"))
            self.changes.append(Change.of("events", rows, fresh))
        self.text_vectors, notes = text_vector_changes(snapshot.interactions, self.changes)
        self.summary += notes

    def decide(self, snapshot: Snapshot) -> list[Change]:
        """What is still to be applied to the latest snapshot."""
        interactions = snapshot.interactions
        changes = [interactions.without_forgotten(change) for change in self.changes]
        self.forgotten = sum(
            len(a.keys) - len(b.keys)
            for a, b in zip(self.changes, changes, strict=True)
            if a.kind != "sign_ins"
        )
        erasures = []
        if changes and (events := changes[-1]).kind == "events":
            self.n_events = len(events.keys)
            if len(changes) > 1 and changes[-2].kind == "sign_ins":
                if len(changes[-2].keys) < len(self.changes[-2].keys):
                    erasures.append(interactions.sessions_to_forget(self.changes[-2]))
                    bare = Change.of("sign_ins", self.bare_sign_ins)
                    self.forgotten += len(bare.keys) - len(
                        interactions.without_forgotten(bare).keys
                    )
                changes[-2] = _with_sign_in_keys(interactions, changes[-2])
                before, interactions = interactions, interactions.applied(changes[-2])
                self.n_sign_ins = _count_sign_ins(interactions) - _count_sign_ins(before)
            changes[-1] = _still_new(interactions, events)
        return changes + self.text_vectors + [erasure for erasure in erasures if erasure.keys]

    def report(self, sizes: list[int]) -> Update:
        added = {change.kind: size for change, size in zip(self.changes, sizes, strict=False)}
        events, items, users = added.get("events", 0), added.get("items", 0), added.get("users", 0)
        skipped = self.n_events - events, self.forgotten, self.set_aside
        return Update(events, items, users, *skipped, tuple(self.summary), self.n_sign_ins)

    def _describe(self, snapshot: Snapshot, kind: Literal["items", "users"], source: Any) -> None:
        from ripplerec.io.reading import read_attributes

        data = snapshot.data
        known, like = data.side(kind)
        sizes = {name: own.size for name, own in data.embeddings.items() if not own.encoder}
        read = read_attributes(
            source, known, data.options, like, role=kind[:-1], update=True, vector_sizes=sizes
        )
        columns = [read.ids.cast(pl.String).alias(ID), *read.table]
        columns += [vector_column(n, data.embeddings[n], rows) for n, rows in read.vectors.items()]
        if read.names is not None:
            columns.append(read.names.alias(NAME))
        self.changes.append(Change.of(kind, pl.DataFrame(columns)))
        self.summary += read.summary
        if like is None and read.table.width > (read.names is not None):
            self.summary.append(
                f"The model was fitted without attributes of {kind}: refit to use them in scores."
            )


def _count_sign_ins(interactions: InteractionState) -> int:
    return len(sign_ins.table) if (sign_ins := interactions.data.sign_ins) else 0


def _with_sign_in_keys(interactions: InteractionState, change: Change) -> Change:
    """The log holds a sign-in once, unless the user comes back after another one."""
    known, keys = interactions.data.sign_ins, []
    for key, session, user in zip(change.keys, *change.table, strict=True):
        owners = known and known.owners(session)
        keys.append(key + os.urandom(6).hex() if owners and owners.latest != user else key)
    return change._replace(keys=keys)


def _still_new(interactions: InteractionState, events: Change) -> Change:
    """The events that the model lacks, as the log will hold them."""
    if events.is_fresh and "session" in events.table and interactions.data.sign_ins:
        events = events._replace(
            table=_under_latest_users(interactions.data.sign_ins, events.table)
        )
    events = new_in_update(interactions, events)
    if not events.keys:
        return events
    if not lacks_times(log := events.table):
        if events.is_fresh and interactions.data.options.has_steps:  # `results` needs the clock.
            log = log.with_columns(pl.lit(round(time.time(), 3)).alias(ARRIVAL))
        return events._replace(table=log)
    log = with_arrival_stamps(log, interactions.now, previous_times(interactions, log))
    return events._replace(table=with_ordered_stamps(interactions, log, events.is_fresh))


def _under_latest_users(sign_ins: SignIns, log: pl.DataFrame) -> pl.DataFrame:
    """An anonymous event that happens now is by whoever last signed in during its session."""
    users = log["user"].to_list()
    for row, session in enumerate(log["session"].to_list()):
        if (
            session
            and users[row] == SESSION_PREFIX + session
            and (owners := sign_ins.owners(session))
        ):
            users[row] = owners.latest
    return log.with_columns(user=pl.Series(users, dtype=pl.String))
