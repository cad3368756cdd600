"""How a text file separates and quotes its cells, going by its first lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ripplerec.io.reading.headers import SAMPLE_ROWS, TableSpec, named_header, usual_width

SEPARATORS = ("::", "\t", ";", ",", "|")  # in order of preference
UNIT = "\x1f"  # stands in for a separator of several bytes

_EXCEL_HINT = re.compile(r'(?i)"?sep=(.)"?[,;\t]*(?=[\r\n])')
# Tab- and bar-separated files often leave quotes as they are: "Heroes" (live).
_LOOSE_QUOTES = {
    mark: re.compile(rf'(?m)(^|[{mark}])"[^"{mark}\n]*" *[^"{mark}\r\n ]') for mark in "\t|"
}


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True

    @property
    def mark(self) -> str:
        """The separator as one byte, which is all that the parsers take."""
        return self.separator if len(self.separator.encode()) == 1 else UNIT

    def split(self, lines: Iterable[str], *, strict: bool) -> Iterator[list[str]]:
        """The cells of each row, without the spaces around them."""
        # The csv module allows spaces before an opening quote, but not after a closing one.
        padding = re.compile(f'" +(?={re.escape(self.mark)}|\r|$)')
        if self.mark != " ":
            lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.mark, quoting=quoting, skipinitialspace=True, strict=strict
        )

    def first_rows(self, sample: str) -> list[list[str]]:
        if hint := _EXCEL_HINT.match(sample):
            sample = sample[hint.end() :]
        lines = io.StringIO(sample.replace(self.separator, self.mark), newline="")
        rows: list[list[str]] = []
        with suppress(csv.Error):  # The full read names the row.
            rows.extend(islice(self.split(lines, strict=False), SAMPLE_ROWS))
        return rows

    def is_regular(self, sample: str) -> bool:
        """Whether the sample is free of what Polars would misread rather than refuse."""
        padded = f'{re.escape(self.separator)} +"' if self.separator != " " else "(?m)^ |  "
        return not re.search(padded, sample) and not re.search("\r(?!\n)", sample)


def find_dialect(sample: str, spec: TableSpec, separator: str | None) -> Dialect:
    """`separator` was given for all of a command's files, so it counts only where it occurs."""
    if hint := _EXCEL_HINT.match(sample):
        separator = hint[1]
    elif separator is None or separator not in sample:
        separator = _likeliest_separator(sample, spec)
    loose = separator in _LOOSE_QUOTES and _LOOSE_QUOTES[separator].search(sample)
    return Dialect(separator, quoted=separator != "::" and not loose)


def _likeliest_separator(sample: str, spec: TableSpec) -> str:
    """The one that reveals the column names, or else that cuts the most rows alike."""

    def merit(separator: str) -> tuple[bool, float]:
        rows = Dialect(separator).first_rows(sample) if separator in sample else []
        header = named_header(rows, spec)
        width, share = usual_width(rows[header:])
        return header is not None, share * (width > 1)

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    named, share = merits[best]
    if named or spec.single:
        return best if named or share >= 0.5 else ","
    # Spaces need more to win, because names and dates hold them too.
    if merit(" ") >= ((True, 0.9) if share >= 0.5 else (False, 0.5)):
        return " "
    return best if share else ","
