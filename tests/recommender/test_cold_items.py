from datetime import date

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.models.cold_start import content

FILMS = pl.DataFrame({"user": [1, 1, 2, 2, 3, 4], "item": [*"abab", "a", "c"]})
FACTS = [(film, "language", "English") for film in "abc"]
FACTS += [(film, "directed by", "Ridley Scott") for film in "ab"]


def test_cold_scores_are_kernel_ridge_regression_on_attributes():
    shop = simulated_shop(100)
    cold = ["P003", "P100", "P222"]
    data = rr.read(shop.sales.filter(~pl.col("StockCode").is_in(cold)), items=shop.products)
    rec = rr.fit(data, "probs")
    fitted = rec.manager.snapshot.content
    vectors = fitted.vectors.to_scipy(fitted.width).toarray()
    kernel = vectors @ vectors.T
    for item in cold:
        index = data.items.find(item)
        near = np.flatnonzero((data.item_degrees > 0) & (kernel[index] > 0))
        weights = np.linalg.solve(
            kernel[np.ix_(near, near)] + content.RIDGE * np.eye(len(near)), kernel[near, index]
        )
        found = fitted.cold.weights.to_scipy(data.n_items)[:, [index]].toarray()[near, 0]
        assert found / fitted.calibration.unchosen == pytest.approx(weights, abs=5e-3)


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


SHOP = simulated_shop(200)
COLD = SHOP.products["StockCode"][3::8].to_list()  # an eighth of the catalogue
IS_COLD = pl.col("StockCode").is_in(COLD)
SALES = SHOP.sales.filter(~IS_COLD)


def cold_share(rec, **whom):
    return rec.recommend(**whom)["item"].is_in(COLD).mean()


@pytest.mark.parametrize("model", ["blend", "probs", "ease"])
def test_new_arrivals_win_about_their_share_of_places_and_the_unchosen_far_less(model):
    new, unchosen = (
        rr.fit(rr.read(SALES, items=SHOP.products, unsold=unsold), model)
        for unsold in ("new", "auto")
    )
    assert 1 / 16 < cold_share(new) < 1 / 4
    assert np.mean([cold_share(new, history=item) for item in SALES["StockCode"][:60]]) < 1 / 4
    assert cold_share(unchosen) < 1 / 40
    assert (
        new.recommend(only=COLD, k=1)["score"].sum()
        > unchosen.recommend(only=COLD, k=1)["score"].sum()
        > 0
    )


def test_an_item_that_comes_by_update_is_new_through_a_refit_until_a_month_has_passed():
    rec = rr.fit(rr.read(SALES, items=SHOP.products.filter(~IS_COLD)), "probs")
    rec.update(items=SHOP.products.filter(IS_COLD))
    for _ in range(3):
        assert cold_share(rec) > 1 / 16
        rec.refit()
    rec.update([{"CustomerID": "C001", "StockCode": "P001", "InvoiceDate": "2026-02-05"}])
    rec.refit()
    assert cold_share(rec) < 1 / 40


def test_restocking_does_not_make_an_unchosen_item_new():
    rec = rr.fit(rr.read(SALES, items=SHOP.products), "probs")
    rec.update(items=SHOP.products.filter(IS_COLD))
    assert cold_share(rec) < 1 / 40


def test_an_item_that_is_new_in_tonights_file_is_a_new_arrival(tmp_path):
    rr.fit(rr.read(SALES, items=SHOP.products.filter(~IS_COLD)), "probs", onto=tmp_path / "m")
    for _ in range(2):
        rr.fit(rr.read(SALES, items=SHOP.products), "probs", onto=tmp_path / "m")
        assert cold_share(rr.load(tmp_path / "m")) > 1 / 16


@pytest.mark.parametrize(("column", "is_new"), [("date_added", True), ("updated_at", False)])
def test_a_date_of_arrival_tells_a_first_fit_what_is_new(column, is_new):
    dates = pl.when(IS_COLD).then(date(2025, 12, 28)).otherwise(date(2024, 1, 1))
    rec = rr.fit(rr.read(SALES, items=SHOP.products.with_columns(dates.alias(column))), "probs")
    assert (cold_share(rec) > 1 / 16) == is_new


@pytest.mark.parametrize("model", ["popular", "probs", "blend"])
def test_no_fallback_is_unsold_unless_the_caller_names_it(model):
    rec = rr.fit(rr.read(SALES, items=SHOP.products, unsold="new"), model)
    lists = rec.recommend(["C001", "stranger"], k=1000, columns="users")
    assert (lists.filter(pl.col("fallback") | (model == "popular"))["users"] > 0).all()
    named = rec.recommend("stranger", only=[COLD[0], "P001"])
    assert named["item"].to_list() == ["P001", COLD[0]]


@pytest.mark.parametrize("model", ["popular", "probs", "blend"])
def test_an_item_of_which_nothing_is_known_has_no_audience(model):
    rec = rr.fit(rr.read(SALES, items=SHOP.products), model)
    rec.update(items=[{"StockCode": "N1", "name": "Zzz"}])
    for _ in range(2):
        with pytest.warns(rr.RipplerecWarning, match="knows nothing of the item 'N1'"):
            assert rec.audience("N1").is_empty()
        rec.refit()


def test_an_audience_stops_where_the_evidence_does():
    assert rr.fit(FILMS, "probs").audience("b")["user"].to_list() == [3]
