"""Comparing ways to score cold items, on warm items whose likes are hidden from them."""

from collections.abc import Sequence

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.models.scorer import Scorer

USERS = 2000
PLACES = 10


def held_out_ndcgs(scorers: Sequence[Scorer], data: Dataset, held: Array) -> list[float]:
    """How well each scorer ranks the `held` items, for the users who like some of them."""
    likes = data.histories.likes.rows
    hidden = likes.keep(np.isin(likes.indices, held, kind="table"))
    users = np.random.default_rng(0).permutation(np.flatnonzero(hidden.lengths))[:USERS]
    if not len(users):
        return [0.0] * len(scorers)
    query, truth = data.query(users), hidden.take(users)
    anything = ItemFilter.excluding(CSRPattern.empty(len(users)), data.n_items)

    def accuracy(scorer: Scorer) -> float:
        found = hits(scorer.top(query, PLACES, anything).items, truth)
        return float(ndcg(found, truth.lengths).mean())

    return [*map(accuracy, scorers)]
