"""A whole `Dataset` from a log and its side tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.cells import shown, tidy
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.events import DISLIKED, Events
from ripplerec.data.options import ReadOptions
from ripplerec.data.reading.catalogue import Attributes, read_attributes
from ripplerec.data.reading.columns import find_column
from ripplerec.data.reading.frames import is_sparse
from ripplerec.data.reading.knowledge import read_knowledge
from ripplerec.data.reading.layouts import survey
from ripplerec.data.reading.logs import Log, read_log
from ripplerec.data.reading.sources import Source, is_path
from ripplerec.data.reading.table import counted, samples
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.rows import Array


def read(
    events: Source,
    *,
    items: Source | None = None,
    users: Source | None = None,
    kg: Source | None = None,
    links: Source | None = None,
    valid: Source | None = None,
    **options: Any,
) -> Dataset:
    """Read an interaction log, and whatever is known about its items and users.

    Each source is a path, a pandas, Polars or Arrow table, or a list of dicts. `events` may also
    be a SciPy sparse matrix, or a folder, which brings its own side files along. `links` may be
    "same". `options` are the fields of `ReadOptions`. The result's `summary` says what was read.
    """
    given = {"items": items, "users": users, "kg": kg, "links": links, "valid": valid}
    sides = {role: source for role, source in given.items() if source is not None}
    notes = []
    if is_path(events) and (folder := Path(events).expanduser()).is_dir():
        found = survey(folder)
        own = {role: s for role, s in found.sides.items() if role != "links" or kg is None}
        events, sides = found.events, own | sides
        if found.unread:
            notes.append(f"Not read: {', '.join(shown(file.name) for file in found.unread[:10])}.")
    if "links" in sides and "kg" not in sides:
        raise InputError("--links ties items to a graph, so it needs --kg.")
    data = _assemble(events, sides, ReadOptions.of(**options))
    return replace(data, summary=(*data.summary, *notes, _totals(data)))


def _assemble(events: Source, sides: dict[str, Source], options: ReadOptions) -> Dataset:
    log = _first_log(events, options)
    table, summary = log.table, list(log.summary)
    options = replace(log.options, name_col=options.name_col)
    ids = {role: Vocabulary.of(table[role]) for role in ("user", "item")}
    if is_sparse(events):
        ids = {
            r: Vocabulary.of(pl.int_range(n, eager=True))
            for r, n in zip(ids, events.shape, strict=True)
        }

    described = {
        role: read_attributes(sides[f"{role}s"], ids[role], options, role=role)
        for role in ("item", "user")
        if f"{role}s" in sides
    }
    _check_overrides(options, [column for side in described.values() for column in side.kinds])
    for role, side in described.items():
        ids[role] = _joined(ids[role], side.ids)
        options = replace(options, **{f"{role}_kinds": side.kinds})  # type: ignore[arg-type]
        summary += side.summary

    triples = None
    if "kg" in sides:
        knowledge = read_knowledge(sides["kg"], sides.get("links"), ids["item"], options)
        if knowledge.links is not None:
            ids["item"] = _joined(ids["item"], knowledge.links["item"])
        triples = knowledge.indexed(ids["item"])
        linked = len(np.unique(triples.linked_item))
        summary += [
            *knowledge.summary,
            f"Linked {linked:,} of {counted(len(ids['item']), 'item')}.",
        ]

    baskets = Vocabulary.of(table["basket"]) if "basket" in table.columns else None
    indexed = index_log(table, ids["user"], ids["item"], baskets)
    if indexed.time is not None and not _vary(indexed.time):
        indexed = replace(indexed, time=None)
        summary.append("The times are all equal, so they count as no times.")
    valid = None
    if "valid" in sides:
        valid, lines = _validation_events(sides["valid"], ids["user"], ids["item"], options)
        valid = valid if indexed.time is not None else replace(valid, time=None)
        summary += lines
    tables = {role: _aligned(side, ids[role]) for role, side in described.items()}
    return Dataset(
        ids["user"],
        ids["item"],
        indexed,
        baskets,
        valid,
        item_attributes=tables.get("item"),
        user_attributes=tables.get("user"),
        names=_names(table, indexed, ids["item"], described.get("item"), options),
        triples=triples,
        options=options,
        summary=tuple(summary),
    )


def _first_log(events: Source, options: ReadOptions) -> Log:
    log = read_log(events, options, first=True)
    if not log.table.height or log.table["user"].null_count() == log.table.height:
        raise InputError(" ".join(["There are no events with a user to learn from.", *log.summary]))
    return log


def _joined(known: Vocabulary, more: pl.Series) -> Vocabulary:
    """All ids in one order, so that ties break by id wherever an id came from."""
    grown = known.extended(more)
    return known if grown is known else Vocabulary.of(grown.ids)


def _check_overrides(options: ReadOptions, columns: list[str]) -> None:
    for name in options.attribute_types:
        if not find_column(name, columns):
            raise InputError(
                f"--attribute-type: no attribute {name!r}. {suggestion(name, columns)}"
            )


def _vary(times: Array) -> bool:
    return bool(np.fmin.reduce(times) < np.fmax.reduce(times))


def _aligned(side: Attributes, vocabulary: Vocabulary) -> pl.DataFrame | None:
    rows = side.rows_of(vocabulary)
    return (
        pl.DataFrame([column.gather(rows) for column in side.table]) if side.table.width else None
    )


def _names(
    log: pl.DataFrame,
    events: Events,
    items: Vocabulary,
    side: Attributes | None,
    options: ReadOptions,
) -> pl.Series | None:
    """From the items table, or else each item's commonest description in the log."""
    names = None
    if side is not None and side.names is not None:
        names = side.names.gather(side.rows_of(items))
    if "name" in log.columns:
        logged = commonest_names(events.item, log["name"], len(items))
        names = logged if names is None else names.fill_null(logged)
    if names is None and (options.name_col or "none").lower() != "none":
        raise InputError(f"Neither the events nor the items have a column {options.name_col!r}.")
    return None if names is None or names.null_count() == len(names) else names.alias("name")


def commonest_names(items: Array, names: pl.Series, n_items: int) -> pl.Series:
    """For each item index, the name that its events give most often, or a gap."""
    counts = pl.DataFrame({"item": items, "name": names}).group_by("item", "name").len()
    counts = counts.with_columns(tidy(counts["name"])).drop_nulls().group_by("item", "name").sum()
    best = counts.sort("len", "name", descending=[True, False]).unique("item", keep="first")
    return pl.Series("name", [None] * n_items, pl.String).scatter(best["item"], best["name"])


def _validation_events(
    source: Source, users: Vocabulary, items: Vocabulary, options: ReadOptions
) -> tuple[Events, list[str]]:
    """They must leave no trace in the model, so they add no user and no item."""
    log = read_log(source, replace(options, sheet=None))
    events = index_log(log.table, users, items, None)
    known = (events.user != UNKNOWN) & (events.item != UNKNOWN)
    if not known.any():
        raise InputError(
            f"No row of --valid has a user and an item of the log. Its users are like "
            f"{samples(log.table['user'])}, and the log's are like {samples(users.ids)}."
        )
    unknown = len(known) - np.count_nonzero(known)
    note = f"Validating on {counted(len(known) - unknown, 'row')}"
    note += f"; set aside {unknown:,} whose user or item is unknown." if unknown else "."
    return events.take(known), [*log.summary, note]


def _totals(data: Dataset) -> str:
    events = data.events
    disliked = np.count_nonzero(events.stance & DISLIKED)
    neutral = len(events) - np.count_nonzero(events.liked) - disliked
    others = [f"{n:,} {what}" for n, what in ((disliked, "dislikes"), (neutral, "only seen")) if n]
    line = counted(len(events), "event") + (f" ({', '.join(others)})" if others else "")
    line += f", {counted(data.n_users, 'user')}, {counted(data.n_items, 'item')}"
    if events.time is not None and data.now is not None:
        first, last = (np.datetime64(int(t), "s") for t in (np.fmin.reduce(events.time), data.now))
        line += f", from {first.astype('M8[D]')} to {last.astype('M8[D]')}"
    return f"{line}."
