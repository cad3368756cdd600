"""Scoring by the dot product of an item's vector with one that is made from the history."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from ripplerec.data.features import Features
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.dense import sum_rows
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.scorer import Contributions, Scorer
from ripplerec.splitting.validation import Validation

PROFILE = "the user's profile"
LIST_LENGTH = 20  # of the lists on which held-out events judge the factors

Vectors = TypeVar("Vectors", bound=Any)  # an array or a tensor


def with_lengths(vectors: Vectors, power: float) -> Vectors:
    """The same directions, with each length raised to a power."""
    return vectors * (vectors * vectors).sum(1).clip(1e-24)[:, None] ** ((power - 1) / 2)


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer, tag="scorer.factors"):
    """A user's vector is their own embedding, plus the sum of their n items' vectors over √n."""

    additive = True

    items: Factors
    passed: Array  # items × dimensions: what an item adds to the vector of a user who likes it
    own: Array  # users × dimensions
    user_features: Features | None = None  # for someone new, who has no vector of their own
    feature_vectors: Array | None = None  # features × dimensions

    @property
    def uses_user_attributes(self) -> bool:
        return self.user_features is not None

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "FactorScorer":
        own = np.array(self.own)
        own[users[users < len(own)]] = 0
        if others is None or self.user_features is None or self.feature_vectors is None:
            return replace(self, own=own)
        features, is_held = self.user_features.held_by(others)
        vectors = self.feature_vectors * is_held[:, None]
        return replace(self, own=own, user_features=features, feature_vectors=vectors)

    def with_lengths(self, power: float) -> "FactorScorer":
        return replace(self, items=Factors(with_lengths(self.items.vectors, power)))

    def user_vectors(self, query: Query) -> Array:
        return sum_rows(_shares(query), self.passed) + self._own_vectors(query)

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        return self.items.top(self.user_vectors(query), n, item_filter)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        return self.items.at(self.user_vectors(query), pairs)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        terms = self.items.terms(_shares(query), self.passed, pairs, n)
        return Contributions(terms, {PROFILE: self.items.at(self._own_vectors(query), pairs)})

    def _own_vectors(self, query: Query) -> Array:
        vectors, known = np.zeros((query.n_rows, self.own.shape[1]), np.float32), query.users >= 0
        if not (query.attributes is None or self.user_features is None):
            assert self.feature_vectors is not None
            vectors = sum_rows(self.user_features.encode(query.attributes), self.feature_vectors)
        vectors[known] = self.own[query.users[known]]
        return vectors


class ValidationFit(NamedTuple):
    """The vectors learned without the held-out events, for choosing further settings on those."""

    scorer: FactorScorer
    validation: Validation


def _shares(query: Query) -> CSRMatrix:
    likes = query.histories.likes
    lengths = likes.rows.lengths
    return likes.rows.weighted(likes.values / np.sqrt(np.repeat(lengths, lengths)))
