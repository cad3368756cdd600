"""A fitted scorer, extended to the users and items that it could not learn about."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.models.cold_start.content import Content
from ripplerec.models.scorer import Contributions, Scorer


@dataclass(frozen=True, eq=False)
class ContentScorer(Scorer):
    """The cold items' scores, on the scale of the model's own."""

    content: Content

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        best = self.content.cold.top(self._scaled(query), n, item_filter).to_sparse()
        plain = best.values / item_filter.boost[best.indices]
        return listed_top(
            best.rows.weighted(best.values * self._tapers(query, best.rows, plain)), n
        )

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        scores = self.content.cold.score(self._scaled(query), pairs)
        return scores * self._tapers(query, pairs, scores)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        scorer, scaled = self.content.cold, self._scaled(query)
        items, terms = scorer.contributions(scaled, pairs, n).history
        tapers = self._tapers(query, pairs, scorer.score(scaled, pairs))
        return Contributions(Ranking(items, terms * tapers[:, None]), {})

    def _scaled(self, query: Query) -> Query:
        calibration = self.content.calibration
        return query if calibration is None else calibration.applied(query)

    def _tapers(self, query: Query, pairs: CSRPattern, scores: Array) -> Array:
        if (calibration := self.content.calibration) is None:
            return np.ones_like(scores)
        return calibration.tapers(query.histories.likes.rows.lengths[pairs.owners], scores)


@dataclass(frozen=True, eq=False)
class ColdStartScorer(Scorer):
    """The model scores its own items, content scores the cold ones, and any others score 0."""

    own: Scorer
    n_fitted: int  # items
    content: Content | None

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        own_filter = within(item_filter, self.n_fitted)
        if self.content is None:
            return self.own.top(_without_later_items(query, self.n_fitted), n, own_filter)
        is_cold = self.content.is_cold
        own_filter = own_filter._replace(boost=own_filter.boost * ~is_cold[: self.n_fitted])
        own = self.own.top(_without_later_items(query, self.n_fitted), n, own_filter)
        cold = ContentScorer(self.content).top(
            _without_later_items(query, len(is_cold)), n, within(item_filter, len(is_cold))
        )
        both = Ranking(*map(np.hstack, zip(own, cold, strict=True)))
        return listed_top(both.to_sparse(), n)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        scores = np.zeros(len(pairs.indices), np.float32)
        for scorer, known, theirs in self._by_scorer(query, pairs):
            scores[theirs] = scorer.score(known, pairs.keep(theirs))
        return scores

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        found = Contributions(Ranking.empty(len(pairs.indices), n), {})
        for scorer, known, theirs in self._by_scorer(query, pairs):
            history, others = scorer.contributions(known, pairs.keep(theirs), n)
            found.history.items[theirs], found.history.scores[theirs] = history
            for name, values in others.items():
                found.others.setdefault(name, np.zeros(len(theirs), np.float32))[theirs] = values
        return found

    def is_cold(self, items: Array) -> Array:
        if self.content is None:
            return np.zeros(len(items), bool)
        return np.append(self.content.is_cold, False)[np.minimum(items, self.content.n_items)]

    def _by_scorer(self, query: Query, pairs: CSRPattern) -> list[tuple[Scorer, Query, Array]]:
        """Each scorer that has work, its view of the query, and a mask of its pairs."""
        cold = self.is_cold(pairs.indices)
        own = (pairs.indices < self.n_fitted) & ~cold
        shares = [(self.own, _without_later_items(query, self.n_fitted), own)] if own.any() else []
        if self.content is not None and cold.any():
            described = _without_later_items(query, self.content.n_items)
            shares.append((ContentScorer(self.content), described, cold))
        return shares


def _below(rows: CSRPattern, n_items: int) -> CSRPattern:
    return rows.keep(rows.indices < n_items)


def within(item_filter: ItemFilter, n_items: int) -> ItemFilter:
    if len(item_filter.boost) == n_items:
        return item_filter
    return ItemFilter(item_filter.boost[:n_items], _below(item_filter.excluded, n_items))


def _without_later_items(query: Query, n_items: int) -> Query:
    """The query without the items that came later."""
    whole = query.histories
    if max(whole.likes.indices.max(initial=0), whole.seen.indices.max(initial=0)) < n_items:
        return query
    known = whole.keep_likes(whole.likes.indices < n_items)._replace(
        seen=_below(whole.seen, n_items), disliked=_below(whole.disliked, n_items)
    )
    return query._replace(histories=known)
