"""Which parts a network has, and the weights that it starts from. Nothing here needs torch."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.graph import Graph
from ripplerec.kernels.csr import Array
from ripplerec.models.node2vec import relation_vectors
from ripplerec.saved import saved

SPREAD = 0.05  # of the random part of each first weight
# Adam moves every weight at about one speed, which is too fast for those that all pairs share.
# So a fusion is RippleNet's side as it is, plus this share of a learned linear map.
FUSION_PACE = 0.1

Weights = dict[str, Array]


@saved("ripple.design")
class Design(NamedTuple):
    """All that the forward pass needs besides its weights."""

    graph: Graph
    draws: Array  # 1 × (1 + hops) × triples: they decide every ripple set outside training
    history_hop: bool
    leave_out: bool


def ripple_weights(graph: Graph, dimensions: int, rng: np.random.Generator) -> Weights:
    """RippleNet's entity vectors and relation matrices. The last matrix is that of hop 0."""
    matrices = _noise(rng, graph.n_relations + 1, dimensions, dimensions)
    return {
        "entities": _noise(rng, graph.n_nodes, dimensions),
        "relations": matrices + np.eye(dimensions, dtype=np.float32),
    }


def popularity_weights(degrees: Array) -> Weights:
    """Each item's log-odds against a uniform negative, and a line through them to learn."""
    odds = (degrees + 0.5) / (degrees.mean() + 0.5)
    return {"popularity": np.log(odds), "popularity_line": np.array([1, 0], np.float32)}


def side_weights(graph: Graph, vectors: Array, cap: float, rng: np.random.Generator) -> Weights:
    """Node2vec-side's vectors, and the fusions that mix them into RippleNet's."""
    dimensions = vectors.shape[1] // 2
    # Longer than RippleNet's first vectors, they would drown those out.
    length = np.linalg.norm(vectors[: graph.n_items], axis=1).mean()
    entities = vectors * (SPREAD * dimensions**0.5 / length)
    relations = np.pad(relation_vectors(graph, entities, cap), ((0, 1), (0, 0)))
    weights = {"side_entities": entities, "side_relations": relations}
    for fusion in ("response", "item"):
        mixed_in = _noise(rng, dimensions, 2 * dimensions) / FUSION_PACE
        weights[f"{fusion}_fusion"] = np.pad(mixed_in, ((0, 0), (dimensions, 0)))
        weights[f"{fusion}_offset"] = np.zeros(dimensions, np.float32)
    return weights


def static_weights(dimensions: int, rng: np.random.Generator) -> Weights:
    """The map that takes a static portrait into the space of the dynamic one."""
    return {"static_fusion": _noise(rng, dimensions, 2 * dimensions)}


def _noise(rng: np.random.Generator, *shape: int) -> Array:
    return SPREAD * rng.standard_normal(shape, np.float32)
