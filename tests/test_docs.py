"""Every Python example in the docs runs, page by page, beside the simulated shop's files."""

import re
from pathlib import Path

import pytest

from ripplerec.data.simulated import simulated_shop
from ripplerec.models import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    simulated_shop().write(tmp_path)
    exec(compile("\n".join(examples(page)), page.name, "exec"), {"__name__": __name__})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_tutorial_starts_with_under_ten_lines():
    lines = examples(ROOT / "docs" / "tutorial.md")[0].splitlines()
    assert len([line for line in lines if line]) < 10
