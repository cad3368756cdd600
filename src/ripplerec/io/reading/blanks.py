"""Ids that stand for none, such as the customer 0 of every guest's order."""

import polars as pl

from ripplerec.data.cells import GAPS_AND_NAN

SAMPLE = 2_000
_WORDS = GAPS_AND_NAN | {"guest", "anonymous", "unknown"}


def find_blank_id(column: pl.Series, role: str) -> str | None:
    """Such an id can also be real. As a placeholder, it is far commoner than any other."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    cells = column.gather_every(len(column) // SAMPLE + 1).drop_nulls().cast(pl.String)
    counts = cells.alias("id").value_counts(sort=True)
    if len(counts) < 5 or counts[0, 1] < max(10, 4 * counts[1, 1]):
        return None
    top: str = counts[0, 0]
    is_zero = top.removesuffix(".0") in ("0", "-1") and role != "item"  # Item 0 may just sell well.
    return top.removesuffix(".0") if is_zero or top.lower() in _WORDS else None


def blanked(column: pl.Series, blank: str) -> pl.Series:
    if column.dtype.is_nested():
        return column
    is_blank = column.cast(pl.String).is_in([blank, f"{blank}.0"]).fill_null(False)
    return column.set(is_blank, None) if is_blank.any() else column
