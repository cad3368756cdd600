import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.simulated import simulated_shop
from ripplerec.errors import InputError
from ripplerec.recommender.search import index, ranking
from ripplerec.recommender.search.lexicon import Lexicon

NAMES = [
    "Crème Brûlée torch",
    "L'Oréal eye shadow",
    "Black eyeshadow 500ml",
    "Straße map",
    "Smørrebrød tray",
    "緑茶ティーバッグ",
    "Чайник стальной",
    "हिंदी किताब",
    "C++ primer",
    "C primer",
    "Red mug",
    "Red mug rack",
    "Teapot",
    "Glass candles",
    "Power bank",
    "!!!",
    "Nescafé™ Gold",
    "Grey couch",
]


def small_shop(**reading):
    items = pl.DataFrame({"item": [f"SKU-{n}" for n in range(len(NAMES))], "name": NAMES})
    is_teapot = pl.col("name") == "Teapot"
    items = items.with_columns(
        brand=pl.when(is_teapot).then(pl.lit("Glass Works")).otherwise(pl.lit("Acme")),
        description=pl.when(is_teapot).then(pl.lit("<span>Holds a litre</span>")),
        supplier=pl.lit("Hushco"),
    )
    # Later items are more popular.
    log = [{"user": u, "item": item} for n, item in enumerate(items["item"]) for u in range(n + 1)]
    return rr.fit(rr.read(log, items=items, **reading), "hybrids")


@pytest.fixture(scope="module")
def small():
    return small_shop()


@pytest.fixture(scope="module")
def data():
    sales, products, _ = simulated_shop(150)
    return rr.read(sales, items=products)


@pytest.fixture(scope="module")
def shop(data):
    return rr.fit(data, "hybrids", retire="POST")


def names(shop, *arguments, **options):
    return shop.search(*arguments, **options)["name"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "BRULEE creme": ["Crème Brûlée torch"],
        "bru\u0302le\u0301e": ["Crème Brûlée torch"],
        "ｌｏｒｅａｌ": ["L'Oréal eye shadow"],
        "l’oreal": ["L'Oréal eye shadow"],
        "STRASSE": ["Straße map"],
        "smorrebrod": ["Smørrebrød tray"],
        "nescafe ": ["Nescafé™ Gold"],
        "緑茶": ["緑茶ティーバッグ"],
        "чайник": ["Чайник стальной"],
        "किताब": ["हिंदी किताब"],
        "eyeshadow": ["Black eyeshadow 500ml", "L'Oréal eye shadow"],
        "black eye shadow": ["Black eyeshadow 500ml"],
        "500 ml": ["Black eyeshadow 500ml"],
        "teapots": ["Teapot"],
        "pot": ["Teapot"],
        "mgu": ["Red mug", "Red mug rack"],
        "taepot": ["Teapot"],
        "rde mug rack": ["Red mug rack"],
        "smorrebord trya": ["Smørrebrød tray"],
        "red mug r": ["Red mug rack", "Red mug"],
        "smorebr": ["Smørrebrød tray"],
        "glass": ["Glass candles", "Teapot"],
        "litre": ["Teapot"],
        "blue teapot": ["Teapot"],
        "ku-12": ["Teapot"],
    }.items(),
)
def test_words_are_found_however_they_are_typed(small, text, expected):
    assert sorted(names(small, text)) == sorted(expected)


@pytest.mark.parametrize(
    "text", ["xqzvw", "red sofa", "lawn mower", "mud", "X500", ".*", "span", "hushco"]
)
def test_a_query_that_matches_nothing_finds_nothing(small, text):
    found = small.search(text)
    assert found.is_empty() and found.schema == small.search("mug").schema


def searched(items, text):
    """Every item is as popular as the next."""
    items = [{"item": f"P{n}", **item} for n, item in enumerate(items)]
    log = [{"user": 1, "item": item["item"]} for item in items]
    return rr.fit(rr.read(log, items=items), "popular").search(text).select("name", "match").rows()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("knives", "Bread knife"),
        ("shelf ", "Oak shelves"),
        ("loaves", "Rye loaf"),
        ("salt and pepper", "Salt & pepper mill"),
    ],
)
def test_other_spellings_have_every_word(text, name):
    assert searched([{"name": name}, {"name": "Mug"}], text) == [(name, "words")]


def test_a_lone_word_is_not_stretched_to_fit_a_description():
    prose = "A terracotta box for all of their toys, with a lid that will close softly"
    items = [{"name": "Toy box", "description": prose}, {"name": "Mug", "description": "Tall"}]
    assert searched(items, "closet") == searched(items, "cot") == []
    assert searched(items, "terracotta") == searched(items, "terracota box") != []


def test_an_untitled_item_follows_its_titled_twin():
    items = [{"name": name, "brand": "Acme"} for name in (None, "Tall blue enamel mug")]
    assert searched(items, "acme") == [("Tall blue enamel mug", "words"), (None, "words")]


def test_a_private_column_is_searched_once_it_is_public():
    assert len(small_shop(public_attributes="supplier").search("hushco")) == 10


def test_an_exact_name_or_id_comes_first_for_everyone(small):
    for number, name in enumerate(NAMES):
        for text in (name, f" {name.upper()} ", f"SKU-{number}", f"sku-{number}"):
            first = small.search(text, user=17, novelty=1, variety=0.9).row(0, named=True)
            assert (first["name"], first["match"]) == (name, "exact")
    assert names(small, "red mug", history=["SKU-11"]) == ["Red mug", "Red mug rack"]


def test_a_word_in_the_name_beats_one_in_an_attribute(small):
    assert names(small, "glass", novelty=1) == ["Glass candles", "Teapot"]
    assert small.search("blue teapot")["match"].to_list() == ["some words"]


@pytest.mark.parametrize("scored", [300, 2])
def test_taste_orders_the_matches_and_adds_none(shop, monkeypatch, scored):
    monkeypatch.setattr(ranking, "SCORED", scored)
    items = shop.items
    everything = sorted(names(shop, "acorn", k=100))
    for category in ("Tea", "Cycling", "Pets"):
        history = items.filter(pl.col("brand") != "Acorn", category=category)["item"]
        found = shop.search("acorn", history=history, k=100, columns="category")
        assert found["category"][0] == category
        assert sorted(found["name"]) == everything and len(everything) == 48


def test_a_user_a_session_and_a_history_are_the_same_taste(data):
    shop, chosen = rr.fit(data, "hybrids"), ["P152", "P157", "P162"]
    shop.update([{"user": "new", "item": item} for item in chosen])
    shop.update([{"session": "s", "item": item} for item in chosen])
    by_user = names(shop, "acorn", "new")
    assert by_user == names(shop, "acorn", session="s") == names(shop, "acorn", history=chosen)
    assert by_user != names(shop, "acorn") == names(shop, "acorn", "nobody")


def test_what_a_user_has_or_dislikes_can_be_found(data):
    shop = rr.fit(data, "hybrids")
    shop.update([{"user": "new", "item": "P041", "type": "purchase"}])
    shop.update([{"user": "new", "item": "P042", "type": "dislike"}])
    found = shop.search("teapot", "new")["item"]
    assert len(found) == 5 and "P041" in found and found[-1] == "P042"


def test_filters_only_take_matches_away(shop):
    whole = shop.search("dog", "C001", k=100, columns="price")
    cheap = shop.search("dog", "C001", k=100, where="price < 15", exclude="P211")
    assert {*cheap["item"]} == {*whole.filter(pl.col("price") < 15)["item"]} - {"P211"} != set()
    assert names(shop, "dog", only=["P211", "P001"]) == ["Acorn dog biscuits"]
    assert names(shop, "P001", exclude="P001") == names(shop, "postage") == []
    assert len(shop.search("dog", max_per={"brand": 1})) == 5


@pytest.mark.parametrize("options", [{}, {"variety": 0.5}, {"max_per": {"category": 4}}])
def test_pages_add_up_to_the_whole(shop, options):
    whole = shop.search("ember", "C001", k=1000, **options)
    pages = [shop.search("ember", "C001", k=7, offset=n, **options) for n in range(0, 60, 7)]
    assert pl.concat(pages).equals(whole) and whole["item"].n_unique() == len(whole) > 30


def test_updates_are_found_at_once():
    shop = small_shop()
    assert names(shop, "quince") == []
    shop.update(items=[{"item": "Q", "name": "Quince jam"}, {"item": "SKU-12", "name": "Kettle"}])
    assert names(shop, "quinse") == ["Quince jam"]
    assert (names(shop, "teapot"), names(shop, "kettle")) == ([], ["Kettle"])
    shop.update(items=[{"item": "Q", "brand": "Orchard"}])
    assert names(shop, "orchard") == ["Quince jam"]
    shop.update([{"user": 1, "item": "unnamed-9"}])
    assert shop.search("UNNAMED-9")["item"].to_list() == ["unnamed-9"]
    shop.retire("Q")
    assert names(shop, "quince") == []


def test_a_model_without_names_is_searched_by_id():
    shop = rr.fit([{"user": 1, "item": item} for item in (7, 71, 170, 8)], "popular")
    assert shop.search("7")["item"].to_list() == [7, 71, 170] == shop.search(7)["item"].to_list()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": None}, "takes text"),
        ({"text": "a" * 1001}, "up to 1,000 characters"),
        ({"text": "mug", "offset": -1}, "offset must be"),
        ({"text": "mug", "user": [1, 2]}, "one user"),
    ],
)
def test_bad_arguments_are_refused(small, arguments, message):
    with pytest.raises(InputError, match=message):
        small.search(**arguments)


@given(st.text(st.characters(codec=None), max_size=30))
def test_any_text_is_a_query(small, text):
    found = small.search(text, 3)
    assert found["item"].is_unique().all() and found["score"].is_sorted(descending=True)


WORDS = st.text("abcé1", min_size=1, max_size=6)


@given(st.lists(WORDS, min_size=1, unique=True), WORDS, st.integers(1, 2))
def test_the_lexicons_shortcuts_lose_no_word(words, typed, edits):
    lexicon = Lexicon().extended(words)
    near = [n for n, word in enumerate(words) if 0 < OSA.distance(word, typed) <= edits]
    assert lexicon.near(typed, edits)[0].tolist() == near
    longer = [n for n, word in enumerate(words) if typed in word and typed != word]
    assert lexicon.holding(typed)[0].tolist() == longer


CELLS = st.lists(st.sampled_from(["red", "mug", "Tea", "é", "7"]), max_size=3).map(" ".join)
ROWS = st.lists(st.tuples(CELLS, CELLS | st.none()), min_size=1, max_size=6)


@given(ROWS, ROWS)
def test_an_updated_index_is_one_built_afresh(before, after):
    def fields(rows):
        schema = dict.fromkeys(["id", "name", "brand"], pl.String)
        return pl.DataFrame([(str(n), *row) for n, row in enumerate(rows)], schema, orient="row")

    def contents(built):
        terms = {word: term for word, term in built.lexicon.terms.items() if built.counts[term]}
        found = {
            word: np.hstack(built.holders(np.array([t]))).tolist() for word, t in terms.items()
        }
        return found, built.name_lengths.tolist(), built.hashes.tolist()

    updated = index.WordIndex().updated(fields(before)).updated(fields(after))
    assert contents(updated) == contents(index.WordIndex().updated(fields(after)))


def test_the_command_gives_the_librarys_results(shop, tmp_path, capsys):
    shop.save(model := str(tmp_path / "shop.model"))
    flags = [
        "--user",
        "C001",
        "-k",
        "3",
        "--offset",
        "1",
        "--where",
        "price < 30",
        "--with",
        "price",
    ]
    assert cli.run(["search", model, "dog", *flags]) == 0
    expected = shop.search("dog", "C001", 3, offset=1, where="price < 30", columns="price")
    printed = pl.read_csv(capsys.readouterr().out.encode())
    assert printed.drop("score").equals(expected.drop("score")) and len(printed) == 3
    assert cli.run(["search", model, "xqzvw", "--user", "nobody"]) == 0
    said = capsys.readouterr().err
    assert "No item matches" in said and "'nobody' is unknown" in said


def test_a_boost_reorders_and_is_marked_but_never_passes_an_exact_name(small):
    rack = {"name LIKE '%rack'": 1e6}
    assert small.search("red mug", boost=rack)["rule"].to_list() == [None, "boost"]
    assert names(small, "glass", boost={"name = 'Teapot'": 1e6}) == ["Teapot", "Glass candles"]
