"""A page scores a person once, where the runners-up of one shelf can fill the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.recommender.fallback import Top

DEPTH = 75  # Blend scores twice as many candidates as it lists, and never fewer than 150.


class Kept(NamedTuple):
    """One person's best items under a filter."""

    boost: Array
    items: Array
    scores: Array


class RunnersUp:
    """Serves one request, in which what a person's lists leave out can only grow."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, bool], list[Kept]] = {}  # by person, and `repeats`

    def reusing(self, top: Top, whole: Query, people: Sequence[int]) -> Top:
        """`top`, which asks the model only about those rows of `whole` that it has to."""
        kept = [self._kept.setdefault((person, whole.repeats), []) for person in people]

        def rank(query: Query, n: int, item_filter: ItemFilter) -> Ranking:
            if query is not whole or n > DEPTH:
                return top(query, n, item_filter)
            ranking, boost = Ranking.empty(query.n_rows, n), item_filter.boost
            for row, earlier in enumerate(kept):
                for each in earlier:
                    if found := _narrowed(each, n, boost, item_filter.excluded.row(row)):
                        ranking.items[row], ranking.scores[row] = found
                        break
            if len(rows := np.flatnonzero(ranking.items[:, 0] < 0)):
                deep = top(query.take(rows), min(DEPTH, len(boost)), item_filter.take(rows))
                ranking.items[rows], ranking.scores[rows] = (part[:, :n] for part in deep)
                for row, items, scores in zip(rows.tolist(), *deep, strict=True):
                    kept[row].append(Kept(boost, items, scores))
            return ranking

        return rank


def _narrowed(kept: Kept, n: int, boost: Array, excluded: Array) -> tuple[Array, Array] | None:
    """The best n under another filter, if no item outside those kept can outscore them."""
    if kept.scores[-1] <= 0:
        return None
    scores = kept.scores * (boost[kept.items] / kept.boost[kept.items])
    scores[(kept.items[:, None] == excluded).any(axis=1)] = 0
    best = np.lexsort((kept.items, -scores))[:n]
    least = scores[best[-1]] / kept.scores[-1]  # An outsider needs this much more boost to get in.
    if least <= 0 or (boost > least * kept.boost).any():
        return None
    return kept.items[best], scores[best]
