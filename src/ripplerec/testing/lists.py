"""What any model's lists must be like."""

import numpy as np
import polars as pl
import pytest

from ripplerec.errors import RipplerecWarning
from ripplerec.io.reading import read
from ripplerec.recommender.fitting import fit
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.similar import Similarity
from ripplerec.testing.fixtures import USERS, Fitted, assert_same_lists, bought, shop, shop_data


def _sold() -> set[str]:
    """The products that some customer has kept. Only these can fill a list."""
    data = shop_data()
    return set(data.items.ids.filter(data.item_degrees > 0)) - {"POST"}


class ListContract(Fitted):
    def test_everyone_gets_a_full_ranked_list(self, fitted: Recommender) -> None:
        lists = fitted.recommend(k=7)
        assert lists.columns == ["user", "rank", "item", "score", "fallback", "name"]
        assert lists["rank"].to_list() == [*range(1, 8)] * len(shop().customers)
        assert not lists["user", "item"].is_duplicated().any()
        assert lists["score"].is_finite().all()
        assert (np.diff(lists["score"].to_numpy().reshape(-1, 7)) <= 0).all()

    def test_seen_items_never_come_back_however_large_k_is(self, fitted: Recommender) -> None:
        for user in USERS:
            listed = fitted.recommend(user, k=100_000)["item"].to_list()
            assert not set(listed) & set(bought(user))
            assert {*listed, *bought(user)} >= _sold()

    def test_repeats_let_seen_items_back(self, fitted: Recommender) -> None:
        listed = fitted.recommend(USERS[0], k=1000, repeats=True)["item"]
        assert set(listed) >= _sold()

    def test_a_list_does_not_depend_on_who_else_was_asked(self, fitted: Recommender) -> None:
        alone = pl.concat(fitted.recommend(user) for user in USERS)
        assert_same_lists(alone, fitted.recommend().filter(pl.col("user").is_in(USERS)))

    def test_threads_do_not_change_the_lists(self, fitted: Recommender) -> None:
        assert_same_lists(fitted.recommend(threads=1), fitted.recommend(threads=3))

    def test_the_same_seed_gives_the_same_model(self, fitted: Recommender) -> None:
        assert_same_lists(fitted.recommend(USERS), fit(shop_data(), self.model).recommend(USERS))

    def test_a_stranger_gets_a_full_list_marked_as_a_fallback(self, fitted: Recommender) -> None:
        lists = fitted.recommend(["nobody"], explain=True)
        assert lists["user"].to_list() == ["nobody"] * 10
        assert lists["fallback"].all()
        assert not lists["reason"].has_nulls()

    def test_no_users_give_no_rows(self, fitted: Recommender) -> None:
        assert fitted.recommend([], explain=True, variety=0.5).is_empty()

    def test_a_bare_history_is_scored(self, fitted: Recommender) -> None:
        coffee = ["P001", "P006", "P013", "P021", "P027"]
        with pytest.warns(RipplerecWarning, match="'P999'"):
            lists = fitted.recommend(history=[*coffee, "P999"], columns="category")
        assert not set(lists["item"]) & set(coffee)
        assert not lists["fallback"].any()
        if self.personal:  # An eighth of the catalogue is coffee.
            assert (lists["category"] == "Coffee").sum() >= 3

    def test_a_narrow_filter_still_fills_the_list(self, fitted: Recommender) -> None:
        wanted = shop().products.filter(pl.col("price") > 20, brand="Ember")["StockCode"]
        lists = fitted.recommend(USERS, k=5, where="price > 20 AND brand = 'Ember'")
        assert len(lists) == 5 * len(USERS)
        assert set(lists["item"]) <= set(wanted)
        assert_same_lists(lists, fitted.recommend(USERS, k=5, only=wanted))

    def test_exclusions_move_the_rest_up(self, fitted: Recommender) -> None:
        plain = fitted.recommend(USERS[0])["item"].to_list()
        assert fitted.recommend(USERS[0], 8, exclude=plain[:2])["item"].to_list() == plain[2:]
        sent = pl.DataFrame({"user": [USERS[0], USERS[1]], "item": plain[:2]})
        assert fitted.recommend(USERS[0], 9, exclude_pairs=sent)["item"].to_list() == plain[1:]

    def test_novelty_brings_less_popular_items(self, fitted: Recommender) -> None:
        plain, novel = (fitted.recommend(novelty=x, columns="users")["users"] for x in (0, 1))
        assert novel.sum() < plain.sum() or not self.personal

    def test_variety_spreads_a_list_over_more_categories(self, fitted: Recommender) -> None:
        def spread(variety: float) -> int:
            lists = fitted.recommend(variety=variety, columns="category")
            assert len(lists) == 10 * len(shop().customers)
            return lists.n_unique(["user", "category"])

        assert spread(0.8) > spread(0) or not self.personal

    def test_caps_hold_and_the_list_still_fills(self, fitted: Recommender) -> None:
        lists = fitted.recommend(k=8, max_per={"category": 1}, columns="category")
        assert len(lists) == lists.n_unique(["user", "category"]) == 8 * len(shop().customers)

    def test_rules_boost_pin_and_promote(self, fitted: Recommender) -> None:
        plain = fitted.recommend(USERS[0], k=20)["item"].to_list()
        boosted = fitted.recommend(USERS[0], boost={f"item = '{plain[-1]}'": 10_000})
        assert boosted["item", "rule"].row(0) == (plain[-1], "boost")
        lists = fitted.recommend(USERS[0], pin=plain[-1], promote={"brand = 'Ember'": 0.5})
        best = fitted.recommend(USERS[0], k=4, where="brand = 'Ember'", exclude=plain[-1])
        assert lists["item", "rule"].row(0) == (plain[-1], "pin")
        assert set(best["item"]) <= set(lists["item"])

    def test_explore_draws_the_last_places_within_the_filters(self, fitted: Recommender) -> None:
        plain = fitted.recommend(USERS, where="price < 20")
        lists = fitted.recommend(USERS, where="price < 20", explore=0.2, seed=0, columns="price")
        assert lists.filter(rule="explore")["rank"].to_list() == [9, 10] * len(USERS)
        assert ((lists["item"] == plain["item"]) | (lists["rank"] > 8)).all()
        assert lists.n_unique(["user", "item"]) == len(plain)
        assert (lists["price"] < 20).all()

    @pytest.mark.parametrize("by", ["users", "basket", "attributes", "model"])
    def test_similar_leaves_out_the_item_and_takes_filters(
        self, fitted: Recommender, by: Similarity
    ) -> None:
        lists = fitted.similar(k=3, by=by, where="price < 20", columns="price")
        assert len(lists) == 3 * len(shop().products)
        assert (lists["source"] != lists["item"]).all()
        assert (lists["price"] < 20).all()

    def test_audience_is_the_best_scoring_users_who_lack_the_item(
        self, fitted: Recommender
    ) -> None:
        users = [user for user in shop().customers["CustomerID"] if bought(user)]
        scores = fitted.score([(user, "P006") for user in users if "P006" not in bought(user)])
        found = fitted.audience("P006", k=5)
        assert found["score"].to_list() == pytest.approx(
            scores["score"].top_k(5).sort(descending=True).to_list(), rel=1e-4
        )
        assert set(found["user"]) <= set(scores["user"])

    def test_ten_rows_work(self) -> None:
        log = pl.DataFrame({"user": [1, 1, 1, 2, 2, 3, 3, 4, 4, 5], "item": [*"abcabbcade"]})
        items = pl.DataFrame({"item": [*"abcde"], "colour": ["red", "red", "blue", "blue", "red"]})
        lists = fit(read(log, items=items), self.model).recommend(k=10, explain=True)
        assert len(lists) == 5 * 5 - 10
        assert lists["user"].dtype == pl.Int64
