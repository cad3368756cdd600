"""Rules files, pages, and the assignment of variants."""

import json
import pickle
import re
import shutil
import warnings
from collections import Counter
from unittest.mock import patch

import polars as pl
import pytest
from scipy.stats import chi2_contingency, chisquare

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.simulated import simulated_shop
from ripplerec.recommender.rules_file import parse_rules
from ripplerec.recommender.toml_lines import line_of

SALES, PRODUCTS, _ = simulated_shop(150)
RULES = """\
# The storefront
[shelves.for_you]
source = "recommend"
where = "price < 40"
boost = { "price > 20" = 1.2 }

[shelves.hot]
source = "trending"
k = 4

[shelves.best]
source = "popular"
pin = [
    "P200",
    "P201",
]

[shelves.alike]
source = "similar"
columns = ["price"]

[shelves.due]
source = "again"

[pages]
home = ["for_you", "hot", "best", "due"]
product = ["alike", "for_you"]

[experiments.personal]
shelf = "for_you"
variants = { control = { source = "popular" }, blend = {} }
"""


def fit(path, model="hybrids", items=PRODUCTS, **options):
    return rr.fit(rr.read(SALES, items=items), model, onto=path, **options)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shelves")
    (folder / "rules.toml").write_text(RULES)
    fit(folder / "model")
    rr.load(folder / "model", live=True).configure(folder / "rules.toml")
    return folder / "model"


@pytest.fixture
def model(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "model")


@pytest.fixture
def configure(model, tmp_path):
    def configure(text, shop=None):
        (tmp_path / "rules.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        (shop or rr.load(model, live=True)).configure(tmp_path / "rules.toml")

    return configure


def items(table, **wanted):
    return (table.filter(**wanted) if wanted else table)["item"].to_list()


def test_each_shelf_is_its_own_list_without_the_items_above_it(model):
    shop, options = rr.load(model), {"where": "price < 40", "boost": {"price > 20": 1.2}}
    for user in ("C001", "C002", "C007"):
        page = shop.page("product", user, item="P013", variants={"personal": "blend"})
        owned = {*items(shop.recommend(user, 1000, repeats=True))} - {
            *items(shop.recommend(user, 1000))
        }
        alike = items(shop.similar("P013", exclude=owned))
        assert items(page, shelf="alike") == alike
        wanted = shop.recommend(user, exclude=["P013", *alike], **options)
        assert items(page, shelf="for_you") == items(wanted)
        assert page["price"].null_count() == 10


def test_later_shelves_take_the_runners_up_of_the_first_where_those_must_win(model, configure):
    shelves = {
        "all": {},
        "cheap": {"where": "price < 25", "boost": {"price < 9": 1.5}},
        "lifted": {"boost": {"users < 4": 500}},
        "narrow": {"where": "brand = 'Ember' AND price > 20", "promote": {"price > 30": 0.4}},
    }
    tables = json.dumps(shelves).replace('":', '" =')
    configure(f"shelves = {tables}\npages.home = {[*shelves]}")
    shop = rr.load(model)
    scorer = type(shop.manager.snapshot.scorer)
    for user in ("C001", "C002", "C003", "C004"):
        page, shown = shop.page("home", user), []
        for name, options in shelves.items():
            wanted = shop.recommend(user, exclude=shown, **options)
            assert items(page, shelf=name) == items(wanted)
            assert page.filter(shelf=name)["score"].to_list() == pytest.approx([*wanted["score"]])
            shown += items(wanted)
    configure(f"shelves = {tables}\npages.home = ['all', 'cheap']", shop)
    with patch.object(scorer, "top", autospec=True, side_effect=scorer.top) as top:
        shop.page("home", "C001")
    assert top.call_count == 1


@pytest.mark.parametrize("person", [{"user": "C001"}, {"session": "s"}, {"history": ["P013"]}, {}])
def test_a_page_is_full_and_shows_no_item_twice(model, person):
    page = rr.load(model).page("home", explain=True, **person)
    assert [len(items(page, shelf=name)) for name in ("for_you", "hot", "best")] == [10, 4, 10]
    assert page["item"].is_unique().all() and page["reason"].str.len_chars().min() > 0
    assert items(page, rule="pin") == ["P200", "P201"]


def test_a_similar_shelf_needs_an_item_but_not_a_known_one(model):
    shop = rr.load(model)
    with pytest.raises(rr.InputError, match="'alike' lists items like one on show"):
        shop.page("product", "C001")
    with pytest.warns(rr.RipplerecWarning, match="'new'"):
        assert len(shop.page("product", "C001", item="new")) == 20
    with pytest.raises(rr.InputError, match=r"no page 'hom'\. Did you mean 'home'"):
        shop.page("hom")


def test_rules_outlast_fits_refits_rollbacks_and_copies(model, tmp_path, configure):
    running = rr.load(model, live=True)
    assert fit(model, "probs").rules == RULES
    configure(later := RULES.replace("k = 4", "k = 5"))
    rr.rollback(model)
    running.refresh()
    assert running.rules == later
    running.refit()
    running.forget("C002")
    rr.copy(model, tmp_path / "copy")
    rr.load(model).save(tmp_path / "saved")
    fit(tmp_path / "saved")
    assert {rr.load(tmp_path / name).rules for name in ("model", "copy", "saved")} == {later}
    assert pickle.loads(pickle.dumps(rr.load(model))).rules == later
    with pytest.raises(rr.InputError, match="it is empty"):
        configure("\n")
    configure("[shelves]")
    assert fit(model).rules == "[shelves]"


def test_a_fit_that_would_break_the_shelves_is_refused(model):
    with pytest.raises(rr.InputError, match=r"line 4.*'price', which is not a column.*--force"):
        fit(model, items=PRODUCTS.drop("price"))
    assert len(rr.load(model).page("home")) == 24


def test_a_shelf_outlives_an_item_that_it_pins(model):
    sales, products = (table.filter(pl.col("StockCode") != "P200") for table in (SALES, PRODUCTS))
    with pytest.warns(rr.RipplerecWarning, match="line 13.*no item 'P200'"):
        shop = rr.fit(rr.read(sales, items=products), "probs", onto=model)
    with warnings.catch_warnings(action="error"):
        assert items(shop.page("best"), rule="pin") == ["P201"]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("k = 4", "k = ", 9, "not valid TOML"),
        ("k = 4", "k: 4", 9, "Put = between a key and its value. The line is: k: 4"),
        ("k = 4", "k\xa0= 4", 9, r"invisible character. Type it again. The line is: k\xa0= 4"),
        ("k = 4", "explain = True", 9, "in lower case"),
        ("k = 4", "explore = 10%", 9, "0.2 for 20%"),
        ("k = 4", "// four", 9, "starts with #"),
        ("k = 4", "k = 4\nk = 5 # it's “five”", 10, "Cannot overwrite"),
        ("k = 4", "pin = [00900]", 9, 'take "quotes"'),
        ('"trending"', "trending", 8, 'take "quotes"'),
        ('"trending"', "“trending”", 8, "not curly"),
        ('"trending"', '"trending', 8, "never closed"),
        ("= 1.2", "= 1,2", 5, "with a point"),
        ("[shelves.due]", "[shelves.buy again]", 22, "Join the words"),
        ("{ control", "{\ncontrol", 31, "on one line"),
        ("k = 4", "k = 0", 9, "from 1 to 1,000 items"),
        ("k = 4", 'k = "4"', 9, "must be a whole number"),
        ("k = 4", "wehre = 'price < 9'", 9, "Did you mean 'where'"),
        ('"trending"', '"trendy"', 8, "Did you mean 'trending'"),
        ("price < 40", "cost < 40", 4, "'cost', which is not a column"),
        ('"price > 20"', '"margin > 20"', 5, "'margin', which is not a column"),
        ("= 1.2", "= -1", 5, "a factor above 0"),
        ('"P201"', '"P999"', 13, "no item 'P999'"),
        ('["price"]', '["prize"]', 20, "Did you mean 'price'"),
        ('columns = ["price"]', 'by = "magic"', 20, "cannot go by 'magic'"),
        ('source = "recommend"', 'by = "basket"', 3, "'recommend'. Remove it, or use 'similar'"),
        ('"popular" }', '"popular", by = "users" }', 31, "control.by: It does nothing"),
        ("k = 4", "basket_weight = 0.5", 9, "nothing for the source 'trending'"),
        ('"again"', '"again"\nrepeats = false', 24, "nothing for the source 'again'"),
        ("[shelves.due]", '[shelves."a/b"]', 22, "no slash"),
        ("[pages]", "[page]", 25, "Did you mean 'pages'"),
        ('"best", "due"', '"best", "dew"', 26, "no shelf 'dew'"),
        ('"best", "due"', '"best", "best"', 26, "twice"),
        ('shelf = "for_you"', 'shelf = "for_me"', 30, "no shelf 'for_me'"),
        ('shelf = "for_you"\n', "", 29, "Name the shelf"),
        (", blend = {}", "", 31, "at least one more variant"),
        ("blend = {}", "blend = { where = 'x > 1' }", 31, "variants.blend.where"),
        ("blend = {} }", "blend = {} }\nweights = { blend = 9 }", 32, "every variant"),
        ("blend = {} }", "blend = {} }\n[experiments.b]\nshelf = 'for_you'", 33, "only one"),
    ],
)
def test_a_mistake_is_refused_with_its_line(model, configure, old, new, line, message):
    with pytest.raises(rr.InputError, match=re.escape(message)) as caught:
        configure(RULES.replace(old, new))
    assert re.search(rf"rules\.toml.* line {line}\b", str(caught.value))
    assert rr.load(model).rules == RULES


def test_a_variant_may_change_the_source_of_a_shelf_that_has_by():
    rules = parse_rules("""
        shelves.alike = { source = "similar", by = "basket" }
        experiments.e.shelf = "alike"
        experiments.e.variants = { a = { by = "users" }, b = { source = "popular" } }
    """)
    assert (rules.shelf("alike", "a").by, rules.shelf("alike", "b").source) == ("users", "popular")


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("price < 40", "price < 0", "line 4, .*so it is empty"),
        ("price > 20", "price > 40", "line 5, .*may show meets 'price > 40'"),
        ("k = 4", """promote = { "brand = 'Embr'" = 0.2 }""", "line 9, .*may show meets"),
        ("pin = [", "exclude = 'P201'\npin = [", "line 14, .*filtered out: 'P201'"),
        ("pin = [", "k = 1\npin = [", "line 14, .*2 pins, and the shelf has room for 1"),
        ("[pages]", "[shelves.none]\nonly = []\n[pages]", "line 25, .*so it is empty"),
    ],
)
def test_a_rule_that_would_do_nothing_is_stored_with_one_warning(
    model, configure, old, new, warning
):
    with pytest.warns(rr.RipplerecWarning, match=warning) as caught:
        configure(text := RULES.replace(old, new))
    assert len(caught) == 1
    assert rr.load(model).rules == text


def test_brackets_in_strings_and_comments_do_not_shift_a_line():
    text = '''a = """[\n\\""""" # [\nb = [ '[', # "\n"]\\"",\n]\n[c]\nd = 1'''
    assert [line_of(text, keys) for keys in ("a", "b", "c", "cd", "cx")] == [1, 3, 6, 7, 6]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_is_the_same(model, configure, encoding):
    configure(f"# café\n{RULES}".replace("\n", "\r\n").encode(encoding))
    assert rr.load(model).rules == f"# café\n{RULES}"


def assigned(variants, name="test", weights=""):
    text = f"[shelves.a]\n[experiments.{name}]\nshelf = 'a'\n{weights}\n"
    rules = parse_rules(text + "".join(f"variants.{variant} = {{}}\n" for variant in variants))
    return [rules.experiments[name].variant_for(str(user)) for user in range(4000)]


def test_assignment_is_even_independent_and_never_changes():
    first, second = assigned("abc"), assigned("abc", "other")
    assert "".join(first[:12]) == "bbcababccbba"  # A change would move users in live experiments.
    assert chisquare([*Counter(first).values()]).pvalue > 0.01
    pairs = Counter(zip(first, second, strict=True))
    assert chi2_contingency([[pairs[a, b] for a in "abc"] for b in "abc"]).pvalue > 0.01
    weighted = Counter(assigned("ab", weights="weights = { a = 9, b = 1 }"))
    assert chisquare([weighted["a"], weighted["b"]], [3600, 400]).pvalue > 0.01


def test_editing_variants_moves_nobody_between_those_that_stay(configure):
    assert assigned("ba") == assigned("ab")
    assert all(new in (old, "c") for old, new in zip(assigned("ab"), assigned("abc"), strict=True))
    with pytest.warns(rr.RipplerecWarning, match="'personal' changed, so its results start again"):
        configure(RULES.replace("blend = {}", "blend = { k = 3 }"))


def test_a_session_takes_its_users_variant_and_no_id_gets_the_control(model):
    shop = rr.load(model)

    def variant(**person):
        return shop.page("for_you", **person)["variant"][0]

    session = next(f"s{n}" for n in range(99) if variant(session=f"s{n}") != variant(user="C001"))
    assert variant(user="C001", session=session) == variant(user="C001")
    shop.update([{"user": "C001", "session": session, "item": "P013"}])
    assert variant(session=session) == variant(user="C001")
    assert variant(user=17) == variant(user="17") == variant(user=17.0)
    assert variant() is None
    control = shop.page("for_you", history=["P013"], variants={"personal": "control"})
    assert items(shop.page("for_you", history=["P013"])) == items(control)


def test_the_commands(model, tmp_path, capsys):
    def run(*arguments):
        assert cli.run([arguments[0], str(model), *map(str, arguments[1:])]) == 0
        return capsys.readouterr()

    (tmp_path / "again.toml").write_text(run("configure").out)
    assert "5 shelves, 2 pages and 1 experiment" in run("configure", tmp_path / "again.toml").err
    shop = rr.load(model)
    for command, wanted in [
        (
            ["page", "product", "--user", "C001", "--item", "P013"],
            shop.page("product", "C001", item="P013"),
        ),
        (["page", "home", "--history", "P013"], shop.page("home", history=["P013"])),
        (["trending", "-k", 3], shop.trending(3)),
        (["again", "-k", 1], shop.again(k=1)),
    ]:
        assert items(pl.read_csv(run(*command).out.encode())) == items(wanted)
