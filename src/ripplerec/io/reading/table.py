"""A table as it was read, which remembers where each of its rows came from."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.cells import CellError, shown
from ripplerec.errors import InputError, counted
from ripplerec.kernels.csr import Array
from ripplerec.memory import require_memory

MAX_COLUMNS = 5_000
MAX_CELL = 100_000  # bytes
BYTES_PER_CELL = 16
BYTES_PER_ROW = 60  # what building the dataset takes beyond the cells

_TOTALS = re.compile(r"(?i)\s*(grand |sub)?(total|sum)s?:?\s*")

TOO_LONG = f"is longer than the limit of {MAX_CELL:,} bytes."
SMALLER = "Read fewer rows, such as the latest year's."


class Part(NamedTuple):
    """One file of a table."""

    name: str
    first_row: int  # the number that a spreadsheet shows beside its first row of data
    height: int


@dataclass
class Table:
    frame: pl.DataFrame  # may lack columns that the reader has no use for
    name: str
    parts: list[Part]
    header: list[str] | None  # the names of all columns, or None if the file gives none
    declared: dict[str, str] = field(default_factory=dict)  # RecBole's types, by column
    from_text: bool = False  # if so, a column of integers only stands for their text
    tidy: bool = False  # whether it is certain that no cell is blank, padded, escaped or too long
    set_aside: Counter[str] = field(default_factory=Counter)  # rows, by reason
    kept: Array | None = None  # the first place of each row, once some have been dropped

    @staticmethod
    def of(frame: pl.DataFrame, name: str) -> "Table":
        return Table(frame, name, [Part(name, 1, frame.height)], frame.columns)

    @property
    def places(self) -> Array:
        return np.arange(self.frame.height) if self.kept is None else self.kept

    def drop(self, rows: pl.Series | Array, reason: str) -> None:
        """Set aside the rows where the mask is true, and count them."""
        mask = rows.fill_null(False).to_numpy() if isinstance(rows, pl.Series) else rows
        if count := int(np.count_nonzero(mask)):
            self.set_aside[reason] += count
            self.frame = self.frame.filter(~mask)
            self.kept = np.flatnonzero(~mask) if self.kept is None else self.kept[~mask]

    def drop_totals(self, name: str) -> None:
        """Set aside a last row that is labelled as the total in this column."""
        column = self.frame[name]
        if column.dtype == pl.String and len(column) and _TOTALS.fullmatch(column[-1] or ""):
            self.drop(np.arange(len(column)) == len(column) - 1, "of totals")

    def explode(self, name: str, *alike: str) -> None:
        """Give each entry of a column of lists its own row. An empty list leaves a gap."""
        lengths = self.frame[name].list.len().fill_null(0).clip(lower_bound=1).to_numpy()
        require_room(int(lengths.sum()), self.frame.width, self.name)
        self.kept = np.repeat(self.places, lengths)
        self.frame = self.frame.explode(name, *alike, empty_as_null=True)
        self.tidy = False

    def regroup(self, frame: pl.DataFrame) -> None:
        """Take a frame with one row for each key, which is its first column."""
        key = self.frame[frame.columns[0]]
        firsts = key.is_first_distinct()
        places = pl.Series(self.places).filter(firsts)
        self.kept = frame[:, 0].replace_strict(key.filter(firsts), places).to_numpy()
        self.frame = frame

    def put(self, column: pl.Series) -> None:
        """Replace a column by its cleaned self."""
        self.frame.replace_column(self.frame.get_column_index(column.name), column)

    def place(self, row: int) -> str:
        row = row if self.kept is None else int(self.kept[row])
        for part in self.parts:
            if row < part.height:
                break
            row -= part.height
        return f"{part.name}, row {part.first_row + row}"

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            place = f"{self.place(error.row)}, column {shown(error.column)}"
            raise InputError(f"{place}: {error.problem}") from None

    def losses(self) -> list[str]:
        """A line for the summary, if any rows were set aside."""
        counts = [f"{count:,} {reason}" for reason, count in self.set_aside.items()]
        total = counted(self.set_aside.total(), "row")
        return [f"Set aside {total} of {self.name}: {'; '.join(counts)}."] if counts else []


def samples(ids: pl.Series) -> str:
    """A few ids, so that the user can see why two sides do not match."""
    return ", ".join(map(shown, ids.drop_nulls().head(100).unique(maintain_order=True).head(3)))


def require_room(height: float, width: int, name: str, text_bytes: int = 0) -> None:
    needed = height * (BYTES_PER_CELL * width + BYTES_PER_ROW) + text_bytes
    require_memory(needed, f"Reading {name}", SMALLER)


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
