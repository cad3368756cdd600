import re
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.evaluation import compare
from ripplerec.evaluation.report.comparison import comparison_page
from ripplerec.evaluation.verdict import protocol
from tests.report.checks import check_accessibility, check_report

MARKUP = '<script>document.title = "ran"</script><b id="mine">$5 & $9</b>'
SECTIONS = [
    "The results",
    "Sample users",
    "Accuracy against diversity",
    "The long tail",
    "The groups",
    "Learning curves",
    "How this was measured",
]


class Learner(rr.ProbS):
    def fit(self, data, run):
        run.curve = [{"step": step, "loss": 1 / step, "score": step / 9} for step in (1, 2, 3)]
        return super().fit(data, run)


@pytest.fixture(scope="module")
def report(tables, tmp_path_factory):
    """A comparison in which item names, an attribute's value and a model's name are markup."""
    products = tables.products.with_columns(
        pl.col("name") + MARKUP, pl.col("brand").replace("Acorn", MARKUP)
    )
    data = rr.read(tables.sales, items=products, users=tables.customers)
    result = rr.evaluate(data, {MARKUP: Learner(), "heats": "heats"})
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path, by_user=["age"], by_item=["brand"])
    return result, path


@pytest.fixture(scope="module")
def page(report, browser):
    return check_report(browser, report[1])


def test_the_verdict_comes_first_with_its_uncertainty(report, page):
    result, _ = report
    assert result.verdict.startswith(page.inner_text("h1"))
    assert f"{result.table['hit_rate'][0]:.0%} of users have a hit" in page.inner_text(".lead")
    assert re.search(r"between [\d.]+ and [\d.]+ times", page.inner_text(".lead"))
    assert page.locator("h2").all_inner_texts() == SECTIONS
    assert page.text_content("td.best").startswith(f"{result.table['ndcg'][0]:.4f} ±")


def test_every_column_of_the_results_is_explained(page):
    titles = set(page.locator("#section-1 thead th").all_text_contents()) - {"Model"}
    assert len(titles) > 15
    assert titles <= set(page.locator("#section-1 dt").all_text_contents())


def test_the_report_says_where_it_came_from(report, page):
    origin = page.inner_text(".provenance")
    made = datetime.fromtimestamp(report[1].stat().st_mtime, UTC)
    noted = datetime.fromisoformat(re.search(r"(\S+ \S+) UTC", origin)[1]).replace(tzinfo=UTC)
    assert abs(made - noted).total_seconds() < 120
    assert f"ripplerec {rr.__version__}" in origin and "rr.evaluate(" in origin
    assert re.search(r"Checksum (\w+)", origin)[1] in report[0].to_json()


def test_axe_finds_nothing_serious(page):
    check_accessibility(page)


def test_names_stay_text(page):
    assert page.locator("script, #mine").count() == 0
    for place in ("article li", ".legend", ".bars", "tbody"):
        assert MARKUP in page.inner_text(place)
    assert "Because you bought" in page.inner_text("article li")


def test_nothing_is_said_of_curves_that_no_model_recorded(store):
    page = comparison_page(rr.evaluate(store, "probs", details=False), [], [])
    assert "Learning curves" not in [section.title for section in page.sections]


def rated_split(**options):
    """Of the six test rows only Ann's Brazil is scored, unless a low rating counts too."""
    train = [("ann", "Alien", 5), ("ann", "Dud", 2), ("bob", "Alien", 4), ("bob", "Brazil", 1)]
    train += [("cy", "Alien", 5), ("cy", "Brazil", 5), ("cy", "Flop", 3)]
    test = [("ann", "Brazil", 4), ("ann", "Brazil", 4), ("ann", "Alien", 5), ("ann", "Flop", 2)]
    test += [("bob", "Dud", 1), ("new", "Alien", 5)]
    train, test = (pl.DataFrame(r, ["user", "item", "rating"], orient="row") for r in (train, test))
    return rr.split(rr.read(train, **options), test=test)


@pytest.mark.parametrize(
    ("scale", "size", "rule"),
    [
        ("1..5", "1 event of 1 user", "A rating below 3 is no like."),
        ("none", "3 events of 2 users", "Any rating counts as a like, however low."),
    ],
)
def test_the_tests_size_is_what_was_scored(scale, size, rule):
    said = " ".join(protocol(rr.evaluate(rated_split(rating_scale=scale), "probs")))
    assert f"The test scored {size}:" in said and rule in said


@pytest.mark.parametrize(
    ("scale", "history"),
    [("1..5", "Liked: Alien (rated 5)."), ("none", "Chose: Alien (rated 5) · Dud (rated 2).")],
)
def test_a_low_rating_is_never_shown_as_liked(scale, history):
    page = comparison_page(rr.evaluate(rated_split(rating_scale=scale), "probs"), [], [])
    ann = page.sections[1].blocks[1]
    assert ann.history[0] == history
    assert {item: badge for item, _, badge in ann.lists["probs"]}["Brazil"] == "hit, rated 4"


def test_a_view_is_never_passed_off_as_a_sale():
    train = [("ann", "tent", "view"), ("ann", "mat", "purchase"), ("bob", "mat", "purchase")]
    train += [("bob", "pegs", "purchase"), ("bob", "stove", "purchase")]
    test = [("ann", "pegs", "view"), ("ann", "stove", "view"), ("ann", "stove", "purchase")]
    test += [("new", "pegs", "view")]
    train, test = (pl.DataFrame(r, ["user", "item", "type"], orient="row") for r in (train, test))
    result = rr.evaluate(rr.split(rr.read(train), test=test), "probs")
    assert "50.0% of the items to find were only browsed" in result.verdict
    ann = comparison_page(result, [], []).sections[1].blocks[1]
    assert "tent (browsed)" in ann.history[0] and "mat (" not in ann.history[0]
    badges = {item: badge for item, _, badge in ann.lists["probs"]}
    assert (badges["pegs"], badges["stove"]) == ("hit, browsed", "hit")
    assert "browsed" not in rr.evaluate(rated_split(), "probs").verdict


@pytest.mark.parametrize(("first", "bands"), [(1, ["1 like", "3 likes"]), (3, ["3 likes"])])
def test_light_and_heavy_users_are_compared_if_there_are_both(first, bands):
    train = [{"user": u, "item": u + i} for u in range(9) for i in range(3 if u else first)]
    test = [{"user": u, "item": u + 3} for u in range(8)]
    result = rr.evaluate(rr.split(rr.read(train), test=test), "probs", details=False)
    assert result.accuracy_by()["group"].unique(maintain_order=True).to_list() == bands
    assert ("light users" in comparison_page(result, [], []).html()) == (len(bands) > 1)


def test_the_rows_behind_an_auc_are_counted_apart(clicks):
    result = rr.evaluate(clicks, "probs", details=False)
    assert "rest on the test's 600 labelled rows" in " ".join(protocol(result))


def test_lists_from_a_database_are_named_without_its_password(monkeypatch):
    monkeypatch.setattr(compare, "read_lists", lambda _, s, k: (np.zeros((4, k), np.int32), []))
    result = rr.evaluate(rated_split(), lists="postgresql://me:Zq7@db/shop?table=lists", k=1)
    assert "postgresql://me:***@db/shop?table=lists" in result.models
    assert "Zq7" not in comparison_page(result, [], []).html() + result.to_json()


def test_one_tested_user_and_outside_lists_still_make_a_report(tmp_path):
    train = rr.read(pl.DataFrame({"user": [1, 2, 2], "item": [7, 7, 8]}))
    test = pl.DataFrame({"user": [1], "item": [8]})
    result = rr.evaluate(rr.split(train, test=rr.read(test)), "probs", lists=test)
    result.report(tmp_path / "report.html")
    assert "These figures are rough" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "NaN" not in result.to_json()
