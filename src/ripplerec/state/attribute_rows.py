"""Keeping a table of attributes in step with updates."""

from typing import TypeVar

import numpy as np
import polars as pl

from ripplerec.data.cells import BOOLEANS
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.store.changes import ID

Table = TypeVar("Table", pl.DataFrame, pl.Series)


def padded(table: Table | None, height: int) -> Table | None:
    if table is None or len(table) == height:
        return table
    return pl.concat([table, table.clear(height - len(table))], rechunk=table.n_chunks() > 16)


def with_rows(
    table: pl.DataFrame | None, ids: Vocabulary, rows: pl.DataFrame
) -> pl.DataFrame | None:
    """The attribute table after these rows. A gap in them leaves the old value."""
    if rows.width == 1 or rows.is_empty():
        return table
    columns = {} if table is None else table.to_dict()
    rows = rows.group_by(ID, maintain_order=True).agg(pl.all().drop_nulls().last())
    source = pl.Series(dtype=pl.Int64).clear(len(ids))
    source = source.scatter(ids.index(rows[ID]), np.arange(len(rows)))
    for column in rows.drop(ID):
        old = columns.get(column.name, column.clear(len(ids)))
        column = _fitting(column, old.dtype) if old.count() else column
        columns[column.name] = pl.select(pl.coalesce(column.gather(source), old)).to_series()
    return pl.DataFrame(columns)


def _fitting(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A logged attribute in the type that it has now, which a later export may have changed.

    A value that does not fit is a gap. The log keeps dates as text.
    """
    if column.dtype == dtype or (column.dtype.is_numeric() and dtype.is_numeric()):
        return column
    text = column.cast(pl.String)
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(BOOLEANS, default=None, return_dtype=dtype)
    if dtype in (pl.Date, pl.Datetime):
        moments = text.str.replace("T", " ").str.replace(r"^.{10}$", "$0 00:00:00")
        return moments.str.to_datetime("%F %T%.f", strict=False).cast(dtype)
    if dtype.is_integer() and not text.str.contains(".", literal=True).any():
        return text.cast(dtype, strict=False)
    return text.cast(pl.Float64 if dtype.is_numeric() else dtype, strict=False)
