"""Columns of vectors in a table of items, such as embeddings of their images."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from ripplerec.data.cells import CellError
from ripplerec.data.embeddings import unit_rows
from ripplerec.data.options import ReadOptions
from ripplerec.errors import counted
from ripplerec.io.reading.columns import find_column, plain_name
from ripplerec.kernels.csr import Array

MAX_SIZE = 8192
FEWEST = 4  # numbers, unless the column is named like a vector: fewer are a place or a box's sides
SAMPLE = 200  # cells that are looked at to tell a column of vectors


def is_named_vector(name: str) -> bool:
    return bool(re.search(r"embedding|(vector|vec|emb|embed)s?$", plain_name(name)))


def vector_columns(
    cells: pl.DataFrame, options: ReadOptions, sizes: Mapping[str, int] | None
) -> dict[str, str]:
    """The columns that hold vectors, each with its name in the model.

    `sizes` are those of the model's own columns of vectors, in an update.
    """
    if sizes is not None:
        return {column: name for name in sizes if (column := find_column(name, cells.columns))}
    given = {find_column(c, cells.columns): kind for c, kind in options.attribute_types.items()}
    return {
        column.name: column.name
        for column in cells
        if (given[column.name] == "vector" if column.name in given else _holds_vectors(column))
    }


def parse_vectors(column: pl.Series, size: int | None) -> Array:
    """A row of length 1 for each cell, and zeros for a gap. By default, the commonest size."""
    lists = _lists(column)
    lengths = lists.list.len().fill_null(0)
    filled = lengths > 0
    if size is None:
        size = int(lengths.filter(filled).mode().sort()[-1]) if filled.any() else 0
    if size > MAX_SIZE:
        problem = f"has {size:,} numbers, and a vector may have {MAX_SIZE:,}."
        raise CellError(column, lengths == size, problem)
    if (odd := filled & (lengths != size)).any():
        n = lengths.filter(odd)[0]
        problem = f"has {counted(n, 'number')}, where the other vectors have {size:,}."
        if not _numbers(lists.filter(odd).head(1)).count():
            problem = f"is not a list of {size:,} numbers, as the other vectors are."
        raise CellError(column, odd, problem)
    rows = np.zeros((len(column), size), np.float32)
    if filled.any():
        numbers = _numbers(lists.filter(filled)).to_numpy().reshape(-1, size)
        if len(bad := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
            problem = "is a vector with NaN, a gap or something else that is not a finite number."
            raise CellError(column, int(filled.arg_true()[int(bad[0])]), problem)
        rows[filled.to_numpy()] = unit_rows(numbers)
    return rows


def _holds_vectors(column: pl.Series) -> bool:
    """Lists of numbers that are whole, ascending or of many lengths are usually ids or sizes."""
    cells, is_named = column.drop_nulls().head(SAMPLE), is_named_vector(column.name)
    if cells.dtype == pl.String:
        if not (is_named or cells.str.contains(r"^\s*([\[{]|$)").all()):
            return False
    elif cells.dtype not in (pl.List, pl.Array):
        return False
    lists = _lists(cells)
    lists = lists.filter(lists.list.len() > 0)
    if lists.is_empty() or lists.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return False
    numbers, lengths = _numbers(lists), lists.list.len().to_numpy().astype(np.int64)
    if numbers.count() * 2 <= len(numbers):
        return False
    size, values = np.sort(lengths)[len(lengths) // 2], numbers.to_numpy()
    if is_named:
        return bool(size > 1)
    n_falls = np.count_nonzero(np.delete(np.diff(values) < 0, lengths.cumsum()[:-1] - 1))
    is_regular = size >= FEWEST and np.mean(lengths == size) >= 0.5
    are_counts = ((numbers >= 0) & (numbers == numbers.floor())).all()
    return bool(is_regular and not are_counts and 2 * n_falls > len(lengths))


def _lists(column: pl.Series) -> pl.Series:
    """A CSV file or a database gives a vector as text: [0.1, 0.2], or {0.1,0.2}."""
    if column.dtype == pl.Array:
        return column.arr.to_list()
    if column.dtype == pl.List:
        return column
    return column.cast(pl.String).str.extract_all(r"[^\s,;|\[\]{}]+")


def _numbers(lists: pl.Series) -> pl.Series:
    entries = lists.explode()
    if entries.dtype.is_nested():
        return pl.Series([None] * len(entries), dtype=pl.Float32)
    return entries if entries.dtype == pl.Float32 else entries.cast(pl.Float64, strict=False)
