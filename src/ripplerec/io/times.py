"""Dates and times, however they are spelt, as Unix seconds."""

from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.cells import (
    BLOCK,
    FEW,
    GAPS_AND_NAN,
    AmbiguousCell,
    CellError,
    as_floats,
    as_text,
    by_blocks,
    shown,
    translate,
)
from ripplerec.data.events import DAY
from ripplerec.data.numbers import parse_numbers
from ripplerec.data.options import ReadOptions
from ripplerec.kernels.csr import Array
from ripplerec.kernels.text import parse_iso_times
from ripplerec.kernels.threads import in_blocks

SERIAL_OF_1970 = 25_569
SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119
LATEST = 1e11  # as seconds this is the year 5138, and as milliseconds 1973
# Dates at or beyond these stand for "unknown": 1900-01-01, 0001-01-01, 9999-12-31.
EARLIEST_DATE, LATEST_DATE = (datetime(y, 1, 2, tzinfo=UTC).timestamp() for y in (1900, 9000))
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
MONTHS = "january february march april may june july august september october november december"

# Polars reads these several times faster than the general rule below. By length of text:
_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S", 20: "%Y-%m-%d %H:%M:%SZ"}
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,年 ]+"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月 ]+(?<c>\d{1,4})日?"
    r"(?:(?:t|,? +(?:at )?|:)(?<hour>\d{1,2})[:.](?<minute>\d\d)"
    r"(?:[:.](?<second>\d\d(?:[.,]\d+)?))? *(?<half>[ap]m)?"
    r" *(?:z|utc|gmt)? *(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?"
    r"(?: *[\[(].*[\])])?)?$"
)
CLOCK = r"(?i)^\s*(?:1899-12-3\d )?(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)\s*$"
# As Twitter and C write it: the year comes after the time, and after its zone.
_YEAR_LAST = r"^((?:[a-z]{3} )?[a-z]{3} +\d\d?) (\d\d:\d\d.*) (\d{4})$"
_NUMBER = r"^\s*[+-]?[0-9]+([.,][0-9]*)?([eE]\+?[0-9]+)?\s*$"
_ZEROS = r"^\s*(-1|0[0\Wtz]*)\s*$"  # 0, 0000-00-00 00:00:00
# The last day of 9999 as a serial date, a compact one and Unix time, and a field full of nines.
_LAST_DAY = [2_958_465.0, 9999_12_31.0, 9999_12_31e6, 9999_12_31_235959.0, 9999_99_99.0]
_LAST_DAY += [second * scale for second in (253_402_214_400, 253_402_300_799) for scale in (1, 1e3)]
_NOT_A_TIME = "is not a date that can be read. Write it like 2024-01-31 14:05:00+01:00."


class Times(NamedTuple):
    seconds: pl.Series  # Float64, with gaps
    date_order: str | None = None  # what the cells settled, if anything
    time_unit: str | None = None
    placeholders: int = 0  # cells that hold something, but no true time


def span(numbers: pl.Series) -> tuple[float, float]:
    """The least and the greatest, or NaN."""
    ends = by_blocks(lambda block: (block.min(), block.max()), numbers)
    lows, highs = np.array(ends, np.float64).T
    return float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))


def parse_times(column: pl.Series, options: ReadOptions) -> Times:
    """A time with no zone is taken as UTC."""
    if column.dtype in (pl.Date, pl.Datetime):
        return Times(_seconds(column))
    if column.null_count() == len(column):
        return Times(pl.repeat(None, len(column), dtype=pl.Float64, eager=True))
    if column.dtype.is_numeric():
        return _from_numbers(column, as_floats(column), options.time_unit)
    column = as_text(column)
    if (iso := _iso_dates(column)) is not None:
        return Times(iso)
    if _are_gaps(column.filter(~column.str.contains(_NUMBER))).all():
        numbers = parse_numbers(column, options.decimal).values
        return _from_numbers(column, numbers, options.time_unit)
    # Events from several senders mix dates and Unix times. Serial dates among text ones are
    # refused, as they are the sign of a spreadsheet that has swapped days and months.
    unix = column.str.contains(r"^\d{9,}(\.\d+)?$").fill_null(False)
    zeros = column.str.to_lowercase().str.contains(_ZEROS).fill_null(False)
    dates = parse_dates(column.set(unix | zeros, None), options.date_order)
    numbers = column.set(~unix, None).cast(pl.Float64)
    others = _from_numbers(column, numbers, options.time_unit).seconds
    return dates._replace(seconds=dates.seconds.fill_null(others), placeholders=int(zeros.sum()))


def _are_gaps(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().is_in(GAPS_AND_NAN)


def _seconds(moments: pl.Series) -> pl.Series:
    micros = moments.cast(pl.Datetime("us", "UTC")).to_physical()
    return micros.cast(pl.Float64) / 1e6


def _from_numbers(column: pl.Series, numbers: pl.Series, unit: str | None) -> Times:
    """The size of a number tells its unit, as the plausible ranges do not overlap."""
    if column.dtype.is_float() or column.dtype == pl.String:
        numbers = numbers.fill_nan(None)
    low, high = span(numbers)
    if np.isnan(low):
        return Times(numbers)
    if (
        unit in (None, "serial")
        and (dates := _calendar_dates(numbers, low, high, unit)) is not None
    ):
        return Times(dates, placeholders=dates.null_count() - numbers.null_count())
    if unit in (None, "s") and -LATEST < low <= high < LATEST:
        # A counter may pass through the range of serial dates later on, and must stay a counter.
        counter = "s" if low < high < SERIAL_DAYS[1] else None
        return Times(numbers, time_unit=counter)
    values: Array = numbers.to_numpy()
    last_day = np.isin(values, _LAST_DAY) & (unit is None)
    if unit in PER_SECOND:
        values = values / PER_SECOND[unit]
    else:
        values = values / 1e3 ** np.digitize(np.abs(values), [LATEST, LATEST * 1e3, LATEST * 1e6])
    if (bad := np.abs(values) >= LATEST).any():
        raise CellError(column, int(bad.argmax()), "is too large for a time. See --time-unit.")
    values[last_day] = np.nan
    return Times(pl.Series(column.name, values, nan_to_null=True), placeholders=last_day.sum())


def _calendar_dates(
    numbers: pl.Series, low: float, high: float, unit: str | None
) -> pl.Series | None:
    """Serial dates, 20240131 or 20240131140500, if all but placeholders and the odd slip fit."""
    forms: dict[str | None, tuple[float, float]] = {
        None: SERIAL_DAYS,
        "%Y%m%d": (1900_01_01, 2100_01_01),
        "%Y%m%d%H%M": (1900_01_01e4, 2100_01_01e4),
        "%Y%m%d%H%M%S": (1900_01_01e6, 2100_01_01e6),
    }
    if unit == "serial":
        return _serial_dates(numbers.set(~numbers.is_between(2, _LAST_DAY[0] - 1), None))
    for spelling, (least, most) in forms.items():
        if high < least or low > most:
            continue
        fitting = numbers.set(~numbers.is_between(least, most).fill_null(True), None)
        if fitting.count() * 2 <= (real := (~numbers.is_in([-1.0, 0.0, *_LAST_DAY])).sum()):
            continue
        if spelling is None:
            dates = _serial_dates(fitting)
        else:
            text = fitting.cast(pl.Int64).cast(pl.String)
            dates = _seconds(text.str.to_datetime(spelling, strict=False))
        if real - dates.count() <= (real > 3) + real // 1000:
            return dates
    return None


def _serial_dates(days: pl.Series) -> pl.Series:
    return ((days - SERIAL_OF_1970) * DAY).round()


def parse_dates(column: pl.Series, order: str | None) -> Times:
    """Dates as text. Day and month are told apart by the cells or by `order`, never by a guess."""
    spellings = column.drop_nulls().unique(maintain_order=True)
    text = spellings.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    parts = text.str.replace(_YEAR_LAST, "$1 $3 $2").str.extract_groups(_SPELLING).struct.unnest()
    day_first = _moments(parts, "year-first" if order == "year-first" else "day-first")
    month_first = _moments(parts, "month-first")
    # A placeholder such as 12/31/9999 says nothing about the order of the others.
    either = day_first.fill_null(month_first)
    ordinary = (
        either.is_between(EARLIEST_DATE, LATEST_DATE) | (day_first == month_first).is_not_null()
    )
    day_first, month_first = (
        x.zip_with(ordinary.fill_null(True), either) for x in (day_first, month_first)
    )

    def refuse(bad: pl.Series, problem: str, error: type[CellError] = AmbiguousCell) -> None:
        if bad.any():
            raise error(column, column == spellings.filter(bad)[0], problem)

    gaps = _are_gaps(text)
    refuse(day_first.is_null() & month_first.is_null() & ~gaps, _NOT_A_TIME, CellError)
    only_day_first = day_first.is_not_null() & month_first.is_null()
    only_month_first = month_first.is_not_null() & day_first.is_null()
    reason = "as --date-order says, or as the model's first log was"
    if order is None and (telling := only_day_first | only_month_first).any():
        order = "day-first" if only_day_first.filter(telling)[0] else "month-first"
        reason = f"as {shown(spellings.filter(telling)[0])} is"
    if order is None:
        advice = "Pass --date-order with one of these, or write it like 2024-01-31."
        refuse(day_first != month_first, f"could be day-first or month-first. {advice}")
    seconds = month_first if order == "month-first" else day_first
    refuse(seconds.is_null() & ~gaps, f"is not {order}, {reason}.")
    return Times(column.replace_strict(spellings, seconds, default=None), order)


def _iso_dates(column: pl.Series) -> pl.Series | None:
    """A short cut for the commonest spelling. None if any cell has another."""
    if len(column) < FEW:
        try:
            return translate(column, _iso_seconds, pl.Float64)
        except ValueError:
            return None
    first = str(column.drop_nulls().first())
    if len(first) < 10 or first[4] != "-" or not first[:4].isdigit():
        return None
    zone = "%#z" if first[-1] == "Z" or first[-6] in "+-" else ""
    spelling = _ISO.get(len(first), f"%Y-%m-%d %H:%M:%S%.f{zone}")
    spelling = spelling.replace(" ", "T") if "T" in first else spelling

    if len(column) > BLOCK and (whole := _whole_seconds(column, len(first))) is not None:
        return whole

    def parsed(texts: pl.Series) -> pl.Series:
        return _seconds(texts.str.to_datetime(spelling, time_unit="us", strict=False, cache=False))

    seconds = pl.concat(by_blocks(parsed, column), rechunk=False)
    if seconds.null_count() > column.null_count():
        return None
    # Polars takes 01-02-03 for the year 1.
    earliest = seconds.min()
    return seconds if isinstance(earliest, float) and earliest > -3e10 else None


def _whole_seconds(texts: pl.Series, width: int) -> pl.Series | None:
    """For a large log, where Polars would take longer over the dates than over the file."""
    if width not in (19, 20) or texts.has_nulls():
        return None
    seconds, months = np.empty(len(texts)), _month_starts()

    def parse(start: int, stop: int) -> bool:
        cells = texts[start:stop].cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width))
        return not cells.has_nulls() and parse_iso_times(
            cells.to_numpy(), months, seconds[start:stop]
        )

    return pl.Series(texts.name, seconds) if all(in_blocks(parse, len(texts), 2**16)) else None


@cache
def _month_starts() -> Array:
    return (np.arange(10_000 * 12 + 1) - 1970 * 12).astype("M8[M]").astype("M8[D]").view(np.int64)


def _iso_seconds(text: str) -> float:
    if text[4:5] != "-":  # Python would take some Unix times for dates without hyphens.
        raise ValueError(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _moments(parts: pl.DataFrame, order: str) -> pl.Series:
    """The seconds of each date, read in this order unless its own spelling settles the matter."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_first, named_second = a.str.contains("^[a-z]"), b.str.contains("^[a-z]")
    year_first = ~named_first & (
        (a.str.len_bytes() == 4) | ((c.str.len_bytes() <= 2) & (order == "year-first"))
    )
    month_first = ~year_first & (named_first | (~named_second & (order == "month-first")))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)

    likely = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    digits = year.str.len_bytes()
    century = pl.when(digits == 4).then(pl.lit("")).when(digits == 2).then(likely)
    numbers = {
        name[:length]: str(number)
        for number, name in enumerate(MONTHS.split(), 1)
        for length in (3, 4, 9)
    }
    date = pl.concat_str(century + year, month.replace(numbers), day, separator="-")
    days = date.str.to_date("%Y-%m-%d", strict=False).to_physical().cast(pl.Float64)
    return parts.lazy().select(days * DAY + _time_of_day()).collect().to_series()


def _time_of_day() -> pl.Expr:
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return pl.when(valid).then((hour * 60 + minute - zone) * 60 + second)
