import numpy as np
import pytest

from ripplerec.invocation import command_line, recording
from ripplerec.report.charts import Axis, Bar, Bars, Lines, Panel, Series
from ripplerec.report.page import Figure, Page, Provenance, Sample, Section, Suggestion, Terms
from ripplerec.report.tables import Cell, table_of
from tests.report.checks import check_accessibility, check_report

LONG = "an_unbroken_name_" * 4
COLUMNS = {f"{LONG}{n}": [Cell(f"0.{n:04}", "±0.0123", best=n % 2 == 0)] for n in range(19)}


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    """Every kind of block, with more columns and longer names than a page has room for."""
    series = Series(LONG, [0, 5, 10, 20], [0, 1, np.nan, 2], ringed=True)
    lifts = [Bar("down", -1, "-100%", (-1.5, -0.5)), Bar(LONG, 2, "+200%")]
    blocks = [
        table_of({"Group": [LONG]} | COLUMNS),
        Lines("A line", [Panel("", "x", "y", [series], levels={"base": 1})]),
        Bars("Lifts", {LONG: lifts}),
        Terms({LONG: "a name"}),
        Sample(LONG, [LONG], {LONG: [Suggestion(LONG, LONG, "hit")]}),
    ]
    path = tmp_path_factory.mktemp("page") / "page.html"
    origin, figures = Provenance([LONG], LONG), [Figure("12%", LONG)]
    Page("Title", LONG, [LONG], [Section(LONG, blocks)], origin, figures).save(path)
    return check_report(browser, path)


def test_axe_finds_nothing_serious(page):
    check_accessibility(page)


def test_a_wide_table_keeps_every_column(page):
    assert page.locator("td").all_text_contents() == [str(cell) for (cell,) in COLUMNS.values()]
    assert page.locator("tbody th").all_text_contents() == [LONG] * 3


def test_points_stand_at_their_ticks(page):
    def centre(selector):
        box = page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    x, y = centre("circle >> nth=1")
    assert x == pytest.approx(centre("text:text-is('5')")[0], abs=1)
    assert y == pytest.approx(centre("text:text-is('1')")[1], abs=2)
    assert (x, y) > centre("circle >> nth=0") and y < centre("circle >> nth=0")[1]


def test_bars_go_both_ways_from_zero(page):
    down, up = (bar.bounding_box() for bar in page.locator("rect").all())
    assert down["x"] + down["width"] == pytest.approx(up["x"], abs=1)
    assert up["width"] == pytest.approx(2 * down["width"], abs=1)


def test_an_axis_holds_its_values_between_a_few_exact_ticks():
    rng = np.random.default_rng(0)
    for _ in range(500):
        values = np.round(rng.normal(3, 2, rng.integers(1, 4)), rng.integers(3))
        values *= 10.0 ** rng.integers(-5, 6)
        axis = Axis.around(values, is_share := rng.random() < 0.5)
        assert all(0 <= axis.at(value) <= 100 for value in values)
        assert 2 <= len(axis.ticks) <= 7
        read = [float(text.replace(",", "").rstrip("%")) for text in axis.ticks.values()]
        assert read == pytest.approx([tick * 100**is_share for tick in axis.ticks])


@pytest.mark.parametrize(
    "argument",
    [
        "postgresql://shop:Zq7@db/sales?table=t",
        "--items=postgresql://shop:12 Zq7 Zq7@db:5432/sales",
        "postgresql://me@corp:Zq7'@Zq7/@db/sales",
        "postgresql://db:5432/sales?password=a Zq7@Zq7&table=t",
        "postgresql://db/sales?sslpassword=Zq7.'Zq7",
        "SELECT * FROM dblink('host=db password=Zq7', 'sales')",
    ],
)
def test_the_recorded_command_holds_no_password(argument):
    with recording(["evaluate", argument, "-k", "5"]):
        html = Page("Title", "Verdict", [], [], Provenance([], "call")).html()
    assert "Zq7" not in html and "***" in html and "sales" in html and "-k 5" in html
    assert command_line() is None
