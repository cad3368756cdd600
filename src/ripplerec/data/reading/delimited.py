"""Text files of separated cells. Every cell is read as text, so that nothing is guessed here."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ripplerec.data.reading.headers import (
    SAMPLE_ROWS,
    Shape,
    Start,
    filled,
    find_start,
    named_header,
    usual_width,
)
from ripplerec.data.reading.table import MAX_CELL, Part, Table, check_width
from ripplerec.errors import InputError
from ripplerec.memory import require_memory

SEPARATORS = ("::", "\t", ";", ",", "|")  # in order of preference
SAMPLE_BYTES = 2**20
BATCH_ROWS = 100_000
BYTES_PER_CELL = 16
BYTES_PER_EVENT = 80  # what building the dataset takes beyond the cells
SMALLER = "Read fewer rows, such as the latest year's."

_UNIT = "\x1f"  # stands in for a separator of several bytes
_SPARE = "\x00spare"  # a column past the last, which only a row with too many cells fills

Content = Path | bytes  # UTF-8. Polars maps a file into memory, which is faster than reading it.


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True


def whole(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def _opened(content: Content) -> io.BufferedIOBase:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def sample_of(content: Content) -> str:
    """The first lines."""
    with _opened(content) as file:
        start = file.read(SAMPLE_BYTES)
    lines = start.splitlines(keepends=True)
    if len(start) == SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    return b"".join(lines[: 2 * SAMPLE_ROWS]).decode("utf-8-sig")


def read_delimited(
    content: Content, name: str, shape: Shape, separator: str | None, columns: tuple[str, ...] = ()
) -> Table:
    """`columns` are those of a known layout, which count if the file is as wide as they are."""
    sample = sample_of(content)
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\r?[\r\n]', sample, re.IGNORECASE):
        separator, sample = hint[1], "\n" + sample[hint.end() :]
    separator = _choose_separator(sample, shape, separator)
    dialect = Dialect(
        separator, quoted=separator != "::" and not _has_loose_quotes(sample, separator)
    )
    rows = _sample_rows(sample, dialect)
    if not rows and sample.strip():
        raise _too_long(f"{name}, row 1")
    check_width(max(map(len, rows), default=0), name)
    start = find_start(rows, shape, name)
    if not start.has_header and len(columns) == len(start.columns):
        start = start._replace(columns=list(columns), has_header=True)
    wanted = [c for c in start.columns if shape.wanted(c) or not start.has_header] or start.columns

    size = content.stat().st_size if isinstance(content, Path) else len(content)
    height = size / len(sample) * len(sample.splitlines())
    needed = height * (BYTES_PER_CELL * len(wanted) + BYTES_PER_EVENT) + size
    require_memory(needed, f"Reading {name}", SMALLER)
    if len(separator.encode()) > 1:
        content = whole(content).replace(separator.encode(), _UNIT.encode())
        dialect = dialect._replace(separator=_UNIT)
    frame = _read_regular(content, sample, dialect, start, wanted)
    if frame is None:
        frame = _read_by_row(content, name, dialect, start, wanted)
    return started(frame, name, start)


def started(frame: pl.DataFrame, name: str, start: Start) -> Table:
    header = start.columns if start.has_header else None
    table = Table(frame, name, [Part(name, start.row + 1, frame.height)], header, start.declared)
    if start.titles:
        table.set_aside["above the table"] = start.titles
    return table


def _split(lines: io.TextIOBase, dialect: Dialect, strict: bool) -> Iterator[list[str]]:
    quoting = csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=dialect.separator, quoting=quoting, skipinitialspace=True, strict=strict
    )


def _sample_rows(sample: str, dialect: Dialect) -> list[list[str]]:
    lines = io.StringIO(
        sample.replace(dialect.separator, _UNIT) if len(dialect.separator) > 1 else sample,
        newline="",
    )
    if len(dialect.separator) > 1:
        dialect = dialect._replace(separator=_UNIT)
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The full read names the row.
        rows.extend(islice(_split(lines, dialect, strict=False), SAMPLE_ROWS))
    return rows


def _choose_separator(sample: str, shape: Shape, given: str | None) -> str:
    """The one that reveals the column names, or else that cuts the most rows alike."""

    def merit(separator: str) -> tuple[bool, float]:
        rows = _sample_rows(sample, Dialect(separator)) if separator in sample else []
        width, share = usual_width(rows)
        if (header := named_header(rows, shape)) is not None:
            return True, usual_width(rows[header:])[1] * (width > 1)
        return False, share * (width > 1)

    if given is not None and given in sample:
        return given
    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    # Spaces come last, because names and dates hold them too.
    if merits[best] >= (False, 0.5) or shape.single:
        return best if merits[best] >= (False, 0.5) else ","
    return " " if merit(" ") >= (False, 0.5) else best if any(merits[best]) else ","


def _has_loose_quotes(sample: str, separator: str) -> bool:
    """Tab- and bar-separated files often leave quotes as they are: "Heroes" (live)."""
    return separator in "\t|" and bool(re.search(r'(?m)(^|[\t|])"[^"\t|\n]*"[^"\t|\r\n]', sample))


def _read_regular(
    content: Content, sample: str, dialect: Dialect, start: Start, wanted: list[str]
) -> pl.DataFrame | None:
    """The fast way, for a file that keeps to RFC 4180. None for any other."""
    padded = f'{re.escape(dialect.separator)} +"' if dialect.separator != " " else "(?m)^ |  "
    if re.search(padded, sample) or re.search("\r(?!\n)", sample):
        return None
    try:
        frame = pl.read_csv(
            content,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if dialect.quoted else None,
            skip_rows=start.row,
            schema=dict.fromkeys([*start.columns, _SPARE], pl.String),
            columns=[*map(start.columns.index, wanted), len(start.columns)],
            missing_columns="insert",
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.drop_in_place(_SPARE).null_count() == frame.height else None


def _read_by_row(
    content: Content, name: str, dialect: Dialect, start: Start, wanted: list[str]
) -> pl.DataFrame:
    """The slow way, which takes stray quotes and spaces, and knows the row of a real fault."""
    width, schema = len(start.columns), dict.fromkeys(wanted, pl.String)
    places = [start.columns.index(column) for column in wanted]

    def cells() -> Iterator[list[str | None]]:
        number = 0
        with io.TextIOWrapper(_opened(content), "utf-8-sig", newline="") as file:  # type: ignore[type-var]
            # The csv module allows spaces before an opening quote, but not after a closing one.
            closing = re.compile(f'" +(?={re.escape(dialect.separator)}|\r|$)')
            lines = (closing.sub('"', line) if '" ' in line else line for line in file)
            try:
                for number, row in enumerate(_split(lines, dialect, strict=True), 1):
                    if number <= start.row:
                        continue
                    if len(row) > width and filled(row[width:]):
                        raise InputError(
                            f"{name}, row {number}: it has {len(row)} cells, and the table has "
                            f"{width} columns. Put a cell that holds the separator in double "
                            "quotes, or pass --separator."
                        )
                    yield [row[place] or None if place < len(row) else None for place in places]
            except csv.Error as error:
                place = f"{name}, row {number + 1}"
                if "field limit" in str(error):
                    raise _too_long(place) from None
                raise InputError(
                    f"{place}: a double quote is not closed where its cell ends."
                ) from None

    rows = cells()
    batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
    frames = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def _too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than the limit of {MAX_CELL:,} bytes, or a quote is not closed."
    )


def read_item_lists(content: Content, name: str) -> Table | None:
    """LightGCN's layout, where a line is a user and then that user's items. None if it is not."""
    sample = sample_of(content)
    lines = [line.split() for line in sample.splitlines() if line.strip()]
    if not re.fullmatch(r"[0-9 \r\n]+", sample) or len({line[0] for line in lines}) < len(lines):
        return None
    uneven = len(set(map(len, lines))) > 1
    if not lines or not (uneven or re.fullmatch(r"(train|test|valid)\.txt", Path(name).name)):
        return None
    text = whole(content).decode("utf-8-sig")
    require_memory(len(text) * 25, f"Reading {name}", SMALLER)
    ids = pl.Series("ids", text.splitlines()).str.extract_all(r"\S+").to_frame()
    pairs = ids.select(user=pl.col("ids").list.first(), item=pl.col("ids").list.slice(1))
    return Table.of(pairs.explode("item", empty_as_null=True), name)
