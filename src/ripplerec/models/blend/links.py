"""Signals that follow sparse links: from item to item, and through like-minded users."""

from dataclasses import dataclass, replace

import numpy as np

from ripplerec.kernels.products import product_top
from ripplerec.kernels.rows import Array, Rows, Sparse
from ripplerec.kernels.signals import neighbor_sums, neighbor_terms
from ripplerec.kernels.topk import Limits, Ranking
from ripplerec.models.blend.signal import Reading, Signal, Terms
from ripplerec.models.spreading import degree_power

PEERS = 200
PEER_STEPS = 50_000  # what finding an average user's peers may cost


@dataclass(frozen=True, eq=False)
class ItemLinks(Signal):
    """What an item receives from the history: sums under several weightings, and the peaks."""

    topic: str
    links: Sparse  # row β: what each neighbour receives from β
    ways: tuple[str, ...]
    share: float
    onward: bool = False  # whether to add what the item receives from the anchors: a second hop

    def top(self, reading: Reading, n: int, limits: Limits) -> Ranking:
        return product_top(
            reading.likes.weighted(reading.weights(self.ways[0])), self.links, n, limits
        )

    def values(self, reading: Reading, pairs: Rows) -> Array:
        sums = self._sums(reading.likes, reading.weight_table(self.ways), pairs)
        if not self.onward:
            return sums
        anchors = reading.anchors
        return np.vstack([sums, self._sums(anchors.rows, anchors.values.reshape(-1, 1), pairs)[:1]])

    def add_terms(self, reading: Reading, pairs: Rows, slopes: Array, terms: Terms) -> None:
        weights, width = reading.weight_table(self.ways), self.links.rows.n_rows
        sums = self._sums(reading.likes, weights, pairs)
        neighbor_terms(*reading.likes, weights, *self.links, *pairs, width, sums, slopes, *terms)

    def _sums(self, sources: Rows, weights: Array, pairs: Rows) -> Array:
        return neighbor_sums(*sources, weights, *self.links, *pairs, self.links.rows.n_rows)


@dataclass(frozen=True, eq=False)
class Peers(Signal):
    """What the users with the most similar histories like.

    They are sought in a panel, which on a large log is a sample, to bound each user's cost.
    """

    topic = "similar users"
    share = 0.5

    members: Array  # the panel's users
    likes: Sparse  # panel × items
    fans: Sparse  # items × panel
    closeness: Array  # for each member, what turns an overlap into a similarity

    @staticmethod
    def of(likes: Rows, n_items: int, rng: np.random.Generator) -> "Peers":
        members = np.flatnonzero(likes.lengths > 1)
        degrees = np.bincount(likes.indices, minlength=n_items).astype(np.float64)
        if (steps := degrees @ degrees / max(likes.n_rows, 1)) > PEER_STEPS:
            members = members[rng.random(len(members)) < PEER_STEPS / steps]
        panel = likes.take(members).weighted()
        return Peers(
            members, panel, panel.transposed(n_items), degree_power(panel.rows.lengths, 0.5)
        )

    def top(self, reading: Reading, n: int, limits: Limits) -> Ranking:
        peers, weights = self._found(reading)
        return product_top(peers.weighted(weights[:, 0].copy()), self.likes, n, limits)

    def values(self, reading: Reading, pairs: Rows) -> Array:
        peers, weights = self._found(reading)
        sums = neighbor_sums(*peers, weights, *self.likes, *pairs, self.fans.rows.n_rows)
        # A member is their own closest peer. That only shows on the items that they have.
        sums[:, reading.places(pairs) >= 0] = 0
        return sums

    def forgetting(self, users: Array) -> "Peers":
        stays = ~np.isin(self.members, users)
        return replace(
            self,
            members=np.where(stays, self.members, -1),
            likes=self.likes.keep(stays[self.likes.rows.owners]),
            fans=self.fans.keep(stays[self.fans.indices]),
            closeness=self.closeness * stays,
        )

    def _found(self, reading: Reading) -> tuple[Rows, Array]:
        def find() -> tuple[Rows, Array]:
            history = reading.likes.weighted(reading.weights("rare"))
            limits = Limits(self.closeness, Rows.empty(reading.likes.n_rows))
            peers = product_top(history, self.fans, PEERS, limits).to_sparse()
            similar, focus = peers.values, self.closeness[peers.indices]
            return peers.rows, np.stack([similar**2, similar * focus, similar**4], axis=1)

        return reading.once(self, find)


def without_loops(links: Sparse) -> Sparse:
    return links.keep(links.indices != links.rows.owners)
