"""Our figures for the NRH paper beside its own, and why they differ."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ripplerec.errors import counted
from ripplerec.evaluation.labels import CLASSIFICATION, LABELS, Label
from ripplerec.evaluation.report import tables
from ripplerec.evaluation.reproduce import nrh
from ripplerec.evaluation.reproduce.plan import Plan, Record
from ripplerec.evaluation.reproduce.published import NRH_SETS, NRH_TABLE_4, NRH_TABLE_5, NRH_TABLE_6
from ripplerec.report.charts import Lines, Panel, Series
from ripplerec.report.page import Block, Page, Section, Terms
from ripplerec.report.tables import GAP, Cell, Table, table_of

MODELS = ("popular", "ripplenet", "nrh", "blend")
BASELINES = ("blend", "popular")
WHOLE = f"nrh, {nrh.AS_PUBLISHED}"
WORDS = {
    "nrh": "the paper's model, which adds to ripplenet what it learns from walks on the graph",
    "ripplenet": "a model that follows a history through a graph of facts about the items",
    "as published": "with the paper's settings. Other rows of ours have our defaults",
    "blend": "ripplerec's default model",
    "popular": "the items that the most users like",
    "hops": "how many links of the graph a model follows",
    "α": "the dial that mixes in an item's likeness to the history",
    "Shading": "the best figure in a column",
}
METRICS = {
    "AUC": CLASSIFICATION["auc"].meaning,
    "ACC": f"accuracy, or {CLASSIFICATION['accuracy'].meaning}",
    "Genre diversity": LABELS["genre_diversity"].meaning,
    "± in a table": "with several seeds, the standard deviation between them",
}
DIFFERENCES = [
    "The paper reports the best of five runs. We report the mean, and with --full the standard "
    "deviation. Each seed also draws its own split, and on MovieLens its own negatives.",
    "The public MovieLens graph has 20,782 triples, and the paper's has 1.24 million. We add the "
    "films' own attributes to it.",
    "Rows marked as published use the paper's Table 2. It gives no β, p, q, walk length or window, "
    "so those are ours. Plain ripplenet and nrh are our defaults, which depart from the papers in "
    "named settings, such as hiding a training item from its own user's ripples.",
    "The paper does not define the middle rows of Table 5. We add the static portrait alone to "
    "the user's vector, and take the hybrid prediction's cosine with that vector.",
    "The paper leaves out popularity, which is hard to beat when negatives are drawn uniformly.",
    "Accuracy uses the threshold that is best on the validation rows, so that models that give "
    "no probability can be compared. The paper's β does the same for NRH.",
    "Only MovieLens has genres here. A film can have several, so diversity can pass 1. NRH mixes "
    "in each item's cosine to the history, which can be expected to narrow its genres.",
]


def page(records: pl.DataFrame, plan: Plan) -> Page:
    spreads = pl.col(*CLASSIFICATION).std().name.suffix("_sd")
    numbers = pl.exclude("genres").mean()
    means = records.group_by("set", "model", "setting", maintain_order=True).agg(numbers, spreads)
    guide = Section("How to read the tables", [Terms(METRICS), Terms(WORDS)])
    sections = [guide, _table_4(means), *_diversity(records)]
    if WHOLE in means["model"]:
        sections += [_table_5(means), _sweep(means, "hops", "hops")]
        sections += [_sweep(means, "mix", "α")]
    sections += [_table_6(means), Section("Where the figures differ, and why", DIFFERENCES)]
    headline, *lead = _verdict(means)
    lead.append(plan.seeds_note)
    sections += plan.missing_section()
    provenance = plan.provenance("nrh")
    return Page("Reproducing NRH", headline, lead, sections, provenance, baselines=["popular"])


def _verdict(means: pl.DataFrame) -> list[str]:
    lines, reached = [], []
    for title in _sets(means):
        ours = dict(means.filter(set=title).select("model", "auc").iter_rows())
        theirs = NRH_TABLE_4["NRH"][NRH_SETS.index(title)][0]
        reached.append(ours["nrh"] >= theirs)
        margin = _ours(means, "nrh")[title]["auc_margin"]
        lines.append(
            f"On {title}, NRH has {ours['nrh']:.3f} ± {margin:.3f} against the paper's "
            f"{theirs:.3f}, with Blend at {ours['blend']:.3f} and popularity at "
            f"{ours['popular']:.3f}."
        )
        if WHOLE in ours:
            lines.append(f"With the paper's own settings it has {ours[WHOLE]:.3f} there.")
    return [
        f"With our defaults, NRH reaches the paper's result on {sum(reached)} of "
        f"{counted(len(reached), 'data set')}.",
        f"The measure is AUC, or {METRICS['AUC']}. ± is how far chance could move it (a 95% "
        "interval).",
        *lines,
    ]


def _table_4(means: pl.DataFrame) -> Section:
    names = [*MODELS[:1], f"ripplenet, {nrh.AS_PUBLISHED}", WHOLE, *MODELS[1:]]
    rows = {f"{name} (quoted)": _quoted(figures) for name, figures in NRH_TABLE_4.items()}
    rows |= {name: _ours(means, name) for name in names if name in means["model"]}
    about = "Quoted rows are the paper's figures, and were not run here."
    return Section("Table 4: AUC and accuracy", [about, _table("Model", rows, _sets(means))])


def _table_5(means: pl.DataFrame) -> Section:
    rows = {}
    for name, figures in NRH_TABLE_5.items():
        rows[name] = _ours(means, name if name in nrh.ABLATIONS else WHOLE)
        rows[f"{name} (quoted)"] = _quoted(figures)
    rows |= {name: _ours(means, name) for name in BASELINES}
    table = _table("Parts", rows, _sets(means.filter(model=WHOLE)))
    return Section("Table 5: the parts of NRH", ["With the paper's settings.", table])


def _sweep(means: pl.DataFrame, setting: str, title: str) -> Section:
    swept, panels = means.filter(model=setting), []
    for name, label in CLASSIFICATION.items():
        for found in swept.partition_by("set"):
            on, series = found["set"][0], [Series("nrh", found["setting"], found[name])]
            levels = {model: _ours(means, model)[on][name] for model in BASELINES}
            panels.append(Panel(on, title, label.title, series, levels=levels))
    values = swept["setting"].unique(maintain_order=True)
    rows = {f"{value:g}": _ours(swept.filter(setting=value), setting) for value in values}
    rows |= {name: _ours(means, name) for name in BASELINES}
    chosen = {
        "hops": "2 hops, and 3 on Book-Crossing",
        "mix": "α = 0.4 on MovieLens, 0.6 on Book-Crossing and 0.3 on Last.FM",
    }[setting]
    blocks: list[Block] = [
        f"With the paper's other settings. It chose {chosen}, and prints only a plot.",
        Lines(f"AUC and accuracy against {title}", panels),
        _table(title, rows, _sets(swept)),
    ]
    return Section(f"The sweep of {title}", blocks)


def _diversity(records: pl.DataFrame) -> list[Section]:
    sections, length = [], nrh.DIVERSITY_LENGTH
    for found in records.drop_nulls("genres").partition_by("set"):
        values = {m: np.concatenate(found.filter(model=m)["genres"].to_list()) for m in MODELS}
        counts = {name: np.bincount(np.rint(v * length).astype(int)) for name, v in values.items()}
        series = [Series(m, np.arange(len(c)) / length, c / c.sum()) for m, c in counts.items()]
        panel = Panel(
            "", "Distinct genres in a list, over its length", "Share of users", series, "y"
        )
        label = Label("", form="{:.2f}")
        columns: tables.Columns = {"Model": MODELS}
        columns["Mean"] = tables.column(label, [each.mean() for each in values.values()])
        for title, share in {"10th percentile": 0.1, "Median": 0.5, "90th percentile": 0.9}.items():
            columns[title] = tables.column(label, [np.quantile(v, share) for v in values.values()])
        side = "above" if values["nrh"].mean() > values["ripplenet"].mean() else "not above"
        about = (
            f"Lists of {length} for up to {nrh.DIVERSITY_USERS:,} users. In the paper's Figure 4, "
            f"NRH's lists hold more genres than RippleNet's. Here its mean is {side} RippleNet's."
        )
        chart = Lines("The distribution of genre diversity over users", [panel])
        blocks: list[Block] = [about, chart, table_of(columns)]
        sections.append(Section(f"{found['set'][0]}: genre diversity", blocks))
    return sections


def _table_6(means: pl.DataFrame) -> Section:
    printed = {name.lower(): figures for name, figures in NRH_TABLE_6.items()}
    rows = []
    for row in means.filter(pl.col("model").is_in(MODELS)).iter_rows(named=True):
        figures = [row["preparing"], row["epochs"], row["training"]]
        ours = [*figures, figures[0] + figures[2]]
        cells = [GAP if value is None else Cell(f"{value:.1f}") for value in ours]
        if row["model"] in printed:
            theirs = printed[row["model"]][NRH_SETS.index(row["set"])]
            totalled = zip(cells, [*theirs, theirs[0] + theirs[2]], strict=True)
            cells = [cell._replace(aside=f"({value:.1f})") for cell, value in totalled]
        rows.append([Cell(row["set"]), Cell(row["model"]), *cells])
    header = ["Set", "Model", "Preprocessing, s", "Epochs", "Training, s", "Total, s"]
    about = (
        "Our defaults, with the paper's times on a GPU in brackets. Our "
        "preprocessing is Node2vec-side, and our epochs are those up to the best one."
    )
    return Section("Table 6: time", [about, Table(header, rows, labels=2)])


def _table(heading: str, rows: Mapping[str, Mapping[str, Record]], sets: Sequence[str]) -> Table:
    """A row for each name, from its record for each set."""
    columns: tables.Columns = {heading: list(rows)}
    for title in sets:
        for name, label in CLASSIFICATION.items():
            label, records = (
                label._replace(form="{:.3f}"),
                [r.get(title, {}) for r in rows.values()],
            )
            spreads = (tables.plus_minus(label, record.get(f"{name}_sd")) for record in records)
            cells = tables.column(label, [record.get(name) for record in records], spreads)
            columns[f"{title} {'AUC' if name == 'auc' else 'ACC'}"] = cells
    return table_of(columns)


def _ours(means: pl.DataFrame, model: str) -> dict[str, Record]:
    return {row["set"]: row for row in means.filter(model=model).iter_rows(named=True)}


def _quoted(figures: Sequence[Sequence[float]]) -> dict[str, Record]:
    pairs = (dict(zip(CLASSIFICATION, pair, strict=True)) for pair in figures)
    return dict(zip(NRH_SETS, pairs, strict=True))


def _sets(means: pl.DataFrame) -> list[str]:
    return means["set"].unique(maintain_order=True).to_list()
