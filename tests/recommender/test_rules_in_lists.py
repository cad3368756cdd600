"""Boosts, pins and promotions."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.simulated import simulated_shop

SALES, PRODUCTS, _ = simulated_shop(150)
ITEMS = PRODUCTS["StockCode"].to_list()
BRANDS = sorted({*PRODUCTS["brand"]} - {"Shop"})
USERS = ["C001", "C002", "C003", "nobody"]
EMBER = "brand = 'Ember'"


def fitted():
    return rr.fit(rr.read(SALES, items=PRODUCTS), rr.HybridS(mix=0.5), retire="POST")


@pytest.fixture(scope="module")
def shop():
    return fitted()


def items(table):
    return table["item"].to_list()


def test_boosts_multiply_the_scores_before_the_cut(shop):
    everything = shop.recommend("C001", k=1000, columns=["price", "brand"]).filter(
        ~pl.col("fallback")
    )
    factor = pl.when(pl.col("price") > 25).then(3).otherwise(1) * (
        pl.when(pl.col("brand") == "Ember").then(0.5).otherwise(1)
    )
    wanted = everything.with_columns(pl.col("score") * factor).top_k(10, by="score")
    wanted = wanted.sort("score", descending=True)
    found = shop.recommend("C001", boost={"price > 25": 3, EMBER: 0.5}, explain=True)
    assert items(found) == items(wanted)
    assert found["score"].to_list() == pytest.approx(wanted["score"].to_list())
    is_raised = (wanted["price"] > 25).to_list()
    assert (found["rule"] == "boost").fill_null(False).to_list() == is_raised
    assert found["reason"].str.starts_with("Promoted. ").to_list() == is_raised


def test_pins_come_first_in_order_with_their_own_scores(shop):
    plain = shop.recommend("C001", k=60)
    pins = [plain["item"][50], plain["item"][2]]
    found = shop.recommend("C001", pin=iter(pins * 2), explain=True)
    assert items(found) == pins + [item for item in items(plain) if item not in pins][:8]
    assert found["rule"].to_list() == ["pin"] * 2 + [None] * 8
    assert found["reason"][:2].to_list() == ["Featured"] * 2
    assert found["score"][:2].to_list() == pytest.approx(plain["score"][[50, 2]].to_list())


def test_a_promotion_is_spread_over_the_list_and_marks_only_what_it_moved(shop):
    plain = items(shop.recommend("C001"))
    rare = f"item NOT IN {(*plain,)} AND price > 30"
    found = shop.recommend("C001", promote={rare: 0.3}, explain=True)
    placed = found.filter(rule="promote")
    assert items(placed) == items(shop.recommend("C001", k=3, where=rare))
    assert placed["rank"].to_list() == [2, 6, 9]
    assert set(placed["reason"]) == {"Promoted"}
    assert items(found.filter(pl.col("rule").is_null())) == plain[:7]

    earned = shop.recommend("C001", promote={f"item IN {(*plain[:3],)}": 0.3})
    assert items(earned) == plain and earned["rule"].null_count() == 10


def test_items_that_nobody_has_bought_can_be_pinned_and_promoted():
    shop = fitted()
    shop.update(items=[{"item": f"N{n}", "brand": "Novo"} for n in range(3)])
    for user in USERS:
        found = shop.recommend(user, pin="N2", promote={"brand = 'Novo'": 0.2}, columns="brand")
        assert found["item"][0] == "N2" and (found["brand"] == "Novo").sum() == 2


def test_filters_dislikes_and_retirements_win():
    shop = fitted()
    retired, disliked, excluded, sent, allowed = items(shop.recommend("C001", k=5, where=EMBER))
    other = items(shop.recommend("C001", k=1, where=f"NOT {EMBER}"))[0]
    owned = (
        {*items(shop.recommend("C001", 1000, repeats=True))}
        - {*items(shop.recommend("C001", 1000))}
    ).pop()
    shop.retire(retired)
    barred = [retired, disliked, excluded, sent, other, owned]
    named = f"item IN {(*barred,)}"
    found = shop.recommend(
        "C001",
        where=f"{EMBER} OR item = '{owned}'",
        dislikes=disliked,
        exclude=excluded,
        exclude_pairs=[("C001", sent)],
        pin=[*barred, allowed],
        boost={named: 1000},
        promote={named: 1},
    )
    assert found["item"][0] == allowed and len(found) == 10
    assert not set(barred) & set(found["item"])


@given(
    k=st.integers(1, 12),
    pins=st.lists(st.sampled_from(ITEMS), max_size=3),
    shares=st.dictionaries(st.sampled_from(BRANDS), st.sampled_from([0.1, 0.25, 0.3]), max_size=3),
    cap=st.sampled_from([None, 2, 3]),
    variety=st.sampled_from([0, 0.4]),
)
def test_any_mix_of_rules_gives_a_full_list_within_its_caps(shop, k, pins, shares, cap, variety):
    options = {
        "pin": pins,
        "promote": {f"brand = '{brand}'": share for brand, share in shares.items()},
        "max_per": cap and {"category": cap},
        "variety": variety,
        "columns": ["brand", "category"],
    }
    lists = shop.recommend(USERS, k, **options)
    quotas = {brand: math.ceil(share * k - 1e-9) for brand, share in shares.items()}
    for user in USERS:
        found = lists.filter(user=user)
        assert found["rank"].to_list() == [*range(1, k + 1)] and found["item"].is_unique().all()
        assert found["category"].unique_counts().max() <= (cap or k)
        if not cap and sum(quotas.values()) + len(pins) <= k:
            assert all((found["brand"] == brand).sum() >= n for brand, n in quotas.items())
    assert items(lists.filter(user="C002")) == items(shop.recommend("C002", k, **options))


def test_similar_and_explain_follow_the_rules(shop):
    assert shop.similar("P013", pin=["P013", "P200"])["item", "rule"].row(0) == ("P200", "pin")
    rules = {"pin": "P200", "boost": {EMBER: 4}, "promote": {"price > 35": 0.2}}
    for row in shop.recommend("C001", explain=True, **rules).iter_rows(named=True):
        why = shop.explain("C001", row["item"], **rules)
        assert (why.reason, why.score) == (row["reason"], pytest.approx(row["score"], rel=1e-4))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"boost": {EMBER: 0}}, "needs a factor above 0"),
        ({"boost": {EMBER: math.nan}}, "needs a factor above 0"),
        ({"boost": EMBER}, "must map conditions to factors"),
        ({"boost": {"margin > 1": 2}}, "--boost names 'margin'"),
        ({"promote": {"margin > 1": 0.1}}, "--promote names 'margin'"),
        ({"promote": {EMBER: 30}}, "needs a share above 0 and at most 1"),
        ({"promote": {EMBER: 0.6, "price > 9": 0.6}}, "add up to 1.2"),
    ],
)
def test_a_bad_rule_is_refused(shop, rules, message):
    with pytest.raises(rr.InputError, match=message):
        shop.recommend("C001", **rules)


def test_the_flags_split_at_the_last_equals_sign(tmp_path, capsys):
    (shop := fitted()).save(tmp_path / "model")
    command = ["recommend", str(tmp_path / "model"), "--user", "C001"]
    flags = ["--boost", "price >= 20=1.5", "--pin", "P200", "--promote", f"{EMBER} = 0.3"]
    assert cli.run(command + flags) == 0
    wanted = shop.recommend("C001", boost={"price >= 20": 1.5}, pin="P200", promote={EMBER: 0.3})
    assert pl.read_csv(capsys.readouterr().out.encode())["item", "rule"].equals(
        wanted["item", "rule"]
    )
    for unfinished in ("price >= 20", EMBER, "price"):
        assert cli.run([*command, "--boost", unfinished]) == 1
        assert "--boost takes a condition, = and a number" in capsys.readouterr().err
