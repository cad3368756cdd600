"""One ranking from two that may hold the same items."""

import numpy as np

from ripplerec.kernels.topk import Ranking, listed_top


def best_of(first: Ranking, second: Ranking, n: int) -> Ranking:
    """The best n of each row, where an item in both counts with its higher score."""
    items, scores = map(np.hstack, zip(first, second, strict=True))
    order = np.lexsort((-scores, items))
    items, scores = (np.take_along_axis(part, order, 1) for part in (items, scores))
    items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
    return listed_top(Ranking(items, scores).to_sparse(), n)
