"""The items that look most like an item: by attributes, graph links and embeddings."""

import numpy as np

from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.cold_start.scorer import within
from ripplerec.recommender.by_attributes import alike_by_attributes
from ripplerec.state.snapshot import Snapshot


def by_content(snapshot: Snapshot, items: Array, n: int, item_filter: ItemFilter) -> Ranking:
    content = snapshot.content
    assert content is not None
    found = alike_by_attributes(snapshot, content, items, n, item_filter)
    return content.with_meaning(items, found, within(item_filter, content.n_items))


def alike_for_variety(snapshot: Snapshot) -> CSRMatrix:
    """For each item, those that would repeat it in a list: by their users, or by embeddings."""
    by_users, meaning = snapshot.similar_items, snapshot.content and snapshot.content.meaning
    if not meaning:
        return by_users

    def build() -> CSRMatrix:
        n_items, near = len(meaning.vectors), meaning.neighbors
        shared = by_users.to_scipy(n_items).copy()
        shared.resize(n_items, n_items)
        squares = near.rows.weighted(np.square(near.values.clip(0))).to_scipy(n_items)
        return CSRMatrix.from_scipy(shared.maximum(squares))

    return snapshot.fit.cache.derived("alike for variety", meaning, build)
