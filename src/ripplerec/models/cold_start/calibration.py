"""Brings the scores of items without likes to the scale of the model's own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.scorer import Scorer
from ripplerec.saved import saved

GROUPS, USERS = 4, 64  # of the histories that are tried, by length; and how many in each
PLACES = 10


@saved("content.calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """A new arrival is scaled so that it wins as many places in top tens as an average item.

    An item that has long been on offer and unchosen wins only the share of the next likes that
    a count of 0 predicts. Matching places, not scores, suits a model of any scale.
    """

    lengths: Array  # logarithms of history lengths, ascending
    factors: Array  # logarithms of the factor for a new arrival at each
    unchosen: float  # a further factor for the items that are not new

    @staticmethod
    def of(data: Dataset, own: Scorer, cold: Scorer, is_cold: Array) -> "Calibration | None":
        """`cold` scores the items of `is_cold` by content. Some are warm ones, held out."""
        share, is_warm = is_cold.mean(), data.item_degrees > 0
        rarity = data.n_items / (data.n_items + data.item_degrees.sum())  # by Laplace's rule
        found = {}
        for query in _sample_queries(data):
            best = own.top(
                query, PLACES, ItemFilter(is_warm.astype(np.float32), query.excluded)
            ).scores
            bars = np.where(best > 0, best, np.inf).min(axis=1, keepdims=True)
            rivals = cold.top(
                query, PLACES, ItemFilter.excluding(query.excluded, data.n_items)
            ).scores
            ratios = -np.sort(-(rivals / bars), axis=None)
            if len(ratios := ratios[ratios > 0]):
                owed = share * np.count_nonzero(best > 0) * np.array([1, rarity])
                new, unchosen = np.interp(owed, np.arange(len(ratios)), ratios)
                length = np.log(query.histories.likes.rows.lengths).mean()
                found[length] = -np.log(new), new / unchosen
        if not found:
            return None
        factors, discounts = map(np.array, zip(*found.values(), strict=True))
        return Calibration(np.array([*found]), factors, float(discounts.min()))

    def applied(self, query: Query) -> Query:
        """The query with its likes weighted, which scales a score that is a sum over them."""
        likes = query.histories.likes
        lengths = likes.rows.lengths
        factors = np.exp(np.interp(np.log(lengths.clip(1)), self.lengths, self.factors))
        weighted = likes.rows.weighted(likes.values * np.repeat(factors, lengths))
        return query._replace(histories=query.histories._replace(likes=weighted))


def _sample_queries(data: Dataset) -> Iterator[Query]:
    """Strangers with one like each, and then groups of users, from short histories to long."""
    rng, likes = np.random.default_rng(0), data.histories.likes.rows
    users = rng.permutation(np.flatnonzero(likes.lengths))[: GROUPS * USERS]
    some = data.histories.take(rng.choice(users, USERS))
    is_kept = np.zeros(len(some.likes.indices), bool)
    is_kept[some.likes.indptr[:-1] + rng.integers(some.likes.rows.lengths)] = True
    singles = some.keep_likes(is_kept)
    singles = singles._replace(seen=singles.likes.rows, disliked=CSRPattern.empty(USERS))
    yield Query(singles, np.full(USERS, -1, np.int32), data.now)
    by_length = users[np.argsort(likes.lengths[users], kind="stable")]
    yield from map(data.query, np.array_split(by_length, -(-len(users) // USERS)))
