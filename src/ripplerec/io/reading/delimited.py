"""Text files of separated cells. What the cells mean is not decided here."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO, Any

import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.byte_scan import ByteScan, Text, scan_bytes
from ripplerec.io.reading.columns import plain_name
from ripplerec.io.reading.dialects import Dialect, find_dialect
from ripplerec.io.reading.headers import (
    SAMPLE_ROWS,
    Row,
    Start,
    TableSpec,
    filled,
    find_start,
    usual_width,
)
from ripplerec.io.reading.quoting import find_quoting, unescaped
from ripplerec.io.reading.table import TOO_LONG, Table, check_width, require_room

SAMPLE_BYTES = 2**20
BATCH_ROWS = 100_000

_SPARE = "\x00spare"  # a column past the last, which only a row with too many cells fills
_INTEGER = re.compile(r"|-?[0-9]{1,18}")
_DECIMAL = re.compile(r"|-?[0-9]+(\.[0-9]+)?")

Content = Path | bytes  # UTF-8. Polars maps a file into memory, which is faster than reading it.


def whole(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def size_of(content: Content) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def opened(content: Content) -> IO[bytes]:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def _first_lines(content: Content) -> str:
    with opened(content) as file:
        start = file.read(SAMPLE_BYTES)
    lines = start.splitlines(keepends=True)
    if len(start) == SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    return b"".join(lines[: 2 * SAMPLE_ROWS]).decode("utf-8-sig")


def read_delimited(
    content: Content,
    name: str,
    spec: TableSpec,
    options: ReadOptions,
    columns: tuple[str, ...] = (),
) -> Table:
    """`columns` are those of a known layout, which count if the file is as wide as they are."""
    sample = _first_lines(content)
    if spec.is_log and not columns and _holds_item_lists(sample, name):
        return _read_item_lists(content, name)
    if "\0" in sample[:4]:
        raise InputError(f"{name} is not UTF-8 text. If it is text, try --encoding utf-16.")
    dialect = find_dialect(sample, spec, options.separator)
    if dialect.mark != dialect.separator:
        content = whole(content).replace(dialect.separator.encode(), dialect.mark.encode())
    text = _mapped(content)
    scan = scan_bytes(text, dialect.mark)
    quoting = "none"  # Polars is faster for knowing that there are none.
    if scan.has_quotes and (options.quoting or dialect.quoted):
        width, _ = usual_width(dialect.first_rows(sample))
        quoting = options.quoting or find_quoting(text, dialect, width)
    if quoting == "backslash":
        content = unescaped(whole(content))
        sample = _first_lines(content)
    dialect = dialect._replace(quoted=quoting != "none")
    rows = dialect.first_rows(sample)
    if not rows and sample.strip():
        raise InputError(f"{name}, row 1: a cell {TOO_LONG}")
    check_width(max(map(len, rows), default=0), name)
    start = find_start(rows, spec, name)
    if not start.has_header and len(columns) == len(start.columns):
        start = start._replace(columns=list(columns), has_header=True)
    if spec.glance:
        top = [dict(zip(start.columns, row, strict=False)) for row in rows[start.row :]]
        spec.glance(start.columns, lambda column: [row.get(column) for row in top])
    wanted = [c for c in start.columns if spec.wanted(c) or not start.has_header] or start.columns
    height = size_of(content) / len(sample.encode()) * len(sample.splitlines())
    require_room(height, len(wanted), name, size_of(content))

    frame = None
    quote_above = any('"' in cell for row in rows[: start.row] for cell in row)
    if dialect.is_regular(sample) and not quote_above:
        if spec.amounts and (numbers := _number_types(rows, start, spec.amounts, scan)):
            frame = _read_regular(content, dialect, start, wanted, numbers)
        if frame is None:
            frame = _read_regular(content, dialect, start, wanted, {})
    if frame is None:
        frame = _read_by_row(content, name, dialect, start, wanted)
    table = start.table(frame, name)
    table.tidy = scan.is_tidy
    return table


def _mapped(content: Content) -> Text:
    if isinstance(content, bytes):
        return content
    with content.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def _number_types(
    rows: list[list[str]], start: Start, amounts: Mapping[str, Any], scan: ByteScan
) -> dict[str, Any]:
    """The columns that can be parsed as numbers without loss, which saves time and memory.

    An id can only if every integer in the file is spelt the one plain way: 007 is not 7.
    """
    cells = zip(*(row for row in rows[start.row :] if len(row) >= len(start.columns)), strict=False)
    tops = {name: top for name, top in zip(start.columns, cells, strict=False) if any(top)}
    integers = [name for name, top in tops.items() if all(map(_INTEGER.fullmatch, top))]
    floats = [n for n in tops if plain_name(n) in amounts and all(map(_DECIMAL.fullmatch, tops[n]))]
    if scan.has_padded_numbers:
        integers = []
    return {name: amounts[plain_name(name)] for name in floats} | dict.fromkeys(integers, pl.Int64)


def _read_regular(
    content: Content, dialect: Dialect, start: Start, wanted: list[str], numbers: dict[str, Any]
) -> pl.DataFrame | None:
    """The fast way, for a file that keeps to RFC 4180. None for any other."""
    schema = {column: numbers.get(column, pl.String) for column in start.columns}
    read = partial(
        pl.read_csv,
        content,
        has_header=False,
        separator=dialect.mark,
        quote_char='"' if dialect.quoted else None,
        skip_rows=start.row,
        glob=False,
    )
    if wanted == start.columns:  # Only then does Polars itself refuse a row with too many cells.
        with suppress(pl.exceptions.PolarsError):
            return read(schema=schema)
    try:
        places = [*map(start.columns.index, wanted), len(start.columns)]
        frame = read(schema=schema | {_SPARE: pl.Boolean}, columns=places, missing_columns="insert")
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.drop_in_place(_SPARE).null_count() == frame.height else None


def _read_by_row(
    content: Content, name: str, dialect: Dialect, start: Start, wanted: list[str]
) -> pl.DataFrame:
    """The slow way, which takes stray quotes and spaces, and knows the row of a real fault."""
    places, schema = [*map(start.columns.index, wanted)], dict.fromkeys(wanted, pl.String)
    rows = (
        [row[place] or None if place < len(row) else None for place in places]
        for row in _checked_rows(content, name, dialect, start)
    )
    batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
    frames = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def _checked_rows(content: Content, name: str, dialect: Dialect, start: Start) -> Iterator[Row]:
    number, width = start.row, len(start.columns)
    with io.TextIOWrapper(opened(content), "utf-8-sig", newline="") as file:
        try:
            for _ in islice(dialect.split(file, strict=False), start.row):
                pass
            for number, row in enumerate(dialect.split(file, strict=True), start.row + 1):
                if len(row) > width and filled(row[width:]):
                    raise InputError(
                        f"{name}, row {number}: it has {len(row)} cells, and the table has "
                        f"{width} columns. Put a cell that holds the separator in double quotes, "
                        "or pass --separator or --quoting."
                    )
                yield row
        except csv.Error as error:
            problem = "opens a double quote that does not close at its end."
            if "field limit" in str(error):
                problem = f"{TOO_LONG[:-1]}, or {problem}"
            raise InputError(f"{name}, row {number + 1}: a cell {problem} See --quoting.") from None


def _holds_item_lists(sample: str, name: str) -> bool:
    """LightGCN's layout, where a line is a user and then that user's items."""
    if not re.fullmatch(r"[0-9 \r\n]+", sample):
        return False
    lines = [line.split() for line in sample.splitlines() if line.strip()]
    uneven = len(set(map(len, lines))) > 1
    named = re.fullmatch(r"(train|test|valid)\.txt(\.gz)?", Path(name).name)
    return len({line[0] for line in lines}) == len(lines) > 0 and bool(uneven or named)


def _read_item_lists(content: Content, name: str) -> Table:
    require_room(size_of(content) / 5, 2, name, size_of(content))
    lines = pl.Series("ids", whole(content).decode("utf-8-sig").splitlines())
    ids = pl.col("ids")
    lists = (
        lines.str.extract_all(r"\S+")
        .to_frame()
        .select(user=ids.list.first(), item=ids.list.slice(1))
    )
    return Table.of(lists.explode("item", empty_as_null=True), name)
