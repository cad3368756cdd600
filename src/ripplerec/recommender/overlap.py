"""Tell new events from those that a ledger already holds."""

import numpy as np
import polars as pl

from ripplerec.data.dataset import index_log
from ripplerec.data.events import DAY, DISLIKED, GUEST, LIKED, Events
from ripplerec.kernels.matching import find_twins
from ripplerec.kernels.rows import Array
from ripplerec.recommender.ledger import Ledger
from ripplerec.store.log import ID, Change

# For an event that came without a time, the log keeps the latest time known on its arrival.
NOT_BEFORE = "not_before"


def new_events(ledger: Ledger, log: pl.DataFrame) -> Array:
    """Which rows of a clean log are not in the ledger yet.

    Rows match one to one, on the fields that both have: three equal rows against two held
    leave one new. So a file that is applied twice changes nothing, and real repeats still count.
    """
    data = ledger.data
    baskets = data.baskets.extended(log["basket"]) if data.baskets and "basket" in log else None
    users = data.users.extended(log["user"])
    events = index_log(log, users, data.items, baskets)
    held = _held(ledger, events)
    keys, wanted = _pairs(held), _pairs(events)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]

    lows, highs = _fields(events), _fields(events)
    time = events.column("time")
    lows[:, 0], highs[:, 0] = np.floor(time), np.ceil(time)  # Exports drop fractions of a second.
    if held.time is not None and not (held.time % DAY).any():  # Some drop the time of day.
        lows[:, 0] = time // DAY * DAY
    if NOT_BEFORE in log:
        arrival = log[NOT_BEFORE].cast(pl.Float64).to_numpy()
        lows[:, 0] = np.where(np.isnan(time), np.nextafter(arrival, np.inf), lows[:, 0])
    starts, stops = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
    is_new = ~find_twins(starts, stops, lows, highs, _fields(held)[order])
    if NOT_BEFORE not in log:
        is_new[_changes_of_mind(ledger, events)] = True
    return is_new


def missing_from(ledger: Ledger, changes: list[Change]) -> list[Change]:
    """An earlier model's log, without what a fresh export in the ledger already says."""
    logs = [change for change in changes if change.kind == "events"]
    kept = []
    for change in changes:
        if change.kind in ("items", "users"):
            kept.append(change.keep(_undescribed(ledger, change)))
        elif change.kind != "events":
            kept.append(change)
    if logs:
        table = pl.concat([change.table for change in logs], how="diagonal_relaxed")
        if NOT_BEFORE not in table:
            table = table.with_columns(pl.lit(None).alias(NOT_BEFORE))
        events = Change("events", table, [key for change in logs for key in change.keys])
        kept.append(events.keep(new_events(ledger, table).tolist()))
    return kept


def _undescribed(ledger: Ledger, change: Change) -> list[bool]:
    data, ids = ledger.data, change.table[ID]
    known, table = (
        (data.items, data.item_attributes)
        if change.kind == "items"
        else (data.users, data.user_attributes)
    )
    if table is None or not table.width:
        return [True] * len(ids)
    is_blank = table.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    return np.append(is_blank, True)[known.index(ids)].tolist()


def _held(ledger: Ledger, events: Events) -> Events:
    """The ledger's events that could be twins of these."""
    users = np.unique(events.user)
    held = ledger.events_of(users[users != GUEST])[0]
    if GUEST not in users[:1]:
        return held
    return Events.stack([held, *(part.take(part.user == GUEST) for part in ledger.parts)])


def _changes_of_mind(ledger: Ledger, events: Events) -> Array:
    """Rows without a time that undo a like or dislike. They are new, whatever came before."""
    deciding = np.flatnonzero((events.stance & (LIKED | DISLIKED) > 0) & (events.user != GUEST))[
        ::-1
    ]
    last = deciding[np.unique(_pairs(events)[deciding], return_index=True)[1]]
    if ledger.now is not None:
        last = last[np.isnan(events.column("time")[last])]
    users, rows = np.unique(events.user[last], return_inverse=True)
    is_disliked = ledger.histories(users).disliked.find(rows, events.item[last]) >= 0
    return last[is_disliked != (events.stance[last] & DISLIKED > 0)]


def _pairs(events: Events) -> Array:
    return (events.user.astype(np.int64) << 32) + events.item


def _fields(events: Events) -> Array:
    basket = events.column("basket")
    columns = events.column("time"), events.stance, events.column("rating"), events.column("weight")
    return np.column_stack([*columns, np.where(basket < 0, np.nan, basket)])
