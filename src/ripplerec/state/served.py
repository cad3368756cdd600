"""Logging the lists that were served, without making a request wait, and erasing users' lists."""

import json
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, has_bare_sessions
from ripplerec.data.request_ids import new_request_id
from ripplerec.data.types import Id
from ripplerec.data.vocabulary import key_of
from ripplerec.state.forgetting import are_forgotten
from ripplerec.state.interactions import InteractionState
from ripplerec.store.served import SCHEMA, ServedLog, scan

MAX_WAITING = 1_000_000  # listed items that may wait in memory to be written


class Slot(NamedTuple):
    """Where a list was shown."""

    shelf: str  # or the route of a plain list, which starts with "/"
    experiment: str | None = None
    variant: str | None = None
    version: str | None = None
    shares: tuple[tuple[str, float], ...] = ()  # for each variant, the control first


class ServedList(NamedTuple):
    request_id: int
    time: float
    user: Id | None
    session: Id | None
    slot: Slot
    items: Sequence[Id]
    propensities: Sequence[float | None] | None


class ListBuffer:
    """The lists that wait to be written. Those that find it full are counted as lost."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: list[ServedList] = []
        self._size = self._lost = 0

    def add(
        self,
        slot: Slot,
        items: Sequence[Id],
        user: Id | None = None,
        session: Id | None = None,
        propensities: Sequence[float | None] | None = None,
    ) -> str:
        """Returns the list's request id."""
        number, text = new_request_id()
        with self._lock:
            if self._size < MAX_WAITING:
                self._size += len(items) + 1
                self._lists.append(
                    ServedList(number, time.time(), user, session, slot, items, propensities)
                )
            else:
                self._lost += 1
        return text

    @property
    def is_empty(self) -> bool:
        return not self._lists

    def take(self) -> tuple[list[ServedList], int]:
        """The lists, and the number that were lost, since the last call."""
        with self._lock:
            taken = self._lists, self._lost
            self._lists, self._size, self._lost = [], 0, 0
        return taken


def person_keys(
    interactions: InteractionState, users: Iterable[Id | None], sessions: Iterable[Id | None]
) -> Iterator[str | None]:
    """The id under which each person's lists are logged, which is one that `forget` reaches."""
    options = interactions.data.options
    are_bare = has_bare_sessions(options)
    for user, session in zip(users, sessions, strict=True):
        if user is not None:
            key = options.key("user", key_of(user))
        elif session is not None:
            key = SESSION_PREFIX + options.key("session", key_of(session))
        else:
            yield None
            continue
        held = interactions.user_id(key)
        yield (
            SESSION_PREFIX + held if are_bare and held == key.removeprefix(SESSION_PREFIX) else held
        )


def served_table(interactions: InteractionState, lists: Sequence[ServedList]) -> pl.DataFrame:
    """The table that `ServedLog.append` takes."""
    if not lists:
        return pl.DataFrame(schema=SCHEMA).drop("position")
    ids, times, users, sessions, slots, items, propensities = zip(*lists, strict=True)
    places = {slot: place for place, slot in enumerate(set(slots))}
    named = [(*slot[:-1], json.dumps(slot.shares) if slot.shares else None) for slot in places]
    distinct = pl.DataFrame(named, dict.fromkeys(Slot._fields, pl.String), orient="row")
    return pl.DataFrame(
        [
            pl.Series("request_id", ids, pl.Int64),
            pl.Series("time", times, pl.Float64),
            pl.Series("user", [*person_keys(interactions, users, sessions)], pl.String),
            *distinct[np.array([*map(places.__getitem__, slots)])],
            _list_column("items", items, pl.String),
            _list_column("propensities", [own or () for own in propensities], pl.Float32),
        ]
    )


def without_forgotten_lists(table: pl.DataFrame, digests: Collection[str]) -> pl.DataFrame:
    if not digests:
        return table
    users = table["user"].unique()
    gone = users.filter(pl.Series(are_forgotten(users.to_list(), digests), dtype=pl.Boolean))
    return table.filter(~pl.col("user").is_in(gone.implode()).fill_null(False))


def erase_users(log: ServedLog, digests: Collection[str]) -> None:
    """Erase the lists of users whom the event log already marks as forgotten.

    A writer looks for such marks inside its transaction. So each batch either leaves these users
    out, or is there by the time that this gets its turn.
    """
    with log.transaction():
        end = log.end()
    after = 0
    while after < end:
        with log.transaction():  # one for each run, so that servers go on logging meanwhile
            run = next(log.runs(after), [])
            for batch in run:
                users = scan([batch]).select("user").collect()
                if len(without_forgotten_lists(users, digests)) < len(users):
                    table = without_forgotten_lists(scan([batch]).collect(), digests)
                    log.put(batch.holding(table))
        after = run[-1].position if run else end


def _list_column(name: str, rows: Sequence[Sequence[Any]], dtype: type[pl.DataType]) -> pl.Series:
    """Polars would make a series of each row first, which takes many times as long."""
    values = pl.Series([*chain.from_iterable(rows)], strict=False).cast(dtype)
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    spans = pl.DataFrame({"start": lengths.cumsum() - lengths, "length": lengths})
    sliced = pl.lit(values.implode()).list.slice(pl.col("start"), pl.col("length"))
    return spans.select(sliced.alias(name)).to_series()
