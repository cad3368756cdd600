"""Tables of item or user attributes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from ripplerec.data.attributes import SEPARATORS, infer_kind, multi, value_separator
from ripplerec.data.cells import CellError, parse_ids, role_ids, shown, tidy
from ripplerec.data.entities import without_entities
from ripplerec.data.options import ReadOptions
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, counted
from ripplerec.io.reading.columns import (
    PREFIXED,
    VAGUE,
    columns_hint,
    find_column,
    is_none,
    name_fits,
    plain_name,
    spellings,
)
from ripplerec.io.reading.dtypes import conformed, natural
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.sources import Source, is_path, open_table
from ripplerec.io.reading.table import Table, samples
from ripplerec.io.reading.variants import gather_rows, inherit_product_fields, spread_properties
from ripplerec.io.reading.vectors import is_named_vector, parse_vectors, vector_columns
from ripplerec.kernels.csr import Array

_COMMON_NAMES = frozenset(
    ["id", "price", "category", "brand", "genre", "genres", "tags", "year", "age", "gender", "city"]
)
_DECLARED = {
    "token": "category",
    "float": "number",
    "token_seq": "multi: ",
    "float_seq": "ignore",
    "several": "multi",
}


@dataclass(frozen=True)
class Attributes:
    ids: pl.Series  # distinct
    table: pl.DataFrame  # a row for each id. In an update it has only the columns that were given.
    names: pl.Series | None
    kinds: dict[str, str]
    summary: tuple[str, ...]
    vectors: dict[str, Array]  # for each column of vectors, a row for each id


def rows_of(ids: pl.Series, vocabulary: Vocabulary) -> pl.Series:
    """For each index of a vocabulary that holds all these ids: its place among them, or a gap."""
    rows = pl.repeat(None, len(vocabulary), dtype=pl.Int64, eager=True)
    return rows.scatter(vocabulary.index(ids), np.arange(len(ids)))


def read_attributes(
    source: Source,
    known: Vocabulary,
    options: ReadOptions,
    like: pl.DataFrame | None = None,
    *,
    role: str = "item",
    update: bool = False,
    vector_sizes: Mapping[str, int] | None = None,
) -> Attributes:
    """Read a table of items or users. Its key is the column that matches the `known` ids.

    In an `update` every id may be new. `like`, the table so far, implies one: the columns take
    its names and types, and vectors must have the `vector_sizes` of the model's columns.
    """
    update = update or like is not None
    table = _open(source, known, options, role)
    if not table.frame.width or not (update or table.frame.height):
        raise InputError(f"There are no rows in {table.name}.")
    if like is not None and table.header is None and table.frame.width == like.width + 1:
        table.frame.columns = ["column_0", *like.columns]
    with table.locating_errors():
        keys = [column for column in table.frame.columns if _is_key(column, role, options)]
        key = (update and _new_key(table, keys, like, vector_sizes)) or _matching_key(
            table, known, keys, role
        )
        name = _name_column(table.frame.drop(key).columns, options) if role == "item" else None
        posted = update and isinstance(source, list) and not any(map(is_path, source))
        notes = [] if posted or role != "item" else inherit_product_fields(table, key, name)
        _clean_ids(table, key, known, role, options)
        if not posted and (spread := spread_properties(table, key, options)):
            name = _name_column(table.frame.drop(key).columns, options) if role == "item" else None
            notes += spread
        before = None if like is None else getattr(options, f"{role}_kinds")
        several, gathered = gather_rows(table, key, name, options, before)
        notes += gathered
        ids, cells = table.frame[key], table.frame.drop(key)
        vectors = {}
        if role == "item":
            for column, own in vector_columns(cells, options, vector_sizes).items():
                size = (vector_sizes or {}).get(own)
                vectors[own] = parse_vectors(cells.drop_in_place(column), size)
        strays = None if posted else notes
        if like is None:
            declared = table.declared | dict.fromkeys(several, "several")
            typed, kinds = _typed(cells, declared, name, options, strays)
        else:
            typed, kinds = conform(cells, like, options, strays), {}
        titles = None if name is None else without_entities(tidy(cells[name]))
    vectors = {column: rows for column, rows in vectors.items() if rows.any()}
    kinds |= dict.fromkeys(() if update else vectors, "vector")
    known_kinds = {**getattr(options, f"{role}_kinds"), **kinds}
    typed = pl.DataFrame(
        [without_entities(c) if known_kinds.get(c.name) == "text" else c for c in typed]
    )

    matched = np.count_nonzero(known.index(ids) != UNKNOWN)
    summary = [f"Read {counted(len(ids), role)} from {table.name}; {matched:,} are in the log."]
    if kinds:
        told = ", ".join(f"{shown(c)} ({kind.partition(':')[0]})" for c, kind in kinds.items())
        summary.append(f"{role.capitalize()} attributes, by {shown(key)}: {told}.")
    elif new := [c for c in cells.columns if c != name and not find_column(c, typed.columns)]:
        summary.append(f"Left out columns that the model lacks: {', '.join(map(shown, new))}.")
    return Attributes(ids, typed, titles, kinds, (*summary, *table.losses(), *notes), vectors)


class ItemsTable:
    """A table of items that is opened once, even if the log needs a look at it first."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options

    def shares_listed(self, candidates: list[pl.Series]) -> list[float]:
        """For each column that may be the log's item, the share of its ids that a key here has."""
        vocabularies = [Vocabulary.of(parse_ids(ids).values.cast(pl.String)) for ids in candidates]
        known = Vocabulary.of(pl.concat([vocabulary.ids for vocabulary in vocabularies]))
        self.source = table = _open(self.source, known, self.options, "item")
        keys = [c for c in table.frame if _is_key(c.name, "item", self.options)]
        keys = keys or table.frame.get_columns()[:1]
        return [
            max((_matches(key, ids) for key in keys), default=0) / max(len(ids), 1)
            for ids in vocabularies
        ]


def _open(source: Source, known: Vocabulary, options: ReadOptions, role: str) -> Table:
    def wanted_inside(path: str) -> bool:
        *records, field = map(plain_name, path.split("."))
        common = not _COMMON_NAMES.isdisjoint([field, *records[-1:]])
        return (
            common
            or is_named_vector(field)
            or bool(name_fits(path).keys() & {role, "name"})
            or bool(find_column(path, typed))
        )

    typed = [*options.attribute_types]
    names = spellings([role, "name"], options) | _COMMON_NAMES
    spec = TableSpec(f"the {role}s table", names, "header", known, wanted_inside=wanted_inside)
    return open_table(source, spec, options)


def _is_key(column: str, role: str, options: ReadOptions) -> bool:
    """Whether a column is named like the table's key."""
    given = getattr(options, f"{role}_col") or "id"
    fits = name_fits(column)
    if fits.get("name", 0) > VAGUE:
        return False
    return plain_name(column) in ("id", plain_name(given)) or fits.get(role, 0) >= PREFIXED


def conform(
    table: pl.DataFrame, like: pl.DataFrame, options: ReadOptions, notes: list[str] | None = None
) -> pl.DataFrame:
    """The columns that `like` has too, under its names and in its types."""
    pairs = ((name, find_column(name, table.columns)) for name in like.columns)
    return pl.DataFrame(
        [
            conformed(table[c], like.schema[name], options, notes).alias(name)
            for name, c in pairs
            if c
        ]
    )


def _new_key(
    table: Table, keys: list[str], like: pl.DataFrame | None, vector_sizes: Mapping[str, int] | None
) -> str | None:
    """The key of an update, whose ids need not match anything."""
    attributes = [*([] if like is None else like.columns), *(vector_sizes or ())]
    others = [column for column in table.frame.columns if not find_column(column, attributes)]
    named = [column for column in others if column in keys]
    if not others:
        raise InputError(f"{table.name} has no column of ids. {columns_hint(table.frame.columns)}")
    return named[0] if named else others[0] if len(others) == 1 or like is None else None


def _matching_key(table: Table, known: Vocabulary, named: list[str], role: str) -> str:
    """The first of the columns that match the most ids.

    Prices and row numbers match integer ids by accident, so a column that is named like a key
    is believed sooner.
    """
    columns = table.frame.columns
    counts = {column: _matches(table.frame[column], known) for column in columns}
    enough = min(len(known), table.frame.height) / 2
    trusted = named or columns[:1]
    counts = {c: n for c, n in counts.items() if n and (c in trusted or n >= enough)}
    if not counts:
        raise InputError(
            f"{table.name} matches no {role} of the log. Its column {shown(trusted[0])} has "
            f"{samples(table.frame[trusted[0]])}, and the log has {samples(known.ids)}."
        )
    most = max(counts.values())
    best = [column for column, count in counts.items() if count == most]
    close = [column for column in named if counts.get(column, 0) * 2 >= most]
    row_numbers = re.match(r"column_\d|Unnamed|index$", best[0])
    if close and (row_numbers or not set(close) & set(best)):
        return max(close, key=counts.__getitem__)
    return best[0]


def _matches(column: pl.Series, known: Vocabulary) -> int:
    with suppress(CellError):
        found = known.index(parse_ids(column).values.drop_nulls().unique())
        return int(np.count_nonzero(found != UNKNOWN))
    return 0


def _clean_ids(table: Table, key: str, known: Vocabulary, role: str, options: ReadOptions) -> None:
    if table.frame.height and known.find(table.frame[key][-1]) == UNKNOWN:
        table.drop_totals(key)
    table.put(role_ids(table.frame[key], role, options).values)
    table.drop(table.frame[key].is_null(), "with no id")


def _typed(
    cells: pl.DataFrame,
    declared: dict[str, str],
    name: str | None,
    options: ReadOptions,
    notes: list[str] | None,
) -> tuple[pl.DataFrame, dict[str, str]]:
    given = {find_column(c, cells.columns): kind for c, kind in options.attribute_types.items()}
    columns, kinds = [], {}
    for column in cells:
        if column.dtype in (pl.Object, pl.Binary, pl.Array):
            kinds[column.name] = "ignore"
            continue
        kind = given.get(column.name) or (
            "text" if column.name == name else _DECLARED.get(declared.get(column.name, ""))
        )
        if kind is None and column.dtype == pl.List:
            kind = "multi"
        column = _of_kind(column, kind, options, notes)
        if kind == "multi" and not column.str.contains("|", literal=True).any():
            present = (m for m in SEPARATORS if column.str.contains(m, literal=True).any())
            kind = multi(value_separator(column.drop_nulls()) or next(present, "|"))
        columns.append(column)
        kinds[column.name] = kind or infer_kind(column)
    return pl.DataFrame(columns), kinds


def _of_kind(
    column: pl.Series, kind: str | None, options: ReadOptions, notes: list[str] | None
) -> pl.Series:
    if kind in ("category", "ignore"):
        try:
            return natural(column, options)
        except CellError:  # Here a word among numbers is a value like any other.
            return tidy(column)
    if kind not in (None, "number"):
        return conformed(column, pl.String(), options)
    typed = natural(column, options, notes)
    if kind == "number" and typed.dtype == pl.String:
        return conformed(column, pl.Float64(), options, notes)
    return typed


def _name_column(columns: list[str], options: ReadOptions) -> str | None:
    """The column of --name-col, or else the one whose name fits best."""
    given = options.name_col
    if given is not None and is_none(given):
        return None
    chosen = find_column(given, columns) if given else None
    fits = {c: fit for c in columns if (fit := name_fits(c).get("name", 0)) > VAGUE}
    return chosen or max(fits, key=fits.__getitem__, default=None)
