import numpy as np
import polars as pl
import pytest

import ripplerec as rr

USERS = [f"u{number}" for number in range(12)]


@pytest.fixture(scope="module", params=["blend", "ease", "probs"])
def rec(request):
    """Regulars each keep to one of four shelves. Others buy a kettle with filters."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"shelf{user % 4}-{item}")
        for user in range(200)
        for item in rng.choice(40, 22, replace=False)
    ]
    rows += [(f"guest{user}", item) for user in range(30) for item in ("kettle", "filters")]
    return rr.fit(pl.DataFrame(rows, ["user", "item"], orient="row"), request.param)


def test_the_basket_and_the_history_both_have_a_say(rec):
    lists = rec.recommend(USERS, 5, history="kettle", explain=True)
    assert lists.filter(item="filters")["user"].to_list() == USERS
    assert not lists.filter(item="filters")["reason"].str.contains("shelf").any()
    assert rec.explain("u0", "filters", history="kettle").parts["item"].drop_nulls()[0] == "kettle"
    for number, user in enumerate(USERS):
        assert lists.filter(user=user)["item"].str.starts_with(f"shelf{number % 4}").sum() == 4


def test_with_no_weight_the_basket_is_just_more_history(rec):
    own = rec.data.items.ids[rec.data.histories.likes.rows.row(rec.data.users.find("u0"))]
    joined = rec.recommend(history=[*own, "kettle"])["item", "score"]
    assert rec.recommend("u0", history="kettle", basket_weight=0)["item", "score"].equals(joined)


@pytest.mark.parametrize("options", [{}, {"k": 30}, {"novelty": 0.5}, {"exclude": "filters"}])
def test_a_score_is_the_same_in_any_list_and_in_explain(rec, options):
    options = {"history": ["kettle", "shelf1-3"], "basket_weight": 0.9, **options}
    lists = rec.recommend(USERS[:3], **options)
    assert not lists["user", "item"].is_duplicated().any()
    assert not {*lists["item"]} & {*options["history"]}
    for user, item, score in lists.filter(~pl.col("fallback"))[
        ::2, ["user", "item", "score"]
    ].rows():
        why = rec.explain(user, item, **options)
        assert why.score == pytest.approx(score, rel=1e-3)
        assert not why.additive or why.parts["contribution"].sum() == pytest.approx(score, abs=1e-4)
