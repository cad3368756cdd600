"""Signals from what describes the items: their attributes and the knowledge graph."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.graph import Graph
from ripplerec.kernels.rows import Rows
from ripplerec.models.blend.factors import Factors, right_singular
from ripplerec.models.blend.links import ItemLinks, without_loops
from ripplerec.models.blend.signal import Signal
from ripplerec.models.neighbors import strongest_paths

TOPIC = "attributes"
NEIGHBORS = 100
COMMON = 2000  # items; a trait that more of them share only counts in the portrait
PORTRAIT_SIZE = 48


def item_traits(data: Dataset) -> Rows | None:
    """For each node of the graph that joins some items, those items: itself and its neighbours."""
    graph = Graph.of(data)
    edges, items = graph.edges.take(slice(0, data.n_items)), np.arange(data.n_items)
    traits = Rows.of(np.append(edges.indices, items), np.append(edges.owners, items), graph.n_nodes)
    traits = traits.take(np.flatnonzero((traits.lengths > 1) & (traits.lengths < data.n_items)))
    return traits if traits.n_rows else None


def content_signals(
    traits: Rows, n_items: int, ways: tuple[str, ...], rng: np.random.Generator
) -> tuple[Signal, ...]:
    """The cosine of TF-IDF vectors: exactly for close items, and at low rank for all of them.

    The second is the NRH paper's static portrait: the sum of the history's vectors.
    """
    rarity = np.log(n_items / traits.lengths).astype(np.float32)
    squares = np.bincount(traits.indices, rarity[traits.owners] ** 2, n_items)
    unit = (1 / np.sqrt(squares + 1)).astype(np.float32)
    narrow = np.flatnonzero(traits.lengths <= COMMON)
    links = strongest_paths(traits.take(narrow), unit, rarity[narrow] ** 2, unit, NEIGHBORS)
    table = traits.weighted(rarity[traits.owners] * unit[traits.indices])
    vectors, strengths = right_singular(table.to_scipy(n_items), PORTRAIT_SIZE, rng)
    vectors *= strengths
    return (
        ItemLinks(TOPIC, without_loops(links), ways[:1], share=0.1),
        Factors(TOPIC, vectors, vectors, np.array([0, PORTRAIT_SIZE]), ways),
    )
