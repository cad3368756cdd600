"""Parquet, JSON and workbooks."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from ripplerec.data.reading.columns import RECBOLE_TYPE
from ripplerec.data.reading.frames import frame_table, to_frame
from ripplerec.data.reading.headers import SAMPLE_ROWS, Shape, find_start
from ripplerec.data.reading.table import SMALLER, Table, check_width, require_room
from ripplerec.errors import InputError, suggestion
from ripplerec.memory import require_memory

# Memory while reading, for each byte of the file.
JSON_GROWTH = 4
WORKBOOK_GROWTH = 40


def read_parquet(path: Path, shape: Shape) -> Table:
    with path.open("rb") as file:
        scan = pl.scan_parquet(file)
        header = scan.collect_schema().names()
        check_width(len(header), str(path))
        wanted = [c for c in header if shape.wanted(c) or c.startswith("column_")] or header
        require_room(scan.select(pl.len()).collect().item(), len(wanted), str(path))
        frame = scan.select(pl.nth([*map(header.index, wanted)])).collect()
    table = frame_table(frame, str(path))
    if len(wanted) < len(header):
        table.header = [RECBOLE_TYPE.sub("", column) for column in header]
    return table


def read_json(content: bytes, name: str) -> Table:
    """JSON Lines, or one list of objects."""
    require_memory(len(content) * JSON_GROWTH, f"Reading {name}", SMALLER)
    content = content.removeprefix(b"\xef\xbb\xbf")
    listed = content.lstrip()[:1] == b"["
    try:
        frame = (pl.read_json if listed else pl.read_ndjson)(content, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Python's parser takes the NaN that Python writes, and it knows the line of a real fault.
        frame = to_frame(_json_records([content] if listed else content.splitlines(), name), name)
    return frame_table(frame, name)


def _json_records(texts: list[bytes], name: str) -> list[Any]:
    records = []
    for number, text in enumerate(texts):
        try:
            value = json.loads(text.decode().strip() or "[]")
        except (json.JSONDecodeError, RecursionError) as error:
            place = f"{name}, row {number + getattr(error, 'lineno', 1)}"
            raise InputError(
                f"{place}: this is not valid JSON ({getattr(error, 'msg', error)})."
            ) from None
        records += value if isinstance(value, list) else [value]
    return records


def read_workbook(path: Path, shape: Shape) -> Table:
    """The sheet that was asked for, or else the one with the most column names that we seek."""
    name, sheets = str(path), _sheets(path, shape.sheet)
    if not sheets:
        raise InputError(f"{name} is empty.")
    tops = {sheet: cells.head(SAMPLE_ROWS).fill_null("").rows() for sheet, cells in sheets.items()}
    hits = {sheet: max(map(shape.hits, rows)) for sheet, rows in tops.items()}
    sheet, *rivals = (sheet for sheet, count in hits.items() if count == max(hits.values()))
    if rivals and shape.is_log:
        raise InputError(
            f"{name}: both {sheet!r} and {rivals[0]!r} could hold the events. Pass --sheet."
        )
    if len(sheets) > 1:
        name = f"{name} (sheet {sheet!r})"
    frame = sheets[sheet]
    check_width(frame.width, name)
    start = find_start(tops[sheet], shape, name)
    frame.columns = start.columns
    return start.table(frame.slice(start.row), name)


def _sheets(path: Path, chosen: str | None) -> dict[str, pl.DataFrame]:
    """The cells of each sheet that has any, as text."""
    import fastexcel

    require_memory(path.stat().st_size * WORKBOOK_GROWTH, f"Reading {path}", "Save it as CSV.")
    try:
        book = fastexcel.read_excel(path)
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
