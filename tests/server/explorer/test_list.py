"""A list in the explorer: whom it is for, its dials and filter, and its explanations."""

import pytest
from playwright.sync_api import expect

from tests.server.explorer.steps import TOKEN, hold, pick, release, set_filter, shows, tab_to

SCRIPT, IMAGE = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>"


def test_a_basket_likes_dislikes_and_dials_give_the_librarys_lists(page, library):
    pick(page, "Add to the basket", "acorn espresso", "P001")
    first = library.recommend(history="P001", explain=True, columns="brand")
    shows(page, first)
    expect(page.locator(".reason")).to_have_text(first["reason"].to_list())
    expect(page.locator("#list li").first).to_contain_text(f"brand {first['brand'][0]}")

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
    tab_to(page, page.get_by_label("Pick a user"))
    page.keyboard.type("c00")
    expect(page.get_by_role("option")).to_have_count(9)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        press(key)
    shows(page, library.recommend("C003"))

    tab_to(page, page.get_by_role("slider", name="Novelty"))
    press("End")
    shows(page, novel := library.recommend("C003", novelty=1))
    tab_to(page, page.locator("#list .name").first)
    press("Enter")
    paths = library.explain("C003", novel["item"][0], novelty=1).paths
    expect(page.locator(".node.source")).to_have_text([path[0] for path in paths])
    expect(page.locator(".node.target")).to_have_text(novel["name"][0])

    press("Tab")
    press("Space")
    shows(page, library.recommend("C003", novelty=1, history=novel["item"][0]))
    expect(page.locator(".like").first).to_be_focused()


def test_names_that_look_like_markup_stay_text(page):
    pick(page, "Add to the basket", "<script>", SCRIPT)
    expect(page.locator("#basket button")).to_have_text(SCRIPT)
    expect(page.locator("#list h2")).to_contain_text(SCRIPT)
    expect(page.locator(".reason").first).to_contain_text(SCRIPT)
    page.locator(".name").first.click()
    expect(page.locator(".node.source")).to_have_text(SCRIPT)

    set_filter(page, "name LIKE '<img%'")
    expect(page.locator(".name")).to_have_text([IMAGE])
    expect(page.locator("body script, img[onerror]")).to_have_count(0)


def test_a_range_filter_gives_those_prices(page, library):
    set_filter(page, "5 < price < 15")
    shows(page, library.recommend(history=[], where="price > 5 AND price < 15"))


def test_a_bad_filter_is_explained_beside_the_field_with_examples_that_work(page, library):
    page.set_viewport_size({"width": 375, "height": 667})
    field, problem = page.get_by_role("textbox", name="Filter"), page.locator("#where-problem")
    for where, words in [("colour = 'red'", "'colour'"), ("price <", "ends too soon")]:
        set_filter(page, where)
        expect(problem).to_contain_text(words)
        expect(problem).to_be_in_viewport(ratio=0.99)
        expect(field).to_have_attribute("aria-invalid", "true")
        expect(page.locator("#list .name")).to_have_count(0)
    example = problem.get_by_role("button").first.inner_text()
    problem.get_by_role("button").first.click()
    shows(page, library.recommend(history=[], where=example))
    expect(field).to_have_value(example)
    expect(problem).to_be_empty()


@pytest.mark.parametrize("twice", ["click", "key"])
def test_a_repeated_press_changes_one_item(page, library, twice):
    first = library.recommend(history=[])
    button = page.locator(".dislike").first
    if twice == "click":
        button.hover()
        page.mouse.down()
        page.mouse.up()
    else:
        button.focus()
        page.keyboard.down("Enter")
    # The second half comes once another item's button has taken the place of the first.
    shows(page, library.recommend(history=[], dislikes=first["item"][0]))
    if twice == "click":
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    else:
        page.keyboard.down("Enter")
    expect(page.locator("#disliked button")).to_have_text([first["name"][0]])


def test_a_like_counts_though_the_list_changes_during_the_press(page, library):
    first = library.recommend(history=[])
    page.get_by_role("textbox", name="Filter").fill("price > 20")  # Leaving the field applies it.
    held = hold(page, "**/recommendations")
    page.locator(".like").first.hover()
    with page.expect_request("**/recommendations"):
        page.mouse.down()
    page.wait_for_timeout(0)
    release(page, held[0])
    page.unroute("**/recommendations")
    page.mouse.up()
    shows(page, library.recommend(history=first["item"][0], where="price > 20"))


def test_an_explanation_is_of_the_score_shown(page, library):
    pick(page, "Pick a user", "C003")
    page.get_by_role("slider", name="Novelty").fill("0.6")
    shows(page, novel := library.recommend("C003", novelty=0.6))
    hold(page, "**/recommendations")
    page.get_by_role("slider", name="Novelty").fill("1")  # Its list has yet to come.
    page.locator(".name").first.click()
    score = page.locator(".score").first.inner_text()
    assert float(score) == pytest.approx(novel["score"][0], rel=0.01)
    expect(page.locator("figcaption").last).to_have_text(f"Parts of the score, {score}")
    parts = map(float, page.locator(".parts .number").all_inner_texts())
    assert sum(parts) == pytest.approx(float(score), rel=0.01)


def test_start_over_resets_everything(page, library):
    fields = "nodes => nodes.map(node => [node.id, node.value, node.checked])"
    before = page.locator("input").evaluate_all(fields)
    pick(page, "Pick a user", "C003")
    shows(page, library.recommend("C003"))
    page.locator(".name").first.click()
    page.locator(".like").last.click()
    page.locator(".dislike").nth(1).click()
    for dial in page.get_by_role("slider").all():
        dial.fill("0.5")
    page.get_by_label("Allow repeats").check()
    page.get_by_label("Add to the basket").fill("half typed")
    set_filter(page, "prize < 3")
    expect(page.locator("#where-problem")).not_to_be_empty()

    page.get_by_role("button", name="Start over").click()
    shows(page, library.recommend(history=[]))
    assert page.locator("input").evaluate_all(fields) == before
    expect(page.locator(".chosen:visible, .why:visible, .problem:visible")).to_have_count(0)


def test_items_of_one_name_are_told_apart_and_prices_keep_their_decimals(page):
    items = [("a", "Mug", 2), ("b", "Mug", 43.1), ("c", "Pot", 6.11)]
    listed = [
        {"rank": rank, "item": item, "name": name, "price": price, "score": 1}
        for rank, (item, name, price) in enumerate(items, 1)
    ]
    page.route("**/recommendations", lambda route: route.fulfill(json={"items": listed}))
    page.get_by_label("Allow repeats").check()
    expect(page.locator("#list .name")).to_have_text(["Mug (a)", "Mug (b)", "Pot"])
    expect(page.locator("#list .tag")).to_have_text(["price 2.00", "price 43.10", "price 6.11"])


def test_the_counts_follow_the_server_between_fits(page, url):
    info = page.request.get(f"{url}/info", headers=TOKEN).json()
    page.route("**/info", lambda route: route.fulfill(json=info | {"events": 1_234_567}))
    expect(page.locator("#model")).to_contain_text("1,234,567")


def test_pictures_come_only_from_the_allowed_host(page, pictures):
    set_filter(page, "item IN ('P001', 'P002', 'P003')")
    expect(page.locator("#list .name")).to_have_count(3)
    expect(page.locator("#list img")).to_have_count(1)
    expect(page.locator("#list img")).to_have_attribute("src", f"{pictures.origin}/front")
    expect(page.locator("#list img")).to_have_js_property("naturalWidth", 9)
    assert len({name.bounding_box()["x"] for name in page.locator("#list .name").all()}) == 1
    assert pictures.hosts == {"127.0.0.1"}
    hint = f"--image-host http://localhost:{pictures.server_port}"
    expect(page.locator("#pictures:visible")).to_contain_text(hint)
    expect(page.locator("#list")).not_to_contain_text("http")
