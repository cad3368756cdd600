"""Cells that list several items, such as a basket or a history."""

import polars as pl

from ripplerec.io.reading.columns import AMOUNTS
from ripplerec.io.reading.table import Table

SAMPLE = 2_000
OF_EACH_ITEM = ("time", "sequence", *AMOUNTS, "label", "type", "name")
_BRACKETS = r"^\s*[\[{].*[\]}]\s*$"
_THOUSANDS = r"^\d{1,3}([ ,]\d{3})*$"


def split_items(table: Table, name: str, others: list[str], separator: str | None) -> None:
    """Give each item of a list its own row, with its entry in any `others` that list as many."""

    def listed(column: pl.Series) -> pl.Series:
        return _split(column, separator) if column.dtype == pl.String and separator else column

    if (items := listed(table.frame[name])).dtype != pl.List:
        return
    lists = [items]
    for column in map(listed, table.frame[others]):
        if column.dtype == pl.List and column.list.len().equals(items.list.len()):
            lists.append(column)
    table.frame = table.frame.with_columns(lists)
    table.explode(*(column.name for column in lists))


def find_separator(column: pl.Series) -> str | None:
    """The mark between items, if any. Unlike the words of a name, items come in any position."""
    if column.dtype != pl.String:
        return None
    cells = column.head(SAMPLE).drop_nulls()
    if not cells.str.contains(r"[|;, \[]").any() or cells.str.contains(_THOUSANDS).all():
        return None
    if cells.str.contains(_BRACKETS).all():
        return ","
    for mark in "|;, ":
        lists = _split(cells.filter(cells.str.contains(mark, literal=True)).unique(), mark)
        if len(lists) < max(3, cells.n_unique() / 5):
            continue
        later = lists.list.slice(1).explode()
        # Titles share words in any position too, so spaces part only codes.
        if mark == " " and not lists.explode().str.contains(r"\d").all():
            continue
        firsts = _split(cells.unique(), mark).list.first().unique()
        uneven = _split(cells, mark).list.len().n_unique() > 1
        if uneven and firsts.is_in(later.implode()).sum() * 4 >= len(firsts):
            return mark
    return None


def _split(column: pl.Series, mark: str) -> pl.Series:
    parts = column.str.strip_chars(" []{}").str.split(mark)
    return parts.list.eval(pl.element().str.strip_chars(" '\"").filter(pl.element() != ""))
