"""Every view on a phone and a laptop, light and dark, and in print."""

import pytest
from playwright.sync_api import expect

from tests.server.explorer.steps import faults_of_layout, pick, set_filter

LONG = "SET OF 12 HAND-PAINTED"


@pytest.mark.parametrize("view", ["shelves", "list", "search", "history"])
def test_nothing_is_cut_off_and_axe_finds_nothing_serious(page, url, view):
    pick(page, "Pick a user", "hoarder")
    pick(page, "Add to the basket", LONG)
    page.goto(f"{url}/#/{view}")
    if view == "list":
        expect(page.locator("#list h2")).to_contain_text(LONG)
        page.locator("#list .name").first.click()
        expect(page.locator(".parts")).to_contain_text(LONG)
    if view == "search":
        page.get_by_label("Search the catalogue").fill("hand-painted")
    expect(page.locator(f"#{view} .name").first).to_be_visible()
    assert not faults_of_layout(page)


def test_the_same_holds_for_a_problem_and_an_open_picker(page):
    set_filter(page, "price <")
    expect(page.locator("#where-problem")).not_to_be_empty()
    page.get_by_label("Add to the basket").fill("set")
    expect(page.get_by_role("option").first).to_be_visible()
    assert not faults_of_layout(page)
