"""What a column's cells mean as ids or words."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.kernels.threads import in_blocks

# What exports write for a missing number, in lower case.
GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "nil", "\\n", "-", "?"})
GAPS |= {"(not set)", "undefined"}
GAPS_AND_NAN = GAPS | {"nan"}
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# A column shorter than this is not worth a query to find its distinct values.
FEW = 64
BLOCK = 2**18  # cells

T = TypeVar("T")

_WHOLE = re.compile(r"([+-]?\d+)(?:[.,](?:00?|0{4,}))?")  # 1,000 and 1.000 may be thousands.
_FRACTION = re.compile(r"[+-]?\d+[.,]\d+")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,.'’ \xa0\u202f]\d{3})*")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")


class CellError(InputError):
    """A cell that cannot be used. Whoever knows the file adds its name and the row's number."""

    def __init__(self, column: pl.Series, bad: pl.Series | int, problem: str) -> None:
        self.column = column.name
        self.row = bad if isinstance(bad, int) else int(bad.arg_true()[0])
        self.problem = f"{shown(column[self.row])} {problem}"
        super().__init__(f"Column {self.column!r}: {self.problem}")


class AmbiguousCell(CellError):
    """A cell that can be read in two ways, which a flag must settle."""


def shown(value: Any) -> str:
    """A value for a one-line message: short, and with control characters spelt out."""
    text = f"[{', '.join(map(str, value))}]" if isinstance(value, pl.Series) else str(value)
    return repr(text if len(text) <= 40 else f"{text[:24]}...{text[-16:]}")


def distinct(column: pl.Series) -> list[Any]:
    values = column if len(column) < FEW else column.unique(maintain_order=True)
    return [value for value in dict.fromkeys(values.to_list()) if value is not None]


def translate(column: pl.Series, meaning: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """Apply a Python function, which sees each distinct value of a long column only once."""
    if len(column) < FEW:
        values = [None if value is None else meaning(value) for value in column.to_list()]
        return pl.Series(column.name, values, dtype)
    old = pl.Series(distinct(column), dtype=column.dtype)
    new = pl.Series([meaning(value) for value in old.to_list()], dtype=dtype)
    return column.replace_strict(old, new, default=None, return_dtype=dtype)


def by_blocks(work: Callable[[pl.Series], T], column: pl.Series) -> list[T]:
    """The work on each block of a column, on all cores. Polars would use one."""
    return in_blocks(lambda start, stop: work(column[start:stop]), len(column), BLOCK)


def as_floats(column: pl.Series, dtype: Any = pl.Float64) -> pl.Series:
    if column.dtype == dtype or len(column) <= BLOCK:
        return column.cast(dtype)
    return pl.concat(by_blocks(lambda cells: cells.cast(dtype), column), rechunk=False)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return _binary_as_text(column)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        if column.null_count() < len(column):
            raise CellError(column, column.is_not_null(), "is not a number or a text.")
        return pl.Series(column.name, [None] * len(column), pl.String)
    return column.cast(pl.String)


def _binary_as_text(column: pl.Series) -> pl.Series:
    """Parquet holds a UUID as 16 bytes, and some writers do not mark their text as text."""
    with suppress(pl.exceptions.PolarsError):
        text = column.cast(pl.String)
        if not text.str.contains(r"\p{Control}").any():
            return text
    digits = column.bin.encode("hex")
    if (column.bin.size() == 16).all():
        return digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return digits


def tidy(column: pl.Series) -> pl.Series:
    """Text with no spaces around it and one spelling for each accent. Blanks become gaps."""
    text = (
        pl.col("text")
        .str.strip_chars_end("\0")
        .str.strip_chars()
        .str.normalize("NFC")
        .str.replace_all("\xa0", " ", literal=True)
    )
    table = as_text(column).to_frame("text")
    return table.select(pl.when(text != "").then(text).alias(column.name)).to_series()


class Ids(NamedTuple):
    values: pl.Series  # integers or text, with gaps
    numeric: bool  # whether they are all whole numbers, however they are stored
    whole: bool = True  # whether none is a fraction, so that 7.0 can only be 7
    doubt: str | None = None  # what an export seems to have done to them, beyond repair


def parse_ids(
    column: pl.Series, numeric: bool | None = None, whole: bool | None = None, trimmed: bool = False
) -> Ids:
    """Ids without what exports add.

    `numeric` says whether a word like "NA" is a gap, and `whole` whether 7.0 is 7. By default the
    cells decide.
    """
    if column.dtype.is_integer():
        return Ids(column, True)
    if column.dtype.is_float():
        return Ids(_whole_floats(column), True)
    if column.dtype.is_decimal():  # A database's NUMBER. Its zeros after the point mean nothing.
        column = column.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0*$", "$1")
        if (integers := column.cast(pl.Int64, strict=False)).count() == column.count():
            return Ids(integers, True)
    if column.dtype == pl.Boolean and column.null_count() < len(column):
        raise CellError(column, column.is_not_null(), "is not an id.")
    column = as_text(column)
    if _all_digits(column):
        return Ids(column, True)
    words = len(column) >= FEW and any(map(_is_word, column.head(FEW).drop_nulls()))
    if words and not numeric and (trimmed or _is_trimmed(column)) and not _has_point_zero(column):
        return Ids(column, False, not any(map(_is_fraction, column.head(FEW).drop_nulls())))
    written = distinct(column)
    ids = [text.strip() for text in written]
    real = [text for text in ids if not _is_gap(text)]
    # A spreadsheet's number format turns 22700 into 22,700.
    marks = set(re.findall(r"\D", "".join(real))) if all(map(_GROUPED.fullmatch, real)) else set()
    if len(marks) == 1 and "." not in marks and numeric is not False:
        ids, real = ([text.replace(min(marks), "") for text in texts] for texts in (ids, real))
    all_numbers = bool(real) and all(map(_WHOLE.fullmatch, real))
    if all_numbers if numeric is None else numeric:
        kept = set(real)
        ids = [text if text in kept else "" for text in ids]
    if whole is None:
        whole = numeric if numeric is not None else not any(map(_is_fraction, real))
    if whole:
        ids = [match[1] if (match := _WHOLE.fullmatch(text)) else text for text in ids]
    if ids != written or "" in ids:
        clean = dict(zip(written, ids, strict=True))
        column = translate(column, lambda text: clean[text] or None, pl.String)
    rounded = next(filter(_ROUNDED.fullmatch, real), None)
    doubt = rounded and f"a spreadsheet seems to have rounded some, as in {rounded}."
    if marks == {"."}:
        doubt = f"they seem to have thousands marks, as in {max(real, key=len)}, which are kept."
    return Ids(column, all_numbers, whole, doubt)


def role_ids(column: pl.Series, role: str, options: ReadOptions, trimmed: bool = False) -> Ids:
    """The ids of users, items or baskets, read as those of the model's first log were."""
    return parse_ids(column, options.numeric_ids.get(role), options.whole_ids.get(role), trimmed)


def _is_fraction(text: str) -> bool:
    return bool(_FRACTION.fullmatch(text)) and not _WHOLE.fullmatch(text)


def _has_point_zero(column: pl.Series) -> bool:
    def found(cells: pl.Series) -> bool:
        # Only an id that starts with a digit or a sign matters, and that is quicker to see.
        return (cells < ":").any() and cells.str.ends_with(".0").any()

    return any(by_blocks(found, column))


def _all_digits(column: pl.Series) -> bool:
    """The usual case, which a cast settles faster than a look at each distinct id."""
    parts = (column.head(FEW), column) if len(column) > FEW else (column,)
    return all(p.cast(pl.Int64, strict=False).null_count() == p.null_count() for p in parts)


def _is_trimmed(column: pl.Series) -> bool:
    lengths = column.str.strip_chars().str.len_bytes()
    return lengths.min() != 0 and lengths.sum() == column.str.len_bytes().sum()


def _is_word(text: str) -> bool:
    numbers = (_WHOLE, _GROUPED, _ROUNDED)
    return not (_is_gap(text) or any(number.fullmatch(text.strip()) for number in numbers))


def _is_gap(text: str) -> bool:
    return text.strip().lower() in GAPS_AND_NAN


def _whole_floats(column: pl.Series) -> pl.Series:
    """pandas stores whole numbers as floats once one is missing."""
    column = column.fill_nan(None)
    exact = 2**24 if column.dtype == pl.Float32 else 2**53
    if (bad := (column != column.floor()) | (column.abs() > exact)).any():
        raise CellError(column, bad, "is not an exact id. Store ids as integers or as text.")
    return column.cast(pl.Int64)
