"""Lists for someone who has chosen nothing but cold items, as on a new product's page."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.cold_start.scorer import ColdStartScorer, within
from ripplerec.models.scorer import Scorer


@dataclass(frozen=True, eq=False)
class ColdHistoryScorer(ColdStartScorer):
    """The model has learned nothing about such a history, and would list best-sellers.

    Each cold item is a weighted sum of warm ones, so those weights are the scores.
    """

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        best = super().top(query, n, item_filter)
        if self.content is None or not len(rows := np.flatnonzero(self._is_all_cold(query))):
            return best
        n_items = self.content.n_items
        theirs = within(item_filter._replace(excluded=item_filter.excluded.take(rows)), n_items)
        found = self.content.terms.top(self._by_cold_items(query.take(rows)), n, theirs)
        best.items[rows], best.scores[rows] = found
        return best

    def _by_scorer(self, query: Query, pairs: CSRPattern) -> list[tuple[Scorer, Query, Array]]:
        shares, is_all_cold = super()._by_scorer(query, pairs), self._is_all_cold(query)
        if self.content is None or not is_all_cold.any():
            return shares
        n_items, theirs = self.content.n_items, is_all_cold[pairs.owners]
        shares = [(scorer, known, mask & ~theirs) for scorer, known, mask in shares]
        theirs &= pairs.indices < n_items
        shares.append((self.content.terms, self._by_cold_items(query), theirs))
        return [share for share in shares if share[2].any()]

    def _is_all_cold(self, query: Query) -> Array:
        """For each history: whether it has a cold item, and none that the model has learned."""
        likes = query.histories.likes.rows
        if not (is_cold := self.is_cold(likes.indices)).any():
            return np.zeros(query.n_rows, bool)
        is_learned = ~is_cold & (likes.indices < self.n_fitted)
        return (likes.keep(is_cold).lengths > 0) & (likes.keep(is_learned).lengths == 0)

    def _by_cold_items(self, query: Query) -> Query:
        histories = query.histories
        return query._replace(histories=histories.keep_likes(self.is_cold(histories.likes.indices)))
