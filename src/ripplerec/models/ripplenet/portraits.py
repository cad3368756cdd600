"""NRH's static portraits, and the hybrid score that they take part in."""

from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.dense import sum_rows
from ripplerec.saved import saved


@saved("ripple.portraits")
class StaticPortraits(NamedTuple):
    items: Array  # each item's Node2vec-side vector, as the walks left it
    newcomer: Array  # the portrait of an empty history

    def of_histories(self, likes: CSRPattern) -> Array:
        """Equation 8: the sum of the vectors of each history's items."""
        portraits = sum_rows(likes.weighted(), self.items)
        portraits[likes.lengths == 0] = self.newcomer
        return portraits


def newcomer_portrait(items: Array, degrees: Array, n: int, cold_divisor: float) -> Array:
    """Equation 9: the n most liked items, less a share of the n least liked."""
    order = np.argsort(-degrees, kind="stable")
    n = min(n, (len(order) + 1) // 2)
    return items[order[:n]].sum(axis=0) - items[order[-n:]].sum(axis=0) / np.float32(cold_divisor)


def hybrid_score(clicks: Array, cosines: Array, mix: float, shift: float) -> Array:
    """Equations 20 and 23, with α as `mix` and β as `shift`. From 0.5 up, it says "recommend"."""
    return (1 - mix) * clicks + mix * (cosines - shift)
