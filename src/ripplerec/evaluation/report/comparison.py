"""The report of `evaluate`."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds, user_kinds
from ripplerec.evaluation import groups
from ripplerec.evaluation.checksums import checksums
from ripplerec.evaluation.labels import LABELS, spelt
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.outcome import FRONTIER_USERS, NOVELTIES
from ripplerec.evaluation.report import charts, tables
from ripplerec.evaluation.report.charts import Panel, Series
from ripplerec.evaluation.report.page import Block, Figure, Page, Section, Table
from ripplerec.evaluation.report.samples import samples
from ripplerec.evaluation.verdict import protocol, verdict

DEMAND = "what users liked"
FRONTIERS = {
    "hamming": "How much users' lists differ (Hamming distance)",
    "novelty": "How rare the items are (novelty, in bits)",
}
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
    colour = charts.colours(result.models, {DEMAND: charts.INK})
    sections = [
        _results(result),
        _frontier(result, colour),
        _long_tail(result, colour),
        _groups(result, colour, by_user, by_item),
        _curves(result, colour),
        samples(result),
        _method(result),
    ]
    headline, *lead = verdict(result)
    return Page("Model comparison", headline, lead, [s for s in sections if s], _figures(result))


def _figures(result: Leaderboard) -> list[Figure]:
    rows = {row["model"]: row for row in result.table.to_dicts()}
    best, label = rows[result.models[0]], LABELS[result.metric]
    figures = []
    if best["model"] != BASELINE and (baseline := rows[BASELINE][result.metric]):
        about = f"the {label.title}@{result.k} of best-sellers"
        figures.append(Figure(f"{best[result.metric] / baseline:.2f}×", about))
    for name, about in [
        ("hit_rate", f"of users went on to like one of their top {result.k}"),
        ("coverage", "of the catalogue is shown to someone"),
    ]:
        beside = f" (best-sellers: {rows[BASELINE][name]:.0%})" * (best["model"] != BASELINE)
        figures.append(Figure(f"{best[name]:.0%}", about + beside))
    return [*figures, Figure(f"{len(result.values(BASELINE)):,}", "users tested")]


def _results(result: Leaderboard) -> Section:
    accuracy, diversity, cost = tables.result_tables(result)
    blocks: list[Block] = [
        f"Accuracy of the top {result.k}, as a mean over users. ± is a 95% confidence interval. "
        "p is a paired test against the best model: above 0.05, the gap could be chance.",
        accuracy,
        "Hamming is how much two users' lists differ, and intra-similarity how alike one list's "
        "items are. Novelty is higher for rarer items. Gini nears 1 when a few items get all "
        "the exposure.",
        diversity,
        "Recommending covers all tested users. Size is what was learned, without the log.",
        cost,
        *result.notes,
        *(f"Left out {name}: {why}" for name, why in result.failures.items()),
    ]
    return Section("The results", blocks)


def _frontier(result: Leaderboard, colour: Mapping[str, str]) -> Section | None:
    if not result.outcomes[BASELINE][-1].frontier:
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
        "Up and to the right is better. Each model starts at its ring, and moves along its line as "
        f"--novelty goes through {', '.join(f'{dial:g}' for dial in NOVELTIES[1:])}, while it "
        "keeps half its NDCG. The dashed line is the accuracy of best-sellers."
    )
    if len(result.splits) > 1 or len(result.splits[0].users) > FRONTIER_USERS:
        about += f" The lines rest on one fit, and on up to {FRONTIER_USERS:,} users."
    chart = charts.lines("Accuracy against diversity, for each model", panels, colour)
    return Section("Accuracy against diversity", [about, chart])


def _long_tail(result: Leaderboard, colour: Mapping[str, str]) -> Section:
    order = groups.by_popularity(result.splits[-1].train)
    stops = np.unique(np.round(np.linspace(0, 1, CURVE_POINTS) ** 2 * len(order)).astype(int))
    shares = {name: result.exposure(name) for name in result.models} | {DEMAND: result.demand}
    series = [
        Series(name, stops / len(order), np.append(0, share[order].cumsum())[stops])
        for name, share in shares.items()
    ]
    panel = Panel("", "The catalogue, from the most popular item", "Share of places", series, "xy")
    about = (
        "How much of each model's lists goes to the most popular items. A line above the dark one "
        "leans on best-sellers more than the users themselves did in the test."
    )
    chart = charts.lines("Cumulative exposure by popularity, for each model", [panel], colour)
    table = tables.exposure_table(result, groups.POPULARITY)
    return Section("The long tail", [about, chart, table])


def _groups(
    result: Leaderboard, colour: Mapping[str, str], by_user: Sequence[str], by_item: Sequence[str]
) -> Section:
    series = [
        Series(rows["model"][0], rows["group"], rows[result.metric], rows["margin"].fill_null(0))
        for rows in result.accuracy_by().partition_by("model")
    ]
    panel = Panel("", "Users, by their history before the test", _metric_title(result), series)
    blocks: list[Block] = [
        "Does a model serve light users as well as heavy ones? Whiskers are 95% intervals.",
        charts.bars("Accuracy by user activity, for each model", [panel], colour),
    ]
    for name in by_user:
        about = f"{_metric_title(result)} by the users' {name}"
        blocks += _shortened(about, tables.accuracy_table(result, name))
    for name in by_item:
        about = f"Each model's share of places by the items' {name}"
        blocks += _shortened(about, tables.exposure_table(result, name))
    if result.newcomers.height:
        blocks += [
            f"Users who appear only in the test: {result.newcomers['users'][0]:,}. They have no "
            "history to go by, and count in no other figure.",
            tables.newcomer_table(result),
        ]
    return Section("The groups", blocks)


def _shortened(about: str, table: Table) -> list[Block]:
    if len(table.rows) > MOST_GROUPS:
        about += f", for the {MOST_GROUPS} largest of {len(table.rows):,} groups"
    return [f"{about}.", table._replace(rows=table.rows[:MOST_GROUPS])]


def _curves(result: Leaderboard, colour: Mapping[str, str]) -> Section:
    panels = []
    for name in result.models:
        run = result.outcomes[name][-1].run
        curve = pl.DataFrame(run.curve if run else [], infer_schema_length=None)
        for key, title in [("score", "Held-out score"), ("loss", "Training loss")]:
            if {"step", key} <= set(curve.columns) and len(points := curve.drop_nulls(key)) > 1:
                series = [Series(name, points["step"], points[key])]
                panels.append(Panel(name, "Step", title, series))
    if not panels:
        return Section("Learning curves", ["None of these models learns step by step."])
    about = "How training went. Held-out scores come from the training side, never from the test."
    return Section("Learning curves", [about, charts.lines("Learning curves", panels, colour)])


def _method(result: Leaderboard) -> Section:
    described = []
    for name in result.models:
        model, run = result.outcomes[name][-1].model, result.outcomes[name][-1].run
        if model is None or run is None:
            described.append("Ready-made lists.")
            continue
        chosen = f" Chose {spelt(run.chosen)}." * bool(run.chosen)
        described.append(f"{spelt(model.model_dump(exclude_unset=True)) or 'Defaults'}.{chosen}")
    seeds = ", ".join(map(str, result.seeds))
    record = f"Seed: {seeds}. Checksum of the data: {checksums(result.splits[-1])['data']}."
    table = tables.table_of({"Model": result.models, "Settings": described}, labels=2)
    return Section("How this was measured", [" ".join(protocol(result)), table, record])


def _metric_title(result: Leaderboard) -> str:
    return f"{LABELS[result.metric].title}@{result.k}"
