import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.recommender import by_attributes

N_ITEMS = 600


@pytest.fixture(scope="module")
def shop():
    """Two huge categories and three colours, with small brands."""
    rng, ids = np.random.default_rng(0), np.arange(N_ITEMS)
    sizes = {"category": 2, "colour": 3, "brand": 60}
    values = {name: rng.integers(size, size=N_ITEMS).astype(str) for name, size in sizes.items()}
    items = pl.DataFrame({"item": ids, **values})
    log = pl.DataFrame({"user": rng.integers(50, size=900), "item": rng.integers(300, size=900)})
    return rr.fit(rr.read(log, items=items, features="all"), "popular")


@pytest.mark.parametrize("where", [None, "users = 0", "item >= 590"])
def test_a_large_batch_has_exact_scores_and_nearly_the_best_items(shop, monkeypatch, where):
    exact = shop.similar(k=5, by="attributes", where=where)
    every = shop.similar(k=N_ITEMS, by="attributes", where=where)
    monkeypatch.setattr(by_attributes, "EXACT_WORK", 0)
    monkeypatch.setattr(by_attributes, "WINDOW", 10)
    found = shop.similar(k=5, by="attributes", where=where)
    assert not found.equals(exact) or where
    assert found["fallback"].equals(exact["fallback"])
    both = found.join(every, ["source", "item"])
    assert len(both) == len(found)
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-6)
    assert found["score"].sum() > 0.98 * exact["score"].sum()
