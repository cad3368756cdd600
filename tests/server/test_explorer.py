"""The explorer, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import ripplerec as rr

BROWSERS = "chromium", "chromium-browser", "google-chrome"
SCRIPT, IMAGE = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("no Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def folder(pristine, tmp_path_factory):
    return shutil.copytree(pristine, tmp_path_factory.mktemp("explorer") / "shop.model")


@pytest.fixture(scope="module")
def url(folder, running):
    with running("serve", folder, RIPPLEREC_TOKEN="full") as server:
        yield server.url


@pytest.fixture(scope="module")
def library(folder):
    return rr.load(folder)


@pytest.fixture
def page(browser, url, folder):
    """Afterwards: no script failed or was injected, and nothing left the server or was logged."""
    with browser.new_context(http_credentials={"username": "", "password": "full"}) as context:
        page, faults, requested = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda request: requested.append(request.url))
        page.goto(url)
        expect(page.locator("#list > li")).to_have_count(10)
        yield page
    assert not faults
    assert all(address.startswith(url) for address in requested)
    assert rr.logged_events(folder).is_empty()


def shows(page, table):
    expect(page.locator("#list .name")).to_have_text(table["name"].to_list())


def pick(page, label, text, match):
    page.get_by_label(label).fill(text)
    page.get_by_role("option").filter(has_text=match).click()


def test_a_basket_likes_dislikes_and_dials_give_the_librarys_lists(page, library):
    pick(page, "Add an item", "acorn espresso", "P001")
    first = library.recommend(history="P001", explain=True, columns="brand")
    shows(page, first)
    expect(page.locator(".reason")).to_have_text(first["reason"].to_list())
    expect(page.locator("#list > li").first).to_contain_text(f"brand {first['brand'][0]}")

    page.get_by_label(f"Like {first['name'][0]}", exact=True).click()
    asked = {"history": ["P001", first["item"][0]]}
    shows(page, second := library.recommend(**asked))
    page.get_by_label(f"Dislike {second['name'][0]}").click()
    asked["dislikes"] = [second["item"][0]]
    shows(page, before := library.recommend(**asked))

    for dial in ("novelty", "variety"):
        page.get_by_role("slider", name=dial).fill("0.8")
        asked[dial] = 0.8
        shows(page, after := library.recommend(**asked))
        assert not after["item"].equals(before["item"])
        before = after


def test_it_works_by_keyboard_alone(page, library):
    press = page.keyboard.press
    press("Tab")
    press("Tab")
    page.keyboard.type("c00")
    expect(page.get_by_role("option")).to_have_count(9)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        press(key)
    shows(page, library.recommend("C003"))
    expect(page.locator("#user .note")).to_contain_text("Chose")

    for key in ("Tab", "Tab", "End"):  # past the user's chip, to novelty
        press(key)
    shows(page, novel := library.recommend("C003", novelty=1))
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        press(key)
    paths = library.explain("C003", novel["item"][0], novelty=1).paths
    expect(page.locator(".node.source")).to_have_text([path[0] for path in paths])
    expect(page.locator(".node.target")).to_have_text(novel["name"][0])

    press("Tab")
    press("Space")
    shows(page, library.recommend("C003", novelty=1, history=novel["item"][0]))
    expect(page.locator(".like").first).to_be_focused()


def test_names_that_look_like_markup_stay_text(page):
    pick(page, "Add an item", "<script>", SCRIPT)
    expect(page.locator("#basket button")).to_have_text(SCRIPT)
    expect(page.locator("#title")).to_contain_text(SCRIPT)
    expect(page.locator(".reason").first).to_contain_text(SCRIPT)
    page.locator(".name").first.click()
    expect(page.locator(".node.source")).to_have_text(SCRIPT)

    page.get_by_role("textbox", name="Filter").fill("name LIKE '<img%'")
    page.keyboard.press("Enter")
    expect(page.locator(".name")).to_have_text([IMAGE])
    expect(page.locator("body script, main img")).to_have_count(0)


def test_a_bad_filter_is_explained_and_can_be_put_right(page):
    for where, is_bad in [("colour = 'red'", True), ("price < 10", False)]:
        page.get_by_role("textbox", name="Filter").fill(where)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert").filter(has_text="'colour'")).to_have_count(int(is_bad))


def test_it_fits_a_phone(page, library):
    page.set_viewport_size({"width": 360, "height": 740})
    pick(page, "Or pick a user", "C003", "C003")
    shows(page, library.recommend("C003"))
    page.locator(".name").first.click()
    expect(page.locator(".graph")).to_be_visible()
    edges = "nodes => nodes.map(node => node.getBoundingClientRect().right)"
    assert max(page.locator("button, input, .node").evaluate_all(edges)) <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
