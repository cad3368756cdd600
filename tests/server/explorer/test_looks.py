"""The views on a phone and a laptop, dark and light, and in print."""

from playwright.sync_api import expect

from tests.server.explorer.steps import faults_of_layout, pick, set_filter

LONG = "SET OF 12 HAND-PAINTED"


def test_nothing_is_cut_off_and_axe_finds_nothing_serious(page):
    pick(page, "Pick a user", "C003")
    pick(page, "Add to the basket", LONG)
    expect(page.locator("#list h2")).to_contain_text(LONG)
    page.locator("#list .name").first.click()
    expect(page.locator(".parts")).to_contain_text(LONG)
    assert not faults_of_layout(page)

    for link, view in [
        ("Shelves", "#shelves"),
        ("Whole history", "#history"),
        ("Search", "#search"),
    ]:
        page.get_by_role("link", name=link).click()
        if view == "#search":
            page.get_by_label("Search the catalogue").fill("hand-painted")
        expect(page.locator(f"{view} .name").first).to_be_visible()
        assert not faults_of_layout(page), view

    set_filter(page, "price <")
    expect(page.locator("#where-problem")).not_to_be_empty()
    page.get_by_label("Add to the basket").fill("set")
    expect(page.get_by_role("option").first).to_be_visible()
    assert not faults_of_layout(page)
