"""Signals from other users: those with a similar history, and those with the same attributes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_top
from ripplerec.kernels.signals import neighbor_sums
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import last_times
from ripplerec.models.neighbors import MAX_GROUP
from ripplerec.models.spreading import degree_power

NEIGHBORS = 150
NEIGHBOR_STEPS = 40_000  # what finding an average user's neighbours may cost
FAVOURITES = 300  # items kept for each value of an attribute
PRIOR = 10  # pseudo-counts that shrink a lift towards 1


@dataclass(frozen=True, eq=False)
class UserKNN(Signal, tag="signal.user_knn"):
    """What the users with the most similar histories like.

    Neighbours come from a panel of users. On a large log it is a sample, to bound the search.
    """

    topic = "similar users"
    share = 0.5

    members: Array  # the panel's users
    likes: CSRMatrix  # panel × items; the value is how recent the like is
    fans: CSRMatrix  # items × panel
    closeness: Array  # for each member, what turns an overlap into a similarity
    timed: bool

    @staticmethod
    def of(data: Dataset, half_life: float | None, rng: np.random.Generator) -> "UserKNN":
        likes, degrees = data.histories.likes.rows, data.item_degrees.astype(np.float64)
        members = np.flatnonzero((likes.lengths > 1) & (likes.lengths <= MAX_GROUP))
        if (steps := degrees @ degrees / max(data.n_users, 1)) > NEIGHBOR_STEPS:
            members = members[rng.random(len(members)) < NEIGHBOR_STEPS / steps]
        histories = data.histories.take(members)
        ages = np.nan_to_num((data.now or 0) - last_times(histories))
        panel = histories.likes.rows
        return UserKNN(
            members,
            panel.weighted(np.exp2(-ages / (half_life or np.inf))),
            panel.weighted().transposed(data.n_items),
            degree_power(panel.lengths, 0.5),
            half_life is not None,
        )

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        neighbors, weights = self._found(context)
        return product_top(neighbors.weighted(weights[:, 0].copy()), self.likes, n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        (neighbors, weights), width = self._found(context), self.fans.rows.n_rows
        # `fans` holds a 1 for each like, which saves making them.
        sums = neighbor_sums(*neighbors, weights, *self.likes.rows, self.fans.values, *pairs, width)
        if self.timed:
            lately = neighbor_sums(*neighbors, weights[:, :1].copy(), *self.likes, *pairs, width)
            sums = np.concatenate([sums, lately[:2]])
        # A member is their own nearest neighbour, which would inflate the items that they have.
        sums[:, context.places(pairs) >= 0] = 0
        return sums

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "UserKNN":
        stays = ~np.isin(self.members, users)
        return replace(
            self,
            members=np.where(stays, self.members, -1),
            likes=self.likes.keep(stays[self.likes.rows.owners]),
            fans=self.fans.keep(stays[self.fans.indices]),
            closeness=self.closeness * stays,
        )

    def _found(self, context: QueryContext) -> tuple[CSRPattern, Array]:
        def find() -> tuple[CSRPattern, Array]:
            history = context.likes.weighted(context.weights("rare"))
            item_filter = ItemFilter(self.closeness, CSRPattern.empty(context.likes.n_rows))
            nearest = product_top(history, self.fans, NEIGHBORS, item_filter, ordered=False)
            neighbors = nearest.to_sparse()
            similar, focus = neighbors.values, self.closeness[neighbors.indices]
            squared = similar * similar
            return neighbors.rows, np.array([squared, similar * focus, squared * squared]).T.copy()

        return context.once(self, find)


@dataclass(frozen=True, eq=False)
class DemographicLift(Signal, tag="signal.demographic_lift"):
    """How much more than others the users with the same attributes like an item."""

    topic = "user attributes"
    relative = needs_history = False
    share = 0.2

    features: Features
    known: CSRMatrix  # the attributes of each fitted user, then an empty row for anyone else
    counts: CSRMatrix  # for each value of an attribute, its users' favourite items
    lifts: Array  # for each of those, the log of the count over what popularity predicts
    n_items: int

    @staticmethod
    def of(data: Dataset, features: Features, known: CSRMatrix) -> "DemographicLift":
        likes, holders = data.histories.likes.rows, known.transposed(features.width)
        item_filter = ItemFilter.excluding(CSRPattern.empty(features.width), data.n_items)
        counts = product_top(holders, likes.weighted(), FAVOURITES, item_filter).to_sparse()
        owners = holders.rows.owners
        activity = np.bincount(
            owners, holders.values * likes.lengths[holders.indices], features.width
        )
        expected = activity[counts.rows.owners] * data.item_degrees[counts.indices]
        lifts = np.log((counts.values + PRIOR) / (expected / max(len(likes.indices), 1) + PRIOR))
        known = CSRMatrix.stack([known, CSRPattern.empty(1).weighted()])
        return DemographicLift(features, known, counts, lifts.astype(np.float32), data.n_items)

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        return product_top(self._attributes(context), self.counts, n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        held = self._attributes(context)
        weights = held.values.reshape(-1, 1)
        return neighbor_sums(
            *held.rows, weights, *self.counts.rows, self.lifts, *pairs, self.n_items
        )

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "DemographicLift":
        known = self.known.keep(~np.isin(self.known.rows.owners, users))
        if others is None:
            return replace(self, known=known)
        features, is_held = self.features.held_by(others)
        # The favourites of a value that only one user had are that user's history.
        is_held &= np.isin(np.arange(features.width), known.indices)
        kept = is_held[self.counts.rows.owners]
        return DemographicLift(
            features, known, self.counts.keep(kept), self.lifts[kept], self.n_items
        )

    def _attributes(self, context: QueryContext) -> CSRMatrix:
        """Those that the query gives, or else those on record."""

        def find() -> CSRMatrix:
            query, nobody = context.query, self.known.rows.n_rows - 1
            held = self.known.take(
                np.where(query.users < 0, nobody, np.minimum(query.users, nobody))
            )
            if query.attributes is None:
                return held
            given = self.features.encode(query.attributes)
            rows = np.arange(query.n_rows) + query.n_rows * (given.rows.lengths == 0)
            return CSRMatrix.stack([given, held]).take(rows)

        return context.once(self, find)
