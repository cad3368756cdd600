"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from ripplerec.data.cells import GAPS
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import RECBOLE_TYPE, USUAL, is_called, name_fits, plain_name
from ripplerec.io.reading.table import Part, Table

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 100
MAX_NOTE_ROWS = 5  # above a header with only one known name

_FIGURE = re.compile(r"[+-]?\d[\d.,:/ TZ+-]*")  # a number or a date

Row = Sequence[str]


@dataclass(frozen=True)
class TableSpec:
    """What the reader expects of a table."""

    what: str  # for messages, when there is no file name
    names: frozenset[str]  # plain column names that give a header away
    in_doubt: Literal["header", "data", "ask"]  # what a first row of unknown words is
    known: Vocabulary | None = None  # ids that give a row of data away
    wanted: Callable[[str], bool] = lambda name: True  # the columns worth loading
    wanted_inside: Callable[[str], bool] | None = None  # the fields of records, if not by that rule
    # Is shown the columns and a way to get their first cells, before `wanted` is asked.
    glance: Callable[[Sequence[str], Callable[[str], Sequence[Any]]], None] | None = None
    item_col: str | None = None
    single: bool = False  # whether one column is a whole table
    is_log: bool = False
    sheet: str | None = None
    # If there are any, integers and the columns of these names may come as numbers instead of text.
    amounts: Mapping[str, Any] = field(default_factory=dict)

    def wants(self, path: str, nested: bool) -> bool:
        return ((nested and self.wanted_inside) or self.wanted)(path)

    def item_fit(self, path: str) -> float:
        """How well a field would do as the item, which tells a list of lines from other lists."""
        if self.item_col and is_called(path, self.item_col):
            return 2 * USUAL
        return name_fits(path).get("item", 0)

    def hits(self, row: Row) -> int:
        """How many cells of a row are column names."""
        return len(self.names.intersection(plain_name(cell) for cell in row if len(cell) < 100))

    def is_data(self, row: Row) -> bool:
        if self.known is not None and any(self.known.find(cell) != UNKNOWN for cell in row):
            return True
        return any(_FIGURE.fullmatch(cell.strip()) for cell in row)


class Start(NamedTuple):
    row: int  # of the first row of data
    columns: list[str]
    has_header: bool
    declared: dict[str, str]
    titles: int  # rows above the table that are not empty

    def table(self, cells: pl.DataFrame, name: str) -> Table:
        """The table of the rows from here on."""
        header = self.columns if self.has_header else None
        parts = [Part(name, self.row + 1, cells.height)]
        titles = +Counter({"above the table": self.titles})
        return Table(cells, name, parts, header, self.declared, from_text=True, set_aside=titles)


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def named_header(rows: Sequence[Row], spec: TableSpec) -> int | None:
    """The row with the most column names, if it has at least two."""
    width, hits, end = usual_width(rows)[0], {}, MAX_TITLE_ROWS
    for number, row in enumerate(rows):
        if number > end:
            break
        count = spec.hits(row)
        if count and filled(row) >= width > 2:  # Only a second row of names can follow this one.
            end = min(end, number + 1)
        # Data, too, can hold words such as "book" and "video", but there they come again.
        if count > 1 and not (number and (spec.is_data(row) or _recurs(row, rows))):
            hits[number] = (count, filled(row))
    return max(hits, key=hits.__getitem__, default=None)


def find_start(rows: Sequence[Row], spec: TableSpec, source: str) -> Start:
    if not any(map(filled, rows)):
        raise InputError(f"{source} is empty.")
    first, has_header = _first_row(rows, spec, source)
    titles = sum(bool(filled(row)) for row in rows[:first])
    if not has_header:
        width = max(len(rows[first]), usual_width(rows[first:])[0])
        return Start(first, [f"column_{n + 1}" for n in range(width)], False, {}, titles)
    columns: dict[str, str | None] = {}
    for number, cell in enumerate(rows[first], 1):
        declared = RECBOLE_TYPE.search(cell.strip())
        name = RECBOLE_TYPE.sub("", cell.strip()) or f"column_{number}"
        while name in columns:
            name = f"{name} ({number})"
        columns[name] = declared[1] if declared else None
    types = {name: kind for name, kind in columns.items() if kind}
    return Start(first + 1, list(columns), True, types, titles)


def _first_row(rows: Sequence[Row], spec: TableSpec, source: str) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    if (header := named_header(rows, spec)) is not None:
        return header, True
    # A title or a note fills fewer cells than the table's rows do.
    counts = sorted(filter(None, map(filled, rows)))
    typical, width = counts[len(counts) // 2], usual_width(rows)[0]
    full = [
        number
        for number, row in enumerate(rows)
        if filled(row) * 2 > typical and (len(row) >= min(width, typical) or spec.hits(row))
    ]
    for number in full[:MAX_NOTE_ROWS]:
        row = rows[number]
        named = spec.hits(row[:1] if spec.is_data(row) else row)
        if named and not _recurs(row, rows[number + 1 :]):
            return number, True
        note = spec.single and re.search(r"[ #`]", row[0].strip())
        if not note and (spec.is_data(row) or spec.in_doubt == "data"):
            break
    row, below = rows[full[0]], [rows[number] for number in full[1:]]
    if spec.is_data(row):
        return full[0], False
    if _heads_figures(row, below):
        return full[0], True
    if _recurs(row, below) or spec.in_doubt == "data":
        return full[0], False
    if spec.in_doubt == "ask":
        raise InputError(
            f"{source}, row {full[0] + 1}: found no user and item columns by name. If this row is "
            "the header, pass --user-col and --item-col. If it is data, pass --columns user,item."
        )
    return full[0], True


def _heads_figures(row: Row, below: Sequence[Row]) -> bool:
    """Whether a word stands on top of a column of numbers or dates."""
    for place, top in enumerate(row):
        cells = [other[place].strip() for other in below if place < len(other)]
        cells = [cell for cell in cells if cell.lower() not in GAPS]
        if cells and top.strip().lower() not in GAPS and all(map(_FIGURE.fullmatch, cells)):
            return True
    return False


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell comes again further down, at least but for its digits: u1, u2."""

    def outline(cell: str) -> str:
        cell = cell.strip()
        hashed = re.fullmatch(r"(?=.*\d)[\w-]{10,}", cell)
        return "#" * len(cell) if hashed else re.sub(r"\d+", "0", cell)

    tops = [outline(cell) for cell in row]
    others = (other for other in below if list(other) != list(row))
    return any(
        top and top == outline(cell)
        for other in others
        for top, cell in zip(tops, other, strict=False)
    )
