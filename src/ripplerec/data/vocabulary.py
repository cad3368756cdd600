"""Outside ids and the indices that stand for them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ripplerec.kernels.csr import Array
from ripplerec.saved import saved

UNKNOWN = -1
# Fewer ids than this are looked up in a dict, which beats starting a Polars query.
FEW = 512


def key_of(value: Any) -> str:
    """The text by which an id is known, so that 17850, 17850.0 and "17850" are one id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def blanked(column: pl.Series, rows: Array) -> pl.Series:
    return column.to_frame().select(pl.when(pl.Series(~rows)).then(pl.first())).to_series()


@saved("vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Ids in the type they came in: integers or text. An id's index never changes."""

    ids: pl.Series

    @staticmethod
    def of(ids: pl.Series) -> "Vocabulary":
        """The distinct ids in order, so that a tie broken by index is broken by id."""
        distinct = ids.drop_nulls().unique().sort()
        if distinct.dtype == pl.String:
            numbers = distinct.cast(pl.Int64, strict=False)
            if not numbers.has_nulls():
                table = pl.DataFrame({"id": distinct, "number": numbers})
                distinct = table.sort("number", "id")["id"]
        return Vocabulary(distinct.alias("id"))

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, value: Any) -> int:
        """The index of one id, or UNKNOWN."""
        key = key_of(value)
        fitted, added = self._lookup
        index = fitted.get(key)
        return added.get(key, UNKNOWN) if index is None else index

    def index(self, values: Iterable[Any]) -> Array:
        """The int32 index of each id, or UNKNOWN."""
        if not isinstance(values, pl.Series) or len(values) < FEW or values.dtype.is_float():
            found = [UNKNOWN if value is None else self.find(value) for value in values]
            return np.array(found, np.int32)
        known = self.ids
        if values.dtype != known.dtype:
            values, known = values.cast(pl.String), known.cast(pl.String)
        table = known.to_frame("id").with_row_index()
        joined = values.to_frame("id").join(table, on="id", how="left", maintain_order="left")
        return joined["index"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy(writable=True)

    def extended(self, values: pl.Series) -> "Vocabulary":
        """These ids, followed by those of `values` that are new."""
        if not len(self):
            return Vocabulary.of(values)
        unknown = self.index(values) == UNKNOWN
        if not unknown.any() or not len(new := Vocabulary.of(values.filter(unknown)).ids):
            return self
        texts, ids = new.cast(pl.String), self.ids
        new = texts.cast(ids.dtype, strict=False)
        if not new.cast(pl.String).equals(texts):  # "007" or "A1" among integers: all become text.
            ids, new = ids.cast(pl.String), texts
        grown = Vocabulary(pl.concat([ids, new], rechunk=ids.n_chunks() > 16))
        if "_lookup" in self.__dict__:
            fitted, added = self._lookup
            more = dict(zip(texts, range(len(ids), len(grown)), strict=True))
            grown.__dict__["_lookup"] = fitted, added | more
        return grown

    def blanked(self, rows: Array) -> "Vocabulary":
        """With a gap for each id where the mask is true. Indices never shift."""
        return Vocabulary(blanked(self.ids, rows))

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], dict[str, int]]:
        """Two dicts, so that adding an id does not copy the large one."""
        return dict(zip(self.ids.cast(pl.String).to_list(), range(len(self)), strict=True)), {}
