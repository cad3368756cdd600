"""`ripplerec evaluate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import ripplerec as rr
from ripplerec.cli.options import Count, Device, Output, Repeats, Seed, Threads, parse_settings
from ripplerec.cli.output import emit, show_table, tell
from ripplerec.cli.reading import reads_input
from ripplerec.cli.splitting import (
    EventsOrSplit,
    Folds,
    Method,
    Share,
    SplitSeed,
    Start,
    Test,
    open_splits,
    require_writable,
)
from ripplerec.errors import InputError, suggestion
from ripplerec.invocation import masked

if TYPE_CHECKING:
    from ripplerec.evaluation.results import Evaluation
    from ripplerec.models.model import Model
    from ripplerec.report.tables import Table

MODELS_ABREAST = 5


def _several(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{help} Repeatable.")


Texts = list[str] | None
Models = Annotated[
    Texts,
    _several(
        "--model",
        "NAME",
        "A name or package.module:Class, with any settings after it: 'hybrids mix=0.3'. "
        "Default: blend and hybrids. Popularity always takes part.",
    ),
]
SharedSettings = Annotated[Texts, _several("--set", "KEY=VALUE", "For each model that has it.")]
TunedFiles = Annotated[Texts, _several("--settings", "FILE", "A result of `tune`, to compare.")]
ListFiles = Annotated[Texts, _several("--lists", "FILE", "Another tool's user, item and rank.")]
ByUser = Annotated[Texts, _several("--by-user", "COLUMN", "Accuracy by activity or an attribute.")]
ByItem = Annotated[
    Texts, _several("--by-item", "COLUMN", "Exposure by popularity or an attribute.")
]


@reads_input
def evaluate(
    events: EventsOrSplit,
    reading: dict[str, Any],
    models: Models = None,
    set_: SharedSettings = None,
    settings: TunedFiles = None,
    lists: ListFiles = None,
    k: Count = 10,
    metric: Annotated[
        str, Option("--metric", "--measure", metavar="NAME", help="What names the best model.")
    ] = "ndcg",
    repeats: Repeats = False,
    known_items: Annotated[
        bool, Option("--known-items", help="Test only on items that have training events.")
    ] = False,
    seeds: Annotated[int, Option(metavar="N", help="Fit each model with this many seeds.")] = 1,
    tune_seconds: Annotated[
        float | None, Option(metavar="S", help="First tune each model for this long.")
    ] = None,
    by_user: ByUser = None,
    by_item: ByItem = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    json: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Write results, settings and checksums.")
    ] = None,
    output: Output = None,
    method: Method = "auto",
    test: Test = None,
    share: Share = None,
    start: Start = None,
    split_seed: SplitSeed = None,
    folds: Folds = 1,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Compare models with each other, and with best-sellers, on events that they never saw."""
    from ripplerec.evaluation.compare import DEFAULT_MODELS
    from ripplerec.evaluation.groups import item_groups, user_groups
    from ripplerec.evaluation.tuning import read_tuned, require_optuna
    from ripplerec.io.writing import FORMATS, checked_target

    named = models or ([] if settings or lists else DEFAULT_MODELS)
    entrants = [*_models(list(named), parse_settings(set_)), *map(read_tuned, settings or ())]
    require_writable(report, ".html", ".htm")
    if tune_seconds is not None:
        require_optuna()
    require_writable(json, ".json")
    if output is not None and isinstance(target := checked_target(output), Path):
        require_writable(target, *FORMATS)
    splits = open_splits(events, reading, method, test, share, start, split_seed, folds)
    if known_items:
        splits = [split.on_known_items() for split in splits]
    # A misspelt attribute should not have to wait for the fits.
    for name in by_user or ():
        user_groups(splits[-1].known, name, splits[-1].users)
    for name in by_item or ():
        item_groups(splits[-1].train, name)

    aim: dict[str, Any] = {
        "k": k,
        "metric": metric,
        "repeats": repeats,
        "details": report is not None,
    }
    runs: dict[str, Any] = {"seed": seed, "seeds": seeds, "threads": threads, "device": device}
    result = rr.evaluate(
        splits, entrants, lists=lists or (), tune_seconds=tune_seconds, **aim, **runs
    )
    _show(result, output, by_user or [], by_item or [])
    if json is not None:
        result.to_json(json, by_user or (), by_item or ())
        tell(f"Wrote {json}.")
    if report is not None:
        replace(result, source=masked(events)).report(report, by_user, by_item)
        tell(f"Wrote {report}.")


def _models(texts: list[str], shared: dict[str, Any]) -> list["Model"]:
    """A model's own settings hold over those that `--set` gives to all."""
    from ripplerec.models.registry import make_model

    models, known = [], set()
    for text in texts:
        name, *pairs = text.split() or [""]
        own = parse_settings(pairs)
        bare = make_model(name, **own)
        takes = {*type(bare).model_fields, *(["preset"] if bare.presets else [])}
        models.append(make_model(name, **{k: v for k, v in shared.items() if k in takes} | own))
        known |= takes
    for key in shared.keys() - known:
        raise InputError(f"No --model has the setting {key!r}. {suggestion(key, known)}")
    return models


def _show(result: "Evaluation", output: str | None, by_user: list[str], by_item: list[str]) -> None:
    """A terminal gets tables. A file or a pipe gets the main one, with the rest as messages."""
    from ripplerec.evaluation.report import tables
    from ripplerec.evaluation.verdict import protocol

    tell(" ".join(protocol(result)), *result.notes)
    extras = {f"{result.metric} by {n}": tables.accuracy_table(result, n) for n in by_user}
    extras |= {f"Share of places by {n}": tables.exposure_table(result, n) for n in by_item}
    if result.newcomers.height:
        title = f"Users who appear only in the test: {result.newcomers['users'][0]:,}"
        extras[title] = tables.newcomer_table(result)
    if output is not None or not sys.stdout.isatty():
        emit([result.table], output)
    if sys.stdout.isatty():
        _show_abreast(tables.result_tables(result), f"Top {result.k}")
    for title, table in extras.items():
        if sys.stdout.isatty():
            show_table(table.frame(), title)
        else:
            tell("", title, *table.markdown().split("\n"), "")
    tell(result.verdict)


def _show_abreast(tables: list["Table"], corner: str) -> None:
    """A row for each metric and a column for each model, which fits a narrow terminal."""
    import polars as pl

    rows = []
    for table in tables:
        for title, *cells in [*zip(table.header, *table.rows, strict=True)][1:]:
            rows.append([title, *(cell.text for cell in cells)])
            if any(cell.aside for cell in cells):
                rows.append(["  95% interval", *(cell.aside for cell in cells)])
    names = [row[0].text for row in tables[0].rows]
    whole = pl.DataFrame(rows, [corner, *names], orient="row")
    for start in range(0, len(names), MODELS_ABREAST):
        show_table(whole.select(pl.nth(0), *whole[:, 1 + start : 1 + start + MODELS_ABREAST]))
