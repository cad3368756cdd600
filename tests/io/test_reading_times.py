"""Placeholders and mistyped years are gaps, and leave the other times as they are."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.io.reading import read_log
from ripplerec.io.times import _whole_seconds

DAYS = [datetime(2024, 1, 25, tzinfo=UTC) + timedelta(days=n) for n in range(10)]
FORMS = {
    "iso": (
        lambda t: f"{t:%Y-%m-%d}",
        ["0", "0000-00-00", "0001-01-01", "1900-01-01", "1970-01-01", "2099-01-01", "9999-12-31"],
    ),
    "day first": (lambda t: f"{t:%d/%m/%Y}", ["12/31/9999", "12/30/1899", "00/00/0000"]),
    "compact": (lambda t: f"{t:%Y%m%d}", ["0", "19000101", "20990101", "20240231", "99991231"]),
    "serial": (lambda t: f"{t.timestamp() / 86400 + 25569:.0f}", ["0", "72686", "2958465"]),
    "seconds": (lambda t: f"{t.timestamp():.0f}", ["0", "-1", "4070908800", "253402300799"]),
    "milliseconds": (lambda t: f"{t.timestamp():.0f}000", ["0", "-2208988800000"]),
}


def log(times):
    return [{"user": "u", "item": "a", "time": cell} for cell in times]


@pytest.mark.parametrize("copies", [1, 10], ids=["short", "long"])
@pytest.mark.parametrize(("form", "odd"), [(f, odd) for f in FORMS for odd in FORMS[f][1]])
def test_a_time_that_cannot_be_true_is_a_counted_gap(form, odd, copies):
    cells = [odd, *map(FORMS[form][0], DAYS * copies)]
    meant = [None, *(day.timestamp() for day in DAYS * copies)]
    data = rr.read(log(cells))
    np.testing.assert_array_equal(data.events.time, np.array(meant, float))
    assert "count as no time: 1." in " ".join(data.summary)
    assert read_log(log(cells), data.options).table["time"].to_list() == meant


def test_one_posted_time_is_judged_by_the_first_log():
    options, soon = rr.read(log(DAYS)).options, time.time() + 5 * 3600
    posts = [read_log(log([cell]), options) for cell in ("2099-01-01", 0, soon)]
    assert [post.table["time"][0] for post in posts] == [None, None, soon]


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, 2, 3],
        list(range(0, 200_000, 1000)),
        [4e9 + 86400 * n for n in range(9)],
        [time.time() + 86400 * n for n in range(-60, 40)],
    ],
    ids=["counter", "long counter", "future", "running into the future"],
)
def test_counters_and_simulated_logs_keep_their_times(times):
    data = rr.read(log(times))
    assert data.events.time.tolist() == times
    assert read_log(log(times[:1]), data.options).table["time"].to_list() == times[:1]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_large_logs_dates_agree_with_the_calendar(spelling):
    seconds = np.random.default_rng(0).integers(10**8, 17 * 10**8, 270_000)
    texts = pl.from_epoch(pl.Series(seconds)).dt.to_string(spelling)
    frame = pl.DataFrame({"user": 1, "item": 2, "time": texts})
    np.testing.assert_array_equal(rr.read(frame).events.time, seconds)
    for wrong in ("2023-02-29", "2024-13-01", "2024-0x-01"):
        odd = frame.tail(1).with_columns(time=wrong + pl.col("time").str.slice(10))
        assert _whole_seconds(odd["time"], len(texts[0])) is None
