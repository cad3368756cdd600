"""What the shelves have lately shown, and to whom, so that ignored items can sink.

It is read back from the log of served lists, so every worker holds the same.
"""

import time
from collections import OrderedDict
from itertools import compress

import numpy as np
import polars as pl

from ripplerec.data.events import DAY
from ripplerec.data.types import Id
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.kernels.csr import Array
from ripplerec.state.forgetting import are_forgotten
from ripplerec.state.served import person_keys
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.served import ServedLog

WINDOW = 7 * DAY
FREE_SHOWS = 5  # An item sinks once it has been ignored more often than this,
DISCOUNT = 0.8  # and its score is multiplied by this for each further time.
CAPACITY = 2**22  # the latest impressions that are held, over all users
PER_USER = 1_000
MAX_REPLAYED = 2_000_000  # lists that a starting worker reads

_NOTHING = np.empty(0, np.int32), np.empty(0, np.float32)


class Impressions:
    """One thread calls `catch_up`, while any number read.

    Impressions are numbered as they come, and number n lies at n % CAPACITY in a ring of arrays.
    """

    def __init__(self, log: ServedLog) -> None:
        self._log = log
        self._position: int | None = None
        self._total = 0
        self._times, self._items = np.zeros(CAPACITY), np.zeros(CAPACITY, np.int32)
        self._ids = Vocabulary(pl.Series(dtype=pl.String))  # A model's indices change at a fit.
        # Each user's impressions, as int64 numbers. Whoever was served longest ago comes first.
        self._of_user: OrderedDict[str, bytes] = OrderedDict()
        self._forgotten: tuple[str, ...] = ()

    def discounts(
        self, snapshot: Snapshot, user: Id | None, session: Id | None = None
    ) -> tuple[Array, Array]:
        """The indices of the items that someone keeps ignoring, and a factor for each one's score.

        An event of theirs with the item, such as a click, starts its count again.
        """
        interactions = snapshot.interactions
        [key] = person_keys(interactions, [user], [session])
        if key is None or key not in self._of_user:
            return _NOTHING
        numbers = np.frombuffer(self._of_user.get(key, b""), np.int64)
        places = numbers[numbers >= self._total - CAPACITY] % CAPACITY
        places = places[self._times[places] >= time.time() - WINDOW]
        codes, of_place, counts = np.unique(
            self._items[places], return_inverse=True, return_counts=True
        )
        if counts.max(initial=0) <= FREE_SHOWS:
            return _NOTHING
        items = self._indices(snapshot)[codes]
        last_events = _last_events(snapshot, interactions.user_id(key), items)
        is_ignored = self._times[places] > last_events[of_place]
        excess = np.bincount(of_place[is_ignored], minlength=len(items)) - FREE_SHOWS
        sinks = (excess > 0) & (items != UNKNOWN)
        # In float32, a smaller factor could turn a score into 0, which would bar the item.
        return items[sinks], (DISCOUNT ** excess[sinks]).clip(1e-6).astype(np.float32)

    def catch_up(self, snapshot: Snapshot) -> None:
        """Take in the lists that any worker has logged, and drop those who were forgotten."""
        if self._position is None:
            self._position = self._log.position_before(time.time() - WINDOW, MAX_REPLAYED)
        for table, position in self._log.tables(self._position):
            on_shelves = table.filter(~pl.col("shelf").str.starts_with("/"))
            self._add(on_shelves.select("user", "time", "items").collect())
            self._position = position
        if (forgotten := snapshot.interactions.forgotten) != self._forgotten:
            users, news = [*self._of_user], {*forgotten} - {*self._forgotten}
            for user in compress(users, are_forgotten(users, news)):
                del self._of_user[user]
            self._forgotten = forgotten

    def _add(self, lists: pl.DataFrame) -> None:
        lengths = lists["items"].list.len().to_numpy().astype(np.int64)
        if not (size := int(lengths.sum())):
            return
        ids = lists["items"].filter(lengths > 0).explode()
        self._ids = self._ids.extended(ids)
        numbers = np.arange(self._total, self._total + size)
        self._total += size  # first, so that no reader trusts a place that is being overwritten
        self._items[numbers % CAPACITY] = self._ids.index(ids)
        self._times[numbers % CAPACITY] = np.repeat(lists["time"].to_numpy(), lengths)

        packed, start, of_user = numbers.tobytes(), 0, self._of_user
        for user, end in zip(lists["user"].to_list(), (8 * lengths.cumsum()).tolist(), strict=True):
            if user is not None and end > start:
                of_user[user] = (of_user.get(user, b"") + packed[start:end])[-8 * PER_USER :]
                of_user.move_to_end(user)
            start = end
        while of_user and _last_number(next(iter(of_user.values()))) < self._total - CAPACITY:
            of_user.popitem(last=False)

    def _indices(self, snapshot: Snapshot) -> Array:
        """The model's index for each item that is held here."""
        own, known = self._ids, snapshot.data.items
        version = len(own) << 32 | len(known)  # Both only grow.
        return snapshot.fit.cache.get("shown items", lambda: known.index(own.ids), version)


def _last_number(packed: bytes) -> int:
    return int(np.frombuffer(packed, np.int64)[-1])


def _last_events(snapshot: Snapshot, user: str, items: Array) -> Array:
    """When a user last had an event with each item. One with no time may have been just now."""
    latest = np.full(len(items), -np.inf)
    if (index := snapshot.data.users.find(user)) != UNKNOWN:
        events = snapshot.interactions.events_of(np.array([index], np.int32))[0]
        events = events.take(np.isin(events.item, items))
        places, rows = np.nonzero(items[:, None] == events.item)
        np.maximum.at(latest, places, np.nan_to_num(events.clock_times, nan=np.inf)[rows])
    return latest
