"""Our figures for the LGCNHS paper beside its own, and why they differ."""

from collections.abc import Mapping, Sequence

import polars as pl

from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.report import tables
from ripplerec.evaluation.reproduce import lgcnhs
from ripplerec.evaluation.reproduce.plan import Plan
from ripplerec.evaluation.reproduce.published import LGCNHS_COLUMNS, LGCNHS_TABLES
from ripplerec.report.charts import Lines, Panel, Series
from ripplerec.report.page import Block, Page, Section, Terms
from ripplerec.report.tables import Table, table_of

METRICS = (*LGCNHS_COLUMNS, "ndcg")
# Our rows in order, each with the row of the paper that it stands beside.
ROWS = {
    "popular": "",
    lgcnhs.SEEN_LEFT_IN: "Probs",
    "probs": "Heats",
    lgcnhs.HYBRIDS_FITTED: "Hybrids",
    "heats": "",
    "hybrids": "",
    f"lightgcn{lgcnhs.PAPERS_SETTINGS}": "LightGCN",
    f"lgcnhs{lgcnhs.PAPERS_SETTINGS}": "LGCNHS",
    f"lightgcn{lgcnhs.PAPERS_FORM}": "LightGCN",
    f"lgcnhs{lgcnhs.PAPERS_FORM}": "LGCNHS",
    "lightgcn": "LightGCN",
    "lgcnhs": "LGCNHS",
    "blend": "",
}
# Only on MovieLens is it known what the paper's spreading rows really are.
DOUBAN_ROWS = ROWS | {lgcnhs.SEEN_LEFT_IN: "", "probs": "Probs", "heats": "Heats"}
YARDSTICKS = ("blend", "popular")
WORDS = {
    "Hit": "an item in a user's list that they rated in the hidden test",
    "lgcnhs": "the paper's model, which weighs hybrids by lightgcn, with our default settings",
    "probs, heats, hybrids": "ways to spread from a history to the items of similar users",
    "λ": "the dial of hybrids, from 0 (heats, for rare items) to 1 (probs, for popular ones)",
    "lightgcn": "a graph network that learns each user's taste",
    "blend": "ripplerec's default model",
    "popular": "the items that the most users rated",
    "Shading": "the best of our figures in a column",
}
DIFFERENCES = [
    "The paper's MovieLens tables are MovieLens 100K, although it describes the 20M set. All "
    "ratings count as likes, and models learn from the training and validation rows together.",
    "Its first rows are not what their labels say. Its Probs is ProbS with seen items left in "
    "the lists, and its Heats is ProbS.",
    "It gives no λ for its Hybrids row. We fitted λ = 0.6 for lists of 30, and 0.8 for longer "
    "ones, to its MovieLens figures, and use those on every set. So that row's match is no "
    "independent check.",
    "Its NDCG divides by the gain of a list full of hits, however few a user has to find. The "
    "last column is the usual NDCG.",
    "Its Equation 12 transposes the transfer matrix, which swaps ProbS and HeatS. So its "
    "λ = 0.88 is our 0.12.",
    "Its LightGCN scores about what popularity does, which suggests that it was undertrained.",
    "The paper's form is a first layer of features alone, the BPR loss and the raw product, "
    "trained in large steps. Its exact settings take minutes, so they run only with --full. Our "
    "defaults add a vector for each id, a softmax loss and a positive weight, and choose λ on "
    "held-out training events.",
    "Blend runs with holdout=random, since this split hides random rows and not the latest ones.",
    "Douban 3k is a dense public sample that stands in for the paper's Douban set, so the "
    "paper's figures do not apply to it. Given the folder moviedata-10m, that set runs instead, "
    "with the paper's filter of users.",
]


def page(records: pl.DataFrame, plan: Plan) -> Page:
    means = records.group_by("set", "model", "length", "mix", maintain_order=True).mean()
    metrics = tables.meanings(LABELS[name].title for name in METRICS)
    sections = [Section("How to read the tables", [Terms(WORDS), metrics])]
    for title in means["set"].unique(maintain_order=True):
        found = means.filter(set=title)
        sections += [_tables(title, found), _sweep(title, found), _ablation(title, found)]
    sections += [Section("Where the figures differ, and why", DIFFERENCES), *plan.missing_section()]
    headline, *lead = _verdict(means)
    lead.append(plan.seeds_note)
    provenance = plan.provenance("lgcnhs")
    return Page("Reproducing LGCNHS", headline, lead, sections, provenance, baselines=["popular"])


def _verdict(means: pl.DataFrame) -> list[str]:
    title = means["set"][0]
    rows = {(r["model"], r["length"]): r for r in means.filter(set=title).iter_rows(named=True)}
    first = lgcnhs.LENGTHS[0]
    ours, blend, popular = (rows[name, first] for name in ("lgcnhs", *YARDSTICKS))
    recall = (
        f"Our LGCNHS's lists of {first} find {ours['recall']:.1%} of a user's hidden items "
        f"(recall), give or take {100 * ours['recall_margin']:.1f} points (a 95% interval). "
        f"Blend's find {blend['recall']:.1%}, and the most popular items {popular['recall']:.1%}."
    )
    if title not in LGCNHS_TABLES:
        return [f"Only {title} could be run, for which the paper has no figures.", recall]

    beside = _beside(title)

    def gains(model: str, length: int) -> list[float]:
        printed = zip(LGCNHS_COLUMNS, LGCNHS_TABLES[title][length][beside[model]], strict=True)
        return [(rows[model, length][m] - theirs) * LABELS[m].better for m, theirs in printed]

    wins = [gain > 0 for length in lgcnhs.LENGTHS for gain in gains("lgcnhs", length)]
    spreading = [name for name, row in beside.items() if row in ("Probs", "Heats", "Hybrids")]
    gap = max(abs(g) for m in spreading for length in lgcnhs.LENGTHS for g in gains(m, length))
    return [
        f"On {title}, our LGCNHS beats {sum(wins)} of the paper's {len(wins)} figures for it.",
        recall,
        f"The paper's LGCNHS finds {LGCNHS_TABLES[title][first]['LGCNHS'][1]:.1%}.",
        f"We match its three simpler models within {gap:.4f}, one with a λ that we fitted.",
    ]


def _beside(title: str) -> Mapping[str, str]:
    return DOUBAN_ROWS if title == "Douban" else ROWS


def _tables(title: str, found: pl.DataFrame) -> Section:
    blocks: list[Block] = []
    for number, length in enumerate(lgcnhs.LENGTHS, 2):
        printed = LGCNHS_TABLES.get(title, {}).get(length)
        note = " The paper's figures are in brackets." if printed else ""
        table = _table(found.filter(length=length), _beside(title), printed)
        blocks += [f"Table {number}: lists of {length}.{note}", table]
    return Section(f"{title}: Tables 2 to 4", blocks)


def _table(
    found: pl.DataFrame,
    beside: Mapping[str, str],
    printed: Mapping[str, Sequence[float]] | None = None,
) -> Table:
    rows = [row for name in beside for row in found.filter(model=name).to_dicts()]
    theirs = [
        dict(zip(LGCNHS_COLUMNS, (printed or {}).get(beside[row["model"]], ()), strict=False))
        for row in rows
    ]
    columns: tables.Columns = {"Model": [row["model"] for row in rows]}
    if printed:
        columns["Paper's row"] = [beside[row["model"]] for row in rows]
    labels = len(columns)
    for name in METRICS:
        label = LABELS[name]._replace(form="{:.3f}")
        asides = (f"({row[name]:.3f})" if name in row else "" for row in theirs)
        columns[label.title] = tables.column(label, [row[name] for row in rows], asides)
    return table_of(columns, labels)


def _sweep(title: str, found: pl.DataFrame) -> Section:
    found = found.filter(length=lgcnhs.SWEEP_LENGTH)
    sweep = found.filter(model="sweep")
    panels = []
    for name in LGCNHS_COLUMNS:
        levels = {model: found.filter(model=model)[name][0] for model in YARDSTICKS}
        series = [Series("lgcnhs", sweep["mix"], sweep[name])]
        panels.append(Panel(LABELS[name].title, "λ", "", series, levels=levels))
    best = sweep.row(sweep["recall"].arg_max() or 0, named=True)
    about = (
        "LGCNHS in the paper's form, with λ from 0 (HeatS) to 1 (ProbS) in steps of 0.01, and "
        f"lists of {best['length']}. Recall peaks at {best['recall']:.3f}, at "
        f"λ = {best['mix']:.2f}. This sweep is on the test, so no model takes its λ from it."
    )
    shown = sweep.gather_every(20).with_columns(model="λ = " + pl.col("mix").cast(pl.String))
    table = _table(pl.concat([shown, found]), dict.fromkeys([*shown["model"], *YARDSTICKS], ""))
    chart = Lines("Each metric against λ", panels)
    return Section(f"{title}: the λ sweep", [about, chart, table])


def _ablation(title: str, found: pl.DataFrame) -> Section:
    heading, names = f"{title}: the feature ablation", [*lgcnhs.FIRST_LAYERS.values()]
    if names[0] not in found["model"]:
        return Section(heading, ["This set has no attributes, so there are no features to remove."])
    about = (
        f"What LGCNHS's first layer is made from, with lists of {lgcnhs.ABLATION_LENGTH}. The "
        "default, lgcnhs, adds features to ids. The paper's Figure 5 has features alone ahead of "
        "ids alone on every metric, and prints no figures. Features alone cannot tell apart two "
        "items that share them."
    )
    rows = dict.fromkeys([*names, "lgcnhs", *YARDSTICKS], "")
    return Section(heading, [about, _table(found.filter(length=lgcnhs.ABLATION_LENGTH), rows)])
