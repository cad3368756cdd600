"""JSON, and Python's lists of dicts."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain, islice
from typing import Any

import polars as pl

from ripplerec.data.cells import CellError, shown
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import name_fits
from ripplerec.io.reading.frames import frame_table, to_frame
from ripplerec.io.reading.headers import SAMPLE_ROWS, TableSpec
from ripplerec.io.reading.nesting import (
    is_record,
    paths,
    pruned_record,
    pruned_schema,
    record_paths,
)
from ripplerec.io.reading.table import SMALLER, Table
from ripplerec.memory import require_memory

JSON_GROWTH = 4  # memory while reading, for each byte of the file
# With more fields than this in its first rows, a file has keys that are data, such as ids.
# Polars would compare every row with every key.
MAX_FIELDS = 150

_RECORD_TEXT = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:')
_PLAIN = {str, int, float, bool, type(None)}
_ROW = "row number"  # keeps a row in which no field is wanted


def read_json(content: bytes, name: str, spec: TableSpec) -> Table:
    """JSON Lines, a list of objects, or an object that wraps such a list."""
    require_memory(len(content) * JSON_GROWTH, f"Reading {name}", SMALLER)
    content = content.removeprefix(b"\xef\xbb\xbf").strip()
    listed = content[:1] == b"["
    lines = not listed and bool(re.match(rb"[^\n]*\}\s*\n\s*\{", content))
    with suppress(pl.exceptions.PolarsError):
        if listed and not re.search(rb'":\s*[\[{]', content):
            return frame_table(pl.read_json(content, infer_schema_length=None), name)
        if lines and len(list(paths(_schema(content, SAMPLE_ROWS)))) <= MAX_FIELDS:
            return _read_lines(content, name, spec)
    # Python's parser takes the NaN that Python writes, and it knows the line of a real fault.
    records = _parsed(content.splitlines() if lines else [content], name)
    return records_table(_unwrapped(records), name, spec)


def records_table(records: Sequence[Any], name: str, spec: TableSpec) -> Table:
    if not all(isinstance(record, Mapping) for record in records):
        return frame_table(to_frame(records, name), name)
    if spec.glance:
        spec.glance(*_columns_of(records[:SAMPLE_ROWS]))
    if {type(value) for record in records for value in record.values()} <= _PLAIN:
        return _flat_table(records, name, spec)
    kept = [pruned_record(record, spec) for record in records]
    _check_mixing(records, kept, name)
    if any(is_record(value) for record in kept for value in record.values()):
        text = "\n".join(json.dumps(record, default=str) for record in kept)
        try:
            table = _read_lines(text.encode(), name, spec)
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"Cannot read the nested records of {name}: {cause}.") from None
    else:
        table = frame_table(to_frame(kept, name), name)
    if table.header is not None:
        fields = (path for record in records[:SAMPLE_ROWS] for path in record_paths(record))
        table.header = list(dict.fromkeys([*table.header, *fields]))
    return table


def decode_json_cells(table: Table, names: list[str], spec: TableSpec) -> None:
    """A database's JSON column, such as an order's lines, arrives as text."""
    for column in map(table.frame.get_column, names):
        cells = column.drop_nulls().head(SAMPLE_ROWS) if column.dtype == pl.String else ()
        if not any(map(_RECORD_TEXT.match, cells)):
            continue
        records = []
        with table.locating_errors():
            for row, text in enumerate(column):
                try:
                    records.append({column.name: json.loads(text or "null"), _ROW: row})
                except (json.JSONDecodeError, RecursionError):
                    raise CellError(column, row, "is not valid JSON, as other cells are.") from None
        inner = replace(spec, wanted=lambda name: name == _ROW or spec.wanted(name))
        decoded = records_table(records, table.name, inner).frame.drop(_ROW)
        table.frame = table.frame.drop(column.name).with_columns(decoded)
        table.tidy = False


def _flat_table(records: Sequence[Mapping[Any, Any]], name: str, spec: TableSpec) -> Table:
    """With nothing nested, a field is wanted in every record or in none."""
    keys = dict.fromkeys(chain.from_iterable(records))
    wanted = {key for key in keys if spec.wants(str(key), nested=False)}
    kept = [{str(k): value for k, value in record.items() if k in wanted} for record in records]
    table = frame_table(to_frame(kept, name), name)
    if table.header is not None:
        fields = map(str, dict.fromkeys(chain.from_iterable(records[:SAMPLE_ROWS])))
        table.header = list(dict.fromkeys([*table.header, *fields]))
    return table


def _check_mixing(records: Sequence[Any], kept: list[dict[str, Any]], name: str) -> None:
    """A record in a column of plain values must not pass for a gap."""
    keys = {k for record in kept for k, x in record.items() if isinstance(x, str | int | float)}
    for number, record in enumerate(records, 1):
        for key, value in record.items():
            if key in keys and is_record(value):
                raise InputError(f"{name}, row {number}, column {shown(key)}: the cell is a dict.")


def _columns_of(top: Sequence[Mapping[str, Any]]) -> tuple[list[str], Callable[[str], list[Any]]]:
    columns = [*dict.fromkeys(path for record in top for path in record_paths(record))]
    return columns, lambda column: [record.get(column) for record in top]


def _schema(content: bytes, rows: int | None) -> pl.Schema:
    return pl.scan_ndjson(content, infer_schema_length=rows).collect_schema()


def _read_lines(content: bytes, name: str, spec: TableSpec) -> Table:
    schema = _schema(content, None)
    if spec.glance:  # As a frame, every row would have room for every other row's keys.
        spec.glance(*_columns_of(_parsed([*islice(BytesIO(content), SAMPLE_ROWS)], name)))
    wanted = pruned_schema(schema, spec) or schema
    table = frame_table(pl.read_ndjson(content, schema=wanted), name)
    if wanted != schema:
        table.header = list(paths(schema))
    return table


def _parsed(texts: list[bytes], name: str) -> list[Any]:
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


def _unwrapped(records: list[Any]) -> list[Any]:
    """An API's answer is often {"orders": [...]}, with a count or a link beside the list."""
    if len(records) != 1 or not isinstance(records[0], dict):
        return records
    lists = [x for x in records[0].values() if isinstance(x, list) and is_record(x)]
    fields = any(map(name_fits, records[0].keys() - {"count", "items", "products", "users"}))
    return lists[0] if len(lists) == 1 and not fields else records
