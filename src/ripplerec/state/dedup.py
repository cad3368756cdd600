"""Keeps an event from counting twice when exports and the log overlap.

An export is a table of events given to `fit` or `update`. The log is the model's record of updates.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.arrivals import PREVIOUS, stamp_column, with_imputed_times
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.events import CLOCK_TIMES_START, DISLIKED, GUEST, LIKED, Events
from ripplerec.data.matching import SKEW, Coverage, Matcher, Side
from ripplerec.data.options import ReadOptions
from ripplerec.data.steps import latest
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array
from ripplerec.state.interactions import InteractionState
from ripplerec.store.changes import ID, Change, merged_events
from ripplerec.store.log import EventLog

ANONYMOUS = SESSION_PREFIX + pl.col("session")


def new_in_update(interactions: InteractionState, change: Change) -> Change:
    """Without the events that the model holds."""
    if not change.keys:
        return change
    if change.is_fresh:
        return _not_in_the_fit(interactions, change)
    change = _not_held(interactions, change)
    if "session" not in change.table or (sign_ins := interactions.data.sign_ins) is None:
        return change
    # An anonymous row of a shared session may be held under any of its users.
    for users in sign_ins.later_users(change.table["session"]):
        owner = pl.col("session").replace_strict(users, default=None, return_dtype=pl.String)
        log = change.table.with_columns(user=pl.when(pl.col("user") == ANONYMOUS).then(owner))
        asked = change._replace(table=log).keep(log["user"].is_not_null().to_list())
        held = {*asked.keys} - {*_not_held(interactions, asked).keys}
        change = change.keep([key not in held for key in change.keys])
    return change


def _not_held(interactions: InteractionState, change: Change) -> Change:
    if not change.keys:
        return change
    events = replace(_indexed(interactions, change.table), arrival=None)
    incoming = Side(events, Coverage.of(events))
    held = _with_open_steps(
        interactions, _match_candidates(interactions, events), -CLOCK_TIMES_START
    )
    Matcher(Side(held, interactions.data.coverage), incoming).match_all()
    incoming.is_free[_changes_of_mind(interactions, events)] = True
    return change.keep(incoming.is_free.tolist())


def previous_times(interactions: InteractionState, log: pl.DataFrame) -> Array:
    """For each row, when its user last had an event with its item, or NaN."""
    events = _indexed(interactions, log)
    held = _match_candidates(interactions, events)
    pairs, places = np.unique(events.pairs, return_inverse=True)
    return latest(np.searchsorted(pairs, held.pairs), held.column("time"), len(pairs))[places]


def _not_in_the_fit(interactions: InteractionState, change: Change) -> Change:
    """Without the posted events that the fit's export already had, going by event or order id."""
    log, fitted = change.table, interactions.data.events
    if all(name not in log or getattr(fitted, name) is None for name in ("event_id", "basket")):
        return change
    events = _indexed(interactions, log)
    if not len(held := _match_candidates(replace(interactions, recent=None), events)):
        return change
    matcher = Matcher(*(Side(side, Coverage.of(side)) for side in (held, events)))
    matcher.match_ids()
    matcher.match_orders()
    return change.keep(matcher.exported.is_free.tolist())


def missing_events(export: InteractionState, change: Change) -> Change:
    """The logged events that an export lacks, with the meaning that its read options give them."""
    if not change.keys:
        return change
    change = with_feedback_of(change, export.data.options)
    logged = logged_side(export, change.table)
    Matcher(logged, exported_side(export, _match_candidates(export, logged.events))).match_all()
    return change.keep(logged.is_free.tolist())


def logged_twins(
    interactions: InteractionState, held: Events, change: Change
) -> tuple[pl.DataFrame, Array]:
    """The logged events, and for each of some that the model holds, its row among them or -1."""
    if not change.keys:
        return change.table, np.full(len(held), -1)
    log = with_feedback_of(change, interactions.data.options).table
    matcher = Matcher(logged_side(interactions, log), exported_side(interactions, held))
    matcher.match_all()
    return log, matcher.twins


def logged_side(export: InteractionState, log: pl.DataFrame) -> Side:
    events = with_imputed_times(_indexed(export, log), log, export.now)
    events = _with_open_steps(export, events, stamp_column(log, PREVIOUS, -CLOCK_TIMES_START))
    side = Side(events, Coverage.of(events))
    side.previous = stamp_column(log, PREVIOUS, -np.inf)
    return side


def exported_side(export: InteractionState, events: Events) -> Side:
    """The export's last event may be dated a little before its twin in the log."""
    coverage = export.data.coverage
    return Side(_with_orders_only(export, events), coverage._replace(end=coverage.end + SKEW))


def missing_later_events(
    export: InteractionState, log: EventLog, position: int, later: Change
) -> Change:
    """`missing_events` among those past a position. The earlier ones take their matches first."""
    if not later.keys:
        return later
    earlier = log.read(until=position, kind="events")[0]
    export = export.applied(*log.read(kind="sign_ins")[0])
    missing = {*missing_events(export, merged_events([*earlier, later])).keys}
    return later.keep([key in missing for key in later.keys])


def changes_missing_from(
    export: InteractionState, events: Change, others: list[Change]
) -> list[Change]:
    """An earlier model's log, without what a fresh export already says."""
    kept = [
        change.keep(_undescribed(export, change)) if change.kind in ("items", "users") else change
        for change in others
    ]
    joined = export.applied(*(change for change in others if change.kind == "sign_ins"))
    return [*kept, missing_events(joined, events)]


def events_and_others(changes: list[Change]) -> tuple[Change, list[Change]]:
    return merged_events(changes), [change for change in changes if change.kind != "events"]


def interactions_of(events: Change) -> InteractionState:
    """Logged events alone, to match others against."""
    data = Dataset.of_log(events.table)
    now = data.now or np.fmax.reduce(data.events.column("arrival"), initial=0)
    return InteractionState.of(
        data.with_events(with_imputed_times(data.events, events.table, now or None))
    )


def with_feedback_of(change: Change, options: ReadOptions) -> Change:
    """Tonight's fit may weigh a type, or draw the line between like and dislike, differently."""
    from ripplerec.io.reading.feedback import read_feedback
    from ripplerec.io.reading.table import Table

    given = (column for column in change.table if column.count() or column.name == "user")
    values = {column.name: column for column in given if column.name not in ("feedback", "weight")}
    table = Table.of(pl.DataFrame(values), "the log")
    try:
        read_feedback(table, values, {name: name for name in values}, options, first=False)
    except InputError:  # A type that only an earlier fit's flags explained keeps its meaning.
        return change
    return change._replace(table=table.frame, keys=[change.keys[row] for row in table.places])


def _indexed(interactions: InteractionState, log: pl.DataFrame) -> Events:
    data, log = interactions.data, interactions.resolved(log)
    if "session" in log and "basket" in log:  # A session may serve as the basket, but is no order.
        is_order = pl.col("basket").ne_missing(pl.col("session"))
        log = log.with_columns(basket=pl.when(is_order).then("basket"))
    baskets = data.baskets.extended(log["basket"]) if data.baskets and "basket" in log else None
    return index_log(log, data.users.extended(log["user"]), data.items, baskets)


def _match_candidates(interactions: InteractionState, events: Events) -> Events:
    """The model's events that could be duplicates of these: those of the same user and item."""
    users = np.unique(events.user)
    held = interactions.events_of(users[users != GUEST])[0]
    if GUEST in users[:1]:
        held = Events.stack([held, *(part.take(part.user == GUEST) for part in interactions.parts)])
    return _with_orders_only(interactions, held.take(np.isin(held.pairs, events.pairs)))


def _with_orders_only(interactions: InteractionState, events: Events) -> Events:
    return (
        replace(events, basket=None) if interactions.data.options.sessions_are_baskets else events
    )


def _with_open_steps(
    interactions: InteractionState, events: Events, after: Array | float
) -> Events:
    """For matching, replace each step number that the model made up by its lower bound, `after`."""
    if not interactions.data.options.has_steps or events.arrival is None:
        return events
    return replace(events, time=np.where(np.isnan(events.arrival), events.column("time"), after))


def _changes_of_mind(interactions: InteractionState, events: Events) -> Array:
    """Rows without a time that undo a like or dislike. They are new, whatever came before."""
    is_deciding = (events.feedback & (LIKED | DISLIKED) > 0) & (events.user != GUEST)
    deciding = np.flatnonzero(is_deciding)[::-1]
    last = deciding[np.unique(events.pairs[deciding], return_index=True)[1]]
    if interactions.now is not None:
        last = last[np.isnan(events.column("time")[last])]
    users, rows = np.unique(events.user[last], return_inverse=True)
    is_disliked = interactions.histories(users).disliked.find(rows, events.item[last]) >= 0
    return last[is_disliked != (events.feedback[last] & DISLIKED > 0)]


def _undescribed(interactions: InteractionState, change: Change) -> list[bool]:
    (known, table), ids = interactions.data.side(change.kind), change.table[ID]
    if table is None or not table.width:
        return [True] * len(ids)
    is_blank = table.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    return np.append(is_blank, True)[known.index(ids)].tolist()
