"""The results as a page for a shop's owner: the verdict first, and then the figures behind it."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from ripplerec.errors import counted
from ripplerec.experiments.comparison import Comparison, percent
from ripplerec.report.charts import Bar, Bars
from ripplerec.report.page import Block, Figure, Page, Provenance, Section, Terms
from ripplerec.report.tables import GAP, Cell, Table, table_of

TOTALS = {
    "lists": "lists served",
    "clicks": "clicks",
    "purchases": "purchases credited",
    "revenue": "revenue credited",
}


def results_page(
    title: str,
    table: pl.DataFrame,
    experiments: Sequence[Comparison],
    notes: Sequence[str],
    period: str,
    window_days: float,
) -> Page:
    totals = table.select(*TOTALS).sum().row(0, named=True)
    sentences = [
        f"On “{experiment.shelf}”: " * (len(experiments) > 1) + experiment.verdict
        for experiment in experiments
    ]
    sentences += [warning for experiment in experiments for warning in experiment.warnings]
    sections = [*map(_experiment, experiments)]
    if totals["lists"]:
        sentences.append(
            f"{counted(totals['clicks'], 'click')} and {counted(totals['purchases'], 'purchase')} "
            f"are credited to {counted(totals['lists'], 'list')}."
        )
        sentences.append(
            "Some of that would have sold anyway. Only an experiment shows what a shelf adds."
        )
        sections.append(Section("What each shelf was credited with", _credit(table)))
    sentences += notes
    return Page(
        title,
        sentences[0],
        sentences[1:],
        [*sections, Section("How to read this", [_terms(window_days, bool(experiments))])],
        Provenance([period], "rr.results(model).report(path)"),
        [Figure(f"{totals[name]:,.0f}", about) for name, about in TOTALS.items()],
    )


def shelves_table(table: pl.DataFrame) -> Table:
    columns = {"Shelf": [*table["shelf"]], "Variant": [*table["variant"].fill_null("")]}
    for name in ("users", "lists", "clicks", "purchases"):
        columns[name.capitalize()] = [f"{count:,}" for count in table[name]]
    columns["Revenue"] = [f"{revenue:,.2f}" for revenue in table["revenue"]]
    return table_of(columns, labels=2)


def _credit(table: pl.DataFrame) -> list[Block]:
    def bar(row: dict[str, Any]) -> Bar:
        name = row["shelf"] + (f": {row['variant']}" if row["variant"] else "")
        return Bar(name, rate := 100 * row["clicks"] / row["lists"], f"{rate:.1f}")

    bars = [bar(row) for row in table.iter_rows(named=True) if row["lists"]]
    return [shelves_table(table), Bars("Clicks for every 100 lists", {"": bars})]


def _experiment(experiment: Comparison) -> Section:
    rows, bars = [], []
    for name, (users, mean, (lift, low, high), verdict) in experiment.variants.items():
        change = GAP if lift is None else Cell(percent(lift))
        if lift is not None and low is not None and high is not None:
            change = change._replace(aside=f"{percent(low)} to {percent(high)}")
            bars.append(Bar(name, lift, percent(lift), (low, high)))
        bought = GAP if mean is None else Cell(f"{mean:.3f}")
        rows.append([Cell(name), Cell(verdict.capitalize()), Cell(f"{users:,}"), bought, change])
    blocks: list[Block] = [
        Table(["Variant", "Verdict", "Users", "Purchases per user", "Lift"], rows, labels=2)
    ]
    if bars:
        about = (
            f"Purchases per user against “{experiment.control}”, with 95% intervals. "
            "The upright line is at no difference"
        )
        blocks.append(Bars(about, {"": bars}))
    return Section(f"The experiment “{experiment.name}”, on the shelf “{experiment.shelf}”", blocks)


def _terms(window_days: float, has_experiments: bool) -> Terms:
    meanings = {
        "Credited": "A click or a purchase goes to one list: the one that it names, or else one "
        f"that showed that user the item in the {window_days:g} days before.",
        "Purchases and revenue": "A line of an order is one purchase, whatever its quantity. "
        "Returns are not taken off.",
    }
    if has_experiments:
        meanings["Lift"] = (
            "How much more a variant's users bought than the control's. It counts all of their "
            "purchases since they first got the shelf, credited or not."
        )
        meanings["95% interval"] = (
            "The lifts that agree with the data. It allows for looking as often as you like, so "
            "you may stop the experiment as soon as it excludes 0."
        )
    return Terms(meanings)
