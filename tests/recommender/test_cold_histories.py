"""Visitors who have chosen only cold items, and what a cold item's paths say."""

import numpy as np
import pytest

import ripplerec as rr
from ripplerec.models.cold_start import content

KINDS = ["sofa", "lamp", "mug", "rug"]


def small_shop():
    """Each kind has its own buyers, but all who buy sofas buy the first lamp too."""
    items = [{"item": f"{kind}{n}", "category": kind} for kind in KINDS for n in range(6)]
    log = [
        {"user": f"{kind} {user}", "item": f"{kind}{(user + n) % 5}"}
        for kind in KINDS
        for user in range(10)
        for n in range(3)
    ]
    log += [{"user": f"sofa {user}", "item": "lamp0"} for user in range(10)]
    shop = rr.fit(rr.read(log, items=items), "hybrids")
    shop.update(items=[{"item": "new mug", "category": "mug"}])
    shop.update([{"user": "other", "item": "bare"}])
    return shop


@pytest.fixture(scope="module")
def shop():
    return small_shop()


@pytest.mark.parametrize("history", [["mug5"], ["new mug"], ["bare", "new mug"]])
def test_a_cold_item_alone_leads_to_its_kind(shop, history):
    found = shop.recommend(history=history, k=5, explain=True)
    assert sorted(found["item"]) == [f"mug{n}" for n in range(5)]
    assert not found["fallback"].any() and found["reason"].str.contains(history[-1]).all()
    why = shop.explain(None, found["item"][0], history=history)
    assert why.score == pytest.approx(found["score"][0])


def test_a_batch_gives_each_history_its_own_list(shop):
    histories = {"a": ["rug1"], "b": ["new mug"], "c": ["new mug", "rug1"], "d": ["sofa5"]}
    lists = shop.recommend(histories=histories, k=3, exclude="mug0")
    for user, history in histories.items():
        alone = shop.recommend(history=history, k=3, exclude="mug0")
        assert lists.filter(user=user).drop("user").equals(alone.drop("user"))
    assert lists.filter(user="c")["item"].str.starts_with("rug").all()


def test_a_path_does_not_call_an_item_alike_that_is_only_chosen_with_alike_ones(monkeypatch):
    monkeypatch.setattr(content, "FEWEST_TRIED", 0)
    monkeypatch.setattr(content, "held_out_ndcgs", lambda *_: np.array([0, 1]))  # the local kernel
    why = small_shop().explain(None, "sofa5", history=["lamp0", "sofa0"])
    assert {path[:2] for path in why.paths} == {
        ("sofa0", "category"),
        ("lamp0", "is chosen with items like"),
    }
