"""Which parts a network has, and the weights that it starts from. Nothing here needs torch."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.graph import Graph
from ripplerec.kernels.rows import Array
from ripplerec.saved import saved

SPREAD = 0.05  # of the random part of each first weight

Weights = dict[str, Array]


@saved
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


def side_weights(
    entities: Array, relations: Array, dimensions: int, rng: np.random.Generator
) -> Weights:
    """Node2vec-side's vectors, and two fusions that start by passing RippleNet's side through."""
    weights = {"side_entities": entities, "side_relations": np.pad(relations, ((0, 1), (0, 0)))}
    for fusion in ("response", "item"):
        mixed_in = _noise(rng, dimensions, entities.shape[1])
        weights[f"{fusion}_fusion"] = np.hstack([np.eye(dimensions, dtype=np.float32), mixed_in])
        weights[f"{fusion}_offset"] = np.zeros(dimensions, np.float32)
    return weights


def static_weights(width: int, dimensions: int, rng: np.random.Generator) -> Weights:
    """The map that takes a static portrait into the space of the dynamic one."""
    return {"static_fusion": _noise(rng, dimensions, width)}


def _noise(rng: np.random.Generator, *shape: int) -> Array:
    return SPREAD * rng.standard_normal(shape, np.float32)
