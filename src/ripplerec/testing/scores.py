"""What any model's scores and reasons must be like."""

import numpy as np
import polars as pl
import pytest

from ripplerec.recommender.recommender import Recommender
from ripplerec.testing.fixtures import USERS, Fitted, bought, shop


class ScoreContract(Fitted):
    def test_scores_agree_with_the_lists(self, fitted: Recommender) -> None:
        lists = fitted.recommend(USERS).filter(~pl.col("fallback"))
        scores = fitted.score(lists["user", "item"])
        assert scores["score"].to_numpy() == pytest.approx(lists["score"].to_numpy(), 1e-3, 1e-6)

    def test_a_score_does_not_depend_on_the_other_pairs(self, fitted: Recommender) -> None:
        pairs = [(user, item) for item in ("P200", "P003", "P077", "P003") for user in USERS[::-1]]
        together = fitted.score(pairs)
        alone = [fitted.score([pair])["score"].item() for pair in pairs]
        assert together["user", "item"].rows() == pairs
        assert together["score"].to_list() == pytest.approx(alone, 1e-3, 1e-6)

    def test_unknown_ids_get_a_finite_fallback_score(self, fitted: Recommender) -> None:
        scores = fitted.score([("nobody", "P001"), (USERS[0], "nothing"), (USERS[0], "P001")])
        assert scores["score"].is_finite().all()
        assert scores["fallback"].to_list() == [True, True, False]

    def test_every_row_has_a_reason_that_names_no_user(self, fitted: Recommender) -> None:
        reasons = fitted.recommend(k=3, explain=True, repeats=True)["reason"]
        assert (reasons.fill_null("").str.len_chars() > 0).all()
        assert not reasons.str.contains_any(shop().customers["CustomerID"].to_list()).any()

    def test_a_repeat_says_how_often_and_how_long_ago(self, fitted: Recommender) -> None:
        sales = shop().sales.filter(pl.col("Quantity") > 0)
        pairs = sales.drop_nulls().group_by("CustomerID", "StockCode")
        often = pairs.agg(pl.len(), pl.max("InvoiceDate")).sort("len", "InvoiceDate", "StockCode")
        user, item, count, last = often.row(-1)
        days = (sales["InvoiceDate"].max() - last).days
        assert fitted.explain(user, item).reason == f"Bought {count} times, last {days} days ago"

    def test_reasons_come_from_the_history_and_explain_the_score(self, fitted: Recommender) -> None:
        for user, item, score in fitted.recommend(USERS, k=2)["user", "item", "score"].rows():
            why = fitted.explain(user, item)
            assert why.score == pytest.approx(score, 1e-3, 1e-6)
            assert set(why.parts["item"].drop_nulls()) <= set(bought(user))
            if why.additive:
                assert why.parts["contribution"].sum() == pytest.approx(score, 1e-3, 1e-5)

    def test_the_named_item_matters_more_than_a_random_one(self, fitted: Recommender) -> None:
        if not self.personal:
            pytest.skip("the model ignores the history")
        rng, named, random = np.random.default_rng(0), list[float](), list[float]()
        for history in map(bought, shop().customers["CustomerID"][:25]):
            if len(history) < 4:
                continue
            item = fitted.recommend(history=history, k=1)["item"].item()
            sources = fitted.explain(None, item, history=history).parts["item"].drop_nulls()
            for scores, gone in ((named, sources[0]), (random, rng.choice(history))):
                rest = [other for other in history if other != gone]
                scores.append(fitted.explain(None, item, history=rest).score)
        assert np.mean(named) < np.mean(random)
