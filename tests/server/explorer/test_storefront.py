"""Shelves, pages and results in the explorer."""

from playwright.sync_api import expect

from tests.server.explorer.steps import TOKEN, pick, shows


def test_it_opens_on_the_home_page_as_this_person_gets_it(page, url, library):
    page.goto(url)
    shows(page, library.page("home"), "#shelves")
    expect(page.locator("#simulated")).to_be_hidden()
    pick(page, "Pick a user", "C003")
    shows(page, home := library.page("home", "C003"), "#shelves")
    expect(page.locator(".cards > li").first).to_contain_text("Pinned")

    variants = page.get_by_role("group", name="Variant")
    expect(variants.get_by_role("button", pressed=True)).to_have_text(home["variant"][0])
    other = variants.get_by_role("button", pressed=False)
    preview = library.page("home", "C003", variants={"personal": other.inner_text()})
    assert not preview["item"].equals(home["item"])
    other.press("Enter")
    shows(page, preview, "#shelves")
    expect(variants.get_by_role("button", pressed=True)).to_be_focused()


def test_a_name_leads_to_its_product_page_and_every_shelf_has_a_place(page, url, library):
    page.goto(url)
    home = library.page("home")
    page.locator("#shelves .name").last.click()
    shows(page, library.page("product", item=home["item"][-1]), "#shelves")
    expect(page.locator("#shelves h2")).to_have_text(f"Product: {home['name'][-1]}")
    pick(page, "Show another product", "P001")
    shows(page, library.page("product", item="P001"), "#shelves")
    page.get_by_role("button", name="Other shelves").click()
    shows(page, library.page("dear"), "#shelves")


def test_only_the_shops_own_lists_count_in_the_results(page, url):
    pick(page, "Pick a user", "C003")
    for view, content in [("Shelves", "#shelves .name"), ("List", "#list .name")]:
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator(content).first).to_be_visible()
    page.request.post(f"{url}/shelves/best", data={"user": "C150"}, headers=TOKEN)
    page.get_by_role("link", name="Results", exact=True).click()
    rows = page.locator("#results table").last.locator("tbody tr")
    expect(rows.locator("th, td")).to_have_text(["Best", "1", "1", "0", "0", "0"])
