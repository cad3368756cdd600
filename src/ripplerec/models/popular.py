"""Best-sellers: the baseline for every model, and what fills a short list."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking, dense_top, shared_top
from ripplerec.models.model import Model, Run
from ripplerec.models.scorer import Contributions, Scorer

UNLIKED = np.float32(1e-9)  # stands for no likes


class Popular(Model):
    """The items that the most users like.

    It is the baseline of every evaluation.

    Examples
    --------
    >>> rr.fit("sales.csv", rr.Popular())
    Recommender(popular, 400 users, 241 items)
    """

    name = "popular"

    def fit(self, data: Dataset, run: Run) -> "PopularScorer":
        # An item that was sold, but rated low or sent back, still goes before the end of a list.
        sold = np.bincount(data.events.item, minlength=data.n_items) > 0
        return PopularScorer.of(np.maximum(data.item_degrees, sold * UNLIKED), data.n_users)


@dataclass(frozen=True, eq=False)
class PopularScorer(Scorer, tag="scorer.popular"):
    """An item's score is the share of users who like it. One with no share is not listed."""

    additive = True
    personal = False

    shares: Array

    @staticmethod
    def of(degrees: Array, n_users: int) -> "PopularScorer":
        return PopularScorer(degrees / np.float32(max(n_users, 1)))

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        return self.shares[pairs.indices]

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        # Rank the catalogue once, deep enough to outlast any row's exclusions.
        depth = min(n + int(item_filter.excluded.lengths.max(initial=0)), len(self.shares))
        sold = ItemFilter(item_filter.boost * (self.shares > 0), CSRPattern.empty(1))
        once = dense_top(self.shares[None].copy(), depth, sold)
        return shared_top(once, n, item_filter)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        nothing = Ranking.empty(len(pairs.indices), n)
        return Contributions(nothing, {"popularity": self.score(query, pairs)})
