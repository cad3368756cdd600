"""Metrics as tables for people: titled, rounded, and with the best of each column marked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ripplerec.evaluation.labels import ACCURACY, CLASSIFICATION, COST, DIVERSITY, LABELS, Label
from ripplerec.evaluation.leaderboard import Leaderboard
from ripplerec.report.page import Terms
from ripplerec.report.tables import GAP, Cell, Table, table_of

Columns: TypeAlias = dict[str, Sequence[Cell | str]]  # by title


def column(label: Label, values: Sequence[float | None], asides: Iterable[str] = ()) -> list[Cell]:
    """Cells with the best value marked. Rounded ties share the mark, unless all values tie."""
    texts = [None if value is None else label.form.format(value) for value in values]
    known = [value for value in values if value is not None]
    best = None
    if label.better and len(set(texts) - {None}) > 1:
        best = label.form.format(max(known, key=lambda value: value * label.better))
    notes = [*asides] or [""] * len(values)
    return [
        GAP if text is None else Cell(text, aside, text == best)
        for text, aside in zip(texts, notes, strict=True)
    ]


def meanings(titles: Iterable[str], others: Mapping[str, str] | None = None) -> Terms:
    """What each of some columns means: those that are metrics, and those in `others`."""
    known = {label.title: label.meaning for label in LABELS.values()} | dict(others or {})
    return Terms({title: known[title] for title in titles if title in known})


def metric_columns(
    rows: Sequence[Mapping[str, Any]], metrics: Iterable[str], with_margins: str = ""
) -> Columns:
    """The `model` of each row, and a column for each metric that any row has."""
    columns: Columns = {"Model": [row["model"] for row in rows]}
    for name in metrics:
        label, values = LABELS[name], [row.get(name) for row in rows]
        margins = [row.get(f"{name}_margin") if name == with_margins else None for row in rows]
        if any(value is not None for value in values):
            columns[label.title] = column(label, values, (plus_minus(label, m) for m in margins))
    return columns


def plus_minus(label: Label, margin: float | None) -> str:
    return "" if margin is None else f"±{label.form.format(margin)}"


def result_tables(result: Leaderboard) -> list[Table]:
    """Three tables: accuracy, diversity and cost. With labels, the last also has AUC."""
    rows, main = result.table.to_dicts(), result.metric
    accuracy = metric_columns(rows, dict.fromkeys([main, *ACCURACY]), with_margins=main)
    if len(rows) > 1:
        accuracy["p"] = [_p_text(row["p_value"]) for row in rows]
    others = metric_columns(rows, [*CLASSIFICATION, *COST], with_margins="auc")
    if (spread := f"{main}_spread") in rows[0]:
        label = LABELS[main]._replace(better=0)
        others[f"{label.title}, SD of runs"] = column(label, [row[spread] for row in rows])
    return [table_of(accuracy), table_of(metric_columns(rows, DIVERSITY)), table_of(others)]


def newcomer_table(result: Leaderboard) -> Table:
    metrics = dict.fromkeys([result.metric, "ndcg", "recall", "precision", "hit_rate"])
    return table_of(metric_columns(result.newcomers.to_dicts(), metrics))


def accuracy_table(result: Leaderboard, attribute: str) -> Table:
    """A row for each group of users, and a column for each model."""
    label, rows = LABELS[result.metric], []
    for group in result.accuracy_by(attribute).partition_by("group"):
        margins = (plus_minus(label, margin) for margin in group["margin"])
        cells = column(label, group[result.metric].to_list(), margins)
        rows.append([Cell(group["group"][0]), Cell(f"{group['users'][0]:,}"), *cells])
    return Table([attribute, "Users", *result.models], rows)


def exposure_table(result: Leaderboard, attribute: str) -> Table:
    """A row for each group of items, and a column for each model."""
    rows = []
    for group in result.exposure_by(attribute).partition_by("group"):
        shares = group["items"][0], group["likes"][0], *group["exposure"]
        rows.append([Cell(group["group"][0]), *(Cell(f"{share:.1%}") for share in shares)])
    return Table([attribute, "Items", "Likes", *result.models], rows)


def _p_text(p: float | None) -> str:
    return "best" if p is None else "<.001" if p < 0.001 else f"{p:.3f}"
