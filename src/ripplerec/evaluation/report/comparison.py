"""The report of `evaluate`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds, user_kinds
from ripplerec.errors import counted
from ripplerec.evaluation import groups
from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.outcome import FRONTIER_USERS, NOVELTIES
from ripplerec.evaluation.report import tables
from ripplerec.evaluation.report.method import method, provenance
from ripplerec.evaluation.report.samples import samples
from ripplerec.evaluation.verdict import verdict
from ripplerec.report.charts import Bar, Bars, Lines, Panel, Series
from ripplerec.report.page import Block, Figure, Page, Section, Terms
from ripplerec.report.tables import Table

DEMAND = "what users liked"
FRONTIERS = {
    "hamming": "How much users' lists differ (Hamming distance)",
    "novelty": "How rare the items are (novelty, in bits)",
}
# The default models, for a reader who is new to recommenders.
IN_PLAIN_WORDS = {
    "blend": "Learns how to weigh many clues, such as what is chosen together and what is recent.",
    "hybrids": "A simple, fast model: what users with a similar history chose.",
    "popular": "Best-sellers, the items that the most users like.",
}
SHARES = (
    "Each row has a group's share of the catalogue's items, of the likes in the test, and of the "
    "places in each model's lists."
)
MOST_GROUPS = 30
CURVE_POINTS = 200


def comparison_page(
    result: Leaderboard, by_user: Sequence[str] | None, by_item: Sequence[str] | None
) -> Page:
    train = result.splits[-1].train
    if by_user is None:
        by_user = groups.worth_showing(train.user_attributes, user_kinds(train))
    if by_item is None:
        by_item = groups.worth_showing(train.item_attributes, item_kinds(train))
    sections = [
        _results(result),
        samples(result),
        _frontier(result),
        _long_tail(result),
        _groups(result, by_user, by_item),
        _curves(result),
        method(result),
    ]
    headline, *lead = verdict(result)
    return Page(
        "Model comparison",
        headline,
        ["Part of the log was hidden from the models, as a test.", *lead],
        [section for section in sections if section],
        provenance(result),
        _figures(result),
        baselines=[BASELINE, DEMAND],
    )


def _figures(result: Leaderboard) -> list[Figure]:
    rows = {row["model"]: row for row in result.table.to_dicts()}
    best, figures = result.models[0], []
    for name, about in [
        ("hit_rate", f"of users have a hit in their top {result.k}"),
        ("coverage", "of the catalogue is shown to someone"),
    ]:
        beside = f" with {best} (best-sellers: {_percent(rows[BASELINE][name])})"
        figures.append(Figure(_percent(rows[best][name]), about + beside * (best != BASELINE)))
    scored = counted(result.n_scored, "event")
    return [*figures, Figure(f"{len(result.values(BASELINE)):,}", f"users tested, on {scored}")]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def _results(result: Leaderboard) -> Section:
    accuracy, diversity, cost = tables.result_tables(result)
    hits = [
        _bar(row["model"], "hit_rate", row["hit_rate"], row["hit_rate_margin"])
        for row in result.table.to_dicts()
    ]
    others = {
        "±": "how far chance could move the figure (a 95% interval)",
        "p": "a paired test against the best model: above 0.05, the gap could be chance",
        f"{LABELS[result.metric].title}, SD of runs": "how much it varies between seeds and folds",
    }
    blocks: list[Block] = [
        Bars(f"Users with a hit in their top {result.k}. Lines are 95% intervals.", {"": hits}),
        Terms({name: about for name in result.models if (about := _about(result, name))}),
        "A test on a log shows which model best finds what users chose anyway. Only an "
        "experiment with live users can show what the lists add.",
        "How accurate are the lists? The best figure of each column is shaded.",
        accuracy,
        tables.meanings([*accuracy.header, "±"], others),
        "How varied are they?",
        diversity,
        tables.meanings(diversity.header),
        "What do they cost?" if "AUC" not in cost.header else "Labelled rows, and the cost.",
        cost,
        tables.meanings(cost.header, others),
        "Times are rough: the first model to need some code also pays to load or compile it.",
        *result.notes,
        *(f"Left out {name}: {why}" for name, why in result.failures.items()),
    ]
    return Section("The results", blocks)


def _about(result: Leaderboard, name: str) -> str:
    if (model := result.outcomes[name][-1].model) is None:
        return "Another tool's lists."
    summary = (type(model).__doc__ or "").strip().partition("\n")[0]
    return IN_PLAIN_WORDS.get(model.name, summary)


def _bar(model: str, metric: str, value: float, margin: float | None) -> Bar:
    label = LABELS[metric]
    text = f"{label.form.format(value)} {tables.plus_minus(label, margin)}"
    interval = (max(value - margin, 0), min(value + margin, 1)) if margin else None
    return Bar(model, value, text, interval)


def _frontier(result: Leaderboard) -> Section | None:
    if len(result.models) == 1 or not result.outcomes[BASELINE][-1].frontier:
        return None
    rows = {row["model"]: row for row in result.table.to_dicts()}
    curves = {name: result.outcomes[name][-1].frontier or [rows[name]] for name in result.models}
    baseline = curves.pop(BASELINE)[0]
    panels = []
    for key, title in FRONTIERS.items():
        series = [
            Series(name, [p[key] for p in points], [p[result.metric] for p in points], ringed=True)
            for name, points in curves.items()
        ]
        level = {BASELINE: baseline[result.metric]}
        panels.append(Panel("", title, _metric_title(result), series, levels=level))
    about = (
        "--novelty favours rarer items, which may cost accuracy. Up and to the right is better. "
        "A ring is a model as it was tested. Its line shows --novelty going through "
        f"{', '.join(f'{dial:g}' for dial in NOVELTIES[1:])}, for as long as it keeps half its "
        "NDCG. The dashed line is the accuracy of best-sellers."
    )
    if len(result.splits) > 1 or len(result.splits[0].users) > FRONTIER_USERS:
        about += f" The lines rest on one fit, and on up to {FRONTIER_USERS:,} users."
    chart = Lines("Accuracy against diversity, for each model", panels)
    return Section("Accuracy against diversity", [about, chart])


def _long_tail(result: Leaderboard) -> Section:
    order = groups.by_popularity(result.splits[-1].train)
    stops = np.unique(np.round(np.linspace(0, 1, CURVE_POINTS) ** 2 * len(order)).astype(int))
    shares = {name: result.exposure(name) for name in result.models} | {DEMAND: result.demand}
    series = [
        Series(name, stops / len(order), np.append(0, share[order].cumsum())[stops])
        for name, share in shares.items()
    ]
    panel = Panel(
        "",
        "The catalogue, from the most popular item",
        "Share of the places in lists",
        series,
        "xy",
    )
    about = (
        "How much of each model's lists goes to the most popular items. A model whose line is "
        f"above that of “{DEMAND}” leans on best-sellers more than they did in the test."
    )
    chart = Lines("Cumulative exposure by popularity, for each model", [panel])
    table = tables.exposure_table(result, groups.POPULARITY)
    return Section("The long tail", [about, chart, SHARES, table])


def _groups(result: Leaderboard, by_user: Sequence[str], by_item: Sequence[str]) -> Section | None:
    bars = {
        f"Users with {group}": [
            _bar(row["model"], result.metric, row[result.metric], row["margin"])
            for row in rows.to_dicts()
        ]
        for (group,), rows in result.accuracy_by().group_by("group", maintain_order=True)
    }
    blocks: list[Block] = []
    if len(bars) > 1:
        blocks += [
            "Does a model serve light users as well as heavy ones?",
            Bars(f"{_metric_title(result)} by length of history. Lines are 95% intervals.", bars),
        ]
    for name in by_user:
        about = f"{_metric_title(result)} by the users' {name}"
        blocks += _shortened(about, tables.accuracy_table(result, name))
    if by_item:
        blocks.append(f"{SHARES} An item may be in several groups.")
    for name in by_item:
        about = f"Shares by the items' {name}"
        blocks += _shortened(about, tables.exposure_table(result, name))
    if result.newcomers.height:
        blocks += [
            f"Users who appear only in the test: {result.newcomers['users'][0]:,}. They have no "
            "history to go by, and count in no other figure.",
            tables.newcomer_table(result),
        ]
    return Section("The groups", blocks) if blocks else None


def _shortened(about: str, table: Table) -> list[Block]:
    if len(table.rows) > MOST_GROUPS:
        about += f", for the {MOST_GROUPS} largest of {len(table.rows):,} groups"
    return [f"{about}.", table._replace(rows=table.rows[:MOST_GROUPS])]


def _curves(result: Leaderboard) -> Section | None:
    panels = []
    for name in result.models:
        run = result.outcomes[name][-1].run
        curve = pl.DataFrame(run.curve if run else [], infer_schema_length=None)
        for key, title in [("score", "Held-out score"), ("loss", "Training loss")]:
            if {"step", key} <= set(curve.columns) and len(points := curve.drop_nulls(key)) > 1:
                series = [Series(name, points["step"], points[key])]
                panels.append(Panel(name, "Step", title, series))
    if not panels:
        return None
    about = (
        "How training went, for the models that recorded it. The loss is a model's own error: "
        "lower is better. The held-out score is its accuracy on training events that it set aside, "
        "never on the test: higher is better."
    )
    return Section("Learning curves", [about, Lines("Learning curves", panels)])


def _metric_title(result: Leaderboard) -> str:
    return f"{LABELS[result.metric].title}@{result.k}"
