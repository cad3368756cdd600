"""Items that the same people, or the same baskets, hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ripplerec.data.events import Events
from ripplerec.kernels.products import product_top
from ripplerec.kernels.rows import Array, Rows, Sparse
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import Limits, Ranking
from ripplerec.models.neighbors import strongest_paths, thinned
from ripplerec.models.spreading import degree_power
from ripplerec.recommender.ledger import Ledger

# Taken off every count. One shared purchase may be chance, so it ranks below any two.
ONE_PURCHASE = 0.999


@dataclass(frozen=True, eq=False)
class Together:
    """Likeness is (shared groups - ONE_PURCHASE) / √(the two items' group counts multiplied)."""

    groups: Rows
    n_items: int

    @staticmethod
    def by_users(ledger: Ledger) -> "Together":
        """Through the ledger's saved order, which spares a loaded model from sorting its log."""

        def likes(start: int, stop: int) -> Sparse:
            return ledger.histories(np.arange(start, stop)).likes

        groups = Sparse.stack(in_blocks(likes, ledger.data.n_users, 4096)).rows
        return Together(thinned(groups), ledger.data.n_items)

    @staticmethod
    def by_baskets(ledger: Ledger) -> "Together":
        events = Events.stack(ledger.parts)
        basket = events.column("basket")
        bought = events.liked & (basket >= 0)
        groups = Rows.of(basket[bought], events.item[bought], int(basket.max(initial=0)) + 1)
        return Together(thinned(groups), ledger.data.n_items)

    def top(self, items: Array, n: int, limits: Limits) -> Ranking:
        items = np.minimum(items, self.n_items)  # One more row, empty, stands for later items.
        boost = limits.boost.copy()
        boost[: self.n_items] *= self._norms[:-1]
        holders = self._holders.take(items)
        found = product_top(holders, self._members, n, Limits(boost, limits.excluded), ONE_PURCHASE)
        return Ranking(found.items, found.scores * self._norms[items, None])

    def nearest(self, n: int) -> Sparse:
        """Each item's n most alike, with likeness as a share of the first one's."""
        ones = np.ones(max(self.n_items, self.groups.n_rows), np.float32)
        near = strongest_paths(
            self.groups, ones[: self.n_items], ones, self._norms[:-1], n + 1, ONE_PURCHASE
        )
        near = near.keep(near.indices != near.rows.owners)
        return near.rows.weighted(near.values / near.values[near.indptr[near.rows.owners]])

    @cached_property
    def _members(self) -> Sparse:
        return self.groups.weighted()

    @cached_property
    def _holders(self) -> Sparse:
        return self._members.transposed(self.n_items + 1)

    @cached_property
    def _norms(self) -> Array:
        return degree_power(self._holders.rows.lengths, 0.5)
