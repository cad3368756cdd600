"""Signals from what describes the items: their attributes, the graph and their embeddings."""

import numpy as np

from ripplerec.data.attributes import item_descriptions
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.graph import Graph, linked_facts
from ripplerec.kernels.csr import CSRMatrix, CSRPattern
from ripplerec.models.blend.embeddings import embedding_signals
from ripplerec.models.blend.factors import ProfileSimilarity, quantised, right_singular
from ripplerec.models.blend.item_knn import ItemKNN
from ripplerec.models.blend.signal import Signal
from ripplerec.models.neighbors import strongest_paths

TOPIC = "attributes"
NEIGHBORS = 100
COMMON = 2000  # items; a trait that more of them share only counts at low rank
PORTRAIT_SIZE = 48


def content_signals(
    data: Dataset, ways: tuple[str, ...], rng: np.random.Generator
) -> tuple[Signal, ...]:
    return *_trait_signals(data, ways, rng), *embedding_signals(data, ways)


def _trait_signals(
    data: Dataset, ways: tuple[str, ...], rng: np.random.Generator
) -> tuple[Signal, ...]:
    """The cosine of TF-IDF vectors: exactly for close items, and at low rank for all of them.

    The second is the NRH paper's static portrait: the sum of the history's vectors.
    """
    n_items, traits = data.n_items, _traits(data)
    if not traits.n_rows:
        return ()
    rarity = np.log(n_items / traits.lengths).astype(np.float32)
    squares = np.bincount(traits.indices, rarity[traits.owners] ** 2, n_items)
    unit = (1 / np.sqrt(squares + 1)).astype(np.float32)
    narrow = np.flatnonzero(traits.lengths <= COMMON)
    links = strongest_paths(traits.take(narrow), unit, rarity[narrow] ** 2, unit, NEIGHBORS)
    table = traits.weighted(rarity[traits.owners] * unit[traits.indices])
    vectors, strengths = right_singular(table, n_items, PORTRAIT_SIZE, rng)
    vectors, scales = quantised(vectors * strengths)
    return (
        ItemKNN(TOPIC, links, ways[:2], share=0.1),
        ProfileSimilarity(
            TOPIC, vectors, scales, np.array([0, PORTRAIT_SIZE]), ways, scales=scales
        ),
    )


def _traits(data: Dataset) -> CSRPattern:
    """The items of each value of an attribute, and of each node of the graph."""
    parts, features = [CSRPattern.empty(0).weighted()], Features.of_items(data)
    if features.width:
        parts.append(features.encode(item_descriptions(data)).transposed(features.width))
    if data.triples is not None:
        graph = Graph.of_facts(data.n_items, [linked_facts(data.triples, data.n_items)])
        edges, items = graph.edges.take(slice(0, data.n_items)), np.arange(data.n_items)
        # An item is a trait of itself too, so that an edge between two items makes them alike.
        nodes, holders = np.append(edges.indices, items), np.append(edges.owners, items)
        parts.append(CSRPattern.of(nodes, holders, graph.n_nodes).weighted())
    traits = CSRMatrix.stack(parts).rows
    return traits.take(np.flatnonzero((traits.lengths > 1) & (traits.lengths < data.n_items)))
