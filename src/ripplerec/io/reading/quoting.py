"""How a text file writes a double quote inside a cell.

Read by the wrong rule, a file often still parses, with changed names or merged rows. So the lines
that hold quotes are tried under each rule, wherever in the file they are.
"""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from ripplerec.io.reading.byte_scan import Text
from ripplerec.io.reading.dialects import Dialect

LINES = 1_000  # that are tried
MAX_LINE = 2**20


def find_quoting(text: Text, dialect: Dialect, width: int) -> str:
    """One of the values of --quoting, for a file that has quotes."""
    if escaped := list(islice(_lines_with(text, b'\\"'), LINES)):
        misfits = sum(_width(line, dialect) != width for line in escaped)
        if sum(_width(unescaped(line), dialect) != width for line in escaped) < misfits:
            return "backslash"
    if dialect.separator in ("\t", "|"):  # Such files often leave quotes as they are.
        mark = dialect.separator.encode()
        below_titles = text.rfind(b"\n", 0, max(text.find(mark), 0)) + 1
        lines = list(islice(_lines_with(text, b'"', below_titles), LINES))
        raw = all(line.rstrip(b"\r").count(mark) + 1 == width for line in lines)
        if raw and not all(_is_quoted(cell) for line in lines for cell in line.split(mark)):
            return "none"
    return "double"


def unescaped(text: bytes) -> bytes:
    """With \\" and \\\\ written the standard way. Others stay, such as \\N for a gap."""
    return re.sub(rb'\\(["\\])', lambda match: b'""' if match[1] == b'"' else b"\\", text)


def _lines_with(text: Text, mark: bytes, start: int = 0) -> Iterator[bytes]:
    end = start
    # A search for one byte runs at the speed of memory, so it goes first.
    while (place := text.find(mark[:1], end)) >= 0 and (place := text.find(mark, place)) >= 0:
        start = text.rfind(b"\n", 0, place) + 1
        end = found if (found := text.find(b"\n", place)) >= 0 else len(text)
        yield text[start : min(end, start + MAX_LINE)]


def _width(line: bytes, dialect: Dialect) -> int | None:
    cells = line.decode("utf-8-sig", "replace").replace(dialect.separator, dialect.mark)
    try:
        return len(next(dialect.split([cells], strict=True)))
    except csv.Error:
        return None


def _is_quoted(cell: bytes) -> bool:
    """Whether a cell keeps to the standard: it has no quote, or is wrapped in them."""
    cell = cell.removeprefix(b"\xef\xbb\xbf").strip()
    return b'"' not in cell or bool(re.fullmatch(rb'"(?:[^"]|"")*+"', cell))
