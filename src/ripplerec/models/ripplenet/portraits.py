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
    cold: Array | None = None  # subtracted from every other portrait

    def of_histories(self, likes: CSRPattern) -> Array:
        """Equation 8: the sum of each history's vectors. Step 3(b) of Algorithm 1 takes `cold`."""
        portraits = sum_rows(likes.weighted(), self.items)
        if self.cold is not None:
            portraits -= self.cold
        portraits[likes.lengths == 0] = self.newcomer
        return portraits


def hot_and_cold(items: Array, degrees: Array, n: int, cold_divisor: float) -> tuple[Array, Array]:
    """Equation 9's terms: the sum of the n most liked items, and a share of the n least liked."""
    order = np.argsort(-degrees, kind="stable")
    n = min(n, (len(order) + 1) // 2)
    return items[order[:n]].sum(axis=0), items[order[-n:]].sum(axis=0) / np.float32(cold_divisor)


def hybrid_score(clicks: Array, cosines: Array, mix: float, shift: float) -> Array:
    """Equations 20 and 23, with α as `mix` and β as `shift`. From 0.5 up, it says "recommend"."""
    return (1 - mix) * clicks + mix * (cosines - shift)
