"""Items that the same people, or the same baskets, hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ripplerec.data.events import Events
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_top
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.neighbors import strongest_paths, thinned
from ripplerec.models.spreading import degree_power
from ripplerec.state.interactions import InteractionState

# Taken off every count. One shared purchase may be chance, so it ranks below any two.
ONE_PURCHASE = 0.999


@dataclass(frozen=True, eq=False)
class Cooccurrence:
    """Likeness is (shared groups - ONE_PURCHASE) / √(the two items' group counts multiplied)."""

    groups: CSRPattern
    n_items: int

    @staticmethod
    def by_users(interactions: InteractionState) -> "Cooccurrence":
        """A fresh fit has its histories at hand. A loaded model folds them by its saved order."""
        data = interactions.data
        if interactions.recent is None and "histories" in vars(data):
            return Cooccurrence(thinned(data.histories.likes.rows), data.n_items)

        def likes(start: int, stop: int) -> CSRMatrix:
            return interactions.histories(np.arange(start, stop)).likes

        groups = CSRMatrix.stack(in_blocks(likes, data.n_users, 4096)).rows
        return Cooccurrence(thinned(groups), data.n_items)

    @staticmethod
    def by_baskets(interactions: InteractionState) -> "Cooccurrence":
        events = Events.stack(interactions.parts)
        basket = events.column("basket")
        bought = events.liked & (basket >= 0)
        groups = CSRPattern.of(basket[bought], events.item[bought], int(basket.max(initial=0)) + 1)
        return Cooccurrence(thinned(groups), interactions.data.n_items)

    def top(self, items: Array, n: int, item_filter: ItemFilter) -> Ranking:
        items = np.minimum(items, self.n_items)  # One more row, empty, stands for later items.
        boost = item_filter.boost.copy()
        boost[: self.n_items] *= self._norms[:-1]
        holders = self._holders.take(items)
        found = product_top(
            holders, self._members, n, ItemFilter(boost, item_filter.excluded), ONE_PURCHASE
        )
        return Ranking(found.items, found.scores * self._norms[items, None])

    def nearest(self, n: int) -> CSRMatrix:
        """Each item's n most alike, with likeness as a share of the first one's."""
        ones = np.ones(max(self.n_items, self.groups.n_rows), np.float32)
        weights = ones[: self.n_items], ones, self._norms[:-1]
        near = strongest_paths(self.groups, *weights, n, less=ONE_PURCHASE, ordered=True)
        return near.rows.weighted(near.values / near.values[near.indptr[near.rows.owners]])

    @cached_property
    def _members(self) -> CSRMatrix:
        return self.groups.weighted()

    @cached_property
    def _holders(self) -> CSRMatrix:
        return self._members.transposed(self.n_items + 1)

    @cached_property
    def _norms(self) -> Array:
        return degree_power(self._holders.rows.lengths, 0.5)
