"""The settings that RippleNet and NRH share."""

from typing import Any

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.graph import Graph
from ripplerec.memory import require_memory
from ripplerec.models.model import Model, Span, setting
from ripplerec.models.ripplenet.weights import (
    NetworkConfig,
    Weights,
    popularity_weights,
    ripple_weights,
)

AS_PUBLISHED = {
    "history_hop": False,
    "popularity": False,
    "leave_out": False,
    "redraw": False,
    "item_update": True,
    "full_loss": True,
}
TABLE_2: dict[str, dict[str, Any]] = {
    name: AS_PUBLISHED | {"dimensions": d, "hops": hops, "l2": 1e-7, "learning_rate": rate}
    for name, d, hops, rate in [
        ("movielens-1m", 32, 2, 0.02),
        ("book-crossing", 16, 3, 0.025),
        ("lastfm", 32, 2, 0.01),
    ]
}


class RippleModel(Model):
    side_data = ("items", "graph")
    needs_torch = True

    dimensions: int = setting(32, "d: the length of a vector.", ge=2, le=512, tune=(16, 32, 64))
    hops: int = setting(2, "H: how far a ripple spreads.", ge=1, le=8, tune=(1, 2, 3))
    ripple_size: int = setting(32, "Triples in each hop.", ge=1, le=1024, tune=(16, 32, 64))
    learning_rate: float = setting(
        0.02, "Adam's step size.", gt=0, le=10, tune=Span(0.003, 0.05, log=True)
    )
    l2: float = setting(
        3e-6, "λ1: the weight of the squared norms.", ge=0, le=1, tune=Span(1e-7, 3e-4, log=True)
    )
    graph_weight: float = setting(0.01, "λ2: the weight of the graph's error.", ge=0, le=100)
    negatives: int = setting(3, "Sampled for each like, in a log without labels.", ge=1, le=64)
    batch_size: int | None = setting(
        None, "Candidates in a step. Unset: 256 to 8,192, by the log's size.", ge=1, le=2**20
    )
    epochs: int = setting(30, "The most passes over the training rows.", ge=1, le=10_000)
    max_steps: int = setting(2000, "The most steps, however large the log.", ge=1, le=10**7)
    patience: int = setting(
        3, "Checks (two an epoch) without a gain before training stops.", ge=1, le=10_000
    )
    shortlist: int = setting(
        300, "Items a list is ranked from, picked by equal attention to all triples.", ge=1
    )
    history_hop: bool = setting(True, "Attend to the history's own items too, as hop 0.")
    popularity: bool = setting(True, "Add a learned multiple of log popularity to each logit.")
    leave_out: bool = setting(True, "Hide from a candidate the ripples that start at itself.")
    redraw: bool = setting(True, "Draw new ripple sets for every step of training.")
    item_update: bool = setting(False, "Attend with the last hop's response, not with the item.")
    full_loss: bool = setting(False, "Sum the loss's graph terms and norms in full, not by batch.")

    def graph_weights(self) -> tuple[float, ...]:
        """The weight of each space's graph term in the loss."""
        return (self.graph_weight,)

    def frozen_weights(self) -> tuple[str, ...]:
        """The weights that training leaves as they are."""
        return ("popularity",)

    def initialize(
        self, data: Dataset, graph: Graph, rng: np.random.Generator
    ) -> tuple[NetworkConfig, Weights]:
        """RippleNet's configuration and initial weights."""
        d = self.dimensions
        needed = 24 * d * (graph.n_nodes + d * graph.n_relations)
        require_memory(needed, self.name, "Lower `dimensions`.")
        draws = rng.random((1, 1 + self.hops, self.ripple_size), np.float32)
        weights = ripple_weights(graph, d, rng)
        if self.popularity:
            weights |= popularity_weights(data.item_degrees)
        return NetworkConfig(
            graph, draws, self.history_hop, self.leave_out, self.item_update
        ), weights


def linked_note(graph: Graph) -> str:
    return (
        f"The graph links {graph.n_linked:,} of {graph.n_items:,} items, "
        f"with {len(graph.relations) // 2:,} triples."
    )
