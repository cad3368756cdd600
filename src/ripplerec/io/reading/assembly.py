"""A whole `Dataset` from a log and its side tables."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.cells import shown, tidy
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.embeddings import Embeddings
from ripplerec.data.entities import without_entities
from ripplerec.data.events import DISLIKED, GUEST
from ripplerec.data.options import ReadOptions
from ripplerec.data.sign_ins import SignIns
from ripplerec.data.types import FilePath
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, counted, suggestion
from ripplerec.io.embedding import require_extra_for, with_embedded_text
from ripplerec.io.reading.catalogue import ItemsTable, read_attributes, rows_of
from ripplerec.io.reading.columns import find_column, is_none
from ripplerec.io.reading.frames import is_sparse
from ripplerec.io.reading.knowledge import read_knowledge
from ripplerec.io.reading.layouts import inspect_folder
from ripplerec.io.reading.logs import Log, read_log
from ripplerec.io.reading.sources import Source, is_path
from ripplerec.io.reading.table import samples
from ripplerec.io.urls import with_queries
from ripplerec.kernels.csr import Array
from ripplerec.process import require_unforked


def assemble(
    events: Source,
    *,
    items: Source | None = None,
    users: Source | None = None,
    kg: Source | None = None,
    links: Source | None = None,
    valid: Source | None = None,
    orders: Source | None = None,
    query: str | None = None,
    items_query: str | None = None,
    users_query: str | None = None,
    embed: FilePath | None = None,
    **options: Any,
) -> Dataset:
    """Do the work of `read`, which documents the arguments."""
    require_unforked()
    require_extra_for(embed)
    chosen = ReadOptions.of(**options)
    events, items, users = with_queries(events, items, users, query, items_query, users_query)
    given = {"items": items, "users": users, "kg": kg, "links": links, "valid": valid}
    events, sides, notes = _gather(events, given)
    catalogue = ItemsTable(sides["items"], chosen) if "items" in sides else None
    listed = None if catalogue is None else catalogue.shares_listed
    data = _of_events(events, read_log(events, chosen, first=True, orders=orders, listed=listed))
    if catalogue is not None:
        data = _with_item_attributes(data, catalogue.source)
    if "users" in sides:
        data = _with_user_attributes(data, sides["users"])
    if "kg" in sides:
        data = _with_graph(data, sides["kg"], sides.get("links"))
    if "valid" in sides:
        data = _with_validation(data, sides["valid"])
    _check_named_columns(data)
    data = _with_notes(data, *notes, *_case_twins(data), _totals(data))
    if embed is None:
        return data
    data, notes = with_embedded_text(data, embed)
    return _with_notes(data, *notes)


def _gather(
    events: Source, given: dict[str, Source]
) -> tuple[Source, dict[str, Source], list[str]]:
    """The events, the side tables and any notes. What the user names outranks a folder's own."""
    sides = {role: source for role, source in given.items() if source is not None}
    notes = []
    if is_path(events) and (folder := Path(events).expanduser()).is_dir():
        found = inspect_folder(folder)
        own = {role: s for role, s in found.sides.items() if role != "links" or "kg" not in sides}
        events, sides = found.events, own | sides
        if found.unread:
            notes.append(f"Not read: {', '.join(shown(file.name) for file in found.unread[:10])}.")
    if "links" in sides and "kg" not in sides:
        raise InputError("--links ties items to a graph, so it needs --kg.")
    return events, sides, notes


def _with_notes(data: Dataset, *lines: str, **changes: Any) -> Dataset:
    return replace(data, summary=(*data.summary, *lines), **changes)


def _of_events(source: Source, log: Log) -> Dataset:
    if log.table["user"].null_count() == log.table.height:
        raise InputError(" ".join(["There are no events.", *log.summary[:1], *log.summary[2:]]))
    data = replace(Dataset.of_log(log.table), options=log.options, summary=log.summary)
    if log.sign_ins is not None:
        data = replace(data, sign_ins=SignIns(log.sign_ins))
    if log.from_text:
        baskets = None if data.baskets is None else _as_text(data.baskets)
        data = replace(
            data, users=_as_text(data.users), items=_as_text(data.items), baskets=baskets
        )
    if "name" in log.table.columns:
        names = _commonest_names(data.events.item, log.table["name"], data.n_items)
        data = replace(data, names=names if names.count() else None)
    if is_sparse(source):
        users, items = (pl.int_range(count, eager=True) for count in source.shape)
        data = _with_items(_with_users(data, users), items)
    times = data.events.time
    if times is not None and not np.fmin.reduce(times) < np.fmax.reduce(times):
        what = "steps" if data.options.has_steps else "times"
        note = f"The {what} are all equal, so they count as no {what}."
        data = _with_notes(data, note, events=replace(data.events, time=None))
    return data


def _as_text(ids: Vocabulary) -> Vocabulary:
    return Vocabulary(ids.ids.cast(pl.String))


def _commonest_names(items: Array, names: pl.Series, n_items: int) -> pl.Series:
    """For each item index, the name that its events give most often, or a gap."""
    counts = pl.DataFrame({"item": items, "name": names}).group_by("item", "name").len()
    counts = counts.with_columns(tidy(counts["name"])).drop_nulls().group_by("item", "name").sum()
    best = counts.sort("len", "name", descending=[True, False]).unique("item", keep="first")
    blank = pl.Series("name", [None] * n_items, pl.String)
    return without_entities(blank.scatter(best["item"], best["name"]))


def _joined(known: Vocabulary, more: pl.Series) -> Vocabulary:
    """All ids in one order, so that ties break by id wherever an id came from."""
    return Vocabulary.of(known.extended(more).ids)


def _with_users(data: Dataset, ids: pl.Series) -> Dataset:
    users = _joined(data.users, ids)
    # GUEST is -1, so it picks the last entry.
    moved = np.append(users.index(data.users.ids), np.int32(GUEST))
    return replace(data, users=users, events=replace(data.events, user=moved[data.events.user]))


def _with_items(data: Dataset, ids: pl.Series) -> Dataset:
    items = _joined(data.items, ids)
    moved, rows = items.index(data.items.ids), rows_of(data.items.ids, items)
    return replace(
        data,
        items=items,
        events=replace(data.events, item=moved[data.events.item]),
        names=None if data.names is None else data.names.gather(rows),
        item_attributes=_gathered(data.item_attributes, rows),
        embeddings=data.embeddings_of(rows.fill_null(data.n_items).to_numpy()),
    )


def _gathered(table: pl.DataFrame | None, rows: pl.Series) -> pl.DataFrame | None:
    if table is None or not table.width:
        return None
    return pl.DataFrame([column.gather(rows) for column in table])


def _with_item_attributes(data: Dataset, source: Source) -> Dataset:
    side = read_attributes(source, data.items, data.options)
    data = _with_items(data, side.ids)
    rows, names = rows_of(side.ids, data.items), data.names
    if side.names is not None and side.names.count():
        listed = side.names.gather(rows).alias("name")
        names = listed if names is None else listed.fill_null(names)
    options = replace(data.options, item_kinds=side.kinds)
    table, places = _gathered(side.table, rows), rows.fill_null(len(side.ids)).to_numpy()
    return _with_notes(
        data,
        *side.summary,
        item_attributes=table,
        names=names,
        options=options,
        catalogue=Vocabulary(side.ids),
        embeddings={name: Embeddings(own).select(places) for name, own in side.vectors.items()},
    )


def _with_user_attributes(data: Dataset, source: Source) -> Dataset:
    side = read_attributes(source, data.users, data.options, role="user")
    data = _with_users(data, side.ids)
    options = replace(data.options, user_kinds=side.kinds)
    table = _gathered(side.table, rows_of(side.ids, data.users))
    return _with_notes(data, *side.summary, user_attributes=table, options=options)


def _with_graph(data: Dataset, kg: Source, links: Source | None) -> Dataset:
    knowledge = read_knowledge(kg, links, data.items, data.options)
    if knowledge.links is not None:
        data = _with_items(data, knowledge.links["item"])
    triples = knowledge.indexed(data.items)
    linked = f"Linked {len(np.unique(triples.linked_item)):,} of {counted(data.n_items, 'item')}."
    return _with_notes(data, *knowledge.summary, linked, triples=triples)


def _with_validation(data: Dataset, source: Source) -> Dataset:
    """These events must leave no trace in the model, so they add no user and no item."""
    log = read_log(source, data.options)
    events = index_log(log.table, data.users, data.items, None)
    known = (events.user != UNKNOWN) & (events.item != UNKNOWN)
    if not known.any():
        raise InputError(
            f"No row of --valid has a user and an item of the log. Its users are like "
            f"{samples(log.table['user'])}, and the log's are like {samples(data.users.ids)}."
        )
    valid = events.take(known)
    if data.events.time is None:
        valid = replace(valid, time=None)
    unknown = len(events) - len(valid)
    note = f"Validating on {counted(len(valid), 'row')}"
    note += f"; set aside {unknown:,} whose user or item is unknown." if unknown else "."
    return _with_notes(data, *log.summary, note, valid=valid)


def _check_named_columns(data: Dataset) -> None:
    """These flags may name a column of any table, so no one reader can check them."""
    options = data.options
    columns = [*options.item_kinds, *options.user_kinds]
    for name in options.attribute_types:
        if not find_column(name, columns):
            advice = suggestion(name, columns)
            raise InputError(f"--attribute-type: there is no attribute {name!r}. {advice}")
    if options.name_col and not is_none(options.name_col) and data.names is None:
        raise InputError(f"--name-col: no table has names in a column {options.name_col!r}.")


def _case_twins(data: Dataset) -> Iterator[str]:
    """Ids are opaque, so these stay apart. But often they are one product, typed in two ways."""
    for role, ids in (("user", data.users.ids), ("item", data.items.ids)):
        if ids.dtype != pl.String or not (twin := ids.str.to_lowercase().is_duplicated()).any():
            continue
        table = ids.filter(twin).to_frame("id")
        groups = table.group_by(key=pl.col("id").str.to_lowercase(), maintain_order=True).agg("id")
        examples = "; ".join(" and ".join(map(shown, ids[:2])) for ids in groups["id"].head(3))
        yield (
            f"{counted(len(table), f'{role} id')} differ from another only by case, and count as "
            f"different {role}s: {examples}{'; and more' * (len(groups) > 3)}."
        )


def _totals(data: Dataset) -> str:
    events = data.events
    disliked = np.count_nonzero(events.feedback & DISLIKED)
    n_events = len(events) - events.n_returns
    seen = n_events - np.count_nonzero(events.liked) - disliked
    others = [f"{n:,} {what}" for n, what in ((disliked, "disliked"), (seen, "only seen")) if n]
    line = counted(n_events, "event") + (f" ({', '.join(others)})" if others else "")
    line += f", {counted(data.n_users, 'user')}, {counted(data.n_items, 'item')}"
    if events.time is not None and not data.options.has_steps:
        span = np.array([np.fmin.reduce(events.time), np.fmax.reduce(events.time)], np.int64)
        line += ", from {} to {}".format(*span.astype("M8[s]").astype("M8[D]"))
    return f"{line}."
