import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.recommender import content


class GraphProbS(rr.ProbS):
    side_data = ("graph",)


FILMS = pl.DataFrame({"user": [1, 1, 2, 2, 3, 4], "item": [*"abab", "a", "c"]})
NAMES = pl.DataFrame({"item": [*"abc"], "title": ["Alien", "Blade Runner", "Casablanca"]})
FACTS = [(film, "language", "English") for film in "abc"]
FACTS += [(film, "directed by", "Ridley Scott") for film in "ab"]


def test_a_reason_follows_the_rarest_path_of_the_graph():
    kg = pl.DataFrame(FACTS, ["head", "relation", "tail"], orient="row")
    rec = rr.fit(rr.read(FILMS, items=NAMES, kg=kg), GraphProbS())
    reason = rec.recommend(3, k=1, explain=True)["reason"].item()
    assert reason == "because of Alien; Alien → directed by → Ridley Scott → Blade Runner"
    why = rec.explain(3, "b")
    assert why.reason == reason
    assert why.paths == [("Alien", "directed by", "Ridley Scott", "directed by", "Blade Runner")]


def test_a_retired_item_is_never_given_as_a_reason():
    shop = simulated_shop(100)
    rec = rr.fit(rr.read(shop.sales), "probs")
    assert rec.recommend(explain=True)["reason"].str.contains("Postage").any()
    rec.retire("POST")
    assert not rec.recommend(explain=True)["reason"].str.contains("Postage").any()


def test_cold_scores_are_kernel_ridge_regression_on_attributes():
    shop = simulated_shop(100)
    cold = ["P003", "P100", "P222"]
    data = rr.read(shop.sales.filter(~pl.col("StockCode").is_in(cold)), items=shop.products)
    rec = rr.fit(data, "probs")
    fitted = rec.keeper.snapshot.content
    vectors = fitted.vectors.to_scipy(fitted.width).toarray()
    kernel, likes = vectors @ vectors.T, data.histories.likes.to_scipy(data.n_items).toarray()
    for item in cold:
        index = data.items.find(item)
        near = np.flatnonzero((data.item_degrees > 0) & (kernel[index] > 0))
        weights = np.linalg.solve(
            kernel[np.ix_(near, near)] + content.RIDGE * np.eye(len(near)), kernel[near, index]
        )
        found = rec.score([(user, item) for user in data.users.ids])["score"] / fitted.scale
        assert found.to_numpy() == pytest.approx(likes[:, near] @ weights, abs=5e-3)


def test_a_cold_item_finds_its_brand_though_its_category_is_only_sampled(monkeypatch):
    monkeypatch.setattr(content, "MAX_SUPPORT", 4)
    items = pl.DataFrame({"item": range(1001), "category": ["tea"] * 1000 + ["pots"]})
    items = items.with_columns(brand=pl.format("b{}", pl.col("item") // 4))
    log = pl.DataFrame({"user": range(1, 1001), "item": range(1, 1001)})
    rec = rr.fit(rr.read(log, items=items), "probs")
    scores = rec.score([(user, 0) for user in range(1, 1001)])["score"].to_numpy()
    assert sorted(np.argsort(-scores)[:3] + 1) == [1, 2, 3]
    assert np.count_nonzero(scores) == 4


def test_an_item_known_only_from_the_graph_is_recommended():
    kg = pl.DataFrame(
        [*FACTS, ("d", "directed by", "Ridley Scott")], ["head", "relation", "tail"], orient="row"
    )
    links = pl.DataFrame({"item": [*"abcd"], "entity": [*"abcd"]})
    rec = rr.fit(rr.read(FILMS, kg=kg, links=links), "probs")
    assert rec.recommend(1, k=1)["item", "fallback"].rows() == [("d", False)]
    assert rec.similar("d", k=2)["item"].to_list() == ["a", "b"]
