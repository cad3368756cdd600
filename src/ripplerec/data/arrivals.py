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
from ripplerec.kernels.csr import Array

# Columns of the log, which tell of the moment of arrival. Format 1 kept only the second.
ARRIVAL = "arrival"  # the wall clock
NOT_BEFORE = "not_before"  # the model's present
PREVIOUS = "previous"  # the user's latest event with the item, which this one therefore is not
STAMPS = (ARRIVAL, NOT_BEFORE, PREVIOUS)
LONGEST_SILENCE = 30 * DAY
ENOUGH_DEFERRED = 0.05  # of all events


def lacks_times(log: pl.DataFrame) -> bool:
    return "time" not in log or log["time"].has_nulls()


def with_arrival_stamps(log: pl.DataFrame, now: float | None, previous: Array) -> pl.DataFrame:
    """A clean log that `lacks_times`, with its stamps."""
    moments = round(time.time(), 3), np.nan if now is None else now, previous
    stamps = (np.full(len(log), moment, np.float64) for moment in moments)
    return log.hstack(
        [pl.Series(n, s, nan_to_null=True) for n, s in zip(STAMPS, stamps, strict=True)]
    )


def with_imputed_times(events: Events, log: pl.DataFrame, now: float | None) -> Events:
    """The indexed `events` of a log, each with a time, for a model whose present is `now`."""
    times = events.column("time")
    if now is None:  # A few dated events would only mislead a model of a log without times.
        return replace(events, time=None, arrival=None)
    if not (is_undated := np.isnan(times)).any():
        return replace(events, arrival=None)
    arrival, earliest = stamp_column(log, ARRIVAL, np.inf), stamp_column(log, NOT_BEFORE, now)
    is_soon = arrival <= np.maximum(earliest, now) + LONGEST_SILENCE
    moments = np.where(is_soon, np.maximum(arrival, earliest), earliest)
    times, arrival = np.where(is_undated, moments, times), np.where(is_undated, arrival, np.nan)
    return replace(events, time=times, arrival=arrival)


def with_deferred_arrivals(events: Events) -> Events:
    """For a fit: once many events are deferred, the present has truly moved on to them."""
    if events.time is None or events.arrival is None:
        return events
    is_deferred = (events.arrival > events.time) & np.isfinite(events.arrival)
    if is_deferred.mean() < ENOUGH_DEFERRED or np.nanmax(events.time) < CLOCK_TIMES_START:
        return events
    return replace(events, time=np.where(is_deferred, events.arrival, events.time))


def stamp_column(log: pl.DataFrame, name: str, gap: float) -> Array:
    if name not in log:
        return np.full(len(log), gap)
    stamps = log[name].cast(pl.Float64).to_numpy()
    return np.where(np.isnan(stamps), gap, stamps)
