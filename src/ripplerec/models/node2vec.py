"""Node2vec-side: vectors for a graph's entities and relations (Section 2.1 of the NRH paper)."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.graph import Graph
from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.dense import sum_rows
from ripplerec.kernels.histories import group_by_owner
from ripplerec.kernels.skipgram import noise_table, skip_gram
from ripplerec.kernels.threads import each
from ripplerec.kernels.walks import random_walks
from ripplerec.memory import require_memory
from ripplerec.models.model import Settings, Span, setting
from ripplerec.progress import track

INITIAL_RATE = 0.025
WALKS_PER_BLOCK = 2**16
# Walks use rejection sampling, which slows down as p and q move away from 1.
BIAS: dict[str, Any] = {"ge": 1 / 16, "le": 16}


class WalkSettings(Settings):
    """How Node2vec-side walks. NRH has these settings too."""

    walks: int = setting(10, "Walks from each node, in each space.", ge=1, le=1000)
    walk_length: int = setting(20, "Nodes in a walk.", ge=2, le=1000)
    window: int = setting(5, "Steps within which nodes are context.", ge=1, le=50, tune=Span(2, 10))
    depth_p: float = setting(2.0, "Return parameter p of the depth-first walks.", **BIAS)
    depth_q: float = setting(0.5, "In-out parameter q of the depth-first walks.", **BIAS)
    breadth_p: float = setting(1.0, "p of the breadth-first walks.", **BIAS)
    breadth_q: float = setting(2.0, "q of the breadth-first walks.", **BIAS)
    relation_weights: dict[str, Annotated[float, Field(ge=1e-3, le=1e3)]] = setting(
        {}, "The weight of each named relation's edges in a walk. Any other weighs 1."
    )
    relation_cap: float = setting(
        0.5, "Equation 1's α: the share of all triples that caps a relation's count.", gt=0, le=1
    )

    def weighted_edges(self, graph: Graph) -> CSRMatrix:
        """The weighted directed graph. Nodes that several relations join have an edge for each."""
        names = graph.relation_names
        for name in self.relation_weights.keys() - set(names):
            raise InputError(f"The graph has no relation {name!r}. {suggestion(name, names)}")
        weights = np.array([self.relation_weights.get(name, 1.0) for name in names], np.float32)
        return graph.edges.weighted(weights[graph.relations // 2])

    def embed(self, edges: CSRMatrix, dimensions: int, seed: int) -> Array:
        """Equation 3: each node's depth-first and breadth-first vectors, end to end."""
        needed = edges.rows.n_rows * (24 * dimensions + 16 * self.walks)
        require_memory(needed, "Node2vec-side", "Lower `dimensions` or `walks`.")
        biases = (self.depth_p, self.depth_q), (self.breadth_p, self.breadth_q)
        rngs, lock = np.random.default_rng(seed).spawn(2), threading.Lock()
        n_walks = 2 * self.walks * int(np.count_nonzero(edges.rows.lengths))
        with track("Walking the graph", n_walks) as advance:

            def walked(count: int) -> None:
                with lock:
                    advance(count)

            spaces = each(
                lambda n: self._space(edges, dimensions, *biases[n], rngs[n], walked), (0, 1)
            )
        return np.hstack(spaces)

    def _space(
        self, edges: CSRMatrix, dimensions: int, p: float, q: float,
        rng: np.random.Generator, walked: Callable[[int], None],
    ) -> Array:  # fmt: skip
        """One node2vec space. A node without edges stays at the origin."""
        connected = np.flatnonzero(edges.rows.lengths).astype(np.int32)
        vectors, contexts = np.zeros((2, edges.rows.n_rows, dimensions), np.float32)
        vectors[connected] = rng.uniform(-1, 1, (len(connected), dimensions)) / dimensions
        starts = np.concatenate([rng.permutation(connected) for _ in range(self.walks)])
        blocks = np.array_split(starts, -(-len(starts) // WALKS_PER_BLOCK))
        rates = np.linspace(INITIAL_RATE, 0, len(blocks) + 1)
        for block, first, last in zip(blocks, rates, rates[1:], strict=False):
            walk_seed, draw_seed = rng.integers(2**63, size=2, dtype=np.uint64)
            walks = random_walks(edges, block, self.walk_length, p, q, walk_seed)
            noise = noise_table(walks)
            skip_gram(walks, self.window, noise, first, last, draw_seed, vectors, contexts)
            walked(len(block))
        # Adding the context vectors makes neighbours similar, not only nodes that share neighbours.
        vectors += contexts
        # Centre them: skip-gram's vectors share a mean, which would make every cosine high.
        vectors[connected] -= vectors[connected].mean(axis=0)
        return vectors


class Node2vecSide(WalkSettings):
    """Entity and relation vectors from depth-first and breadth-first walks on the item graph.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.Node2vecSide(walks=2).fit(data).relations["relation"].to_list()
    ['name', 'category', 'brand']
    """

    name = "node2vec-side"

    dimensions: int = setting(32, "Length of a vector in each of the two spaces.", ge=2, le=1024)

    def fit(self, data: Dataset, seed: int = 0) -> "GraphVectors":
        graph = required_graph(data, self.name)
        nodes = self.embed(self.weighted_edges(graph), self.dimensions, seed)
        relations = relation_vectors(graph, nodes, self.relation_cap)
        return GraphVectors(graph, data.items.ids, nodes, relations)


def required_graph(data: Dataset, model: str) -> Graph:
    graph = Graph.of(data)
    if graph.n_linked:
        return graph
    if item_kinds(data).keys() - Features.of_items(data).encoders.keys():
        raise InputError(
            f"{model} needs facts about the items, and those in the items table do not predict "
            "what users choose. --feature all learns from them all the same."
        )
    raise InputError(
        f"{model} needs facts about the items: a knowledge graph (--kg), or an items table "
        "(--items) with values that items share."
    )


def relation_vectors(graph: Graph, nodes: Array, cap: float) -> Array:
    """Equation 1: Σ (f(t) − f(h)) over a relation's triples, divided by min(their count, Z)."""
    indptr, order = group_by_owner(graph.relations, graph.n_relations)
    tails = sum_rows(CSRPattern(indptr, graph.edges.indices[order]).weighted(), nodes)
    heads = tails[np.arange(graph.n_relations) ^ 1]  # They are the inverse relation's tails.
    counts = np.minimum(np.diff(indptr), cap * len(graph.relations) / 2)
    return ((tails - heads) / np.maximum(counts, 1)[:, None]).astype(np.float32)


def triple_score(heads: Array, relations: Array, tails: Array) -> Array:
    """Equations 2, 4 and 5: cos(h + r, t) in each of the two spaces, and their mean."""
    moved, tails = (v.reshape(len(v), 2, v.shape[1] // 2) for v in (heads + relations, tails))
    lengths = np.linalg.norm(moved, axis=2) * np.linalg.norm(tails, axis=2)
    return ((moved * tails).sum(axis=2) / np.maximum(lengths, 1e-12)).mean(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class GraphVectors:
    """What `Node2vecSide.fit` returns."""

    graph: Graph
    item_ids: pl.Series
    node_vectors: Array  # a row for each node of the graph
    relation_vectors: Array  # a row for each direction of each relation

    @property
    def entities(self) -> pl.DataFrame:
        """Columns `entity`, `is_item` and `vector`. An item goes by its id."""
        names = pl.concat([self.item_ids.cast(pl.String), self.graph.entity_names])
        is_item = np.arange(len(names)) < self.graph.n_items
        return pl.DataFrame({"entity": names, "is_item": is_item, "vector": self.node_vectors})

    @property
    def relations(self) -> pl.DataFrame:
        """Columns `relation` and `vector`. The inverse relation's vector is the negative."""
        forward = self.relation_vectors[::2]
        return pl.DataFrame({"relation": self.graph.relation_names, "vector": forward})

    def score(self, heads: Array, relations: Array, tails: Array) -> Array:
        """How plausible each triple is, from -1 to 1, by row numbers in the two tables."""
        nodes, forward = self.node_vectors, self.relation_vectors[::2]
        return triple_score(nodes[heads], forward[relations], nodes[tails])
