"""One graph over the items and all that describes them, from triples and the items table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.attributes import description_kinds, item_descriptions, tokens
from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.triples import Triples
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.saved import saved

SAME_AS = "same as"
# A word is too common to be a fact if more items hold it than both of these limits.
COMMON_SHARE, COMMON_COUNT = 0.05, 20


class Facts(NamedTuple):
    """Triples from one source. Its own entities are numbered after the items."""

    head: Array
    relation: Array
    tail: Array
    entity_names: pl.Series
    relation_names: list[str]


@saved("graph")
@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes 0 to `n_items - 1` are the items, and the other entities follow.

    Every triple is stored in both directions: relation r leads from head to tail as 2r, and
    back as 2r + 1. No edge leads from a node to itself, and a node may have no edges.
    """

    n_items: int
    # Each node's neighbours, ascending; one stands twice if two relations lead to it.
    edges: CSRPattern
    relations: Array  # int32, for each edge
    entity_names: pl.Series  # of node `n_items` and onward
    relation_names: tuple[str, ...]  # of each pair of directions

    @staticmethod
    def of(data: Dataset) -> "Graph":
        """Algorithm 1 of the NRH paper, step 1. With no source of facts, there are no edges."""
        sources = []
        if data.triples is not None:
            sources.append(linked_facts(data.triples, data.n_items))
        table, kinds = item_descriptions(data), description_kinds(data)
        for name in Features.of_items(data).encoders:
            sources.append(column_facts(table[name], kinds[name]))
        return Graph.of_facts(data.n_items, sources)

    @staticmethod
    def of_facts(n_items: int, sources: list[Facts]) -> "Graph":
        entity_names = pl.Series("entity", [], pl.String)
        relation_names: list[str] = []
        edges = [np.empty((3, 0), np.int32)]
        for facts in sources:
            head, tail = (
                np.where(nodes < n_items, nodes, nodes + len(entity_names))
                for nodes in (facts.head, facts.tail)
            )
            forward = 2 * (facts.relation + len(relation_names))
            edges += [np.stack([head, tail, forward]), np.stack([tail, head, forward + 1])]
            entity_names = pl.concat([entity_names, facts.entity_names.cast(pl.String)])
            relation_names += facts.relation_names
        head, tail, relation = np.hstack(edges).astype(np.int32)
        table = pl.DataFrame({"head": head, "tail": tail, "relation": relation})
        table = table.filter(pl.col("head") != pl.col("tail")).unique().sort(table.columns)
        head, tail, relation = (column.to_numpy(writable=True) for column in table)
        indptr = offsets(np.bincount(head, minlength=n_items + len(entity_names)))
        return Graph(
            n_items, CSRPattern(indptr, tail), relation, entity_names, tuple(relation_names)
        )

    @property
    def n_nodes(self) -> int:
        return self.edges.n_rows

    @property
    def n_relations(self) -> int:
        """Counting each direction."""
        return 2 * len(self.relation_names)

    @property
    def n_linked(self) -> int:
        """How many items have an edge."""
        return int(np.count_nonzero(self.edges.lengths[: self.n_items]))


def linked_facts(triples: Triples, n_items: int) -> Facts:
    """An entity that is linked to one item becomes that item's node.

    One that several items share stays a node, one edge away from each. Copying its triples to
    every one of them would be quadratic.
    """
    links = CSRPattern.of(triples.linked_entity, triples.linked_item, len(triples.entities))
    is_item = links.lengths == 1
    nodes = (n_items + np.cumsum(~is_item) - 1).astype(np.int32)
    nodes[is_item] = links.indices[links.indptr[:-1][is_item]]
    shared = links.keep(~is_item[links.owners])
    names = triples.relations.ids.cast(pl.String).to_list()
    return Facts(
        np.concatenate([nodes[triples.head], shared.indices]),
        np.concatenate([triples.relation, np.full(len(shared.indices), len(names), np.int32)]),
        np.concatenate([nodes[triples.tail], nodes[shared.owners]]),
        triples.entities.ids.filter(~is_item),
        [*names, SAME_AS] if len(shared.indices) else names,
    )


def column_facts(column: pl.Series, kind: str) -> Facts:
    """A column of the items table is a relation, and each value that items share is an entity."""
    n_items = len(column)
    most = max(COMMON_SHARE * n_items, COMMON_COUNT) if kind == "text" else n_items
    held = tokens(column, kind).filter(pl.len().over("value").is_between(2, most))
    values = Vocabulary.of(held["value"])
    tails = n_items + values.index(held["value"])
    return Facts(held["row"].to_numpy(), np.zeros_like(tails), tails, values.ids, [column.name])
