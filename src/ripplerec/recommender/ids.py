"""The ids that a caller names, in whatever form."""

from os import PathLike
from typing import Any, Literal

import numpy as np
import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.data.vocabulary import key_of


def keys_of(
    ids: Any, role: Literal["user", "item"], read_as: ReadOptions | None = None
) -> list[str]:
    """Any form of `Ids` as text, in order. With `read_as`, they are spelt as in that log."""
    if ids is None:
        return []
    if isinstance(ids, str | int | float | np.generic):
        ids = [ids]
    elif isinstance(ids, PathLike | pl.DataFrame) or hasattr(ids, "columns"):
        from ripplerec.io.reading import read_ids

        ids = read_ids(ids, role)
    keys = [key_of(value) for value in ids if value is not None]
    return keys if read_as is None else [read_as.key(role, key) for key in keys]
