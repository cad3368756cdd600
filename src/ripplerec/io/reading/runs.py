"""Runs of rows that belong together, such as an order's lines or a product's variants."""

import polars as pl


def starts_of(key: pl.Series) -> pl.Series:
    """Whether each row starts a run of one key. A row with no key is a run of its own."""
    return (key != key.shift()).fill_null(True)


def first_row_columns(frame: pl.DataFrame, starts: pl.Series) -> list[str]:
    """The columns that are filled only where a run starts, and left blank below that."""
    continued = ~starts.shift(-1, fill_value=True)
    return [
        column.name
        for column in frame
        if not (column.is_not_null() & ~starts).any() and (column.is_not_null() & continued).any()
    ]
