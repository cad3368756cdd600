"""Finding users and items in the explorer, and reading a history."""

import re

from playwright.sync_api import expect

from tests.server.explorer.steps import TOKEN, hold, pick, release, set_filter, shows


def latest(page):
    return page.locator("#latest li")


def test_a_slow_history_never_shows_under_the_next_user(page):
    pick(page, "Pick a user", "C002")
    expect(latest(page)).to_have_count(3)
    theirs = latest(page).all_inner_texts()
    held = hold(page, "**/users/C001/history*")
    pick(page, "Pick a user", "C001")
    expect(page.locator("#user .chips")).to_have_text("C001")
    expect(latest(page)).to_have_count(0)
    pick(page, "Pick a user", "C002")
    expect(latest(page)).to_have_text(theirs)
    release(page, held[0])
    assert latest(page).all_inner_texts() == theirs


def test_a_failed_request_shows_an_error_in_place_of_the_last_user(page, library):
    pick(page, "Pick a user", "C002")
    shows(page, library.recommend("C002"))
    failure = {"status": 500, "json": {"error": "The server failed.", "field": None}}
    routes = re.compile("/history|/recommendations")
    page.route(routes, lambda route: route.fulfill(**failure))
    pick(page, "Pick a user", "C001")
    for part in ("#latest", "#list"):
        expect(page.locator(part)).to_have_text("The server failed. Try again")
    page.unroute(routes)
    page.locator("#list").get_by_role("button", name="Try again").click()
    shows(page, library.recommend("C001"))


def test_a_token_that_has_changed_asks_for_a_new_sign_in(page):
    page.route("**/recommendations", lambda route: route.fulfill(status=401), times=1)
    page.get_by_label("Allow repeats").check()
    page.locator("#trouble").get_by_role("button", name="Sign in").click()
    expect(page.locator("#list .name")).to_have_count(10)


def every_page(page, view):
    """The ids on each page of a view, from the first to the last."""
    ids, following = [], page.locator(view).get_by_role("button", name="Next")
    while True:
        expect(page.locator(f"{view} .rank").first).to_have_text(str(len(ids) + 1))
        ids += page.locator(f"{view} .about .note").all_text_contents()
        if not following.count():
            return ids
        following.click()


def test_the_whole_history_can_be_read(page, url):
    pick(page, "Pick a user", "hoarder")
    page.get_by_role("link", name="Whole history").click()
    history = page.request.get(f"{url}/users/hoarder/history?k=1000", headers=TOKEN).json()
    assert history["total"] > 100
    assert every_page(page, "#history") == [item["item"] for item in history["items"]]


def test_the_history_marks_what_was_only_browsed(page):
    history = {"items": [{"item": "a"}, {"item": "b"}], "browsed": [False, True], "total": 2}
    page.route("**/history?*", lambda route: route.fulfill(json=history))
    pick(page, "Pick a user", "C001")
    page.get_by_role("link", name="Whole history").click()
    expect(page.locator("#history li:has(.badge) .name")).to_have_text(["b"])


def test_every_match_can_be_reached_in_a_picker(page):
    page.get_by_label("Pick a user").fill("c0")
    more = page.get_by_role("option").filter(has_text="Show more")
    for shown in range(20, 99, 20):
        expect(more).to_contain_text(f"{shown} of 99")
        more.click()
    expect(page.get_by_role("option")).to_have_text([f"C{n:03}" for n in range(1, 100)])


def test_a_name_is_found_without_its_accents(page):
    pick(page, "Add to the basket", "CREME brulee", "Crème brûlée torch")
    expect(page.locator("#basket button")).to_have_text("Crème brûlée torch")


def test_search_reaches_every_match_in_the_persons_order(page, library):
    pick(page, "Pick a user", "C003")
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Search the catalogue").fill("ember")
    found = library.search("ember", user="C003", k=1000)
    assert len(found) > 40
    expect(page.locator("#search h2")).to_have_text(f"{len(found)} matches for “ember”")
    assert every_page(page, "#search") == found["item"].to_list()

    set_filter(page, "price < 20")  # Back to the first page, since the third is gone.
    shows(page, library.search("ember", user="C003", k=20, where="price < 20"), "#search")
