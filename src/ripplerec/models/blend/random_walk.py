"""Items that lie a few links away from the end of a history."""

from dataclasses import dataclass

import numpy as np

from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_at, product_top
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import row_sums

BEAM = 100  # items that a walk goes on from, after each hop
HOPS = 3


@dataclass(frozen=True, eq=False)
class RandomWalk(Signal, tag="signal.random_walk"):
    """Where a walk from the latest steps stands after two hops, and after three.

    In a sparse log, the next item has often never been seen beside any item of the history.
    """

    topic = "nearby items"
    share = 0.7

    links: CSRMatrix  # each row adds up to 1

    @staticmethod
    def of(similar: CSRMatrix) -> "RandomWalk":
        rows = similar.rows
        totals = row_sums(rows, similar.values)
        return RandomWalk(rows.weighted(similar.values / totals[rows.owners]))

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        return product_top(self._beams(context)[-1], self.links, n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        n_items = self.links.rows.n_rows
        return np.array([product_at(at, self.links, pairs, n_items) for at in self._beams(context)])

    def _beams(self, context: QueryContext) -> list[CSRMatrix]:
        def walk() -> list[CSRMatrix]:
            likes, weights = context.likes, context.weights("few")
            anything = ItemFilter.excluding(CSRPattern.empty(likes.n_rows), self.links.rows.n_rows)
            beams = [likes.weighted(weights).keep(weights > 0)]
            for _ in range(HOPS - 1):
                best = product_top(beams[-1], self.links, BEAM, anything, ordered=False)
                beams.append(best.to_sparse())
            return beams[1:]

        return context.once(self, walk)
