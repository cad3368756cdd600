import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.kernels.dense import gram, product
from ripplerec.kernels.inverse import BLOCK, invert
from ripplerec.kernels.threads import each, using_threads


def blas_counts():
    """FAISS's own BLAS has a count for each thread, so it says nothing about the process."""
    pools = [pool for pool in threadpool_info() if "faiss" not in pool["filepath"]]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def four_blas_threads():
    """Set from a thread that ends, since threadpoolctl obeys only one thread at a time."""
    import scipy.linalg  # noqa: F401  Its BLAS must be limited too.

    with ThreadPoolExecutor(1) as pool:
        limits = pool.submit(threadpool_limits, 4, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limits.restore_original_limits).result()


@pytest.mark.parametrize("leaving", [*permutations([1, 2, 3])])
def test_overlapping_limits_leave_blas_as_it_was(four_blas_threads, leaving):
    running = {count: (ThreadPoolExecutor(1), using_threads(count)) for count in (2, 1, 3)}
    for thread, block in running.values():
        thread.submit(block.__enter__).result()
    for count in leaving:
        assert blas_counts() == {min(running)}
        thread, block = running.pop(count)
        thread.submit(block.__exit__, None, None, None).result()
    assert blas_counts() == {4}
    with threadpool_limits(3, "blas"):  # The caller's own limits still work.
        assert blas_counts() == {3}


def test_every_task_has_one_blas_thread(four_blas_threads):
    with using_threads(2):
        assert each(lambda _: blas_counts(), range(1)) == [{1}]
        assert each(lambda _: blas_counts(), range(3)) == [{1}] * 3


@pytest.mark.parametrize("count", [1, 2, 5])
def test_tasks_within_tasks_keep_their_order_and_raise_their_errors(count):
    def row(number):
        return each(lambda column: 12 // (number - column), range(-4, 0))

    with using_threads(count):
        assert each(row, range(6)) == [[12 // (n - c) for c in range(-4, 0)] for n in range(6)]
        with pytest.raises(ZeroDivisionError):
            each(row, range(-2, 6))


def test_an_idle_thread_helps_with_another_tasks_tasks():
    both = threading.Barrier(2, timeout=60)
    with using_threads(2):
        arrivals, _ = each(lambda n: each(lambda _: both.wait(), range(n)), [2, 0])
    assert sorted(arrivals) == [0, 1]


def test_tall_products_match_numpys():
    rng = np.random.default_rng(0)
    tall, small = rng.random((9000, 7), np.float32), rng.random((7, 3), np.float32)
    np.testing.assert_allclose(product(tall, small), tall @ small, rtol=1e-5)
    np.testing.assert_allclose(gram(tall), tall.T.astype(float) @ tall, rtol=1e-5)


@pytest.mark.parametrize("size", [1, 5, BLOCK, BLOCK + 1, 2 * BLOCK + 30])
def test_the_inverse_matches_numpys(size, monkeypatch):
    monkeypatch.setattr("ripplerec.kernels.inverse.TILE", 100)
    table = np.random.default_rng(size).standard_normal((2 * size, size))
    matrix = (table.T @ table + np.eye(size)).astype(np.float32)
    wanted = np.linalg.inv(matrix.astype(float))
    invert(matrix)
    np.testing.assert_allclose(matrix, wanted, atol=1e-5 * wanted.max())


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        invert(np.array([[1, 2], [2, 1]], np.float32))


@pytest.mark.parametrize("model", ["blend", "ease", "hybrids"])
def test_a_fit_is_the_same_at_any_thread_count(four_blas_threads, model):
    shop = simulated_shop(200)
    data = rr.read(shop.sales, items=shop.products, users=shop.customers)
    one, three = (rr.fit(data, model, threads=n).recommend(threads=n) for n in (1, 3))
    assert one.equals(three)
