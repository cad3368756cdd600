"""Natural types for columns that were read as text, so that `price < 10` works."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from ripplerec.data.attributes import CODE_NAMES, TEXT_NAMES
from ripplerec.data.cells import BOOLEANS, GAPS_AND_NAN, AmbiguousCell, CellError, shown, tidy
from ripplerec.data.events import DAY
from ripplerec.data.numbers import MOSTLY, is_money, parse_numbers, try_numbers
from ripplerec.data.options import ReadOptions
from ripplerec.io.times import SERIAL_DAYS, parse_dates, parse_times

_LABEL_NAMES = re.compile(r"(?i)zip|post(al)?.?code|phone|isbn|barcode|^(ean|upc|gtin|sku)$")
_DATE_NAMES = re.compile(r"(?i)date|(added|created|launched|released|published)([ _]?(at|on))?$")
_LEADING_ZERO_OR_LONG = r"^0\d|^\d{16,}$"
_DATE = r"^(\w+,? )?\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{2,4}\b"
STRAY_WORDS = 3  # More different words than this among numbers are values, such as S, M, L and XL.


def natural(column: pl.Series, options: ReadOptions, notes: list[str] | None = None) -> pl.Series:
    """Numbers, dates or booleans if all cells are such, and else text. A code keeps its zeros.

    A stray word among numbers is an error, or a gap if there are `notes` to count it in.
    """
    if column.dtype == pl.Binary:
        return tidy(column)
    if column.dtype == pl.List:
        column = column.cast(pl.List(pl.String), strict=False).list.join("|")
    if column.dtype.is_float() or column.dtype.is_decimal():
        return _finite(column.cast(pl.Float64))
    if column.dtype == pl.Datetime:
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return column
    text = tidy(column)
    cells = text.filter(~text.str.to_lowercase().is_in(GAPS_AND_NAN))
    if not len(cells) or _LABEL_NAMES.search(column.name) or TEXT_NAMES.match(column.name):
        return text
    if cells.str.to_lowercase().is_in(["true", "false"]).all():
        return _booleans(text)
    if cells.str.contains(_DATE).all() and cells.str.contains(r"\d{4}|\d/\d+/\d").all():
        try:
            return _dates(parse_dates(text, options.date_order).seconds)
        except AmbiguousCell:
            raise
        except CellError:  # Codes such as AB-12-2024.
            pass
    return _numbers_or_text(text, cells, options, notes)


def _numbers_or_text(
    text: pl.Series, cells: pl.Series, options: ReadOptions, notes: list[str] | None
) -> pl.Series:
    if cells.str.contains(_LEADING_ZERO_OR_LONG).any():
        return text
    if cells.str.contains(r"^\D{0,8}\d").sum() < MOSTLY * len(cells):
        return text
    try:
        numbers, words, _ = try_numbers(text, options.decimal)
    except AmbiguousCell:
        if try_numbers(text, ".").values.count() < MOSTLY * len(cells):
            return text
        raise
    if words is not None:
        stray = text.filter(words).n_unique() <= STRAY_WORDS or is_money(text)
        if not stray or numbers.count() < MOSTLY * len(cells) or CODE_NAMES.search(text.name):
            return text
        override = shown(f"{text.name[:30]}=category")
        advice = f"If it is a category, pass --attribute-type {override}."
        numbers = parse_numbers(text, options.decimal, advice, notes).values
    numbers = _finite(numbers)
    if _DATE_NAMES.search(text.name) and numbers.is_between(*SERIAL_DAYS).all():
        return _dates(parse_times(numbers, replace(options, time_unit="serial")).seconds)
    return numbers if cells.str.contains(r"[.,]0{1,2}$").any() else _narrowed(numbers)


def conformed(
    column: pl.Series, dtype: Any, options: ReadOptions, notes: list[str] | None = None
) -> pl.Series:
    """A column of an update, in the type that its attribute already has.

    Whole numbers widen to floats rather than lose a fraction.
    """
    if dtype.is_numeric():
        numbers = parse_numbers(column, options.decimal, notes=notes).values
        numbers = _finite(numbers.cast(pl.Float64))
        fitted = numbers.cast(dtype, strict=False)
        return fitted if dtype.is_float() or fitted.cast(pl.Float64).equals(numbers) else numbers
    if dtype in (pl.Date, pl.Datetime):
        return _dates(parse_times(column, options).seconds).cast(dtype)
    if dtype == pl.Boolean:
        return _booleans(tidy(column))
    if dtype == pl.String:
        if column.dtype.is_float():
            column = _narrowed(_finite(column))
        return tidy(natural(column, options) if column.dtype == pl.List else column)
    return column.cast(dtype, strict=False)


def _finite(numbers: pl.Series) -> pl.Series:
    """NaN is how many tools write a gap in a table of attributes."""
    if (infinite := numbers.is_infinite()).any():
        raise CellError(numbers, infinite, "is not a finite number.")
    return numbers.fill_nan(None)


def _narrowed(numbers: pl.Series) -> pl.Series:
    whole = ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all()
    return numbers.cast(pl.Int64) if whole else numbers


def _booleans(text: pl.Series) -> pl.Series:
    words = text.str.to_lowercase()
    if (other := ~words.is_in(GAPS_AND_NAN | {*BOOLEANS})).any():
        raise CellError(text, other, "is neither true nor false.")
    return words.replace_strict(BOOLEANS, default=None, return_dtype=pl.Boolean)


def _dates(seconds: pl.Series) -> pl.Series:
    moments = (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    return moments.cast(pl.Date) if (seconds % DAY == 0).all() else moments
