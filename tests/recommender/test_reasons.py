import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.options import ReadOptions
from ripplerec.data.public_attributes import public_noun
from ripplerec.data.simulated import simulated_shop


class GraphProbS(rr.ProbS):
    side_data = ("graph",)


FILMS = pl.DataFrame({"user": [1, 1, 2, 2, 3, 4], "item": [*"abab", "a", "c"]})
NAMES = pl.DataFrame({"item": [*"abc"], "title": ["Alien", "Blade Runner", "Casablanca"]})
SHOP = simulated_shop(100)


def why_b(facts, **options):
    kg = pl.DataFrame(facts, ["head", "relation", "tail"], orient="row")
    rec = rr.fit(rr.read(FILMS, items=NAMES, kg=kg, **options), GraphProbS())
    why = rec.explain(3, "b")
    assert why.reason == rec.recommend(3, k=1, explain=True)["reason"].item()
    return why


def test_a_reason_gives_the_rarest_public_fact_in_words_and_explain_its_path():
    facts = [(film, "language", "English") for film in "abc"]
    why = why_b(facts + [(film, "directed by", "Ridley Scott") for film in "ab"])
    assert why.reason == "Same director as Alien, which you chose"
    assert why.paths == [("Alien", "directed by", "Ridley Scott", "directed by", "Blade Runner")]


def test_a_director_is_not_matched_with_an_actor():
    why = why_b([("a", "director", "Someone"), ("b", "actor", "Someone")])
    assert why.reason == "Because you chose Alien"


@pytest.mark.parametrize(
    ("facts", "listed"),
    [
        ([(film, "licensor", "Acme") for film in "ab"], "Same licensor as Alien, which you chose"),
        ([("a", "licensor", "b")], "Related to Alien, which you chose"),
    ],
)
def test_a_relation_is_private_until_it_is_listed(facts, listed):
    why = why_b(facts)
    assert "licensor" not in str(why) and "Acme" not in str(why)
    assert why_b(facts, public_attributes="Licensor").reason == listed


@pytest.mark.parametrize(
    ("name", "noun"),
    [
        ("Brand", "brand"),
        ("productCategoryName", "category"),
        ("category_2", "category"),
        ("film.film.directed_by", "director"),
        ("brand_margin", None),
        ("supplier category", None),
        ("supplier.brand", None),
        ("tags", None),
        ("Marge", None),
    ],
)
def test_only_plainly_public_names_pass(name, noun):
    assert public_noun(name, ReadOptions()) == noun


@pytest.mark.parametrize("model", ["blend", GraphProbS()], ids=["blend", "graph"])
def test_a_private_column_is_not_named_even_where_it_is_the_only_taste(model):
    products = SHOP.products.select("StockCode", lieferant="x" + pl.col("category"))
    rec = rr.fit(rr.read(SHOP.sales.drop("Description"), items=products), model)
    rec.update(items=[{"StockCode": "new", "lieferant": "xTea"}])
    lists = pl.concat(rec.recommend(explain=True, only=only) for only in (None, ["new"]))
    assert not lists.filter(item="new")["fallback"].all()
    said = [
        *lists["reason"],
        *(str(rec.explain(*row)) for row in lists[::40, ["user", "item"]].rows()),
    ]
    assert not [text for text in said if "lieferant" in text or "xTea" in text]


def test_every_claim_of_a_shared_brand_and_a_purchase_is_true():
    data = rr.read(SHOP.sales, items=SHOP.products, public_attributes=["none", "brand"])
    lists = rr.fit(data, GraphProbS()).recommend(explain=True, columns="brand")
    assert not lists["reason"].str.contains("category").any()
    source = pl.col("reason").str.extract("^Same brand as (.*), which you bought$")
    claims = lists.with_columns(source=source).drop_nulls("source")
    assert len(claims) > 100
    assert claims["source"].str.starts_with(claims["brand"]).all()
    assert {*claims["user", "source"].rows()} <= {*SHOP.sales["CustomerID", "Description"].rows()}


def test_a_misspelt_public_attribute_is_refused():
    with pytest.raises(rr.InputError, match="Did you mean 'price'"):
        rr.fit(rr.read(SHOP.sales, items=SHOP.products, public_attributes="prize"), "probs")


@pytest.mark.parametrize(
    ("columns", "options", "verb"),
    [
        ({"rating": 5}, {}, "rated"),
        ({"quantity": 1}, {}, "bought"),
        ({"plays": 7}, {}, "played"),
        ({"event_type": "view"}, {}, "viewed"),
        ({"event_type": "purchase"}, {}, "bought"),
        ({"event_type": "watch"}, {}, "watched"),
        ({"rating": 5}, {"verb": "watched"}, "watched"),
    ],
)
def test_the_verb_is_what_the_user_did(columns, options, verb):
    log = FILMS.with_columns(**{name: pl.lit(value) for name, value in columns.items()})
    rec = rr.fit(rr.read(log, **options), "probs")
    assert rec.explain(3, "b").reason == f"Because you {verb} a"
    assert rec.explain(None, "b", history="a").reason == "Because you chose a"


def test_a_retired_item_is_never_given_as_a_reason():
    rec = rr.fit(rr.read(SHOP.sales), "probs")
    assert rec.recommend(explain=True)["reason"].str.contains("Acorn teapot").any()
    rec.retire(SHOP.products.filter(name="Acorn teapot")["StockCode"])
    assert not rec.recommend(explain=True)["reason"].str.contains("Acorn teapot").any()


@pytest.mark.parametrize("model", ["popular", "blend"])
def test_only_an_item_with_many_users_is_called_popular(model):
    rec = rr.fit(rr.read(SHOP.sales), model)
    lists = rec.recommend(["C001", "C002", "stranger"], 200, explain=True, columns="users")
    called = lists.filter(pl.col("reason").str.starts_with("Popular"))["users"]
    assert len(called) and called.min() >= 5
    usual = lists.filter(reason="Popular")["users"]
    assert usual.min() > np.median(rec.items["users"])


@pytest.mark.parametrize("model", ["probs", "ease", "popular"])
@pytest.mark.parametrize("user", ["C001", "stranger"])
def test_explain_takes_a_lists_options_and_gives_its_scores(model, user):
    rec = rr.fit(rr.read(SHOP.sales, items=SHOP.products), model)
    options = {"k": 4, "novelty": 0.7, "variety": 0.3, "where": "price < 20"}
    for item, score in rec.recommend(user, **options)["item", "score"].rows():
        why = rec.explain(user, item, **options)
        assert why.score == pytest.approx(score, rel=1e-4)
        assert why.parts["contribution"].sum() == pytest.approx(score, rel=1e-3)


def test_an_untitled_item_is_not_named_by_its_id_among_titled_ones():
    log = [
        {"user": user, "item": item} for user in range(9) for item in ("sku-1", "sku-2", "sku-3")
    ]
    titles = [{"item": "sku-2", "name": "Teapot"}, {"item": "sku-3", "name": "Kettle"}]
    shop = rr.fit(rr.read(log, items=titles), "probs")
    both = shop.recommend(history=["sku-1", "sku-2"], explain=True)
    assert both["reason"].to_list() == ["Because you chose Teapot"]
    assert set(shop.recommend(history=["sku-1"], explain=True)["reason"]) == {"Picked for you"}
    bare = rr.fit(log, "probs").recommend(history=["sku-1"], explain=True)
    assert set(bare["reason"]) == {"Because you chose sku-1"}


def test_a_reason_never_has_one_name_twice(tmp_path):
    names = {"a": "Red mug", "b": "RED  MUG ", "c": "Teapot", "d": "Tray"}
    log = [{"user": user, "item": item} for user in range(6) for item in names]
    log += [{"user": "ann", "item": item} for item in "ac"]
    items = pl.DataFrame({"item": [*names], "title": [*names.values()]})
    shop = rr.fit(rr.read(log, items=items), "probs")

    def reason(item, **person):
        return shop.recommend(**person, only=[item], explain=True)["reason"].item()

    assert reason("b", users="ann") == shop.explain("ann", "b").reason == "Because you chose Teapot"
    assert reason("b", history=["a"]) == "Picked for you"
    assert reason("d", history=["a", "b"]).lower().count("mug") == 1
    (rules := tmp_path / "rules.toml").write_text("shelves.alike.source = 'similar'")
    shop.configure(rules)
    alike = dict(shop.page("alike", item="a", explain=True)["item", "reason"].rows())
    assert (alike["b"], alike["c"]) == ("Related to this item", "Related to Red mug")
