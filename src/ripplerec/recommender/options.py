"""The filters and dials that every kind of list takes."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import InputError, suggestion

MAX_K = 1_000_000

# One id, several, a table of them, or a `pathlib.Path` to a file of them. Text is always an id.
Ids = Any


class ListOptions(NamedTuple):
    k: int = 10
    repeats: bool = False  # let items that the user already has come back
    exclude: Ids = None  # items to leave out of every list
    only: Ids = None  # an allow-list of items
    where: str | None = None  # an SQL condition on the items' attributes
    novelty: float = 0.0  # 0 to 1: favour less popular items
    variety: float = 0.0  # 0 to 1: make a list's items less alike
    max_per: Mapping[str, int] | None = None  # such as {"brand": 2}
    columns: Iterable[str] = ()  # item attributes to add to the output
    basket_weight: float = 1.0  # 0 to 1: the say of a `history` beside a known user's own

    @staticmethod
    def of(k: int, given: dict[str, Any]) -> "ListOptions":
        """Options from a caller's keywords, checked."""
        if not (type(k) is int or isinstance(k, Integral)) or not 1 <= k <= MAX_K:
            raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
        if not given:
            return ListOptions(int(k))
        for name in given.keys() - ListOptions._fields:
            raise InputError(f"Unknown option {name!r}. {suggestion(name, ListOptions._fields)}")
        options = ListOptions(int(k), **given)
        for name in ("novelty", "variety", "basket_weight"):
            dial = getattr(options, name)
            if not isinstance(dial, Real) or not 0 <= float(dial) <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {dial!r}.")
        if not isinstance(options.max_per or {}, Mapping):
            raise InputError("max_per must map attributes to counts, such as {'brand': 2}.")
        for name, cap in (options.max_per or {}).items():
            if not isinstance(cap, Integral) or int(cap) < 1:
                raise InputError(f"max_per {name} must be a whole number above 0, not {cap!r}.")
        columns = [options.columns] if isinstance(options.columns, str) else options.columns
        return options._replace(columns=tuple(columns))


def keys_of(
    ids: Ids, role: Literal["user", "item"], read_as: ReadOptions | None = None
) -> list[str]:
    """The ids as text, in the order given, and spelt as in the log that was `read_as` this."""
    if ids is None:
        return []
    if isinstance(ids, str | int | float | np.generic):
        ids = [ids]
    elif isinstance(ids, PathLike | pl.DataFrame) or hasattr(ids, "columns"):
        from ripplerec.io.reading import read_ids

        ids = read_ids(ids, role)
    keys = [key_of(value) for value in ids if value is not None]
    return keys if read_as is None else [read_as.key(role, key) for key in keys]
