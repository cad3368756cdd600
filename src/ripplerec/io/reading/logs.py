"""From a table of events to a clean log."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ripplerec.data.anonymous import has_bare_sessions
from ripplerec.data.cells import CellError, as_floats, as_text, parse_ids, role_ids, shown
from ripplerec.data.filters import columns_in
from ripplerec.data.numbers import parse_numbers
from ripplerec.data.options import ID_ROLES, ReadOptions
from ripplerec.data.sign_ins import no_sign_ins
from ripplerec.data.steps import step_numbers
from ripplerec.errors import InputError, counted
from ripplerec.io.reading.blanks import blanked, find_blank_id
from ripplerec.io.reading.cell_scores import Listed
from ripplerec.io.reading.columns import (
    AMOUNTS,
    EVENT_ROLES,
    is_none,
    name_fits,
)
from ripplerec.io.reading.conditions import passing
from ripplerec.io.reading.event_columns import first_roles, later_roles
from ripplerec.io.reading.event_times import parse_event_times, with_clock
from ripplerec.io.reading.feedback import parse_labels, read_feedback
from ripplerec.io.reading.headerless import name_columns
from ripplerec.io.reading.item_lists import OF_EACH_ITEM, find_separator, split_items
from ripplerec.io.reading.log_tables import open_log, open_orders
from ripplerec.io.reading.orders import carry_order_fields, join_orders
from ripplerec.io.reading.sessions import (
    among_events,
    find_sign_ins,
    require_known_fields,
    users_of_sessions,
)
from ripplerec.io.reading.sources import Source, is_path
from ripplerec.io.reading.table import Table

_NO_ITEM = "with no item"


@dataclass(frozen=True)
class Log:
    """`table` has user, item and feedback, and a column for each other role that the source has.

    Step numbers are in `time`, beside the `sequence` that they came from.
    """

    table: pl.DataFrame
    summary: tuple[str, ...]
    set_aside: Counter[str]  # rows, by reason
    options: ReadOptions  # with what this log has settled
    from_text: bool = False  # if so, integer ids stand for their text. Only in a first log.
    sign_ins: pl.DataFrame | None = None  # session and user, if the source has both
    bare_sign_ins: pl.DataFrame = field(
        default_factory=lambda: no_sign_ins().table
    )  # the rows with no item


def read_log(
    source: Source,
    options: ReadOptions,
    *,
    first: bool = False,
    orders: Source | None = None,
    listed: Listed | None = None,
    loosely: bool = False,
) -> Log:
    """Read events. Only in the `first` log must the columns that the options name be there.

    `orders` has the user and the time of each basket. `listed` helps to choose the item column.
    Read `loosely`, a later log may have other columns than the first, such as steps for times.
    """
    if isinstance(source, list) and not source:
        empty = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "feedback": pl.UInt8})
        return Log(empty, (), Counter(), options)
    live = not first and isinstance(source, list) and not is_path(source[0])
    table = open_log(source, options, first, live)
    reader = _LogReader(table, options, first, source if live else None)
    with table.locating_errors():
        if orders is not None:
            reader.join(open_orders(orders, options))
        return reader.read(listed, loosely)


class _LogReader:
    def __init__(self, table: Table, options: ReadOptions, first: bool, records: Any) -> None:
        self.table, self.options, self.first = table, options, first
        self.records = records  # events that a program sends one by one, each with its own fields
        self.live = records is not None
        self.notes: list[str] = []
        self.roles: dict[str, str] = {}
        self.sign_ins: pl.DataFrame | None = None
        self.bare_sign_ins = no_sign_ins().table
        if table.header is None:
            self._settle(columns=name_columns(table, options, first))

    def join(self, orders: Table) -> None:
        key, note = join_orders(self.table, orders, self.options)
        self._settle(basket_col=self.options.basket_col or key)
        self.notes.append(note)

    def read(self, listed: Listed | None, loosely: bool) -> Log:
        table = self.table
        self.roles, self.options, notes = (
            first_roles(table, self.options, listed)
            if self.first
            else later_roles(table, self.options, self.live, loosely)
        )
        self.notes += notes
        self._blank_ids()
        if not self.live:
            self.notes += carry_order_fields(table, self.roles)
        self._split_items()
        rows = table.frame.height + table.set_aside.total()
        if (
            table.from_text
            and rows
            and not ("time" in self.roles and self._column("time")[-1:].count())
        ):
            table.drop_totals(table.frame.columns[0])
        if self.options.where:
            self._filter(self.options.where)
        values = self._ids()
        values |= self._values()
        if "sequence" in values:
            values |= self._steps(values)
        values = {role: values[role] for role in EVENT_ROLES if role in values}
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
        sign_ins = self.sign_ins, self.bare_sign_ins
        return Log(log, tuple(summary), table.set_aside, self.options, table.from_text, *sign_ins)

    def _settle(self, **found: Any) -> None:
        news = {name: value for name, value in found.items() if value}
        if news and self.first:
            self.options = replace(self.options, **news)

    def _column(self, role: str) -> pl.Series:
        return self.table.frame[self.roles[role]]

    def _blank_ids(self) -> None:
        blanks = dict(self.options.blank_ids)
        for role in filter(self.roles.__contains__, ID_ROLES):
            column = self._column(role)
            if self.first and role not in blanks and (found := find_blank_id(column, role)):
                blanks[role] = found
                self.notes.append(f"The {role} {shown(found)} stands for none (--blank-id).")
            if blanks.get(role):
                self.table.put(blanked(column, blanks[role]))
        self._settle(blank_ids=blanks)

    def _split_items(self) -> None:
        unknown = self.first and self.options.item_separator is None
        if unknown and (found := find_separator(self._column("item"))):
            self._settle(item_separator=found)
            self.notes.append(
                f"Cells of {shown(self.roles['item'])} list items, split at {found!r}."
            )
        mark = self.options.item_separator
        others = [self.roles[role] for role in OF_EACH_ITEM if role in self.roles]
        separator = None if self.live or is_none(mark or "") else mark
        split_items(self.table, self.roles["item"], others, separator)

    def _filter(self, condition: str) -> None:
        """Apply --where to the columns, under their own names or their roles."""
        header = self.table.header or self.table.frame.columns
        sources = self.roles | {column: column for column in header}
        try:
            names = columns_in(condition, list(sources))
        except InputError:
            if self.first:
                raise
            self.notes.append("--where was not applied, as these events lack its columns.")
            return
        frame = self.table.frame
        # A field of a list that holds no lines was left unread.
        cells = {
            n: frame.get_column(sources[n], default=pl.Series([None] * len(frame))) for n in names
        }
        kept, lacking, order = passing(cells, frame.height, self.roles, self.options, self.first)
        self._settle(date_order=order)
        self.table.drop(~(kept | lacking if self.live else kept), "left out by --where")

    def _ids(self) -> dict[str, pl.Series]:
        """Items come first: a row of totals has none, and its "Total" is not a user."""
        table, roles, numeric, whole = self.table, self.roles, {}, {}
        logins = None
        for role in ID_ROLES:
            if role not in roles:
                continue
            ids, numeric[role], whole[role], doubt = role_ids(
                self._column(role), role, self.options, table.tidy
            )
            if doubt:
                self.notes.append(f"Check the {role} ids: {doubt}")
            table.put(ids)
            if role == "item" and ids.has_nulls():
                logins = self._drop_itemless(ids.is_null())
        if "user" not in roles:
            numeric["user"], whole["user"] = numeric["session"], whole["session"]
        self._settle(numeric_ids=numeric, whole_ids=whole)

        users = self._users(logins)
        if users.has_nulls():
            nobody = users.is_null()
            if "basket" in roles:
                nobody &= self._column("basket").is_null()
            table.drop(nobody, "with no user")
            users = users.filter(~nobody)
        others = ("item", "basket") if self.first else ("item", "basket", "session")
        return {"user": users} | {role: self._column(role) for role in others if role in roles}

    def _drop_itemless(self, itemless: pl.Series) -> pl.DataFrame | None:
        """A row with no item is no event. Returns those that sign in, with their `place`."""
        table, roles, logins = self.table, self.roles, None
        if {"session", "user"} <= roles.keys():
            rows = table.frame.filter(itemless)
            ids = {r: role_ids(rows[roles[r]], r, self.options).values for r in ("session", "user")}
            logins = pl.DataFrame(ids | {"place": table.places[itemless.to_numpy()]}).drop_nulls()
        table.drop(itemless, _NO_ITEM)
        if logins is None or logins.is_empty():
            return None
        if self.live:
            for place in logins["place"]:
                require_known_fields(self.records[place], roles, self.options)
        table.set_aside -= Counter({_NO_ITEM: len(logins)})
        self.notes.append(f"Took {counted(len(logins), 'row')} with no item as signing in.")
        return logins

    def _users(self, logins: pl.DataFrame | None) -> pl.Series:
        if "session" not in self.roles:
            return self._column("user")
        rows = pl.DataFrame({"session": self._column("session")})
        if "user" in self.roles:
            rows = rows.with_columns(user=self._column("user"))
            if logins is not None:
                self.bare_sign_ins = logins.drop("place").cast(pl.String)
                rows = among_events(logins, rows.with_columns(place=self.table.places))
            self.sign_ins = find_sign_ins(rows)
        elif has_bare_sessions(self.options):
            self.notes.append("With no user column, each session counts as an anonymous user.")
            return rows["session"]
        else:
            rows = rows.with_columns(user=pl.lit(None, pl.String))
        users, note = users_of_sessions(rows)
        self.notes += [note] if note else []
        return users if logins is None else users.filter(rows["is_event"])

    def _values(self) -> dict[str, pl.Series]:
        values: dict[str, pl.Series] = {}
        for role in self.roles:
            column = self._column(role)
            match role:
                case "time":
                    values[role] = self._times(column)
                case "sequence" | "revenue":
                    values[role] = self._amounts(column, role, pl.Float64)
                case "label":
                    values[role] = parse_labels(column)
                case "name" | "type" | "request_id":
                    values[role] = as_text(column)
                case "event_id":
                    values[role] = parse_ids(column).values.cast(pl.String)
                case _ if role in AMOUNTS:
                    values[role] = self._amounts(column, role, pl.Float32)
        for role in ("sequence", *AMOUNTS, "label"):
            if role in values and (gaps := values[role].null_count()):
                self.notes.append(f"Kept {counted(gaps, 'row')} with no {role}.")
        return values

    def _steps(self, values: dict[str, pl.Series]) -> dict[str, pl.Series]:
        steps = {"time": pl.Series(step_numbers(values["sequence"].to_numpy()), nan_to_null=True)}
        if self.roles.get("basket") == self.roles["sequence"]:  # Every user has a basket 1.
            parts = values["user"], values["basket"]
            own = pl.concat_str(*map(pl.lit, parts), separator="#", ignore_nulls=True)
            steps["basket"] = pl.select(pl.when(parts[1].is_not_null()).then(own)).to_series()
        return steps

    def _times(self, column: pl.Series) -> pl.Series:
        if not self.live:
            others = (c for c in self.table.frame if c.name not in self.roles.values())
            column = with_clock(column, [c for c in others if "time" in name_fits(c.name)])
        (seconds, order, unit, placeholders), latest = parse_event_times(
            column, self.options, self.first
        )
        self._settle(date_order=order, time_unit=unit, latest_time=latest)
        if order:
            self.notes.append(f"Dates are {order}.")
        if self.first and latest is None:  # A first log says so once, when it drops the column.
            return seconds
        if gaps := seconds.null_count():
            self.notes.append(f"Kept {counted(gaps, 'row')} with no time.")
        if placeholders:
            self.notes.append(
                f"Placeholders and times in the future count as no time: {placeholders:,}."
            )
        return seconds

    def _amounts(self, column: pl.Series, role: str, dtype: type[pl.DataType]) -> pl.Series:
        advice = f"If this is not the {role}, pass --{role}-col none."
        strays = None if self.live else self.notes
        numbers, _, decimal = parse_numbers(column, self.options.decimal, advice, strays)
        self._settle(decimal=decimal)
        amounts = as_floats(numbers, dtype)
        if not math.isfinite(amounts.sum()) and (bad := ~amounts.is_finite()).any():
            raise CellError(column, bad, "is not a finite number.")
        return amounts
