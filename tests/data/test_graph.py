import polars as pl

import ripplerec as rr
from ripplerec.data.graph import Graph

LOG = pl.DataFrame({"user": ["a", "a", "b", "b"], "item": ["alien", "runner", "up", "heat"]})
KG = pl.DataFrame(
    [("alien", "director", "Scott"), ("runner", "director", "Scott"), ("up", "remake", "up")],
    ["head", "relation", "tail"],
    orient="row",
)
ITEMS = pl.DataFrame({"item": ["alien", "runner", "up"], "genres": ["SF|Horror", "SF|Noir", None]})


def edges_of(data):
    graph = Graph.of(data)
    names = [*data.items.ids, *graph.entity_names]
    edges = zip(graph.edges.owners, graph.relations, graph.edges.indices, strict=True)
    return {(names[h], "~" * (r % 2) + graph.relation_names[r // 2], names[t]) for h, r, t in edges}


def both_ways(*triples):
    return {*triples, *((t, "~" + r, h) for h, r, t in triples)}


DIRECTED = both_ways(("alien", "director", "Scott"), ("runner", "director", "Scott"))
GENRES = both_ways(("alien", "genres", "SF"), ("runner", "genres", "SF"))


def test_triples_get_inverses_and_lose_loops():
    data = rr.read(LOG, kg=KG)
    assert edges_of(data) == DIRECTED
    assert Graph.of(data).n_linked == 2


def test_a_table_gives_the_values_that_items_share():
    assert edges_of(rr.read(LOG, items=ITEMS)) == GENRES


def test_both_sources_combine():
    assert edges_of(rr.read(LOG, items=ITEMS, kg=KG)) == DIRECTED | GENRES


def test_an_entity_that_items_share_stays_a_node():
    kg = pl.DataFrame({"head": ["e1"], "relation": ["by"], "tail": ["Scott"]})
    links = pl.DataFrame({"item": ["alien", "runner"], "entity": ["e1", "e1"]})
    assert edges_of(rr.read(LOG, kg=kg, links=links)) == both_ways(
        ("e1", "by", "Scott"), ("alien", "same as", "e1"), ("runner", "same as", "e1")
    )


def test_numbers_fall_into_bands_and_words_that_all_hold_are_left_out():
    ids = [f"p{n}" for n in range(100)]
    about = [f"the very {'red' if n < 3 else f'w{n}'} thing" for n in range(100)]
    items = pl.DataFrame({"item": ids, "price": range(100), "description": about})
    data = rr.read(pl.DataFrame({"user": "a", "item": ids}), items=items)
    assert {tail for head, _, tail in edges_of(data) if head == "p1"} == {"0 to 9", "red"}
    assert len(Graph.of(data).entity_names) == 11


def test_without_facts_there_are_items_and_no_edges():
    graph = Graph.of(rr.read(LOG))
    assert (graph.n_nodes, graph.n_linked, graph.n_relations) == (4, 0, 0)
