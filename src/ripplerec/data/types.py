"""The types that public functions take, under the names that their signatures show."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol

import numpy as np
import polars as pl
from typing_extensions import TypeAliasType


class Frame(Protocol):
    """A pandas or Arrow table. Neither library has to be installed to name it."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    """A table of any library that exports Arrow data."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array."""

    def tocoo(self) -> Any: ...


# `help` shows these by name, where it would spell a plain alias out at each use.
FilePath = TypeAliasType("FilePath", str | PathLike[str])
"""A file or a folder, or the URL of an object or a database."""

TableSource = TypeAliasType(
    "TableSource",
    FilePath
    | Sequence[FilePath]
    | pl.DataFrame
    | pl.LazyFrame
    | Frame
    | ArrowStream
    | Sequence[Mapping[str, Any]]
    | Mapping[str, Any],
)
"""A table: a path or several, a Polars, pandas or Arrow table, a list of rows, or columns."""

Id = TypeAliasType("Id", str | int | float | np.integer[Any])
"""A user's or an item's id. `17850`, `17850.0` and `"17850"` are the same one."""

Ids = TypeAliasType("Ids", Id | Iterable[Id] | PathLike[str] | pl.DataFrame | Frame | None)
"""One id, several, a table of them, or a `pathlib.Path` to a file of them. Text is always an id."""

Pairs = TypeAliasType("Pairs", TableSource | Sequence[tuple[Id, Id]] | Sequence[Sequence[Id]])
"""Users and items: a table with both columns, or a list of `(user, item)`."""
