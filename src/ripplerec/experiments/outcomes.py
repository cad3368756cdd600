"""The clicks and purchases that a model holds, each once, by the wall clock."""

import numpy as np
import polars as pl

from ripplerec.data.arrivals import ARRIVAL, stamp_column
from ripplerec.data.events import CLOCK_TIMES_START, DAY, LIKED, SEEN
from ripplerec.data.matching import FINEST
from ripplerec.data.request_ids import request_numbers
from ripplerec.io.reading.event_types import is_click, is_opinion
from ripplerec.kernels.csr import Array
from ripplerec.recommender.tables import taken, taken_or_gap
from ripplerec.state.dedup import logged_twins
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change

PURCHASE = LIKED | SEEN


def outcomes(snapshot: Snapshot, logged: Change, since: float) -> pl.DataFrame:
    """`user`, `item`, `time`, `is_purchase`, `request_id` and `revenue`, from a time onward.

    The model's events say what happened, since they hold an event once even if it was both posted
    and exported. The `logged` events add what an export leaves out, such as the request id.
    """
    interactions = snapshot.interactions.compacted
    data, events = interactions.data, interactions.data.events
    # Only the log can date an undated event. One dated a little early may be in local time.
    times = events.clock_times
    was_logged = data.users.index(interactions.resolved(logged.table)["user"].unique())
    is_late = (times >= since - 2 * DAY) | (np.isnan(times) & np.isin(events.user, was_logged))
    is_late |= events.column("request_id") != 0  # It followed its list, whatever its clock says.
    events = events.take(is_late & events.liked & ~np.isin(events.item, snapshot.unlisted.fees))

    own = pl.DataFrame(
        {
            "user": taken_or_gap(data.users.ids, events.user).cast(pl.String),
            "item": taken(data.items.ids, events.item).cast(pl.String),
            "time": _rounded_up(events.clock_times),
            "is_purchase": events.feedback & PURCHASE == PURCHASE,
            "request_id": events.column("request_id"),
            "revenue": events.column("revenue"),
        },
        nan_to_null=True,
    )
    log, twins = logged_twins(interactions, events, logged)
    posted = pl.DataFrame([taken_or_gap(column, twins) for column in _details(log)])
    request_id = pl.col("request_id").replace(0, None)
    table = own.with_columns(
        time=posted["time"].fill_null(own["time"]),
        revenue=posted["revenue"].fill_null(own["revenue"]),
        request_id=pl.coalesce(posted["request_id"].replace(0, None), request_id),
    )
    is_engaged = pl.col("request_id").is_not_null() | posted["is_click"].fill_null(False)
    counts = (
        pl.when("is_purchase").then(~posted["is_opinion"].fill_null(False)).otherwise(is_engaged)
    )
    return table.filter(counts & ((pl.col("time") >= since) | pl.col("request_id").is_not_null()))


def _details(log: pl.DataFrame) -> pl.DataFrame:
    """What the log knows of each event."""
    blank = pl.Series([None] * len(log), dtype=pl.String)
    types = log.get_column("type", default=blank).cast(pl.String)
    words = types.drop_nulls().unique().to_list()
    times = stamp_column(log, "time", np.nan)
    times = np.where(times >= CLOCK_TIMES_START, _rounded_up(times), np.nan)
    arrivals = stamp_column(log, ARRIVAL, np.nan) + FINEST / 2
    return pl.DataFrame(
        {
            "time": np.where(np.isnan(times), arrivals, times),
            "request_id": request_numbers(log.get_column("request_id", default=blank)),
            "revenue": stamp_column(log, "revenue", np.nan),
            "is_click": types.is_in([*filter(is_click, words)]),
            "is_opinion": types.is_in([*filter(is_opinion, words)]),
        },
        nan_to_null=True,
    )


def _rounded_up(times: Array) -> Array:
    """A time that was cut to the second, the minute or the day stands for the end of that span.

    Otherwise a purchase could seem to come before the list that led to it.
    """
    is_day, is_minute, is_second = (times % unit == 0 for unit in (DAY, 60, 1))
    is_minute &= 2 * np.sum(is_minute & ~is_day) > np.sum(is_second & ~is_day)
    return times + np.select([is_day, is_minute, is_second], [DAY, 60, 1])
