import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripplerec.kernels import nearest
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.nearest import VectorIndex
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter


def clustered(n, width, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(n // 30 + 1, width))
    rows = centres[rng.integers(len(centres), size=n)] + 0.6 * rng.normal(size=(n, width))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def recall(found, cosines):
    best = np.argsort(-cosines)[:, : found.shape[1]]
    return (found[:, :, None] == best[:, None]).any(axis=2).mean()


@given(st.integers(1, 60), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_exact_search_is_the_dense_formula(n_items, n, share, seed):
    rng, vectors = np.random.default_rng(seed), np.abs(clustered(n_items, 7, seed))
    vectors[rng.random(n_items) < 0.1] = 0
    boost = (rng.uniform(0.2, 2, n_items) * (rng.random(n_items) < share)).astype(np.float32)
    barred = rng.random((n_items, n_items)) < 0.2
    item_filter = ItemFilter(boost, CSRPattern.of(*np.nonzero(barred), n_items))
    found = VectorIndex(vectors).top(vectors, n, item_filter)
    scores = np.pad(vectors @ vectors.T * boost * ~barred, ((0, 0), (0, n)))
    np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :n], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(scores, found.items, 1), found.scores, atol=1e-5)
    assert ((found.items < 0) == (found.scores == 0)).all()


@pytest.fixture
def approximate(monkeypatch):
    monkeypatch.setattr(nearest, "EXACT_PAIRS", 0)
    monkeypatch.setattr(nearest, "EXACT_ITEMS", 500)


def test_a_large_search_finds_nearly_all_and_the_same_at_any_thread_count(approximate, capfd):
    vectors, found = clustered(2100, 21), []
    for threads in (1, 3):
        with using_threads(threads):
            found.append(VectorIndex(vectors).neighbors(10))
    np.testing.assert_array_equal(*found)
    cosines = vectors @ vectors.T - 9 * np.eye(len(vectors))
    assert recall(found[0].items, cosines) > 0.95
    exact = np.take_along_axis(cosines, found[0].items, 1)
    np.testing.assert_allclose(found[0].scores, exact, atol=1e-5)
    assert not any(capfd.readouterr())


def test_a_filter_acts_before_the_cut_of_a_large_search(approximate):
    vectors = clustered(2100, 21)
    index = VectorIndex(vectors)
    for step in (3, 4, 100):
        boost = np.float32(np.arange(2100) % step == 0)
        found = index.top(vectors[:200], 10, ItemFilter(boost, CSRPattern.empty(200))).items
        assert (found >= 0).all() and (found % step == 0).all()
        assert recall(found, vectors[:200] @ vectors.T + 9 * boost) > 0.95
