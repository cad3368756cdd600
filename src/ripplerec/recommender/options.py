"""The options that every kind of list takes, and the ids that they name."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.data.types import Ids as Ids
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import InputError

MAX_K = 1_000_000
FRACTIONS = ("novelty", "variety", "basket_weight")


class ListOptions(NamedTuple):
    """The options of one request, checked. `Recommender.recommend` says what each one does."""

    k: int = 10
    repeats: bool = False
    exclude: Ids = None
    only: Ids = None
    where: str | None = None
    novelty: float = 0.0
    variety: float = 0.0
    max_per: Mapping[str, int] | None = None
    columns: Iterable[str] = ()
    basket_weight: float = 1.0

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "ListOptions":
        """Pick the options out of a method's arguments, which are usually its `locals()`."""
        given = {name: arguments[name] for name in ListOptions._fields if name in arguments}
        if "k" in given:
            given["k"] = checked_k(given["k"])
        for name in FRACTIONS:
            value = given.get(name, 0.0)
            if not isinstance(value, (float, Real)) or not 0 <= float(value) <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
        if caps := given.get("max_per"):
            _check_caps(caps)
        columns = given.get("columns", ())
        given["columns"] = (columns,) if isinstance(columns, str) else tuple(columns)
        return ListOptions(**given)


def checked_k(k: int) -> int:
    if not isinstance(k, (int, Integral)) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
    return int(k)


def _check_caps(caps: Mapping[str, int]) -> None:
    if not isinstance(caps, Mapping):
        raise InputError("max_per must map attributes to counts, such as {'brand': 2}.")
    for name, cap in caps.items():
        if not isinstance(cap, (int, Integral)) or cap < 1:
            raise InputError(f"max_per {name} must be a whole number above 0, not {cap!r}.")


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
