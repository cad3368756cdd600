"""The roles of a log's columns: chosen by names and cells at first, and kept in its updates."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ripplerec.data.cells import as_text, shown
from ripplerec.data.options import FLAGS, ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.cell_scores import CellScores, Listed
from ripplerec.io.reading.columns import (
    EVENT_ROLES,
    RARE,
    UNNAMED,
    USUAL,
    VAGUE,
    columns_hint,
    is_none,
    name_fits,
    named_column,
    plain_name,
)
from ripplerec.io.reading.roles import find_roles, require_roles
from ripplerec.io.reading.table import Table

_NEEDS = {"min_rating": "rating", "event_weights": "type", "owned_events": "type"}


class Choice(NamedTuple):
    roles: dict[str, str]
    options: ReadOptions
    notes: list[str]


def first_roles(table: Table, options: ReadOptions, listed: Listed | None) -> Choice:
    """The roles in a first log, and the options with these settled."""
    if options.has_steps:
        if options.has_column("time"):
            raise InputError("--sequence-col takes the place of times. Leave out --time-col.")
        options = replace(options, time_col="none")
    cells = CellScores(table.frame, options, listed)
    roles = _roles(table, _header(table), options, cells)
    for option, role in _NEEDS.items():
        if getattr(options, option) not in (None, (), {}):
            require_roles(roles, [role], _header(table), f"{FLAGS[option]}: {table.name}")
    settled = {f"{r}_col": c for r, c in roles.items() if r != "name" and f"{r}_col" in FLAGS}
    unused = tuple(column for column in _header(table) if column not in roles.values())
    options = replace(options, unused_columns=unused, **settled)  # type: ignore[arg-type]
    return Choice(roles, options, [*cells.explain(roles)])


def later_roles(table: Table, options: ReadOptions, live: bool, loosely: bool) -> Choice:
    """The roles in an update. `live` records are a program's own, and may leave fields out."""
    if live:
        _allow_bare_sign_ins(table, options)
    header = _header(table)
    unused = set() if live else set(map(plain_name, options.unused_columns))
    # A column that the first log did not use gets no role now, unless its name is beyond doubt.
    certain = set(EVENT_ROLES) - {"type", "name"}
    offered = [c for c in header if plain_name(c) not in unused or c in certain]
    asked = replace(options, time_col=None) if loosely and options.has_steps else options
    roles = _roles(table, offered, asked, None)
    own, other = ("sequence", "time") if options.has_steps else ("time", "sequence")
    if own in roles or not loosely:
        roles.pop(other, None)
    if live:
        _merge_plain_names(table, roles)
    if live or loosely:
        return Choice(roles, options, [])
    known = unused | set(map(plain_name, roles.values()))
    new = [c for c in header if plain_name(c) not in known and not UNNAMED.fullmatch(c)]
    notes = []
    for role in EVENT_ROLES:
        before = named_column(role, options)
        if role in roles or role in ("name", "revenue") or before is None or is_none(before):
            continue
        # Without a renamed column of types or quantities, views and returns would be purchases.
        if new:
            raise InputError(
                f"{table.name} lacks the {role} column {shown(before)} of the model's first log, "
                f"and has {', '.join(map(shown, new[:5]))}, which that did not. If it was "
                f"renamed, call it {shown(before)} again. If not, leave those out."
            )
        notes.append(f"There is no {role} column, as {shown(before)} was at first.")
    return Choice(roles, options, notes)


def _allow_bare_sign_ins(table: Table, options: ReadOptions) -> None:
    """A record with a user and a session needs no item."""
    if "item" not in (header := _header(table)):
        roles = find_roles(header, ("user", "session", "item"), options, table.name, strict=False)
        if roles.keys() == {"user", "session"}:
            table.frame = table.frame.with_columns(item=pl.lit(None, pl.String))
            table.header = [*header, "item"]


def _merge_plain_names(table: Table, roles: dict[str, str]) -> None:
    """One batch may hold records from several senders, with the log's own names or plain ones."""
    for role, column in roles.items():
        if role in table.frame.columns and role not in roles.values():
            own, other = table.frame[column], table.frame[role]
            if own.dtype != other.dtype:
                own, other = as_text(own), as_text(other)
            table.put(pl.select(pl.coalesce(own, other)).to_series())


def _header(table: Table) -> list[str]:
    return table.header or table.frame.columns


def _roles(
    table: Table, names: list[str], options: ReadOptions, cells: CellScores | None
) -> dict[str, str]:
    loaded = set(table.frame.columns)
    # A flag may name a column that was left unread, such as a field of another list.
    names = [c for c in names if c in loaded] + [c for c in names if c not in loaded and cells]
    strict = cells is not None
    roles = find_roles(names, EVENT_ROLES, options, table.name, strict=strict, cells=cells)
    roles = {role: column for role, column in roles.items() if column in loaded}
    person = "session" if "session" in roles and "user" not in roles else "user"
    if person not in roles and "basket" in roles:
        raise InputError(
            f"{table.name} has no user column. Name it with --user-col, or join it with --orders. "
            f"To learn from the orders alone, pass --session-col {shown(roles['basket'])}. "
            + columns_hint(_header(table))
        )
    require_roles(roles, (person, "item"), _header(table), table.name)
    if roles[person] == roles["item"]:
        raise InputError(f"The {person} and the item cannot both be column {shown(roles['item'])}.")
    if "basket" not in roles and (column := _basket_stand_in(roles, options, first=strict)):
        roles["basket"] = column
    return roles


def _basket_stand_in(roles: dict[str, str], options: ReadOptions, first: bool) -> str | None:
    """With no column of its own, the basket is a step that is named like one, or else a session."""
    if not first:
        shared = (
            r for r in ("sequence", "session") if named_column(r, options) == options.basket_col
        )
        return roles.get(next(shared, "")) if options.has_column("basket") else None
    if options.basket_col is not None:
        return None
    if name_fits(steps := roles.get("sequence", "")).get("basket", 0) >= USUAL:
        return steps
    # A cookie or a device outlasts a visit, so what it groups was not chosen together.
    is_lasting = name_fits(roles.get("session", "")).get("session") in (RARE, VAGUE)
    return None if is_lasting else roles.get("session")
