"""A log's raw table, with only the columns that may have a role."""

from dataclasses import replace
from typing import Any

import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.io.reading.columns import (
    EVENT_ROLES,
    name_fits,
    plain_name,
    spellings,
)
from ripplerec.io.reading.frames import from_sparse, is_sparse
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.nesting import flatten
from ripplerec.io.reading.orders import may_be_key
from ripplerec.io.reading.records import decode_json_cells
from ripplerec.io.reading.sources import Source, open_table
from ripplerec.io.reading.table import Table
from ripplerec.io.reading.unnamed import Glance

# Columns with no role of their own, whose text may be JSON with fields that have one.
_JSON_COLUMNS = frozenset(["lines", "lineitems", "orderitems", "properties", "eventproperties"])


def open_log(source: Source, options: ReadOptions, first: bool, live: bool) -> Table:
    if is_sparse(source):
        has_scale = options.rating_scale not in (None, "none") if first else options.rating_col
        is_rated = has_scale or options.min_rating is not None
        source = from_sparse(source, "rating" if is_rated else "quantity")
    spec = _shape(options, first)
    table = open_table(source, spec, options)
    return table if live else _with_json_cells(table, source, spec, options)


def open_orders(source: Source, options: ReadOptions) -> Table:
    lines = _shape(options, first=False)

    def wanted(name: str) -> bool:
        return lines.wanted(name) or may_be_key(name)

    return open_table(
        source, TableSpec("the orders table", lines.names, "header", wanted=wanted), options
    )


def _shape(options: ReadOptions, first: bool) -> TableSpec:
    names, condition = spellings(EVENT_ROLES, options), (options.where or "").lower()

    glance = Glance(options)

    def wanted(name: str) -> bool:
        field = name.rpartition(".")[2]
        named = name in glance.picked or plain_name(name) in names or plain_name(field) in names
        return (
            named or name.lower() in condition or not name_fits(name).keys().isdisjoint(EVENT_ROLES)
        )

    amounts: dict[str, Any] = {}
    if first and options.decimal != ",":
        # A condition such as `rating >= 4.1` must see the number as it was written.
        small = pl.Float64 if options.where else pl.Float32
        amounts = dict.fromkeys(spellings(("rating", "quantity"), options), small)
        amounts |= dict.fromkeys(spellings(("time",), options), pl.Float64)
        ids = spellings(("user", "session", "item", "basket"), options)
        amounts = {name: dtype for name, dtype in amounts.items() if name not in ids}
    return TableSpec(
        "the events table",
        names,
        in_doubt="data" if options.columns else "ask",
        wanted=wanted,
        glance=glance if first else None,
        item_col=options.item_col,
        is_log=True,
        sheet=options.sheet if first else None,
        amounts=amounts,
    )


def _with_json_cells(table: Table, source: Source, spec: TableSpec, options: ReadOptions) -> Table:
    """Decoding is slow, so it is only for text that holds the items."""
    names = [column for column in table.frame.columns if spec.item_fit(column)]
    if not names:
        names = [column for column in table.header or () if plain_name(column) in _JSON_COLUMNS]
        if not set(names) <= set(table.frame.columns):
            more = replace(spec, wanted=lambda name: name in names or spec.wanted(name))
            table = open_table(source, more, options)
    loaded = {*table.frame.columns}
    decode_json_cells(table, [name for name in names if name in loaded], spec)
    return flatten(table, spec)
