import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.kernels.csr import CSRMatrix
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.walks import random_walks

WEIGHTS = np.array(
    [[0, 2, 1, 0, 0], [1, 0, 3, 1, 2], [1, 1, 0, 0, 1], [0, 1, 0, 0, 0], [4, 1, 1, 0, 0]], float
)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (4, 0.25), (0.5, 3), (3, 2)])
def test_walks_follow_the_transition_rule(p, q):
    starts = np.arange(20_000, dtype=np.int32) % 5
    walks = random_walks(CSRMatrix.from_scipy(csr_array(WEIGHTS)), starts, 20, p, q, seed=1)
    counts = np.zeros((5, 5, 5))
    np.add.at(counts, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    for before, here in np.argwhere(WEIGHTS):
        bias = np.where(WEIGHTS[before] > 0, 1, 1 / q)
        bias[before] = 1 / p
        expected, seen = WEIGHTS[here] * bias, counts[before, here]
        assert seen / seen.sum() == pytest.approx(expected / expected.sum(), abs=0.02)
    first_steps = np.bincount(walks[starts == 1, 1], minlength=5) / 4000
    assert first_steps == pytest.approx(WEIGHTS[1] / 7, abs=0.02)


def test_a_dead_end_is_padded_with_no_node():
    line = CSRMatrix.from_scipy(csr_array(np.eye(3, k=1)))
    walks = random_walks(line, np.array([0, 2], np.int32), 4, 1, 1, seed=0)
    assert walks.tolist() == [[0, 1, 2, -1], [2, -1, -1, -1]]


@pytest.fixture(scope="module")
def data():
    """120 items in 6 families, each with makers of its own, and one item with no facts."""
    ids = [f"p{n:03}" for n in range(120)]
    table = {"item": ids, "family": [f"f{n % 6}" for n in range(120)]}
    table["maker"] = [f"m{n % 24}" if n < 72 else None for n in range(120)]
    return rr.read(pl.DataFrame({"user": "a", "item": [*ids, "zzz"]}), items=pl.DataFrame(table))


@pytest.fixture(scope="module")
def vectors(data):
    return rr.Node2vecSide(dimensions=8, relation_cap=0.5).fit(data)


def test_both_spaces_find_the_families(vectors):
    same = np.equal.outer(np.arange(120) % 6, np.arange(120) % 6)
    for space in np.hsplit(vectors.node_vectors[:120], 2):
        assert roc_auc_score(same.ravel(), (space @ space.T).ravel()) > 0.95
    assert not vectors.node_vectors[120].any()


def test_relation_vectors_have_the_capped_count(vectors):
    graph, nodes = vectors.graph, vectors.node_vectors
    for relation, divisor in [(0, 96), (2, 72)]:  # 120 and 72 triples, and Z is half of all 192
        edges = graph.relations == relation
        moves = nodes[graph.edges.indices[edges]] - nodes[graph.edges.owners[edges]]
        assert vectors.relation_vectors[relation] == pytest.approx(moves.sum(0) / divisor, abs=1e-5)
        assert np.array_equal(
            vectors.relation_vectors[relation + 1], -vectors.relation_vectors[relation]
        )


def test_the_tables_and_the_mean_cosine(vectors):
    entities, relations = vectors.entities, vectors.relations
    assert entities.row(0)[:2] == ("p000", True)
    assert relations["relation"].to_list() == ["family", "maker"]
    own, other = (entities["entity"].index_of(name) for name in ("f0", "f1"))
    moved = (entities["vector"][0] + relations["vector"][0]).to_numpy().reshape(2, 8)
    tail = entities["vector"][own].to_numpy().reshape(2, 8)
    cosines = [
        a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in zip(moved, tail, strict=True)
    ]
    true, false = vectors.score(np.array([0, 0]), np.array([0, 0]), np.array([own, other]))
    assert true == pytest.approx(np.mean(cosines), abs=1e-5)
    assert true > false


def test_the_seed_decides_at_any_thread_count(data):
    def embedded(threads, seed):
        with using_threads(threads):
            return rr.Node2vecSide(dimensions=4, walks=2).fit(data, seed).node_vectors

    assert np.array_equal(embedded(1, 0), embedded(3, 0))
    assert not np.array_equal(embedded(1, 0), embedded(1, 1))


def test_attributes_that_predict_nothing_are_named_as_the_cause():
    log, items = simulated_log(500, 300, 10_000, seed=7), np.arange(300)
    table = pl.DataFrame({"item": items, "brand": [f"b{item % 29}" for item in items]})
    model = rr.Node2vecSide(walks=1, dimensions=2)
    with pytest.raises(rr.InputError, match=r"do not predict what users choose\. --feature all"):
        model.fit(rr.read(log, items=table))
    assert model.fit(rr.read(log, items=table, features="all")).graph.n_linked == 300
    with pytest.raises(rr.InputError, match="a knowledge graph"):
        model.fit(rr.read(log))


def test_relation_weights_weigh_both_directions(vectors):
    graph = vectors.graph
    edges = rr.Node2vecSide(relation_weights={"maker": 3}).weighted_edges(graph)
    assert np.array_equal(edges.values, np.where(graph.relations >= 2, 3, 1))
    with pytest.raises(rr.InputError, match="Did you mean 'maker'"):
        rr.Node2vecSide(relation_weights={"makers": 3}).weighted_edges(graph)
