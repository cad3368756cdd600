"""`--where` on the rows of a log, before they are cleaned."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from ripplerec.data.cells import AmbiguousCell, CellError, parse_ids, tidy
from ripplerec.data.filters import check_numbers, sql_filter
from ripplerec.data.options import ID_ROLES, ReadOptions
from ripplerec.io.reading.dtypes import natural
from ripplerec.io.times import parse_times


def passing(
    cells: Mapping[str, pl.Series],
    height: int,
    roles: Mapping[str, str],
    options: ReadOptions,
    first: bool,
) -> tuple[pl.Series, pl.Series, str | None]:
    """Which rows pass, which lack one of the cells, and the order of the dates that it read.

    `cells` are the columns that the condition names, by those names. It sees their natural types.
    """
    condition, order = options.where or "", None
    ids = {roles.get(role) for role in ID_ROLES}
    dated = re.search(r"'\d{4}-\d\d-\d\d", condition)
    columns = {}
    for name, column in cells.items():
        typed = parse_ids(column).values if column.name in ids else _natural(column, options)
        # Times that are numbers stay so, unless the condition compares them with a date.
        if column.name == roles.get("time") and (dated or not typed.dtype.is_numeric()):
            times = parse_times(column, options)
            typed = (times.seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
            order = times.date_order
        columns[name] = typed
    frame = pl.DataFrame(columns or {"row": np.arange(height)})
    if first:  # A small update may well hold only words.
        check_numbers(condition, frame)
    kept = frame.with_columns(sql_filter(condition, frame.schema).alias("\0"))["\0"]
    return kept, frame.select(pl.any_horizontal(pl.all().is_null())).to_series(), order


def _natural(column: pl.Series, options: ReadOptions) -> pl.Series:
    try:
        return natural(column, options)
    except AmbiguousCell:
        raise
    except CellError:  # The condition may be there to leave out just these cells.
        return tidy(column)
