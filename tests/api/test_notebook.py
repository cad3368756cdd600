"""What objects show in a notebook: their facts, with users' text as text."""

from html.parser import HTMLParser

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop

MARKUP = "<i>R&D</i>"
OUR_TAGS = {"div", "b", "span", "p", "details", "summary"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text, self.bold = set(), "", []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data} "
        if self.get_starttag_text() == "<b>" and data.strip():
            self.bold.append(data)


@pytest.fixture(scope="module")
def data():
    shop = simulated_shop(100)
    products = shop.products.with_columns(pl.col("name") + MARKUP).rename({"price": MARKUP})
    return rr.read(shop.sales, items=products)


def test_users_text_stays_text(data):
    shop = rr.fit(data, "probs")
    for shown in (
        data,
        shop,
        shop.explain("C001", "P041"),
        rr.evaluate(data, {MARKUP: "probs"}, details=False),
        rr.NRH(relation_weights={MARKUP: 2}),
    ):
        page = Page(shown)
        assert MARKUP in page.text and page.tags <= OUR_TAGS


def test_a_dataset_shows_its_size_and_columns(data):
    text = Page(data).text
    assert data.summary[-1].partition(", from")[0] in text and "category, brand" in text


def test_settings_that_differ_from_their_defaults_stand_out(data):
    assert Page(rr.HybridS(mix=0.25)).bold == ["HybridS", "0.25"]
    tuned = rr.tune(data, rr.HybridS(mix=0.25), trials=1)
    assert f"{tuned.score:.4f}" in Page(tuned).text and "0.25" in Page(tuned).bold
