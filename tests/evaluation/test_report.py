import base64
import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest

import ripplerec as rr

MARKUP = '<script>document.title = "ran"</script><b id="mine">$5 & $9</b>'
SECTIONS = [
    "The results",
    "Accuracy against diversity",
    "The long tail",
    "The groups",
    "Learning curves",
    "Sample users",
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
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium or google-chrome on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def test_the_report_opens_offline_in_a_browser(report, browser):
    result, path = report
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
    assert result.verdict.startswith(page.inner_text("h1"))
    assert page.locator("h2").all_inner_texts() == SECTIONS
    assert page.inner_text("td.best").startswith(f"{result.table['ndcg'][0]:.4f} ±")
    drawn = page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth > 0)")
    assert drawn == [True] * 4
    assert "Because you bought" in page.inner_text("article li")

    assert page.locator("script, #mine").count() == 0
    assert MARKUP in page.inner_text("article li")

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_stay_text_in_the_charts(report):
    charts = re.findall(r'base64,([^"]+)', report[1].read_text(encoding="utf-8"))
    texts = [set(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in charts]
    assert len(texts) == 4
    assert all(MARKUP in text for text in texts)


def test_one_tested_user_and_outside_lists_still_make_a_report(tmp_path):
    train = rr.read(pl.DataFrame({"user": [1, 2, 2], "item": [7, 7, 8]}))
    test = pl.DataFrame({"user": [1], "item": [8]})
    result = rr.evaluate(rr.split(train, test=rr.read(test)), "probs", lists=test)
    result.report(tmp_path / "report.html")
    assert "These figures are rough" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "NaN" not in result.to_json()
