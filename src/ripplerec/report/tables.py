"""Tables of text that is already rounded and worded."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

MOST_ABREAST = 8  # columns of figures that fit across a printed page


class Cell(NamedTuple):
    text: str
    aside: str = ""  # shown smaller under the text, such as a margin
    best: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".strip()


GAP = Cell("–")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # how many leading columns hold words, and are set flush left

    def parts(self) -> list["Table"]:
        """The table in even parts that each fit a page, and each repeat the label columns."""
        figures = len(self.header) - self.labels
        count = max(1, -(-figures // MOST_ABREAST))
        cuts = [self.labels + figures * part // count for part in range(count + 1)]
        return [self._columns([*range(self.labels), *range(*span)]) for span in pairwise(cuts)]

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([[*map(str, row)] for row in self.rows], self.header, orient="row")

    def markdown(self) -> str:
        lines = [list(self.header)]
        lines += [[f"**{cell}**" if cell.best else str(cell) for cell in row] for row in self.rows]
        widths = [max(4, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * (w - 1) + "-:"[c >= self.labels] for c, w in enumerate(widths)])
        pads = [str.ljust if column < self.labels else str.rjust for column in range(len(widths))]
        padded = (zip(pads, line, widths, strict=True) for line in lines)
        return "\n".join(f"| {' | '.join(pad(t, w) for pad, t, w in line)} |" for line in padded)

    def _columns(self, kept: Sequence[int]) -> "Table":
        rows = [[row[column] for column in kept] for row in self.rows]
        return Table([self.header[column] for column in kept], rows, self.labels)


def table_of(columns: Mapping[str, Sequence[Cell | str]], labels: int = 1) -> Table:
    """A table from its columns, by title."""
    cells = ([Cell(c) if isinstance(c, str) else c for c in cells] for cells in columns.values())
    return Table(list(columns), list(zip(*cells, strict=True)), labels)
