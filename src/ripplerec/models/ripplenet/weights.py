"""A network's configuration and initial weights. Nothing here needs torch."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.graph import Graph
from ripplerec.kernels.csr import Array
from ripplerec.models.node2vec import relation_vectors
from ripplerec.saved import saved

INIT_STD = 0.05
# The fusions of Equations 16 and 18 are residual: RippleNet's vector plus a scaled linear map.
# Every pair shares that map, so without the scale Adam's steps on it are too large.
FUSION_SCALE = 0.1

Weights = dict[str, Array]


@saved("ripple.design")
class NetworkConfig(NamedTuple):
    """All that the forward pass needs besides its weights."""

    graph: Graph
    draws: Array  # 1 × (1 + hops) × triples: the random numbers behind the fixed ripple sets
    history_hop: bool
    leave_out: bool
    item_update: bool = False


def ripple_weights(graph: Graph, dimensions: int, rng: np.random.Generator) -> Weights:
    """RippleNet's entity vectors and relation matrices. The last matrix is that of hop 0."""
    matrices = _noise(rng, graph.n_relations + 1, dimensions, dimensions)
    return {
        "entities": _noise(rng, graph.n_nodes, dimensions),
        "relations": matrices + np.eye(dimensions, dtype=np.float32),
    }


def popularity_weights(degrees: Array) -> Weights:
    """Each item's log-odds against a uniform negative, and a learned slope and intercept."""
    odds = (degrees + 0.5) / (degrees.mean() + 0.5)
    return {"popularity": np.log(odds), "popularity_line": np.array([1, 0], np.float32)}


def side_weights(graph: Graph, vectors: Array, cap: float, rng: np.random.Generator) -> Weights:
    """Node2vec-side's vectors, and the fusions that mix them into RippleNet's."""
    dimensions = vectors.shape[1] // 2
    # Rescaled to the length of RippleNet's initial vectors, so that neither space dominates.
    length = np.linalg.norm(vectors[: graph.n_items], axis=1).mean()
    entities = vectors * (INIT_STD * dimensions**0.5 / length)
    relations = np.pad(relation_vectors(graph, entities, cap), ((0, 1), (0, 0)))
    weights = {"side_entities": entities, "side_relations": relations}
    for fusion in ("response", "item"):
        mixed_in = _noise(rng, dimensions, 2 * dimensions) / FUSION_SCALE
        weights[f"{fusion}_fusion"] = np.pad(mixed_in, ((0, 0), (dimensions, 0)))
        weights[f"{fusion}_offset"] = np.zeros(dimensions, np.float32)
    return weights


def static_weights(dimensions: int, rng: np.random.Generator) -> Weights:
    """The map that takes a static portrait into the space of the dynamic one."""
    return {"static_fusion": _noise(rng, dimensions, 2 * dimensions)}


def _noise(rng: np.random.Generator, *shape: int) -> Array:
    return INIT_STD * rng.standard_normal(shape, np.float32)
