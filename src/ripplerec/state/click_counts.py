"""How often each item was lately shown and clicked, which is what exploration learns from."""

import threading
import time
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.kernels.csr import Array
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.interface import Store
from ripplerec.store.served import ServedLog

WINDOW = 30 * DAY
MAX_REPLAYED = 2_000_000  # lists that are read at the start
REST = 20  # A count waits this many times as long as the last took, to leave the core to lists.

_SHOWS = pl.DataFrame(schema={"item": pl.String, "day": pl.Float64, "shows": pl.Float64})


class Counts(NamedTuple):
    """For each item's index. A show counts for less the lower its rank, as in DCG."""

    shows: Array
    clicks: Array


class ClickCounts:
    """Reads the log of served lists only once a list has asked for its counts."""

    def __init__(self, store: Store | None) -> None:
        self.is_followed = False  # by a server's thread, so that no request waits for the store
        self.is_wanted = False
        self._store, self._lock = store, threading.Lock()
        self._position: int | None = None
        self._since, self._due = np.inf, 0.0
        self._shows = _SHOWS
        self._totals: pl.DataFrame | None = None

    def of(self, snapshot: Snapshot) -> Counts:
        self.is_wanted = True
        if self._store is not None and not self.is_followed and time.monotonic() >= self._due:
            with closing(self._store.open_served()) as log:
                self.catch_up(log, snapshot)
            self._due += 1  # Opening the log costs more than a list does.
        totals, items = self._totals, snapshot.data.items

        def by_index() -> Counts:
            counts = np.zeros((2, len(items)))
            if totals is not None:
                known = (indices := items.index(totals["item"])) != UNKNOWN
                counts[:, indices[known]] = totals.select(Counts._fields).to_numpy()[known].T
            return Counts(*counts)

        return snapshot.fit.cache.derived(("click counts", len(items)), totals, by_index)

    def catch_up(self, log: ServedLog, snapshot: Snapshot) -> None:
        """Take in the lists that any worker has logged, and the snapshot's clicks."""
        with self._lock:
            if time.monotonic() < self._due:
                return
            oldest = (time.time() - WINDOW) // DAY * DAY
            if self._position is None:
                self._position = log.position_before(oldest, MAX_REPLAYED)
            for table, position in log.tables(self._position):
                self._add(table.select("time", "items").collect())
                self._position = position
            started = time.thread_time()
            self._shows = self._shows.filter(pl.col("day") >= oldest)
            totals = self._shows.group_by("item").agg(pl.sum("shows")).sort("item")
            clicks = _clicks(snapshot, max(self._since, oldest))
            clicked = clicks[snapshot.data.items.index(totals["item"])]
            self._totals = totals.with_columns(pl.col("shows").round(6), clicks=clicked)
            self._due = time.monotonic() + REST * (time.thread_time() - started)

    def _add(self, lists: pl.DataFrame) -> None:
        self._since = lists["time"].to_numpy().min(initial=self._since)
        ranks = pl.int_ranges(1, pl.col("items").list.len() + 1)
        shown = (
            lists.filter(pl.col("items").list.len() > 0)
            .select(item="items", day=pl.col("time") // DAY * DAY, rank=ranks)
            .explode("item", "rank")
            .select("item", "day", shows=1 / (pl.col("rank") + 1).log(2))
        )
        self._shows = pl.concat([self._shows, shown]).group_by("item", "day").agg(pl.sum("shows"))


def _clicks(snapshot: Snapshot, since: float) -> Array:
    """For each item, the lists in which it drew an event. A spare 0 at the end is for UNKNOWN."""
    pairs = [pl.DataFrame(schema={"item": pl.Int32, "list": pl.Int64})]
    for events in snapshot.interactions.parts:
        if events.request_id is not None:
            own = events.take((events.request_id != 0) & events.liked)
            own = own.take(~(own.clock_times < since - 1))  # Times may be cut to the second.
            pairs.append(
                pl.DataFrame([own.item, own.column("request_id")], pairs[0].schema, orient="col")
            )
    items = pl.concat(pairs).unique()["item"].to_numpy()
    return np.bincount(items, minlength=snapshot.data.n_items + 1)
