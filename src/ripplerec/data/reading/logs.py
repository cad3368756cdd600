"""From a table of events to a clean log."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.cells import (
    AmbiguousCell,
    CellError,
    as_text,
    parse_ids,
    parse_numbers,
    role_ids,
    shown,
    tidy,
)
from ripplerec.data.filters import columns_in, sql_filter
from ripplerec.data.options import FLAGS, ReadOptions
from ripplerec.data.reading.columns import (
    EVENT_ROLES,
    UNNAMED,
    find_roles,
    flagged,
    is_none,
    plain,
    require_roles,
    spellings,
)
from ripplerec.data.reading.dtypes import natural
from ripplerec.data.reading.event_times import parse_event_times
from ripplerec.data.reading.frames import from_sparse, is_sparse
from ripplerec.data.reading.headerless import name_columns
from ripplerec.data.reading.headers import Shape
from ripplerec.data.reading.sources import Source, is_path, open_table
from ripplerec.data.reading.stances import has_event_types, parse_labels, read_feedback
from ripplerec.data.reading.table import Table, counted
from ripplerec.data.times import parse_times
from ripplerec.errors import InputError


@dataclass(frozen=True)
class Log:
    """`table` has user, item and stance, and whichever of time, rating, label, weight, quantity,
    basket, name, type and event_id the source has."""

    table: pl.DataFrame
    summary: tuple[str, ...]
    set_aside: Counter[str]  # rows, by reason
    options: ReadOptions  # with what this log has settled
    from_text: bool = False  # if so, integer ids stand for their text. Only in a first log.


def read_log(source: Source, options: ReadOptions, *, first: bool = False) -> Log:
    """Read events. Only in the `first` log must the columns that the options name be there."""
    if isinstance(source, list) and not source:
        empty = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "stance": pl.UInt8})
        return Log(empty, (), Counter(), options)
    table = _open_events(source, options, first)
    live = not first and isinstance(source, list) and not is_path(source[0])
    reader = _LogReader(table, options, first, live)
    with table.locating_errors():
        return reader.read()


def _open_events(source: Source, options: ReadOptions, first: bool) -> Table:
    if is_sparse(source):
        values = "quantity" if options.min_rating is None else "rating"
        source = from_sparse(source, values)
    names, condition = spellings(EVENT_ROLES, options), (options.where or "").lower()
    amounts = spellings(("time", "rating", "quantity"), options)
    amounts -= spellings(("user", "item", "basket"), options)
    shape = Shape(
        "the events",
        names,
        in_doubt="data" if options.columns else "ask",
        wanted=lambda name: plain(name) in names or name.lower() in condition,
        is_log=True,
        sheet=options.sheet if first else None,
        amounts=amounts if first and options.decimal != "," else frozenset(),
    )
    return open_table(source, shape, options)


class _LogReader:
    def __init__(self, table: Table, options: ReadOptions, first: bool, live: bool) -> None:
        self.table, self.options, self.first = table, options, first
        self.live = live  # events that a program sends one by one, each with its own fields
        self.notes: list[str] = []
        if table.header is None:
            self._settle(columns=name_columns(table, options, first))
        self.roles = self._find_roles()

    def read(self) -> Log:
        table, rows = self.table, self.table.frame.height + self.table.set_aside.total()
        if self.options.where:
            self._filter(self.options.where)
        self._clean_ids()
        values = self._values()
        self.options, notes = read_feedback(table, values, self.roles, self.options, self.first)
        self.notes += notes
        log = table.frame
        if guests := log["user"].null_count():
            self.notes.append(
                f"Kept {counted(guests, 'row')} with no user, only for their baskets."
            )
        used = ", ".join(
            role if role == column else f"{role} = {shown(column)}"
            for role, column in self.roles.items()
        )
        summary = [f"Read {counted(rows, 'row')} from {table.name}.", f"Columns: {used}."]
        summary += table.losses() + self.notes
        return Log(log, tuple(summary), table.set_aside, self.options, table.from_text)

    def _settle(self, **found: Any) -> None:
        news = {name: value for name, value in found.items() if value}
        if news and self.first:
            self.options = replace(self.options, **news)

    def _column(self, role: str) -> pl.Series:
        return self.table.frame[self.roles[role]]

    def _find_roles(self) -> dict[str, str]:
        table, options = self.table, self.options
        header = table.header or table.frame.columns
        # A column that the first log had and did not use gets no role now.
        used = {plain(flagged(role, options) or role) for role in EVENT_ROLES}
        unused = (
            {plain(c) for c in options.header} - used - spellings(("name", "event_id"), options)
        )
        offered = [c for c in header if self.live or plain(c) not in unused - set(EVENT_ROLES)]
        roles = find_roles(offered, EVENT_ROLES, options, table.name, strict=self.first)
        roles = {role: column for role, column in roles.items() if column in table.frame.columns}
        require_roles(roles, ("user", "item"), header, table.name)
        if roles["user"] == roles["item"]:
            raise InputError(f"The user and the item cannot both be column {shown(roles['user'])}.")
        if self._is_product_type(roles):
            self.notes.append(f"Column {shown(roles.pop('type'))} holds no known event types.")
        if self._is_users_name(roles):
            del roles["name"]
        if self.first:
            needs = {"min_rating": "rating", "event_weights": "type", "owned_events": "type"}
            for option, role in needs.items():
                if getattr(options, option) not in (None, (), {}):
                    require_roles(roles, [role], header, f"{FLAGS[option]}: {table.name}")
        elif not self.live:
            self._check_missing_roles(roles, header)
        settled = {role: roles[role] for role in roles.keys() - {"name", "event_id"}}
        self._settle(**{f"{role}_col": column for role, column in settled.items()})
        self._settle(header=tuple(header))
        return roles

    def _check_missing_roles(self, roles: dict[str, str], header: list[str]) -> None:
        """Without a renamed column of types or quantities, views and returns would be purchases."""
        known = {*map(plain, self.options.header), *map(plain, roles.values())}
        new = [c for c in header if plain(c) not in known and not UNNAMED.fullmatch(c)]
        for role in EVENT_ROLES:
            before = flagged(role, self.options)
            if role in roles or role == "name" or before is None or is_none(before):
                continue
            if new:
                raise InputError(
                    f"{self.table.name} lacks the {role} column {shown(before)} of the model's "
                    f"first log, and has {', '.join(map(shown, new[:5]))}, which that did not. If "
                    f"it was renamed, call it {shown(before)} again. If not, leave those out."
                )
            self.notes.append(f"There is no {role} column, as {shown(before)} was at first.")

    def _is_product_type(self, roles: dict[str, str]) -> bool:
        """In an export, a column that is just called "type" may not be about the events."""
        column, frame = roles.get("type"), self.table.frame
        vague = column is not None and plain(column) == "type" and not self.options.type_col
        if column is None or not vague or self.live:
            return False
        ids = (frame[roles[role]] for role in ("item", "user") if role in roles)
        return not has_event_types(frame[column], self.options, *ids)

    def _is_users_name(self, roles: dict[str, str]) -> bool:
        """A column that is just called "name" may be the customer's, which must not be shown."""
        if plain(name := roles.get("name", "")) != "name" or self.options.name_col or self.live:
            return False

        def clashes(role: str) -> int:
            pairs = self.table.frame[[roles[role], name]].drop_nulls()
            return pairs.n_unique() - pairs[roles[role]].n_unique()

        return clashes("user") < clashes("item")

    def _filter(self, condition: str) -> None:
        """Apply --where to the columns in their natural types, under their own names or roles."""
        header = self.table.header or self.table.frame.columns
        sources = self.roles | {column: column for column in header}
        try:
            names = columns_in(condition, list(sources))
        except InputError:
            if self.first:
                raise
            self.notes.append("--where was not applied, as these events lack its columns.")
            return
        ids = {self.roles.get(role) for role in ("user", "item", "basket")}
        columns = {}
        for name in names:
            column = self.table.frame[sources[name]]
            if column.name in ids:
                columns[name] = parse_ids(column).values
            elif column.name == self.roles.get("time"):
                columns[name] = self._moments(column, condition)
            else:
                columns[name] = self._natural(column)
        frame = pl.DataFrame(columns or {"row": np.arange(self.table.frame.height)})
        kept = frame.with_columns(sql_filter(condition, frame.schema).alias("\0"))["\0"]
        if self.live:
            kept |= frame.select(pl.any_horizontal(pl.all().is_null())).to_series()
        self.table.drop(~kept, "left out by --where")

    def _natural(self, column: pl.Series) -> pl.Series:
        try:
            return natural(column, self.options)
        except AmbiguousCell:
            raise
        except CellError:  # The condition may be there to leave out just these cells.
            return tidy(column)

    def _moments(self, column: pl.Series, condition: str) -> pl.Series:
        """Times that are numbers stay so, unless the condition compares them with a date."""
        numbers = self._natural(column)
        if numbers.dtype.is_numeric() and not re.search(r"'\d{4}-\d\d-\d\d", condition):
            return numbers
        times = parse_times(column, self.options)
        self._settle(date_order=times.date_order)
        return (times.seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))

    def _clean_ids(self) -> None:
        """Items come first: a row of totals has none, and its "Total" is not a user."""
        table, numeric, whole = self.table, {}, {}
        for role in ("item", "basket", "user"):
            if role not in self.roles:
                continue
            ids, numeric[role], whole[role], doubt = role_ids(
                self._column(role), role, self.options, table.trimmed
            )
            if doubt:
                self.notes.append(f"Check the {role} ids: {doubt}")
            table.put(ids)
            if role != "basket" and ids.has_nulls():
                gaps = ids.is_null()
                if role == "user" and "basket" in self.roles:
                    gaps &= self._column("basket").is_null()
                table.drop(gaps, f"with no {role}")
        self._settle(numeric_ids=numeric, whole_ids=whole)

    def _values(self) -> dict[str, pl.Series]:
        values: dict[str, pl.Series] = {}
        for role in self.roles:
            column = self._column(role)
            match role:
                case "user" | "item" | "basket":
                    values[role] = column
                case "time":
                    values[role] = self._times(column)
                case "rating" | "quantity":
                    values[role] = self._amounts(column, role)
                case "label":
                    values[role] = parse_labels(column)
                case "name" | "type":
                    values[role] = as_text(column)
                case "event_id":
                    values[role] = parse_ids(column).values.cast(pl.String)
        for role in ("time", "rating", "quantity", "label"):
            if role in values and (gaps := values[role].null_count()):
                self.notes.append(f"Kept {counted(gaps, 'row')} with no {role}.")
        return values

    def _times(self, column: pl.Series) -> pl.Series:
        seconds, order, unit, placeholders = parse_event_times(column, self.options, self.first)
        self._settle(date_order=order, time_unit=unit, latest_time=seconds.max())
        if order:
            self.notes.append(f"Dates are {order}.")
        if placeholders:
            self.notes.append(
                f"Placeholders and times in the future count as no time: {placeholders:,}."
            )
        return seconds

    def _amounts(self, column: pl.Series, role: str) -> pl.Series:
        advice = f"If this is not the {role}, pass --{role}-col none."
        numbers, _, decimal = parse_numbers(column, self.options.decimal, advice)
        self._settle(decimal=decimal)
        amounts = numbers.cast(pl.Float32)
        if not math.isfinite(amounts.sum()) and (bad := ~amounts.is_finite()).any():
            raise CellError(column, bad, "is not a finite number.")
        return amounts
