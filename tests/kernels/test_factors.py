import numpy as np
import pytest

from ripplerec.kernels import factors
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(factors, "BLOCK_ROWS", 40)
    monkeypatch.setattr(factors, "TILE_CELLS", 40 * 70)


@pytest.mark.parametrize("n", [1, 7, 600])
@pytest.mark.parametrize("boosts", [[1], [0, 0.25, 1, 2]])
def test_top_equals_a_dense_sort_with_ties_broken_by_index(n, boosts):
    rng = np.random.default_rng(n)
    users = rng.integers(-2, 3, (90, 9)).astype(np.float32)
    items = (rng.integers(-2, 3, (500, 9)) * rng.integers(0, 5, (500, 1))).astype(np.float32)
    barred, boost = rng.random((90, 500)) < 0.2, rng.choice(boosts, 500).astype(np.float32)
    with using_threads(2):
        found = Factors(items).top(
            users, n, ItemFilter(boost, CSRPattern.of(*np.nonzero(barred), 90))
        )
    for row, user in enumerate(users):
        allowed = np.flatnonzero(~barred[row] & (boost > 0))
        products = items[allowed] @ user
        scores = np.where(products >= 0, products * boost[allowed], products / boost[allowed])
        best = np.argsort(-scores, kind="stable")[:n]
        assert found.items[row].tolist() == allowed[best].tolist() + [-1] * (n - len(best))
        np.testing.assert_array_equal(found.scores[row, : len(best)], scores[best])


def test_scores_are_the_same_bits_alone_in_a_batch_and_as_pairs():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(2, 300, 64)).astype(np.float32)
    item_filter, table = ItemFilter.excluding(CSRPattern.empty(300), 300), Factors(items)
    batch, alone = (
        table.top(users, 10, item_filter),
        table.top(users[:1], 10, item_filter.take(slice(0, 1))),
    )
    np.testing.assert_array_equal(batch.scores[:1], alone.scores)
    pairs = CSRPattern.from_padded(batch.items)
    np.testing.assert_array_equal(batch.scores.ravel(), table.at(users, pairs))


def test_a_row_of_zeros_has_no_opinion():
    table, item_filter = (
        Factors(np.eye(3, dtype=np.float32)),
        ItemFilter.excluding(CSRPattern.empty(1), 3),
    )
    assert table.top(np.zeros((1, 3), np.float32), 2, item_filter).items.tolist() == [[-1, -1]]
