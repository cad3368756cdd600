"""Numbers as people write them."""

import re
from typing import NamedTuple

import polars as pl

from ripplerec.data.cells import GAPS, AmbiguousCell, CellError, as_text, shown

MOSTLY = 0.75  # A column is of numbers if this share of its cells is.

_MONEY_NAMES = re.compile(r"(?i)(price|cost|amount|msrp|mrp|preis|prix|precio|preço)( ?\(.*\))?$")
_SYMBOL = r"\p{Currency_Symbol}"
# $, AU $, Rs., USD, zł
_CURRENCY = rf"(\pL{{0,3}} ?{_SYMBOL}|\b\pL{{1,4}}\b\.?|^\pL{{1,4}}\.?|\pL{{1,4}}\.?$)"
_GROUPS = r"[1-9]\d{0,2}(MARK\d{3})+|[1-9]\d?(MARK\d\d)+MARK\d{3}"  # 1,250,000 and 12,50,000
_POINT_NUMBER = rf"^[+-]?(\d+|{_GROUPS.replace('MARK', ',')})?(\.\d*)?([eE][+-]?\d+)?$"
_COMMA_NUMBER = rf"^[+-]?(\d+|{_GROUPS.replace('MARK', '[.]')})?(,\d+)?([eE][+-]?\d+)?$"


class Numbers(NamedTuple):
    values: pl.Series  # floats
    words: pl.Series | None = None  # where a cell is neither a number nor a gap, if any is
    decimal: str | None = None  # "," if the cells show decimal commas


def try_numbers(column: pl.Series, decimal: str | None) -> Numbers:
    """Numbers with either decimal mark. `decimal` settles those that could have both: 1,234."""
    if column.dtype.is_float():
        return Numbers(column)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Numbers(column.cast(pl.Float64))
    column = as_text(column)
    plain = column.cast(pl.Float64, strict=False)
    if plain.null_count() == column.null_count() and decimal != ",":
        return Numbers(plain)

    text = column.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace_all(r"(\d)[ '’](\d{3})\b", "$1$2")
    text = _without_currency(text)
    text = text.str.replace(r"^\( ?([\d.,]+) ?\)$|^([\d.,]+) ?-$", "-$1$2")  # as accountants do
    by_point = _cast_where(text, _POINT_NUMBER, {",": ""})
    by_comma = _cast_where(text, _COMMA_NUMBER, {".": "", ",": "."})
    commas = (by_comma.is_not_null() & by_point.is_null()).any()
    points = (by_point.is_not_null() & by_comma.is_null()).any()
    if decimal is None and commas != points:
        decimal = "," if commas else "."
    if decimal is None and (open_ := (by_point != by_comma) & text.str.contains(",")).any():
        problem = "could have a decimal comma or a thousands mark. Pass --decimal , or --decimal ."
        raise AmbiguousCell(column, open_, problem)
    first, second = (by_comma, by_point) if decimal == "," else (by_point, by_comma)
    values = first.fill_null(second).fill_null(text.cast(pl.Float64, strict=False))
    words = values.is_null() & ~text.str.to_lowercase().is_in(GAPS).fill_null(True)
    return Numbers(values, words if words.any() else None, "," if decimal == "," else None)


def is_money(text: pl.Series) -> bool:
    return bool(_MONEY_NAMES.search(text.name)) or text.str.contains(_SYMBOL).any()


def _without_currency(text: pl.Series) -> pl.Series:
    """Prices in one currency as bare numbers. A range counts as its lowest price.

    Elsewhere letters and hyphens make a code or a band, such as A4 or 18-24.
    """
    figures = text.filter(text.str.contains(r"\d"))
    if not (is_money(text) or figures.str.contains(r"^\pL{2,4}\.? [\d,]+\.\d\d$").all()):
        return text
    text = text.str.replace(r"(?i)^from +", "")
    text = text.str.replace(r"^(.*?\d[^\d-]*?) ?(?:[-–—~]|to) ?\D{0,6}\d[\d.,]*\D{0,5}$", "$1")
    marks = text.filter(text.str.contains(r"\d")).str.extract(_CURRENCY).drop_nulls()
    if marks.str.strip_chars(". ").n_unique() != 1:
        return text
    bare = text.str.replace(_CURRENCY, "").str.replace_all(" ", "", literal=True)
    return bare.zip_with(text.str.contains(r"\d").fill_null(False), text)


def _cast_where(text: pl.Series, pattern: str, marks: dict[str, str]) -> pl.Series:
    numbers = text.str.replace_many(marks).cast(pl.Float64, strict=False)
    return numbers.set(~text.str.contains(pattern).fill_null(False), None)


def parse_numbers(
    column: pl.Series, decimal: str | None, advice: str = "", notes: list[str] | None = None
) -> Numbers:
    """Like `try_numbers`, but a word among them is an error.

    Given `notes` to count them in, a few stray words are gaps instead.
    """
    numbers = try_numbers(column, decimal)
    if numbers.words is None:
        return numbers
    words = column.filter(numbers.words)
    if notes is None or numbers.values.count() < MOSTLY * (numbers.values.count() + len(words)):
        raise CellError(column, numbers.words, f"is not a number. {advice}".strip())
    notes.append(
        f"Cells of {shown(column.name)} that are not numbers count as gaps: {len(words):,}, "
        f"such as {shown(words[0])}. {advice}".strip()
    )
    return numbers
