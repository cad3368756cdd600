import numpy as np
import polars as pl

import ripplerec as rr
from ripplerec.data.simulated import simulated_log


def test_best_sellers_lead_where_the_ranker_has_no_opinion():
    shop = rr.fit(simulated_log(600, 300, 9000).drop("time"), rr.Blend(epochs=1, networks=1))
    scorer, degrees = shop.manager.snapshot.fit.scorer, shop.data.item_degrees
    for network in scorer.networks:
        network.biases[-1][:] = -60
    found = shop.recommend(0, k=5, where="item >= 100", repeats=True, columns="users")
    best = shop.items.filter(pl.col("item") >= 100)["users"].top_k(5).sort(descending=True)
    assert found["users"].to_list() == best.to_list()
    np.testing.assert_allclose(found["score"], 0.03 * best / degrees.sum(), rtol=1e-3)
