"""Names for the columns of a log that has no header."""

import numpy as np
import polars as pl

from ripplerec.data.cells import as_text, shown
from ripplerec.data.events import CLOCK_TIMES_START
from ripplerec.data.numbers import try_numbers
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.event_types import has_event_types
from ripplerec.io.reading.table import Table

HIGHEST_RATING = 10
_DATE = r"\d[-/.]\d+[-/.]\d|\d[- ][A-Za-z]{3,9}[- ,]+\d|[A-Za-z]{3} \d+, \d"


def name_columns(table: Table, options: ReadOptions, first: bool) -> tuple[str, ...]:
    """Use --columns, or else take user, item, and whatever each further column clearly is."""
    columns, names = table.frame.get_columns(), list(options.columns)
    if names and len(names) != len(columns) and first:
        raise InputError(
            f"--columns gives {len(names)} names, and {table.name} has {len(columns)} columns."
        )
    if len(names) != len(columns):
        names = _guess(table, options)
    if len(set(names)) < len(names):
        raise InputError("--columns gives one name twice.")
    table.frame.columns = table.header = names
    return tuple(names)


def _guess(table: Table, options: ReadOptions) -> list[str]:
    if table.frame.width < 2:
        raise InputError(
            f"{table.name} has one column, and a log needs a user and an item. "
            "If its cells are not split, pass --separator."
        )
    names: list[str] = []
    for number, column in enumerate(table.frame):
        if number < 2:
            role = None if _holds_dates(column) else ("user", "item")[number]
        else:
            with table.locating_errors():
                role = _role_of(column, options)
        if role is None or role in names:
            raise InputError(
                f"{table.name} has no header, and it is not clear what column {number + 1} "
                f"({shown(column[0])}) holds. Name the columns, as in --columns user,item,quantity."
            )
        names.append(role)
    return names


def _holds_dates(column: pl.Series) -> bool:
    cells = as_text(column.drop_nulls().head(100))
    return cells.str.contains(f"^\\s*[A-Za-z, ]*\\d*(?:{_DATE})").sum() * 2 > len(cells)


def _role_of(column: pl.Series, options: ReadOptions) -> str | None:
    if _holds_dates(column):
        return "time"
    numbers = try_numbers(column, options.decimal).values.to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) * 2 <= len(column) - column.null_count():
        return "type" if has_event_types(column, options) else None
    low, high = numbers.min(), numbers.max()
    if low >= CLOCK_TIMES_START or low == high == 0:
        return "time"
    if high == 1 and low in (0, -1) and ((numbers == low) | (numbers == 1)).all():
        return "label"
    return "rating" if low >= 0 and high <= HIGHEST_RATING else None
