"""An order's fields, given to each of its lines."""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from ripplerec.data.cells import CellError, parse_ids, shown
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError, counted
from ripplerec.io.reading.columns import (
    AMOUNTS,
    EVENT_ROLES,
    VAGUE,
    columns_hint,
    find_column,
    name_fits,
    named_column,
    plain_name,
)
from ripplerec.io.reading.runs import first_row_columns, starts_of
from ripplerec.io.reading.table import Table, samples

OF_THE_ORDER = ("user", "session", "time", "sequence")
OF_THE_LINE = ("item", "name", *AMOUNTS, "label", "event_id")
_KEY = "\0order"  # No column of a file has this name.


def carry_order_fields(table: Table, roles: Mapping[str, str]) -> list[str]:
    """Many exports write the customer and the date on only the first line of an order."""
    frame = table.frame
    own = {roles.get(role) for role in OF_THE_LINE}
    gappy = [c.name for c in frame if 0 < c.count() < len(c) and c.name not in own]
    # A session that serves as the basket has its own rule for users.
    if roles.get("basket") in (None, roles.get("session")) or not gappy:
        return []
    if frame[roles["basket"]].dtype.is_nested():
        return []
    basket = frame[roles["basket"]]
    shared = [roles[role] for role in OF_THE_ORDER if role in roles]
    if _only_on_first_rows(basket, frame[shared]):
        basket = basket.forward_fill()
    starts = starts_of(basket)
    carried = [name for name in gappy if name in shared and _leaves_lines_out(frame[name], starts)]
    carried += [name for name in first_row_columns(frame[gappy], starts) if name not in shared]
    if not carried:
        return []
    values = pl.col(carried).drop_nulls()
    agreed = pl.when(values.n_unique() == 1).then(values.first()).over(starts.cum_sum())
    filled = frame.select(agreed)
    table.frame = frame.with_columns(frame[c.name].fill_null(c) for c in filled)
    used = [name for name in carried if name in roles.values() or not name_fits(name)]
    changed = [name for name in used if table.frame[name].count() > frame[name].count()]
    if not changed:
        return []
    return [f"Gave each order's {', '.join(map(shown, changed))} to its other rows."]


def _only_on_first_rows(basket: pl.Series, shared: pl.DataFrame) -> bool:
    """Whether the order's number, too, is left out wherever its other fields are."""
    blank = basket.is_null()
    if blank.sum() < 2 or blank[0] or any(column.filter(blank).count() for column in shared):
        return False
    return not basket.drop_nulls().is_duplicated().any()


def _leaves_lines_out(column: pl.Series, starts: pl.Series) -> bool:
    return (column.is_null() & column.shift().is_not_null() & ~starts).any()


def join_orders(lines: Table, orders: Table, options: ReadOptions) -> tuple[str, str]:
    """Add each order's columns to its lines. Returns the lines' key, and a line for the summary."""
    ours, theirs = _keys(lines, options, False), _keys(orders, options, True)
    shares = {
        (a, b): int(ours[a].is_in(theirs[b].drop_nulls().implode()).sum())
        * name_fits(a).get("basket", VAGUE)
        * name_fits(b).get("basket", VAGUE)
        * (2 if plain_name(a) == plain_name(b) else 1)
        for a in ours
        for b in theirs
    }
    if not any(shares.values()):
        told = [
            f"{table.name} has {samples(next(iter(keys.values())))}."
            if keys
            else f"{table.name} has no order number. {columns_hint(table.header or [])}"
            for table, keys in ((lines, ours), (orders, theirs))
        ]
        raise InputError(f"--orders matches no line. {' '.join(told)} See --basket-col.")
    key, their_key = max(shares, key=shares.__getitem__)
    fields = [c for c in orders.frame.columns if _is_order_field(c, options) and c != their_key]
    # The lines' own column wins, unless it is a mere stamp such as the date of an import.
    stamps = [c for c in fields if c in lines.frame and lines.frame[c].n_unique() == 1]
    fields = [c for c in fields if c in stamps or not find_column(c, lines.frame.columns)]
    right = orders.frame.select(*fields, theirs[their_key].alias(_KEY)).drop_nulls(_KEY).unique()
    if (twice := right[_KEY].is_duplicated()).any():
        raise InputError(
            f"{orders.name} has several rows for order {shown(right[_KEY].filter(twice)[0])}, "
            "and they differ. --orders takes one row for each order."
        )
    left = ours[key].to_frame(_KEY)
    joined = left.join(right, on=_KEY, how="left", maintain_order="left")
    lines.frame = lines.frame.with_columns(joined[name] for name in fields)
    lines.header = [*dict.fromkeys([*(lines.header or ()), *fields])]
    lines.tidy &= orders.tidy
    note = f"Joined {counted(len(right), 'order')} of {orders.name} by {shown(key)}"
    lost = len(left) - int(left[_KEY].is_in(right[_KEY].implode()).sum())
    return key, note + (f"; it lacks the orders of {counted(lost, 'row')}." if lost else ".")


def may_be_key(name: str) -> bool:
    """Whether a column of a table of orders may be their number, as `entity_id` may."""
    fits = name_fits(name)
    return "basket" in fits or (
        fits.keys().isdisjoint(EVENT_ROLES)
        and plain_name(name).endswith(("id", "number", "no", "key"))
    )


def _keys(table: Table, options: ReadOptions, of_orders: bool) -> dict[str, pl.Series]:
    """The columns that may hold order numbers, as text."""
    given = options.basket_col and find_column(options.basket_col, table.frame.columns)
    keys = {}
    for name in [given] if given else table.frame.columns:
        if given or (may_be_key(name) if of_orders else "basket" in name_fits(name)):
            with suppress(CellError):
                keys[name] = parse_ids(table.frame[name]).values.cast(pl.String)
    return keys


def _is_order_field(column: str, options: ReadOptions) -> bool:
    """An order's own count of items, or its name, must not pass for a line's."""
    named = [named_column(role, options) or "" for role in (*OF_THE_ORDER, *OF_THE_LINE, "type")]
    if any(find_column(name, [column]) for name in named):
        return True
    fits = name_fits(column).keys()
    return bool(fits & {*OF_THE_ORDER, "type"}) or column.lower() in (options.where or "").lower()
