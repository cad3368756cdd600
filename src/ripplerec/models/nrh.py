"""NRH (Ni et al., 2023): RippleNet joined with Node2vec-side and a static portrait of the user."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.graph import Graph
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.metrics.classification import THRESHOLD, best_threshold
from ripplerec.models.model import Run, Span, setting
from ripplerec.models.node2vec import WalkSettings, required_graph
from ripplerec.models.ripplenet.candidates import ValidationRows
from ripplerec.models.ripplenet.portraits import StaticPortraits, hot_and_cold, hybrid_score
from ripplerec.models.ripplenet.scorer import RippleScorer
from ripplerec.models.ripplenet.settings import TABLE_2, RippleModel, linked_note
from ripplerec.models.ripplenet.weights import side_weights, static_weights

MIXES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
DEFAULT_MIX = 0.5
AS_PUBLISHED = {"collaborative": False, "fine_tune": True, "subtract_cold": True}


class ItemPortraits(NamedTuple):
    """Section 3.1: the graph, and a Node2vec-side vector for each of its nodes."""

    graph: Graph
    vectors: Array


class NRH(RippleModel, WalkSettings):
    """A click's probability from two attentions, mixed with the history's cosine to the item.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.NRH(walks=2, max_steps=5))
    Recommender(nrh, 400 users, 241 items)
    """

    name = "nrh"
    presets = {  # noqa: RUF012
        name: TABLE_2[name] | AS_PUBLISHED | own
        for name, own in {
            "movielens-1m": {"side_weight": 1e-5, "mix": 0.4},
            "book-crossing": {"side_weight": 1e-5, "mix": 0.6},
            # The paper does not give Equation 9's n. This one was chosen on validation rows.
            "lastfm": {"side_weight": 1e-4, "mix": 0.3, "newcomer_items": 5},
        }.items()
    }

    side_weight: float = setting(1e-5, "λ2′: the weight of Node2vec-side's error.", ge=0, le=100)
    static: bool = setting(True, "Use the static portrait. Without `hybrid`, it is added to U.")
    hybrid: bool = setting(True, "Mix in a cosine: of the static portrait, or else of U.")
    mix: float | None = setting(
        None,
        "α: the cosine's share. Unset: chosen on held-out events.",
        ge=0,
        le=1,
        tune=Span(0, 1),
    )
    shift: float | None = setting(
        None, "β, taken from the cosine. Unset: chosen for held-out accuracy.", ge=-100, le=100
    )
    newcomer_items: int = setting(20, "Equation 9's n: how many hot and cold items it sums.", ge=1)
    cold_divisor: float = setting(2.0, "Equation 9's α, which divides the cold items.", ge=1e-3)
    subtract_cold: bool = setting(False, "Take the cold items from every user's static portrait.")
    collaborative: bool = setting(True, "Let walks pass between items through users who like them.")
    fine_tune: bool = setting(False, "Go on training the Node2vec-side vectors with the rest.")

    def fit(self, data: Dataset, run: Run) -> RippleScorer:
        self.require_installed()
        return self.fit_with(data, run, self.portraits(data, run))

    def portraits(self, data: Dataset, run: Run) -> ItemPortraits:
        """The first stage. Fits that share data, seed, `dimensions` and the walks can share it."""
        graph = required_graph(data, self.name)
        edges = self.weighted_edges(graph)
        if self.collaborative:
            edges = with_users(edges, ValidationRows.of(data, run.seed).train.histories.likes)
        vectors = self.embed(edges, self.dimensions, run.seed)[: graph.n_nodes]
        return ItemPortraits(graph, vectors)

    def fit_with(self, data: Dataset, run: Run, portraits: ItemPortraits) -> RippleScorer:
        """The second stage: train the network, and then mix."""
        from ripplerec.models.ripplenet.fitting import fit_weights

        graph, vectors = portraits
        run.notes.append(linked_note(graph))
        holdout, rng = ValidationRows.of(data, run.seed), np.random.default_rng(run.seed)
        config, weights = self.initialize(holdout.train, graph, rng)
        weights |= side_weights(graph, vectors, self.relation_cap, rng)
        static = in_network = None
        if self.static:
            items, degrees = vectors[: graph.n_items], holdout.train.item_degrees
            hot, cold = hot_and_cold(items, degrees, self.newcomer_items, self.cold_divisor)
            static = StaticPortraits(items, hot - cold, cold if self.subtract_cold else None)
        if self.static and not self.hybrid:
            weights |= static_weights(self.dimensions, rng)
            in_network = static
        weights = fit_weights(self, holdout, config, weights, run, in_network)
        return self.mixed(RippleScorer(config, weights, self.shortlist, static), data, run)

    def mixed(self, scorer: RippleScorer, data: Dataset, run: Run) -> RippleScorer:
        """The last stage: set α and β. It needs no training, so a sweep of α repeats only this."""
        if not self.hybrid:
            return scorer
        holdout, mix, shift = ValidationRows.of(data, run.seed), self.mix, self.shift
        if holdout.held is None:
            return replace(scorer, mix=DEFAULT_MIX if mix is None else mix, shift=shift or 0.0)
        likes = holdout.train.histories.likes.rows
        parts = scorer.predictor.parts(likes, holdout.held.users, holdout.held.items)
        if mix is None:
            mix = max(MIXES, key=lambda share: holdout.metric(hybrid_score(*parts, share, 0)))
            run.chosen["mix"] = mix
        scores = hybrid_score(*parts, mix, 0)
        if shift is None and mix > 0:
            shift = round((best_threshold(*holdout.balanced(scores)) - THRESHOLD) / mix, 4)
            run.chosen["shift"] = shift
        run.held_out = holdout.metric(scores)
        return replace(scorer, mix=mix, shift=shift or 0.0)

    def graph_weights(self) -> tuple[float, ...]:
        return self.graph_weight, self.side_weight

    def frozen_weights(self) -> tuple[str, ...]:
        side = () if self.fine_tune else ("side_entities", "side_relations")
        return *super().frozen_weights(), *side


def with_users(edges: CSRMatrix, likes: CSRMatrix) -> CSRMatrix:
    """The graph with a further node for each user, joined to the items that they like."""
    from scipy.sparse import block_array

    n_nodes = edges.rows.n_rows
    liked = likes.to_scipy(n_nodes)
    joined = block_array([[edges.to_scipy(n_nodes), liked.T], [liked, None]], format="csr")
    return CSRMatrix.from_scipy(joined.sorted_indices())
