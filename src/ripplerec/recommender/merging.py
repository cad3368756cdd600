"""One ranking from two that may hold the same items."""

import numpy as np

from ripplerec.kernels.csr import CSRPattern, offsets
from ripplerec.kernels.topk import Ranking, listed_top


def best_of(first: Ranking, second: Ranking, n: int) -> Ranking:
    """The best n of each row, where an item in both counts with its higher score."""
    items, scores = (np.concatenate(parts, 1) for parts in zip(first, second, strict=True))
    order = np.arange(len(items))[:, None], np.lexsort((-scores, items))
    items, scores = items[order], scores[order]
    is_kept = items >= 0
    is_kept[:, 1:] &= items[:, 1:] != items[:, :-1]
    kept = CSRPattern(offsets(is_kept.sum(axis=1)), items[is_kept].astype(np.int32, copy=False))
    return listed_top(kept.weighted(scores[is_kept]), n)
