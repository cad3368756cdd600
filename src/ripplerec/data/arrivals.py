"""When an event that came without a time counts as having happened.

The log keeps the moment of its arrival, and that is its time. But a model of an old export has its
present in the past, and one event dated today would age every history by years. So an arrival long
after the model's present is deferred: it counts as of that present, until there are many like it.
"""

import time
from dataclasses import replace

import numpy as np
import polars as pl

from ripplerec.data.events import CLOCK_TIMES_START, DAY, Events

# Columns of the log: the wall clock on arrival, and the model's present then. Format 1 kept only
# the second.
ARRIVAL, NOT_BEFORE = "arrival", "not_before"
LONGEST_SILENCE = 30 * DAY
ENOUGH_DEFERRED = 0.05  # of all events


def stamped(log: pl.DataFrame, now: float | None) -> pl.DataFrame:
    """A clean log, with the arrival of its rows that have no time."""
    if "time" in log and not log["time"].has_nulls():
        return log
    stamps = {ARRIVAL: round(time.time(), 3), NOT_BEFORE: now}
    return log.hstack([pl.Series(k, [v] * len(log), pl.Float64) for k, v in stamps.items()])


def placed(events: Events, log: pl.DataFrame, now: float | None) -> Events:
    """The indexed `events` of a log, each with a time, for a model whose present is `now`."""
    times = events.column("time")
    if now is None:  # A few dated events would only mislead a model of a log without times.
        return replace(events, time=None, arrival=None)
    if not (is_undated := np.isnan(times)).any():
        return replace(events, arrival=None)
    arrival, earliest = _filled(log, ARRIVAL, np.inf), _filled(log, NOT_BEFORE, now)
    is_soon = arrival <= np.maximum(earliest, now) + LONGEST_SILENCE
    moments = np.where(is_soon, np.maximum(arrival, earliest), earliest)
    times, arrival = np.where(is_undated, moments, times), np.where(is_undated, arrival, np.nan)
    return replace(events, time=times, arrival=arrival)


def caught_up(events: Events) -> Events:
    """For a fit: once many events are deferred, the present has truly moved on to them."""
    if events.time is None or events.arrival is None:
        return events
    is_deferred = (events.arrival > events.time) & np.isfinite(events.arrival)
    if is_deferred.mean() < ENOUGH_DEFERRED or np.nanmax(events.time) < CLOCK_TIMES_START:
        return events
    return replace(events, time=np.where(is_deferred, events.arrival, events.time))


def _filled(log: pl.DataFrame, name: str, gap: float) -> np.ndarray:
    if name not in log:
        return np.full(len(log), gap)
    return log[name].cast(pl.Float64).fill_null(gap).to_numpy()
