import numpy as np
import polars as pl

import ripplerec as rr
from ripplerec.data.simulated import simulated_log

LOG = simulated_log(600, 300, 9000).drop("time")


def test_popularity_and_spreading_decide_where_the_ranker_has_no_opinion():
    shop = rr.fit(LOG, rr.Blend(epochs=1, networks=1))
    scorer, degrees = shop.manager.snapshot.fit.scorer, shop.data.item_degrees
    for network in scorer.networks:
        network.biases[-1][:] = -60

    found = shop.recommend("stranger", k=5, where="item >= 100", columns="users")
    best = shop.items.filter(pl.col("item") >= 100)["users"].top_k(5).sort(descending=True)
    assert found["users"].to_list() == best.to_list()
    np.testing.assert_allclose(found["score"], 0.03 * best / degrees.sum(), rtol=1e-3)

    # An item's topic is its number modulo 6.
    for topic in range(6):
        found = shop.recommend(history=range(topic, 60, 6), k=5, where="item >= 100")
        assert (found["item"] % 6 == topic).sum() >= 3
