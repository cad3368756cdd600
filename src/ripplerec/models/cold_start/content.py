"""What items are like by attributes, links and embeddings, and scores for items with no likes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ripplerec.data.attributes import item_descriptions
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.graph import Graph, linked_facts
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_top
from ripplerec.kernels.ridge import ridge_weights
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.cold_start.calibration import Calibration
from ripplerec.models.cold_start.local_ridge import companions_of, local_ridge_weights, spread
from ripplerec.models.cold_start.meaning import Meaning
from ripplerec.models.cold_start.rows import with_rows
from ripplerec.models.cold_start.trial import held_out_ndcgs
from ripplerec.models.neighbors import NeighborScorer
from ripplerec.models.scorer import Scorer
from ripplerec.saved import saved

RIDGE = 4.0
LINK_SHARE = 0.8  # of likeness, where there are attributes too: they say less about who likes what
MAX_SUPPORT, LOCAL_SUPPORT, MIN_SUPPORT = 1500, 100, 20
TOTAL_SUPPORT = 2_000_000  # shared among the cold items, which bounds time and memory
CHOICES = 25  # for each place in a support, from each value of an attribute
HELD_OUT = 200  # warm items at most, and a tenth of them, for the trial and the calibration
FEWEST_TRIED = 50  # Fewer held-out items cannot tell the two kernels apart.
LOCAL_SHARE = 0.25  # Then, this much weight on embeddings chooses the local one.
SPREAD_GAIN = 1.03  # The local kernel is tried without `spread`, which adds about this.


@saved("content")
@dataclass(frozen=True, eq=False)
class Content:
    """A cold item is written as a weighted sum of the warm items most like it (kernel ridge).

    Its score is the same sum over the user's likes: an estimate of the chance that they like it.
    The kernel is either linear in the traits of many items, or local, with embeddings too.
    """

    features: Features
    links: CSRMatrix  # each fitted item's shared neighbours in the knowledge graph
    n_nodes: int
    is_warm: Array  # for each fitted item: whether the model itself scores it
    scale: float  # a factor for every estimate; 0 for a model that is to list no cold item
    vectors: CSRMatrix  # links, then attributes: a dot product is a weighted mean of two cosines
    cold: NeighborScorer
    calibration: Calibration | None = None
    arrivals: Array | None = None  # for each fitted item: when it came, or NaN if it is not new
    ridge: float = 2.0
    meaning: Meaning | None = None
    is_local: bool = False
    companions: CSRMatrix | None = None  # with the local kernel; see `companions_of`
    scores_histories: bool = False  # whether it lists for those who chose only cold items

    @staticmethod
    def of(data: Dataset, own: Scorer, is_warm: Array, arrivals: Array) -> "Content":
        features = Features.of_items(data).with_phrases(item_descriptions(data))
        facts = [] if data.triples is None else [linked_facts(data.triples, data.n_items)]
        graph = Graph.of_facts(data.n_items, facts)
        edges = graph.edges.take(slice(0, data.n_items))
        neighbors = CSRPattern.of(edges.owners, edges.indices, data.n_items)
        # A node that one item has to itself would only make that item less like all the others.
        links = neighbors.keep(np.bincount(neighbors.indices)[neighbors.indices] > 1).weighted()
        nothing = CSRPattern.empty(data.n_items).weighted()
        scale, cold = float(own.personal), NeighborScorer(nothing)
        blank = Content(features, links, graph.n_nodes, is_warm, scale, nothing, cold, ridge=RIDGE)
        items = np.arange(data.n_items)
        vectors = blank._vectors(data, items)
        meaning = Meaning.of(data, vectors, blank.width)
        content = replace(
            blank, vectors=vectors, meaning=meaning, arrivals=arrivals, scores_histories=True
        )
        if not scale:
            return content
        warm = np.random.default_rng(0).permutation(np.flatnonzero(is_warm))
        held, rest = warm[: min((len(warm) + 8) // 10, HELD_OUT)], is_warm.copy()
        rest[held] = False
        content = content._with_best_kernel(data, held, rest)._with_scores(items)
        return content._calibrated(data, own, held, rest)

    @property
    def width(self) -> int:
        return self.n_nodes + self.features.width

    @property
    def n_items(self) -> int:
        return len(self.vectors.indptr) - 1

    @cached_property
    def holders(self) -> CSRMatrix:
        """For each link or attribute value, the items that have it."""
        return self.vectors.transposed(self.width)

    @cached_property
    def is_cold(self) -> Array:
        """For each item: whether this scores it."""
        return np.bincount(self.cold.weights.indices, minlength=self.n_items) > 0

    @cached_property
    def terms(self) -> NeighborScorer:
        """The other way round: it scores the warm items in the sums of a history's cold ones."""
        return NeighborScorer(self.cold.weights.transposed(self.n_items))

    def are_companions(self, sources: Array, item: int) -> Array:
        """Which items count toward a cold one less by likeness than by who chose them."""
        if self.companions is None:
            return np.zeros(len(sources), bool)
        direct, whole = (
            content._sums(np.array([item]), self.is_warm).to_scipy(self.n_items).toarray()[0]
            for content in (replace(self, companions=None), self)
        )
        return np.asarray(2 * direct[sources] < whole[sources])

    def vectors_of(self, items: Array) -> CSRMatrix:
        """An empty row for an item that has not been described yet."""
        vectors = self.vectors.take(np.minimum(items, self.n_items - 1))
        return vectors.keep((items < self.n_items)[vectors.rows.owners])

    def with_described_items(self, data: Dataset, items: Array) -> "Content":
        """After these items' attributes have arrived or changed."""
        vectors = with_rows(self.vectors, items, self._vectors(data, items), data.n_items)
        meaning = self.meaning.with_described_items(data, items) if self.meaning else None
        return replace(self, vectors=vectors, meaning=meaning)._with_scores(items)

    def with_meaning(self, items: Array, by_traits: Ranking, item_filter: ItemFilter) -> Ranking:
        """The items most like each of these, given those that are so by `vectors` alone."""
        if self.meaning is None:
            return by_traits
        return self.meaning.top(items, by_traits, self.vectors, self.width, item_filter)

    def _with_scores(self, items: Array) -> "Content":
        """With new sums for the cold ones among these items."""
        cold = items[~np.pad(self.is_warm, (0, self.n_items - len(self.is_warm)))[items]]
        cold = cold if self.scale else cold[:0]
        sums = self._sums(cold, self.is_warm)
        sums = sums.rows.weighted(sums.values * self._factors(cold)[sums.rows.owners])
        return replace(self, cold=self._scoring(cold, sums))

    def _sums(self, items: Array, is_warm: Array) -> CSRMatrix:
        """Each of these items as a weighted sum of warm ones."""
        if not len(items):
            return CSRPattern.empty(0).weighted()
        support = self._support(items, is_warm)
        if self.is_local:
            sums = local_ridge_weights(self.vectors, self.meaning, items, support)
            return sums if self.companions is None else spread(sums, self.companions, is_warm)
        rows = CSRPattern.from_padded(support)
        return ridge_weights(self.vectors, self.width, items, rows, self.ridge)

    def _scoring(self, items: Array, sums: CSRMatrix) -> NeighborScorer:
        """The cold scorer, with these sums for these items."""
        before = self.cold.weights.transposed(self.cold.n_items)
        return NeighborScorer(with_rows(before, items, sums, self.n_items).transposed(self.n_items))

    def _factors(self, items: Array) -> Array:
        """Items that came after the fit are new arrivals."""
        if self.calibration is None or self.arrivals is None:
            return np.full(len(items), self.scale)
        is_old = np.append(np.isnan(self.arrivals), False)[np.minimum(items, len(self.arrivals))]
        return self.scale * np.where(is_old, self.calibration.unchosen, 1)

    def _with_best_kernel(self, data: Dataset, held: Array, rest: Array) -> "Content":
        local = replace(self, is_local=True)
        is_local = bool(self.meaning and self.meaning.share >= LOCAL_SHARE)
        if len(held) >= FEWEST_TRIED:
            trials = [content._trial(held, rest) for content in (self, local)]
            linear, near = held_out_ndcgs(trials, data, held)
            is_local = near * SPREAD_GAIN > linear
        return replace(local, companions=companions_of(data)) if is_local else self

    def _calibrated(self, data: Dataset, own: Scorer, held: Array, rest: Array) -> "Content":
        calibration = Calibration.of(data, own, self._trial(held, rest), ~rest)
        content, weights = replace(self, calibration=calibration), self.cold.weights
        scaled = weights.rows.weighted(weights.values * content._factors(weights.indices))
        return replace(content, cold=NeighborScorer(scaled))

    def _trial(self, held: Array, rest: Array) -> NeighborScorer:
        """The cold scorer, as if the `held` items had no likes either."""
        return self._scoring(held, self._sums(held, rest))

    def _support(self, cold: Array, is_warm: Array) -> Array:
        """The warm items most like each cold one, padded with -1.

        A value that very many share offers only a sample of them, or the search would be quadratic.
        """
        n_cold = np.count_nonzero(~self.is_warm) + 1
        largest = LOCAL_SUPPORT if self.is_local else MAX_SUPPORT
        size = int(np.clip(TOTAL_SUPPORT // n_cold, MIN_SUPPORT, largest))
        warm = np.random.default_rng(0).permutation(np.flatnonzero(is_warm).astype(np.int32))
        holders = self.vectors.take(warm).transposed(self.width)
        values, most = holders.rows.owners, CHOICES * size
        # A sampled value counts for less, since those left out of its sample get nothing for it.
        shares = np.minimum(most / holders.rows.lengths[values], 1)
        places = np.arange(len(values)) - holders.indptr[values]
        sample = holders.rows.weighted(holders.values * shares).keep(places < most)
        item_filter = ItemFilter.excluding(CSRPattern.empty(len(cold)), len(warm))
        best = product_top(self.vectors.take(cold), sample, min(size, len(warm)), item_filter)
        best = best._replace(items=np.where(best.items < 0, -1, warm[best.items]))
        if self.is_local:
            boost = np.pad(is_warm, (0, self.n_items - len(is_warm))).astype(np.float32)
            best = self.with_meaning(cold, best, item_filter._replace(boost=boost))
        return best.items

    def _vectors(self, data: Dataset, items: Array) -> CSRMatrix:
        from scipy.sparse import diags_array, hstack

        def unit(matrix: Any) -> Any:
            return diags_array(np.maximum((matrix * matrix).sum(axis=1), 1e-12) ** -0.5) @ matrix

        links = self.links.to_scipy(self.n_nodes)
        links.resize(data.n_items, self.n_nodes)
        share = LINK_SHARE if self.features.width else 1.0
        share *= links.nnz > 0
        parts = [share**0.5 * unit(links[items])]
        if self.features.width:
            encoded = self.features.encode(item_descriptions(data)[items])
            parts.append((1 - share) ** 0.5 * unit(encoded.to_scipy(self.features.width)))
        return CSRMatrix.from_scipy(hstack(parts, "csr"))
