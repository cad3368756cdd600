"""Attributes as a sparse matrix, encoded the same way for items that arrive later."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from ripplerec.data.attributes import (
    PHRASES,
    description_kinds,
    item_descriptions,
    item_kinds,
    kinds_of,
    magnitudes,
    quantiles,
    tokens,
    user_kinds,
)
from ripplerec.data.dataset import Dataset
from ripplerec.data.relevance import HeldOutPairs
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, offsets
from ripplerec.saved import saved

MAX_VALUES = 20_000  # of one attribute; the commonest are kept

Entries = tuple[Array, Array, Array]  # rows, features and weights


@saved("features.number")
@dataclass(frozen=True, eq=False)
class NumberEncoder:
    """A number shares its weight between the quantiles on either side, so near ones look alike."""

    knots: Array

    @property
    def labels(self) -> list[str]:
        return [f"about {knot:.10g}" for knot in self.knots]

    def __len__(self) -> int:
        return len(self.knots)

    def entries(self, column: pl.Series) -> Entries:
        values = magnitudes(column)
        rows = np.flatnonzero(~np.isnan(values))
        share, below = np.modf(np.interp(values[rows], self.knots, np.arange(len(self))))
        features, weights = np.append(below, below + 1), np.append(1 - share, share)
        used = weights > 0
        return np.tile(rows, 2)[used], features[used].astype(np.int32), weights[used]

    def held_by(self, column: pl.Series) -> tuple["NumberEncoder", Array]:
        """A knot may be a forgotten row's value, so each moves to the nearest that remains."""
        values = np.unique(magnitudes(column))
        if not len(values := values[~np.isnan(values)]):
            return NumberEncoder(0 * self.knots), np.zeros(len(self), bool)
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, self.knots)
        return NumberEncoder(values[nearest]), np.ones(len(self), bool)


@saved("features.token")
@dataclass(frozen=True, eq=False)
class TokenEncoder:
    """One feature for each category, value or word. Rare words weigh more than common ones."""

    kind: str
    values: Vocabulary
    weights: Array

    @staticmethod
    def fit(column: pl.Series, kind: str) -> "TokenEncoder":
        counts = tokens(column, kind)["value"].value_counts(name="rows")
        if is_text := kind in ("text", PHRASES):  # A word that occurs once relates nothing.
            counts = counts.filter(pl.col("rows") > 1)
        counts = counts.sort("rows", "value", descending=[True, False]).head(MAX_VALUES)
        rarity = np.log1p(len(column) / counts["rows"].to_numpy())
        weights = rarity if is_text else np.ones(len(counts))
        return TokenEncoder(kind, Vocabulary(counts["value"].alias("id")), weights)

    @property
    def labels(self) -> list[str]:
        return self.values.ids.to_list()

    def __len__(self) -> int:
        return len(self.values)

    def entries(self, column: pl.Series) -> Entries:
        pairs = tokens(column, self.kind)
        features = self.values.index(pairs["value"])
        known = features != UNKNOWN
        return pairs["row"].to_numpy()[known], features[known], self.weights[features[known]]

    def held_by(self, column: pl.Series) -> tuple["TokenEncoder", Array]:
        is_held = np.bincount(self.entries(column)[1], minlength=len(self)) > 0
        return replace(self, values=self.values.blanked(~is_held)), is_held


@saved("features")
@dataclass(frozen=True, eq=False)
class Features:
    """Each attribute has a block of features. In a block that a row fills, its squared length is
    the attribute's weight."""

    encoders: dict[str, NumberEncoder | TokenEncoder]
    weights: dict[str, float] = field(default_factory=dict)  # up to 1, and 1 if not given

    @staticmethod
    def fit(table: pl.DataFrame | None, kinds: Mapping[str, str] | None = None) -> "Features":
        """Kinds that are not given are inferred. No table gives no features."""
        if table is None:
            return Features({})
        encoders = {name: _encoder(table[name], k) for name, k in kinds_of(table, kinds).items()}
        return Features({name: encoder for name, encoder in encoders.items() if len(encoder)})

    @staticmethod
    def of_items(data: Dataset) -> "Features":
        """The attributes that predict held-out likes, each weighted by how well it does.

        Every model that learns from item attributes starts here. It encodes `item_descriptions`.
        """
        if (features := _SELECTED.get(data)) is None:
            features = _SELECTED[data] = _selected(data)
        return features

    @staticmethod
    def of_users(data: Dataset) -> "Features":
        return _fit_only(data.user_attributes, user_kinds(data))

    @property
    def width(self) -> int:
        return sum(map(len, self.encoders.values()))

    @property
    def labels(self) -> list[tuple[str, str]]:
        """The attribute and the value that each feature stands for."""
        return [
            (name, label) for name, encoder in self.encoders.items() for label in encoder.labels
        ]

    def with_phrases(self, table: pl.DataFrame) -> "Features":
        """With pairs of words in each text too, which tell a product line from shared words."""
        phrases = {
            name: TokenEncoder.fit(table[name], PHRASES)
            for name, encoder in self.encoders.items()
            if isinstance(encoder, TokenEncoder) and encoder.kind == "text"
        }
        return replace(self, encoders=self.encoders | phrases)

    def held_by(self, table: pl.DataFrame) -> tuple["Features", Array]:
        """Without the values that no row of the table has, and a mask of the features in use."""
        parts = {name: encoder.held_by(table[name]) for name, encoder in self.encoders.items()}
        is_held = np.concatenate([np.empty(0, bool), *(mask for _, mask in parts.values())])
        return replace(self, encoders={name: part[0] for name, part in parts.items()}), is_held

    def encode(self, table: pl.DataFrame) -> CSRMatrix:
        """A row for each of the table's. Missing columns, gaps and new values add nothing."""
        blocks, start = [], 0
        for name, encoder in self.encoders.items():
            if name in table.columns:
                rows, features, weights = encoder.entries(table[name])
                lengths = np.sqrt(np.bincount(rows, weights**2) / self.weights.get(name, 1))
                blocks.append((rows, features + start, weights / lengths[rows]))
            start += len(encoder)
        if not blocks:
            return CSRPattern.empty(table.height).weighted()
        rows, features, weights = map(np.concatenate, zip(*blocks, strict=True))
        order = np.lexsort((features, rows))
        indptr = offsets(np.bincount(rows, minlength=table.height))
        return CSRPattern(indptr, features[order].astype(np.int32)).weighted(weights[order])


_SELECTED: WeakKeyDictionary[Dataset, Features] = WeakKeyDictionary()  # One fit asks several times.


def _selected(data: Dataset) -> Features:
    given = {name.lower() for name in data.options.features}
    if "all" in given:
        return _fit_only(data.item_attributes, item_kinds(data))
    table, kinds = item_descriptions(data), description_kinds(data)
    for name in sorted(given - {*map(str.lower, [*kinds, *data.embeddings])}):
        raise InputError(f"--feature: items have no attribute {name!r}. {suggestion(name, kinds)}")
    every = _fit_only(table, kinds)
    if not every.encoders or (pairs := HeldOutPairs.of(data)) is None:
        return every
    sample = table[pairs.items]
    effects = {
        name: pairs.relevance(Features({name: encoder}).encode(sample), len(encoder))
        for name, encoder in every.encoders.items()
    }
    weights = {
        name: 1.0 if name.lower() in given else effect / max(effects.values())
        for name, effect in effects.items()
        if effect or name.lower() in given
    }
    return Features({name: every.encoders[name] for name in weights}, weights)


def _encoder(column: pl.Series, kind: str) -> NumberEncoder | TokenEncoder:
    if kind == "number":
        return NumberEncoder(quantiles(magnitudes(column)))
    return TokenEncoder.fit(column, kind)


def _fit_only(table: pl.DataFrame | None, kinds: dict[str, str]) -> Features:
    return Features.fit(None if table is None else table[list(kinds)], kinds)
