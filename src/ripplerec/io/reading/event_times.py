"""The times of events, without those that cannot be true.

The latest time is a model's present, so one wrong year would age every other event.
"""

import time

import numpy as np
import polars as pl

from ripplerec.data.cells import FEW, as_text
from ripplerec.data.events import DAY
from ripplerec.data.options import ReadOptions
from ripplerec.io.times import CLOCK, EARLIEST_DATE, LATEST_DATE, Times, parse_times, span
from ripplerec.kernels.csr import Array

YEAR = 365 * DAY
COUNTER = 1e7  # Times that are mostly smaller than this count steps, not seconds since 1970.


def parse_event_times(
    column: pl.Series, options: ReadOptions, first: bool
) -> tuple[Times, float | None]:
    """Like `parse_times`, but placeholders and stray times in the future become gaps.

    It also returns the latest time.
    """
    times = parse_times(column, options)
    low, high = span(times.seconds)
    tomorrow = time.time() + DAY  # Allows for a fast clock, and for local times read as UTC.
    if not (low <= DAY or high > tomorrow):
        return times, None if np.isnan(high) else high
    seconds = times.seconds.to_numpy()
    wrong = _placeholders(seconds, options, first)
    if high > tomorrow and len(real := seconds[~wrong & ~np.isnan(seconds)]):
        wrong |= seconds > _horizon(real, tomorrow, first, options.latest_time)
    kept = times.seconds.set(pl.Series(wrong), None)
    times = times._replace(seconds=kept, placeholders=times.placeholders + int(wrong.sum()))
    return times, span(kept)[1] if kept.count() else None


def with_clock(dates: pl.Series, others: list[pl.Series]) -> pl.Series:
    """Tills often write the date in one column, and the time of day in another."""
    if not others or dates.dtype not in (pl.String, pl.Date):
        return dates
    days = dates.cast(pl.String)
    for column in others:
        top = (
            as_text(column.head(FEW).drop_nulls()) if column.dtype in (pl.String, pl.Time) else None
        )
        if top is None or not len(top) or not top.str.contains(CLOCK).all():
            continue
        # A workbook gives a date its midnight, and a time of day a date in 1899.
        days = days.str.strip_chars().str.strip_suffix(" 00:00:00")
        if days.str.contains(r":|^\d+$").any():
            return dates
        clock = as_text(column).str.extract(CLOCK)
        return (days + " " + clock).fill_null(days).alias(dates.name)
    return dates


def _placeholders(seconds: Array, options: ReadOptions, first: bool) -> Array:
    """Where a time is what databases and spreadsheets write for "unknown"."""
    extreme: Array = (seconds <= EARLIEST_DATE) | (seconds >= LATEST_DATE)
    latest = None if first else options.latest_time
    if latest is None:
        others = np.abs(seconds[~extreme & (seconds != 0) & ~np.isnan(seconds)])
        latest = float(np.quantile(others, 0.9, method="higher")) if len(others) else np.inf
    if abs(latest) < COUNTER:
        return extreme
    return extreme | (np.abs(seconds) <= DAY)


def _horizon(seconds: Array, tomorrow: float, first: bool, latest: float | None) -> float:
    """The last time to believe: tomorrow, unless the log runs on from there without a break."""
    lower, middle, upper = np.quantile(seconds, [0.25, 0.5, 0.75], method="lower")
    present = middle if first else latest or 0
    if present > tomorrow:  # a simulated log, or a large counter
        start, pause = present, max(10 * YEAR, upper - lower)
    elif first:
        start, pause = tomorrow, 7 * DAY
    else:
        return tomorrow
    later = np.append(start, np.unique(seconds[seconds > start]))
    return float(later[np.argmax(np.diff(later, append=np.inf) > pause)])
