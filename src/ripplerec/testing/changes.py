"""How any model must take saving, updates, retirement and forgetting."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from ripplerec.recommender.loading import load
from ripplerec.recommender.recommender import Recommender
from ripplerec.testing.fixtures import USERS, Fitted, assert_same_lists, bought, shop

CUPS = {"StockCode": "N1", "name": "Acorn espresso cups", "category": "Coffee", "brand": "Acorn"}


class ChangeContract(Fitted):
    def test_a_loaded_model_gives_the_same_lists(self, fitted: Recommender, folder: Path) -> None:
        loaded = load(folder)
        assert loaded.model == self.model
        assert_same_lists(*(r.recommend(explain=True, variety=0.3) for r in (loaded, fitted)))

    def test_a_pickled_model_gives_the_same_lists(self, live: Recommender, folder: Path) -> None:
        live.update([{"user": USERS[0], "item": "P001"}])
        for original in (live, load(folder)):
            lists = original.recommend(USERS, explain=True, variety=0.3)
            copy = pickle.loads(pickle.dumps(original))
            assert_same_lists(copy.recommend(USERS, explain=True, variety=0.3), lists)
            assert copy.update([{"user": "new", "item": "P002"}], fresh=True).events == 1

    def test_an_event_changes_the_next_list_and_is_kept(
        self, live: Recommender, folder: Path
    ) -> None:
        first = live.recommend(USERS[0])["item"][0]
        assert live.update([{"user": USERS[0], "item": first}]).events == 1
        assert first not in live.recommend(USERS[0], k=1000)["item"]
        assert_same_lists(live.recommend(USERS), load(folder).recommend(USERS))

    def test_a_new_user_is_scored_like_a_bare_history(self, live: Recommender) -> None:
        history = bought(USERS[0])
        live.update([{"user": "new", "item": item} for item in history], fresh=True)  # in order
        assert_same_lists(
            *(
                table.drop("user")
                for table in (live.recommend("new"), live.recommend(history=history))
            )
        )

    def test_the_same_update_twice_changes_nothing(self, live: Recommender) -> None:
        later = (
            shop()
            .sales.tail(60)
            .with_columns(
                pl.col("InvoiceDate") + pl.duration(days=30),
                InvoiceNo=pl.format("N{}", "InvoiceNo"),
            )
        )
        added, lists = live.update(later).events, live.recommend(repeats=True)
        is_kept = (pl.col("Quantity") > 0) | pl.col("CustomerID").is_not_null()
        assert added == len(later.filter(is_kept))
        assert live.update(later).events == 0
        assert live.info()["since_fit"]["events"] == added
        assert_same_lists(lists, live.recommend(repeats=True))

    def test_a_dislike_removes_the_item_even_from_repeats(self, live: Recommender) -> None:
        item = bought(USERS[0])[0]
        live.update([{"user": USERS[0], "item": item, "label": 0}])
        assert item not in live.recommend(USERS[0], k=1000, repeats=True)["item"]

    def test_an_item_known_only_from_events_breaks_nothing(self, live: Recommender) -> None:
        live.update([{"user": user, "item": "bare"} for user in (USERS[0], "new")])
        lists = live.recommend([*USERS[:2], "new"], k=1000, explain=True, variety=0.2)
        assert lists.filter(item="bare")["user"].to_list() == [USERS[1]]
        assert len(live.similar("bare", k=3)) == 3

    def test_a_new_item_is_scored_listed_and_found_by_attributes(self, live: Recommender) -> None:
        live.update(items=[CUPS])
        tastes = {"coffee": ["P001", "P006", "P011", "P021"], "pets": ["P215", "P220", "P225"]}
        coffee, pets = (live.explain(None, "N1", history=items) for items in tastes.values())
        assert coffee.score > pets.score or not self.personal
        listed = live.recommend(history=tastes["coffee"], k=1000).filter(item="N1")
        assert listed["fallback"].to_list() == ([False] if live.scorer.personal else [])
        assert "Coffee" in live.similar("N1", k=3, columns="category")["category"]
        assert "N1" in live.similar("P001", by="attributes")["item"]

    def test_a_retired_item_leaves_every_list(self, live: Recommender) -> None:
        item = live.recommend("nobody")["item"][0]
        live.retire(item)
        assert item not in live.recommend([*USERS, "nobody"], k=1000, repeats=True)["item"]
        assert item not in live.similar(k=20)["item"]
        live.restore(item)
        assert live.recommend("nobody")["item"][0] == item

    def test_a_forgotten_user_is_a_stranger(self, live: Recommender, folder: Path) -> None:
        assert live.forget(USERS[0]) == 1
        for recommender in (live, load(folder)):
            assert USERS[0] not in recommender.recommend(k=1)["user"]
            assert recommender.recommend(USERS[0])["fallback"].all()
            assert not recommender.recommend(USERS[1])["fallback"].any()

    def test_refit_learns_from_what_has_arrived(self, live: Recommender, folder: Path) -> None:
        live.update([{"user": "new", "item": item} for item in ("P001", "N2")], items=[CUPS])
        live.forget(USERS[0])
        events = live.info()["events"]
        live.refit()
        info = load(folder).info()
        assert (info["events"], info["since_fit"]) == (
            events,
            {"events": 0, "users": 0, "items": 0},
        )
        assert not live.recommend("new", k=3)["fallback"].any()

    def test_reading_during_updates_is_safe(self, live: Recommender) -> None:
        def read(_: int) -> pl.DataFrame:
            return live.recommend([*USERS, "new"], k=5, explain=True)

        with ThreadPoolExecutor(3) as pool:
            reads = [pool.submit(read, turn) for turn in range(12)]
            for turn in range(6):
                live.update(
                    [{"user": "new", "item": item} for item in (f"P00{turn + 1}", f"X{turn}")]
                )
            assert all(len(done.result()) == 5 * (len(USERS) + 1) for done in reads)
