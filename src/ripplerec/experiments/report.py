"""The results as a page for a shop's owner: the verdict first, and then the figures behind it."""

from typing import TYPE_CHECKING, Any

from ripplerec.errors import counted
from ripplerec.experiments.comparison import Comparison, percent
from ripplerec.report.charts import Bar, Bars
from ripplerec.report.page import Block, Figure, Page, Provenance, Section, Terms
from ripplerec.report.tables import GAP, Cell, Table, table_of

if TYPE_CHECKING:
    from ripplerec.experiments.results import Results


def results_page(results: "Results") -> Page:
    totals = (
        results.table.select("lists", "clicks", "purchases", "revenue").sum().row(0, named=True)
    )
    credit = (
        f"{counted(totals['clicks'], 'click')} and {counted(totals['purchases'], 'purchase')} are "
        f"credited to {counted(totals['lists'], 'list')}."
    )
    verdicts = [
        f"On “{experiment.shelf}”: " * (len(results.experiments) > 1) + experiment.verdict
        for experiment in results.experiments
    ]
    warnings = [warning for experiment in results.experiments for warning in experiment.warnings]
    if not verdicts and totals["lists"]:
        warnings.append(
            "Shoppers might have bought some of that anyway. Only an experiment shows what a "
            "shelf adds."
        )
    sentences = [*verdicts, credit, *warnings, *results.notes]
    figures = [Figure(f"{totals[name]:,.0f}", about) for name, about in _TOTALS.items()]
    sections = [*map(_experiment, results.experiments)]
    if totals["lists"]:
        sections.append(Section("What each shelf was credited with", _credit(results)))
    sections.append(Section("How to read this", [_terms(results)]))
    period = results.start and f"Lists served from {results.start:%F %R} to {results.end:%F %R} UTC"
    return Page(
        "Results of a simulated shop" if results.simulated else "Results",
        sentences[0],
        sentences[1:],
        sections,
        Provenance([period or "No served lists"], "rr.results(model).report(path)"),
        figures,
        baselines=[experiment.control for experiment in results.experiments[:1]],
    )


_TOTALS = {
    "lists": "lists served",
    "clicks": "clicks",
    "purchases": "purchases credited",
    "revenue": "revenue credited",
}


def shelves_table(results: "Results") -> Table:
    table = results.table
    columns = {
        "Shelf": table["shelf"].to_list(),
        "Variant": table["variant"].fill_null("").to_list(),
    }
    for name in ("users", "lists", "clicks", "purchases"):
        columns[name.capitalize()] = [f"{count:,}" for count in table[name]]
    return table_of(columns | {"Revenue": [f"{sum:,.2f}" for sum in table["revenue"]]}, labels=2)


def _credit(results: "Results") -> list[Block]:
    def bar(row: dict[str, Any]) -> Bar:
        name = row["shelf"] + (f": {row['variant']}" if row["variant"] else "")
        return Bar(name, rate := 100 * row["clicks"] / row["lists"], f"{rate:.1f}")

    bars = [bar(row) for row in results.table.iter_rows(named=True) if row["lists"]]
    return [shelves_table(results), Bars("Clicks for every 100 lists", {"": bars})]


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
        about = f"Purchases per user against “{experiment.control}”, with 95% intervals"
        blocks.append(Bars(about, {"": bars}))
    return Section(f"The experiment “{experiment.name}”, on the shelf “{experiment.shelf}”", blocks)


def _terms(results: "Results") -> Terms:
    meanings = {
        "Credited": "A click or a purchase goes to one list: the one that it names, or else one "
        f"that showed that user the item in the {results.window_days:g} days before."
    }
    if results.experiments:
        meanings["Lift"] = (
            "How much more a variant's users bought than the control's. It counts all of their "
            "purchases since they first got the shelf, credited or not."
        )
        meanings["95% interval"] = (
            "The lifts that agree with the data. It allows for looking as often as you like, so "
            "you may stop the experiment as soon as it excludes 0."
        )
    return Terms(meanings)
