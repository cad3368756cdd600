"""The ranking kernels against dense NumPy, on small integers so that ties are common."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from ripplerec.kernels.csr import CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_at, product_terms, product_top
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter, dense_top, listed_top

seeds = st.integers(0, 10**6)


def random_limits(rng, shape):
    barred = rng.random(shape) < 0.2
    boost = rng.choice([0, 0.5, 1, 1], shape[1]).astype(np.float32)
    return ItemFilter(boost, CSRPattern.of(*np.nonzero(barred), shape[0])), ~barred & (boost > 0)


def random_matrix(rng, shape, density):
    dense = (rng.integers(1, 4, shape) * (rng.random(shape) < density)).astype(np.float32)
    return dense, CSRMatrix.from_scipy(csr_array(dense))


def assert_best(ranking, scores, allowed):
    for items, values, row, ok in zip(*ranking, scores, allowed, strict=True):
        best = sorted(np.flatnonzero(ok), key=lambda item: (-row[item], item))[: len(items)]
        assert items.tolist() == best + [-1] * (len(items) - len(best))
        assert values[: len(best)].tolist() == row[best].tolist()


@given(seeds, st.integers(1, 900), st.integers(1, 700))
def test_dense_and_listed_top_sort_by_score_then_index(seed, width, n):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-20, 20, (3, width)).astype(np.float32)
    item_filter, allowed = random_limits(rng, scores.shape)
    boosted = np.where(
        scores >= 0, scores * item_filter.boost, scores / np.maximum(item_filter.boost, 0.5)
    )
    assert_best(dense_top(scores.copy(), n, item_filter), boosted, allowed)
    listed = CSRPattern.of(*np.nonzero(allowed), 3).weighted(scores[allowed])
    assert_best(listed_top(listed, n, item_filter.boost), boosted, allowed)


@given(seeds, st.integers(1, 300), st.sampled_from([0.01, 0.1, 0.6]), st.booleans())
def test_the_best_are_found_among_scores_of_any_size_and_sign(seed, n, density, ordered):
    rng, ones = np.random.default_rng(seed), np.ones(5, np.float32)
    sizes = rng.choice([-1, 1, 1], (5, 900)) * 10 ** rng.uniform(-30, 30, (5, 900))
    scores = (sizes * (rng.random(sizes.shape) < density)).astype(np.float32)
    item_filter, allowed = random_limits(rng, scores.shape)
    left, right = (CSRMatrix.from_scipy(csr_array(dense)) for dense in (np.diag(ones), scores))
    found = product_top(left, right, n, item_filter, ordered=ordered)
    if not ordered:
        found = listed_top(found.to_sparse(), n)
    assert_best(found, scores * item_filter.boost, allowed & (scores > 0))


@given(seeds, st.integers(1, 60), st.sampled_from([0.01, 0.1, 0.6]))
def test_products_equal_the_dense_product(seed, n, density):
    rng = np.random.default_rng(seed)
    (a, left), (b, right) = random_matrix(rng, (6, 40), 0.2), random_matrix(rng, (40, 500), density)
    item_filter, allowed = random_limits(rng, (6, 500))
    assert_best(
        product_top(left, right, n, item_filter), a @ b * item_filter.boost, allowed & (a @ b > 0)
    )

    rows, columns = np.nonzero(rng.random((6, 500)) < 0.02)
    pairs = CSRPattern.of(rows, columns, 6)
    assert product_at(left, right, pairs, 500).tolist() == (a @ b)[rows, columns].tolist()
    terms = a[rows] * b.T[columns]
    assert_best(product_terms(left, right, pairs, 3, 500), terms, terms > 0)


def test_results_are_identical_at_any_thread_count():
    rng = np.random.default_rng(0)
    left = CSRMatrix.from_scipy(csr_array(rng.random((1500, 80)) * (rng.random((1500, 80)) < 0.1)))
    right = CSRMatrix.from_scipy(csr_array(rng.random((80, 90))))
    rankings = []
    for count in (1, 2, 5):
        with using_threads(count):
            rankings.append(
                product_top(left, right, 9, ItemFilter.excluding(CSRPattern.empty(1500), 90))
            )
    assert all(np.array_equal(ranking, rankings[0]) for ranking in rankings)


@pytest.mark.parametrize("n", [127, 128, 129, 256, 700, 3000])
def test_a_long_list_is_in_order(n):
    scores = np.random.default_rng(n).integers(-50, 50, (1, 2500)).astype(np.float32)
    everything = ItemFilter.excluding(CSRPattern.empty(1), 2500)
    wanted = np.argsort(-scores[0], kind="stable")[:n]
    assert np.array_equal(dense_top(scores, n, everything).items[0, :2500], wanted)
