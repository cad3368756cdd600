"""A real browser for the tests of pages, and a check of their accessibility."""

import os
import shutil
import sys
from pathlib import Path

import pytest

NAMES = "chromium", "chromium-browser", "google-chrome"
AXE = Path(sys.prefix, "node_modules", "axe-core", "axe.min.js")  # `make test` installs it.


def require(found, name):
    """Skip a test that lacks a program, except in CI, which must have them all."""
    if not found and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    assert found, f"CI must install {name}."
    return found


# Not for the whole session: while Playwright runs, other tests could not start an event loop.
@pytest.fixture(scope="module")
def browser():
    path = require(next(filter(None, map(shutil.which, NAMES)), None), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def serious_violations(page):
    """What axe finds serious or critical in the page as it is now, a line for each element."""
    require(AXE.exists(), "axe-core")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())  # A script tag would break the page's own policy.
    violations = page.evaluate(
        "async () => (await axe.run({ resultTypes: ['violations'] })).violations"
    )
    return [
        f"{violation['id']}: {node['html']}\n{node['failureSummary']}"
        for violation in violations
        for node in violation["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
