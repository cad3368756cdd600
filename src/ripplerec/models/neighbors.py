"""Scoring through a sparse items × items matrix, and building one from the graph."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_at, product_terms, product_top
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.memory import require_memory
from ripplerec.models.scorer import Contributions, Scorer

# A group costs the square of its size, so a bot's huge history is sampled down to this.
MAX_GROUP = 5000


@dataclass(frozen=True, eq=False)
class NeighborScorer(Scorer, tag="scorer.neighbors"):
    """An item's score is the sum of what it receives from each item of the history."""

    additive = True

    weights: CSRMatrix  # row β: what each neighbour receives from β

    @property
    def n_items(self) -> int:
        return len(self.weights.indptr) - 1

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        return product_top(query.histories.likes, self.weights, n, item_filter)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        return product_at(query.histories.likes, self.weights, pairs, self.n_items)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        terms = product_terms(query.histories.likes, self.weights, pairs, n, self.n_items)
        return Contributions(terms, {})


def strongest_paths(
    groups: CSRPattern, source: Array, middle: Array, target: Array, n: int, *,
    less: float = 0.0, itself: bool = False, ordered: bool = False,
) -> CSRMatrix:  # fmt: skip
    """For each item β, the n other items α with the most weight on paths β → group → α.

    A group is a user's or a basket's items. A path weighs source[β] × middle[group] × target[α].
    `less` is taken off each sum of paths, before the target's weight. With `itself`, β may be one
    of the n. If `ordered`, each row starts with its strongest.
    """
    n_items = len(source)
    n, groups = min(n, n_items), thinned(groups)
    entries = min(n_items * n, float(np.square(groups.lengths, dtype=np.float64).sum()))
    require_memory(16 * entries, f"Keeping {n:,} neighbours an item", "Lower `neighbors`.")
    onward = groups.weighted()
    inward = onward.transposed(n_items).rows
    left = inward.weighted(middle[inward.indices] * np.repeat(source, inward.lengths))

    def paths(start: int, stop: int) -> CSRMatrix:
        own = CSRPattern(np.arange(stop - start + 1), np.arange(start, stop, dtype=np.int32))
        item_filter = ItemFilter(target, CSRPattern.empty(stop - start) if itself else own)
        some = left.take(slice(start, stop))
        return product_top(some, onward, n, item_filter, less, ordered).to_sparse()

    return CSRMatrix.stack(in_blocks(paths, n_items, 512))


def thinned(groups: CSRPattern) -> CSRPattern:
    """The groups, each cut to at most MAX_GROUP evenly spaced items."""
    strides = -(-groups.lengths // MAX_GROUP)
    if strides.max(initial=0) <= 1:
        return groups
    return groups.keep(np.arange(len(groups.indices)) % np.repeat(strides, groups.lengths) == 0)
