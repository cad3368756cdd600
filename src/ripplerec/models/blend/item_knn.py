"""Signals that follow sparse links from item to item, and the ways to find such links."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, offsets
from ripplerec.kernels.histories import group_by_owner
from ripplerec.kernels.products import product_top
from ripplerec.kernels.ridge import ridge_weights
from ripplerec.kernels.signals import neighbor_sums, neighbor_terms
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.signal import QueryContext, Signal, Terms
from ripplerec.models.ease import ease_solution
from ripplerec.models.neighbors import strongest_paths
from ripplerec.models.spreading import degree_power

MIX = 0.6  # HybridS's λ. The network sees degrees too, so it can shift this.
EASE_ITEMS = 3000
EASE_LINKS = 500
EASE_PENALTY = 9
# Each neighbour costs a pass over its users, so one with this many times the item's is left out.
LOPSIDED = 8
TOLERANCE = 0.1  # of each item's regression. Closer weights rank no better.
SESSION = 10  # events


@dataclass(frozen=True, eq=False)
class ItemKNN(Signal, tag="signal.item_knn"):
    """What an item receives from the history: sums under several weightings, and the peaks."""

    topic: str
    links: CSRMatrix  # row β: what each neighbour receives from β
    ways: tuple[str, ...]
    share: float
    onward: bool = False  # whether to add what the item receives from the anchors: a second hop

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        history = context.likes.weighted(context.weights(self.ways[0]))
        return product_top(history, self.links, n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        sums = self._sums(context.likes, context.weight_table(self.ways), pairs)
        if not self.onward:
            return sums
        anchors = context.anchors
        return np.concatenate(
            [sums, self._sums(anchors.rows, anchors.values.reshape(-1, 1), pairs)[:1]]
        )

    def add_terms(
        self, context: QueryContext, pairs: CSRPattern, values: Array, slopes: Array, terms: Terms
    ) -> None:
        weights, width = context.weight_table(self.ways), self.links.rows.n_rows
        neighbor_terms(*context.likes, weights, *self.links, *pairs, width, values, slopes, *terms)

    def _sums(self, sources: CSRPattern, weights: Array, pairs: CSRPattern) -> Array:
        return neighbor_sums(*sources, weights, *self.links, *pairs, self.links.rows.n_rows)


def spreading_links(groups: CSRPattern, weights: Array, n_items: int, n: int) -> CSRMatrix:
    """HybridS through groups of items: users' likes, or baskets."""
    degrees = np.bincount(groups.indices, minlength=n_items)
    return strongest_paths(
        groups, degree_power(degrees, MIX), weights, degree_power(degrees, 1 - MIX), n
    )


def cosine_links(data: Dataset, n: int) -> CSRMatrix:
    """Shrunk for rare items, and with a little less say for busy users."""
    likes, unit = data.histories.likes.rows, degree_power(data.item_degrees + 3, 0.5)
    return strongest_paths(likes, unit, degree_power(likes.lengths, 0.2), unit, n)


def basket_links(
    data: Dataset, half_life: float | None, n: int, rng: np.random.Generator
) -> CSRMatrix:
    """Spreading through baskets, guests' included, or else through runs of each user's events."""
    events = data.events.take(data.events.liked)
    groups = _runs(events, rng) if events.basket is None else events.basket
    events, groups = events.take(groups >= 0), groups[groups >= 0]
    baskets = CSRPattern.of(groups, events.item, int(groups.max(initial=0)) + 1)
    weights = degree_power(baskets.lengths, 0.5)
    if half_life:
        weights[groups] *= np.exp2(
            np.nan_to_num(events.column("time") - (data.now or 0)) / half_life
        )
    return spreading_links(baskets, weights, data.n_items, n)


def _runs(events: Events, rng: np.random.Generator) -> Array:
    """A number for each run of one user's successive events, and -1 for a guest's."""
    # Ties in time are shuffled, so that the order of a file says nothing.
    order = rng.permutation(len(events))
    order = order[np.argsort(events.column("time")[order], kind="stable")]
    order = order[group_by_owner(events.user[order], int(events.user.max(initial=0)) + 1)[1]]
    starts = np.diff(events.user[order], prepend=GUEST) != 0
    starts[::SESSION] = True
    runs = np.full(len(events), -1, np.int32)
    runs[order] = np.cumsum(starts)
    return runs


def ease_links(data: Dataset) -> CSRMatrix:
    """EASE on the degree-normalised graph of the most popular items, with its largest weights."""
    head = np.sort(np.argsort(-data.item_degrees, kind="stable")[:EASE_ITEMS]).astype(np.int32)
    graph, scales = _normalised(data)
    graph = CSRMatrix.from_scipy(graph.to_scipy(data.n_items)[:, head])
    weights = ease_solution(graph, len(head), _penalty(graph, len(head)))
    n = min(EASE_LINKS, len(head))

    def largest(start: int, stop: int) -> CSRMatrix:
        rows = weights[start:stop] * (scales[head[start:stop], None] / scales[head])
        sizes = np.abs(rows)
        least = np.partition(sizes, -n, axis=1)[:, -n, None]
        kept = np.flatnonzero((sizes >= least) & (sizes > 0))
        indptr = kept.searchsorted(np.arange(len(rows) + 1) * len(head))
        return CSRMatrix(indptr, head[kept % len(head)], rows.take(kept))

    links = CSRMatrix.stack(in_blocks(largest, len(head), 64))
    lengths = np.zeros(data.n_items, np.int64)
    lengths[head] = links.rows.lengths
    return links._replace(indptr=offsets(lengths))


def local_ease_links(data: Dataset, neighbors: CSRPattern) -> CSRMatrix:
    """EASE for a long tail: each item is regressed on its closest neighbours alone."""
    degrees, n_items = data.item_degrees, data.n_items
    most = LOPSIDED * (degrees + 4)  # A rare item needs some neighbours all the same.
    neighbors = neighbors.keep(degrees[neighbors.indices] <= most[neighbors.owners])
    graph, scales = _normalised(data)
    l2 = _penalty(graph, int(np.count_nonzero(degrees))) / 2  # Fewer weights overfit less.
    fitted = ridge_weights(
        graph.transposed(n_items), data.n_users, np.arange(n_items), neighbors, l2, TOLERANCE
    )
    weights = fitted.values * scales[neighbors.indices] / scales[neighbors.owners]
    return neighbors.weighted(weights).transposed(n_items)


def _normalised(data: Dataset) -> tuple[CSRMatrix, Array]:
    """The likes, with less say for busy users and popular items, and each item's factor."""
    likes, scales = data.histories.likes.rows, degree_power(data.item_degrees, 0.2)
    weights = degree_power(likes.lengths, 0.25)[likes.owners] * scales[likes.indices]
    return likes.weighted(weights), scales


def _penalty(graph: CSRMatrix, n_items: int) -> float:
    """It follows the size of the Gram matrix's diagonal, so it suits a log of any size."""
    return 0.1 + EASE_PENALTY * float(np.square(graph.values).sum() / max(n_items, 1)) ** 0.5
