"""The part of two items' likeness that comes from their embeddings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.projection import NEIGHBORS, Projection, projected
from ripplerec.data.relevance import HeldOutPairs
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.nearest import VectorIndex
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.models.cold_start.rows import with_rows
from ripplerec.saved import saved


@saved("content.meaning")
@dataclass(frozen=True, eq=False)
class Meaning:
    """Likeness is a weighted mean of two cosines: of embeddings, and of sparse traits."""

    projection: Projection
    vectors: Array  # items × size
    neighbors: CSRMatrix  # each item's nearest by embeddings, with their cosines
    share: float  # the embeddings' weight

    @staticmethod
    def of(data: Dataset, traits: CSRMatrix, width: int) -> "Meaning | None":
        """Each side weighs by how well it predicts held-out likes."""
        if (found := projected(data)) is None:
            return None
        share = 0.5 if len(traits.indices) else 1.0
        if share < 1 and (pairs := HeldOutPairs.of(data)) is not None:
            own = pairs.dense_relevance(found.vectors[pairs.items])
            share = own / (own + pairs.relevance(traits.take(pairs.items), width)) if own else share
        return Meaning(*found, share)

    @cached_property
    def index(self) -> VectorIndex:
        return VectorIndex(self.vectors)

    def with_described_items(self, data: Dataset, items: Array) -> "Meaning":
        rows, known = self.projection.encode(data, items), len(self.vectors)
        before = self.vectors.take(items, axis=0, mode="clip")
        is_changed = (items >= known) | (np.abs(rows - before).max(axis=1) > 1e-5)
        if data.n_items == known and not is_changed.any():
            return self  # Most updates change only a price or a stock level.
        items, rows = items[is_changed], rows[is_changed]
        vectors = np.pad(self.vectors, ((0, data.n_items - known), (0, 0)))
        vectors[items] = rows
        itself = CSRPattern(np.arange(len(items) + 1), items.astype(np.int32))
        near = VectorIndex(vectors).top(rows, NEIGHBORS, ItemFilter.excluding(itself, len(vectors)))
        neighbors = with_rows(self.neighbors, items, near.to_sparse(), len(vectors))
        return replace(self, vectors=vectors, neighbors=neighbors)

    def top(
        self,
        items: Array,
        by_traits: Ranking,
        traits: CSRMatrix,
        width: int,
        item_filter: ItemFilter,
    ) -> Ranking:
        """The items most like each of these: the best by embeddings and `by_traits` together."""
        n, is_known = by_traits.items.shape[1], items < len(self.vectors)
        items = np.where(is_known, items, 0)
        queries = self.vectors[items] * is_known[:, None]
        nearest = self.index.top(queries, n, item_filter).to_sparse().rows
        pairs = nearest.union(CSRPattern.of(*_entries(by_traits), len(items)))
        left, right = (
            traits.take(at).to_scipy(width) for at in (items[pairs.owners], pairs.indices)
        )
        likeness = (1 - self.share) * (left * right).sum(axis=1)
        likeness += self.share * Factors(self.vectors).at(queries, pairs)
        return listed_top(pairs.weighted(likeness).keep(likeness > 0), n, item_filter.boost)


def _entries(ranking: Ranking) -> tuple[Array, Array]:
    rows = CSRPattern.from_padded(ranking.items)
    return rows.owners, rows.indices
