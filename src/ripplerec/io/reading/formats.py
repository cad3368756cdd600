"""Parquet files and workbooks."""

import re
from base64 import b64decode
from typing import IO

import polars as pl

from ripplerec.errors import InputError, require_extra, suggestion
from ripplerec.io.reading.columns import RECBOLE_TYPE
from ripplerec.io.reading.delimited import Content, opened, size_of
from ripplerec.io.reading.frames import frame_table, from_arrow
from ripplerec.io.reading.headers import SAMPLE_ROWS, TableSpec, find_start
from ripplerec.io.reading.nesting import paths, pruned_schema
from ripplerec.io.reading.table import Table, check_width, require_room
from ripplerec.memory import require_memory

WORKBOOK_GROWTH = 40  # memory while reading, for each byte of the file


def read_parquet(content: Content, name: str, spec: TableSpec) -> Table:
    with opened(content) as file:
        scan = _scan_parquet(file)
        schema = scan.collect_schema()
        header = schema.names()
        check_width(len(header), name)
        if spec.glance:
            spec.glance([*paths(schema)], lambda column: _top(scan, schema, column))
        useful = pruned_schema(schema, spec)
        wanted = [c for c in header if c in useful or c.startswith("column_")] or header
        require_room(scan.select(pl.len()).collect().item(), len(wanted), name)
        frame = scan.select(pl.nth([*map(header.index, wanted)])).collect()
    table = frame_table(frame, name)
    if len(wanted) < len(header):
        table.header = [RECBOLE_TYPE.sub("", column) for column in paths(schema)]
    return table


def _top(scan: pl.LazyFrame, schema: pl.Schema, column: str) -> list[str | None]:
    """The first cells of a column of words or dates, as text."""
    if schema.get(column) not in (pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Datetime):
        return []
    cells = scan.select(pl.nth(schema.names().index(column))).head(SAMPLE_ROWS).collect()
    return cells.to_series().cast(pl.String).to_list()


def _scan_parquet(file: IO[bytes]) -> pl.LazyFrame:
    """Polars panics at a time zone such as +05:30, so Arrow reads a file that names one."""
    arrow_schema = b64decode(pl.read_parquet_metadata(file).get("ARROW:schema", ""))
    file.seek(0)
    if not re.search(rb"\x06\0\0\0[+-]\d\d:\d\d", arrow_schema):
        return pl.scan_parquet(file)
    require_extra("arrow", "pyarrow", purpose="Parquet with a time zone such as +05:30")
    import pyarrow.parquet

    return from_arrow(pyarrow.parquet.read_table(file)).lazy()


def read_workbook(content: Content, name: str, spec: TableSpec) -> Table:
    """The sheet that was asked for, or else the one with the most column names that we seek."""
    sheets = _sheets(content, name, spec.sheet)
    if not sheets:
        raise InputError(f"{name} is empty.")
    tops = {sheet: cells.head(SAMPLE_ROWS).fill_null("").rows() for sheet, cells in sheets.items()}
    hits = {sheet: max(map(spec.hits, rows)) for sheet, rows in tops.items()}
    sheet, *rivals = (sheet for sheet, count in hits.items() if count == max(hits.values()))
    if rivals and spec.is_log:
        raise InputError(
            f"{name}: both {sheet!r} and {rivals[0]!r} could hold the events. Pass --sheet."
        )
    if len(sheets) > 1:
        name = f"{name} (sheet {sheet!r})"
    frame = sheets[sheet]
    check_width(frame.width, name)
    start = find_start(tops[sheet], spec, name)
    frame.columns = start.columns
    return start.table(frame.slice(start.row), name)


def _sheets(content: Content, path: str, chosen: str | None) -> dict[str, pl.DataFrame]:
    """The cells of each sheet that has any, as text."""
    import fastexcel

    require_memory(size_of(content) * WORKBOOK_GROWTH, f"Reading {path}", "Save it as CSV.")
    try:
        book = fastexcel.read_excel(content)
        if chosen is not None and chosen not in book.sheet_names:
            advice = suggestion(chosen, book.sheet_names)
            raise InputError(f"{path} has no sheet {chosen!r}. {advice}")
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in ([chosen] if chosen else book.sheet_names)
        }
        return {name: sheet.to_polars() for name, sheet in sheets.items() if sheet.height}
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}.") from None
