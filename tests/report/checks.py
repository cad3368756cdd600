"""What every report must do in a browser."""

from tests.browser import serious_violations

A4 = 688  # pixels between the margins

# What a reader would lose: text that is hidden, tiny, off the page, or spilling out of its cell.
UNREADABLE = """() => [...document.querySelectorAll("tbody th, td, text, li, p, dd, .bars span")]
  .filter(node => {
    const box = node.getBoundingClientRect();
    return node.textContent.trim() && (
      !box.width || box.left < 0 || box.right > document.documentElement.clientWidth
      || parseFloat(getComputedStyle(node).fontSize) < 11
      || node.matches("td, th") && node.scrollWidth > node.clientWidth + 1);
  }).map(node => node.textContent)"""
BROKEN_TITLES = """() => [...document.querySelectorAll("thead th")].filter(node => {
    const range = document.createRange();
    range.selectNodeContents(node);
    return /^\\w{1,9}$/.test(node.textContent) && range.getClientRects().length > 1;
  }).map(node => node.textContent)"""
IS_DARK = """() => getComputedStyle(document.body).color.match(/\\d+/g).every(part => part > 128)"""


def check_report(browser, path):
    """Check a report on a phone, a laptop and paper, light and dark. Returns the open page."""
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()] and not complaints

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.text_content(":target h2") == page.text_content("nav a")

    for media, width, theme in [
        ("print", A4, "dark"),
        ("screen", 375, "dark"),
        ("screen", 768, "light"),
        ("screen", 1440, "light"),
    ]:
        page.emulate_media(media=media, color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 800})
        assert not page.evaluate(UNREADABLE) + page.evaluate(BROKEN_TITLES), (media, width)
        assert page.evaluate(IS_DARK) == (media == "screen" and theme == "dark")
    return page


def check_accessibility(page):
    """Run axe on a phone in the dark, and on a laptop in the light."""
    for width, theme in [(375, "dark"), (1440, "light")]:
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 800})
        assert not serious_violations(page)
