"""The public attribute or graph fact that ties two items, for reasons and paths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.graph import Facts, Graph, column_facts, linked_facts
from ripplerec.data.public_attributes import public_noun
from ripplerec.kernels.csr import Array
from ripplerec.kernels.lists import connecting_edges
from ripplerec.state.snapshot import Snapshot

SHARES = "Shares"  # as in "Shares a genre with", where an item has several values
COMMON_SHARE = 1 / 3  # A value that more of the items hold is no reason for any of them.


class Ties(NamedTuple):
    """For each pair of items, the rarest public fact that ties them, or None."""

    relations: list[str | None]  # its name in the data
    values: list[str | None]  # None also where one item links to the other
    leads: list[str | None]  # the words before the source's name in a reason: "Same brand as"


def shared_attributes(snapshot: Snapshot, sources: Array, targets: Array) -> Ties:
    graph, words = _public_graph(snapshot)
    ends = (np.where(x < graph.n_items, x, -1).astype(np.int32) for x in (sources, targets))
    edges = connecting_edges(*graph.edges, *ends)
    relations, values = np.full((2, len(edges)), -1)
    linked = edges >= 0
    relations[linked] = graph.relations[edges[linked]] // 2
    values[linked] = graph.edges.indices[edges[linked]] - graph.n_items
    pairs = zip(words, (relations, values, relations), strict=True)
    return Ties(*([names[code] for code in codes.tolist()] for names, codes in pairs))


def _public_graph(snapshot: Snapshot) -> tuple[Graph, Ties]:
    """Items on one side and their public facts on the other, with the words for their codes."""
    content, data = snapshot.content, snapshot.data

    def build() -> tuple[Graph, Ties]:
        learned = [*content.features.encoders] if content else []
        found = [*_column_facts(data, learned), *_graph_facts(data)]
        graph = Graph.of_facts(
            data.n_items, [_without_common_values(facts, data) for facts, _ in found]
        )
        words = graph.relation_names, graph.entity_names.to_list(), [lead for _, lead in found]
        return graph, Ties(*([*names, None] for names in words))  # The code -1 is none.

    return snapshot.fit.cache.derived("public graph", content, build)


def _column_facts(data: Dataset, learned: list[str]) -> Iterator[tuple[Facts, str]]:
    if data.item_attributes is None:
        return
    for name, kind in item_kinds(data).items():
        if name in learned and (noun := public_noun(name, data.options)):
            yield column_facts(data.item_attributes[name], kind), _lead(noun, kind)


def _lead(noun: str, kind: str) -> str:
    if kind.startswith("multi"):
        return f"{SHARES} {'an' if noun[0] in 'aeiou' else 'a'} {noun} with"
    return f"Same {noun} as" if kind == "category" else f"Similar {noun} to"


def _graph_facts(data: Dataset) -> Iterator[tuple[Facts, str]]:
    """Each relation gets its own entities, so that a director is never matched with an actor."""
    if data.triples is None:
        return
    n_items, whole = data.n_items, linked_facts(data.triples, data.n_items)
    for number, name in enumerate(whole.relation_names):
        if not (noun := public_noun(name, data.options)):
            continue
        head, tail = (nodes[whole.relation == number] for nodes in (whole.head, whole.tail))
        item, other = np.minimum(head, tail), np.maximum(head, tail)
        direct, indirect = other < n_items, (item < n_items) & (other >= n_items)
        used, entities = np.unique(other[indirect], return_inverse=True)
        names = whole.entity_names.gather(used - n_items)
        holders = item[indirect]
        kind = "multi" if len(holders) > 1.5 * len(np.unique(holders)) else "category"
        yield _facts(name, holders, n_items + entities, names), _lead(noun, kind)
        # A link between two items is a nameless entity that only those two have.
        ends, links = np.append(item[direct], other[direct]), np.arange(direct.sum())
        yield _facts(name, ends, n_items + np.tile(links, 2), names.clear(len(links))), "Related to"


def _facts(relation: str, items: Array, entities: Array, names: pl.Series) -> Facts:
    return Facts(items, np.zeros_like(items), entities, names, [relation])


def _without_common_values(facts: Facts, data: Dataset) -> Facts:
    rare = np.bincount(facts.tail)[facts.tail] <= max(COMMON_SHARE * data.n_items, 2)
    return _facts(facts.relation_names[0], facts.head[rare], facts.tail[rare], facts.entity_names)
