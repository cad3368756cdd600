"""What a person does in the explorer, and sees there."""

from playwright.sync_api import expect

from tests.browser import serious_violations

TOKEN = {"Authorization": "Bearer t"}
expect.set_options(timeout=30_000)


def signed_in(browser, token):
    """A browser that answers the server's dialog with this token."""
    return browser.new_context(http_credentials={"username": "", "password": token})


def pick(page, label, text, match=None):
    page.get_by_label(label).fill(text)
    page.get_by_role("option").filter(has_text=match or text).click()


def set_filter(page, where):
    page.get_by_role("textbox", name="Filter").fill(where)
    page.keyboard.press("Enter")


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {target}")


def shows(page, table, view="#list"):
    expect(page.locator(f"{view} .name")).to_have_text(table["name"].to_list())


def hold(page, pattern):
    """Keeps matching requests waiting. Gives the list that they gather in."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def release(page, route):
    """Lets a held request through, and waits until the page has had time to draw its answer."""
    with page.expect_request_finished(lambda request: request == route.request):
        route.continue_()
    page.evaluate("new Promise(drawn => setTimeout(drawn, 50))")


def faults_of_layout(page):
    """What is cut off, or seriously inaccessible: on a phone, on a laptop and on paper."""
    expect(page.locator("[aria-busy=true]:visible")).to_have_count(0)
    faults = []
    for width, theme in [(375, "dark"), (1440, "light")]:
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        faults += cut_off(page) + serious_violations(page)
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    faults += cut_off(page)
    page.emulate_media(media="screen")
    return faults


def cut_off(page):
    """The texts that pass the window's edge, or that their own box clips."""
    return page.evaluate("""() => [...document.querySelectorAll("body *")]
        .filter(node => node instanceof HTMLElement && node.checkVisibility())
        .filter(node => !node.matches("input, [role=listbox]"))
        .filter(node =>
            node.getBoundingClientRect().right > innerWidth
            || (getComputedStyle(node).overflow !== "visible"
                && (node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight)))
        .map(node => node.outerHTML.slice(0, 100))""")
