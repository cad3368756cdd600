"""Brings the scores of items without likes to the scale of the model's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.scorer import Scorer
from ripplerec.saved import saved

GROUPS, USERS = 4, 64  # of the histories that are tried, by length; and how many in each
PLACES = 10
DEPTH, DEEP_USERS = 16, 16  # A second match is made this many times as far down, for fewer users.
STEEPEST = 4.0


@saved("content.calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """A new arrival is scaled so that it wins as many places in top tens as an average item.

    An item that has long been on offer and unchosen wins only the share of the next likes that
    a count of 0 predicts. Matching places, not scores, suits a model of any scale.

    Further down a list, a model's scores may fall faster than those from content, and a narrow
    filter would then find little but cold items. So there they are tapered, to match again.
    """

    lengths: Array  # logarithms of history lengths, ascending
    factors: Array  # logarithms of the factor for a new arrival at each
    unchosen: float  # a further factor for the items that are not new
    bars: Array | None = None  # logarithms of the usual score in tenth place, at each length
    steepness: float = 1.0  # the power to which a score is raised, as a share of its bar

    @staticmethod
    def of(data: Dataset, own: Scorer, cold: Scorer, is_cold: Array) -> "Calibration | None":
        """`cold` scores the items of `is_cold` by content. Some are warm ones, held out."""
        share, is_warm = is_cold.mean(), data.item_degrees > 0
        rarity = data.n_items / (data.n_items + data.item_degrees.sum())  # by Laplace's rule
        found = {}

        def contest(query: Query, places: int) -> tuple[Array, Array, float]:
            """The score to beat in each list, the cold items' best, and the places due to them."""
            warm = ItemFilter(is_warm.astype(np.float32), query.excluded)
            best = own.top(query, places, warm).scores
            bars = np.where(best > 0, best, np.inf).min(axis=1, keepdims=True)
            rivals = cold.top(query, places, ItemFilter.excluding(query.excluded, data.n_items))
            return bars, rivals.scores, share * np.count_nonzero(best > 0)

        for query in _sample_queries(data):
            bars, rivals, due = contest(query, PLACES)
            if not (ratios := rivals / bars).max() > 0:
                continue
            new, unchosen = _at_places(ratios, due * np.array([1, rarity]))
            bar = np.median(bars[np.isfinite(bars)])
            bars, rivals, due = contest(query.take(slice(DEEP_USERS)), DEPTH * PLACES)
            power = _power(rivals / new / bar, bars / bar, due)
            length = np.log(query.histories.likes.rows.lengths).mean()
            found[length] = -np.log(new), new / unchosen, np.log(bar), power
        if not found:
            return None
        factors, discounts, bars, powers = map(np.array, zip(*found.values(), strict=True))
        steepness = float(np.median(powers))
        return Calibration(np.array([*found]), factors, float(discounts.min()), bars, steepness)

    def applied(self, query: Query) -> Query:
        """The query with its likes weighted, which scales a score that is a sum over them."""
        likes = query.histories.likes
        lengths = likes.rows.lengths
        factors = self._for_lengths(lengths, self.factors)
        weighted = likes.rows.weighted(likes.values * np.repeat(factors, lengths))
        return query._replace(histories=query.histories._replace(likes=weighted))

    def tapers(self, lengths: Array, scores: Array) -> Array:
        """A factor for each score, given the length of its history. It keeps their order."""
        if self.bars is None:
            return np.ones_like(scores)
        shares = np.abs(scores) / self._for_lengths(lengths, self.bars)
        return (shares.clip(1e-6, 1) ** (self.steepness - 1)).astype(np.float32)

    def _for_lengths(self, lengths: Array, logarithms: Array) -> Array:
        return np.exp(np.interp(np.log(lengths.clip(1)), self.lengths, logarithms))


def _at_places(values: Array, places: Any) -> Any:
    """The positive values that stand at these places, counted from the largest."""
    values = -np.sort(-values[values > 0])
    return np.interp(places, np.arange(len(values)), values)


def _power(rivals: Array, bars: Array, due: float) -> float:
    """The power at which `due` rivals reach their list's bar. Both are shares of a higher bar."""
    is_contested = (rivals > 0) & (bars < 1)
    if not is_contested.any():
        return 1.0
    highest = np.log(bars.clip(max=1)) / np.log(rivals.clip(1e-30, 1 - 1e-6))  # at which each wins
    return float(np.clip(_at_places(highest[is_contested], due), 1, STEEPEST))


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
