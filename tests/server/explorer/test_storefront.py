"""Shelves, pages and results in the explorer."""

from playwright.sync_api import expect

from tests.server.explorer.steps import TOKEN, faults_of_layout, pick, shows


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
    page.get_by_role("button", name="Show what they get").click()
    shows(page, home, "#shelves")
    expect(page.locator(".experiment")).to_contain_text("They get")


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
    for view in ("Shelves", "List", "Search"):
        page.get_by_role("link", name=view, exact=True).click()
        if view == "Search":
            page.get_by_label("Search the catalogue").fill("mug")
        expect(page.locator(f"#{view.lower()} .name").first).to_be_visible()
    page.request.post(f"{url}/shelves/best", data={"user": "C150"}, headers=TOKEN)
    page.get_by_role("link", name="Results", exact=True).click()
    rows = page.locator("#results table").last.locator("tbody tr")
    cells = ["Best", "1", "1", "0", "0", "0.00"]
    for variant in ("control", "graph"):
        cells += [f"For you personal: {variant}", "0", "0", "0", "0", "0.00"]
    expect(rows.locator("th, td")).to_have_text(cells)


def test_the_demo_opens_on_shelves_and_a_simulated_experiment(browser, running):
    with running("demo", "--serve", BROWSER="true") as server, browser.new_page() as page:
        page.goto(server.url)
        expect(page.locator("#shelves h2")).to_have_text("Home")
        expect(page.locator(".cards").first).to_be_visible()
        expect(page.locator("#simulated")).to_be_visible()
        page.get_by_role("link", name="Simulated experiment running").click()

        results = page.request.get(f"{server.url}/results").json()
        expect(page.locator(".verdict")).to_have_text(results["experiments"][0]["verdict"])
        [tested] = [row for row in results["rows"] if row["lift"] is not None]
        row = page.locator("table").first.locator("tr").last
        expect(row).to_contain_text(f"{tested['lift']:+.1%}")
        expect(row).to_contain_text(f"{tested['low']:+.1%} to {tested['high']:+.1%}")
        assert not faults_of_layout(page)
