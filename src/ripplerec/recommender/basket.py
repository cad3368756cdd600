"""A known user's list while they have something in their basket."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.scorer import Contributions, Scorer
from ripplerec.recommender.merging import best_of

DEPTH = 10  # of the unfiltered lists that set the scale; a usual request needs no others


@dataclass(frozen=True, eq=False)
class BasketScorer(Scorer):
    """Gives a basket as much say as a history of any length.

    The basket is also scored alone, and those scores are scaled so that its best item scores
    `weight` times the whole history's best. Each item keeps the higher of its two scores.
    One serves a single request.
    """

    own: Scorer
    weight: float
    basket: Query  # one row
    boost: Array  # bars only what no list may hold
    _last: list[Any] = field(default_factory=list)  # the latest query, and its unfiltered lists

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        whole, alone, scales = self._unfiltered(query)
        is_filtered = len(item_filter.excluded.indices) > len(query.excluded.indices)
        if n > DEPTH or is_filtered or not np.array_equal(item_filter.boost, self.boost):
            whole, alone = self._both(query, n, item_filter)
        scores = alone.scores * scales[:, None]
        return best_of(whole, Ranking(np.where(scores > 0, alone.items, -1), scores), n)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        return np.fmax(self.own.score(query, pairs), self._alone(query, pairs))

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        history, others = self.own.contributions(query, pairs, n)
        wins = self._alone(query, pairs) > self.own.score(query, pairs)
        if wins.any():
            scales = self._unfiltered(query)[2][pairs.owners[wins]]
            alone = self.own.contributions(self._basket(query), pairs.keep(wins), n)
            history.items[wins] = alone.history.items
            history.scores[wins] = alone.history.scores * scales[:, None]
            for name, values in others.items():
                values[wins] = alone.others.get(name, 0) * scales
            if not self.own.additive and len(liked := self.basket.histories.likes.indices) == 1:
                # It is listed for this one item's sake, whichever signals carried that.
                history.items[wins, 0] = liked[0]
                history.scores[wins, 0] = self._alone(query, pairs)[wins]
        return Contributions(history, others)

    def _basket(self, query: Query) -> Query:
        return self.basket if query.n_rows == 1 else self.basket.take(np.zeros(query.n_rows, int))

    def _both(self, query: Query, n: int, item_filter: ItemFilter) -> tuple[Ranking, Ranking]:
        basket, beside = self._basket(query), item_filter
        if query.repeats:  # Otherwise the basket's items are left out already.
            beside = ItemFilter(item_filter.boost, item_filter.excluded.union(basket.excluded))
        if (query.now, query.repeats) != (basket.now, False) or query.attributes is not None:
            return self.own.top(query, n, item_filter), self.own.top(basket, n, beside)
        # For a few rows, a model's time goes mostly by the call, so one call ranks both.
        excluded = CSRPattern(*_stacked_rows(item_filter.excluded, beside.excluded))
        items, scores = self.own.top(_stacked(query, basket), n, beside._replace(excluded=excluded))
        rows = query.n_rows
        return Ranking(items[:rows], scores[:rows]), Ranking(items[rows:], scores[rows:])

    def _unfiltered(self, query: Query) -> tuple[Ranking, Ranking, Array]:
        """Both lists, and each row's scale. Filters have no part in it, so they move no score."""
        if self._last and self._last[0] is query:
            return self._last[1]
        whole, alone = self._both(query, DEPTH, ItemFilter(self.boost, query.excluded))
        best, wanted = alone.scores[:, 0], self.weight * whole.scores[:, 0].clip(0)
        scales = np.divide(wanted, best, out=np.zeros_like(best), where=best > 0)
        self._last[:] = query, (whole, alone, scales)
        return whole, alone, scales

    def _alone(self, query: Query, pairs: CSRPattern) -> Array:
        """The scaled scores for the basket alone, or NaN where it has nothing to say."""
        scores = self.own.score(self._basket(query), pairs)
        scores = scores * self._unfiltered(query)[2][pairs.owners]
        return np.where(
            (scores > 0) & ~np.isin(pairs.indices, self.basket.excluded.indices), scores, np.nan
        )


def _stacked(first: Query, second: Query) -> Query:
    """The rows of both. A column that only one has gets gaps for the other."""
    one, other = first.histories, second.histories
    sizes = len(one.counts), len(other.counts)

    def joined(*parts: Any) -> Any:
        if isinstance(parts[0], CSRPattern | CSRMatrix):
            return type(parts[0])(*_stacked_rows(*parts))
        if not (given := [part for part in parts if part is not None]):
            return None
        gaps = (np.full(size, np.nan, given[0].dtype) for size in sizes)
        return np.concatenate([gap if p is None else p for p, gap in zip(parts, gaps, strict=True)])

    histories = Histories(*map(joined, one, other))
    return first._replace(histories=histories, users=np.concatenate([first.users, second.users]))


def _stacked_rows(first: CSRPattern | CSRMatrix, second: CSRPattern | CSRMatrix) -> list[Array]:
    later = second.indptr[1:] + first.indptr[-1], *second[1:]
    return [np.concatenate(parts) for parts in zip(first, later, strict=True)]
