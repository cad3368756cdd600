"""Any path or table, as a `Table`."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ripplerec.data.cells import CellError
from ripplerec.data.options import ReadOptions
from ripplerec.data.reading import delimited
from ripplerec.data.reading.columns import RECBOLE_TYPE, listing, plain
from ripplerec.data.reading.frames import to_frame
from ripplerec.data.reading.headers import SAMPLE_ROWS, Shape, find_start
from ripplerec.data.reading.layouts import KNOWN_FILES, KnownFile, data_files, format_of
from ripplerec.data.reading.table import MAX_CELL, Table, check_width
from ripplerec.errors import InputError, suggestion
from ripplerec.memory import require_memory

# A path, a list of paths, a pandas, Polars or Arrow table, or a list of dicts.
Source: TypeAlias = Any

UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UNPACK_BYTES = 2**27


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def open_table(source: Source, shape: Shape, options: ReadOptions) -> Table:
    if is_path(source):
        path = Path(source).expanduser()
        files = data_files(path) if path.is_dir() else [path]
    elif isinstance(source, list | tuple) and source and all(isinstance(p, Path) for p in source):
        files = list(source)
    else:
        return _from_frame(to_frame(source, shape.what), shape.what)
    tables = [_read_file(file, shape, options) for file in files]
    return tables[0] if len(files) == 1 else _stacked(tables, files)


def _from_frame(frame: pl.DataFrame, name: str) -> Table:
    check_width(frame.width, name)
    declared = {c: match[1] for c in frame.columns if (match := RECBOLE_TYPE.search(c))}
    bare = {column: RECBOLE_TYPE.sub("", column) for column in declared}
    table = Table.of(frame.rename(bare) if bare else frame, name)
    table.declared = {bare[column]: kind for column, kind in declared.items()}
    if frame.width and all(re.fullmatch(r"column_\d+", column) for column in frame.columns):
        table.header = None
    return table


def _read_file(path: Path, shape: Shape, options: ReadOptions) -> Table:
    known = KNOWN_FILES.get(path.name, KnownFile())
    encoding = options.encoding or known.encoding
    try:
        table = _parse(path, shape, options, known, encoding)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = before.count(b"\n") + 1
        raise InputError(
            f"{path}, row {line} or later: this is not {encoding} text. Name its encoding, such "
            "as --encoding cp1252 or --encoding utf-16."
        ) from None
    except EOFError:
        raise InputError(f"{path} is cut off before its end. Copy or download it again.") from None
    except (OSError, zlib.error, lzma.LZMAError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {path}: {cause}.") from None
    _check_cells(table)
    _drop_filler(table)
    if known.finish is not None and table.header == list(known.columns):
        table.frame = known.finish(table.frame)
        table.header = table.frame.columns
    table.declared |= known.declared
    return table


def _parse(
    path: Path, shape: Shape, options: ReadOptions, known: KnownFile, encoding: str
) -> Table:
    name = str(path)
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{name} is empty.")
    match format_of(path):
        case "parquet":
            return _read_parquet(path, shape)
        case "workbook":
            return _read_workbook(path, shape)
        case "archive":
            raise InputError(f"{name} is an archive. Unpack it, and name the folder or file.")
        case "json":
            content = delimited.whole(_content(path, encoding)).removeprefix(b"\xef\xbb\xbf")
            require_memory(len(content) * 4, f"Reading {name}", delimited.SMALLER)
            return _from_frame(_read_json(content, name), name)
    text = _content(path, encoding)
    if {"user", "item"} <= shape.names and not options.columns:
        lists = delimited.read_item_lists(text, name)
        if lists is not None:
            return lists
    return delimited.read_delimited(text, name, shape, options.separator, known.columns)


def _content(path: Path, encoding: str) -> delimited.Content:
    unpack = UNPACKERS.get(path.suffix.lower())
    if unpack is None and encoding == "utf-8" and path.is_file():
        return path
    pieces = []
    with (unpack or open)(path, "rb") as file:
        while piece := file.read(UNPACK_BYTES):
            pieces.append(piece)
            require_memory(3 * sum(map(len, pieces)), f"Reading {path}", delimited.SMALLER)
    content = b"".join(pieces)
    return content if encoding == "utf-8" else content.decode(encoding).encode()


def _read_parquet(path: Path, shape: Shape) -> Table:
    with path.open("rb") as file:
        scan = pl.scan_parquet(file)
        header = scan.collect_schema().names()
        wanted = [c for c in header if shape.wanted(c) or c.startswith("column_")] or header
        height = scan.select(pl.len()).collect().item()
        row = delimited.BYTES_PER_CELL * len(wanted) + delimited.BYTES_PER_EVENT
        require_memory(height * row, f"Reading {path}", delimited.SMALLER)
        table = _from_frame(scan.select(pl.nth(map(header.index, wanted))).collect(), str(path))
    if len(wanted) < len(header):
        table.header = [RECBOLE_TYPE.sub("", column) for column in header]
    return table


def _read_json(content: bytes, name: str) -> pl.DataFrame:
    """JSON Lines, or one list of objects."""
    import json

    listed = content.lstrip()[:1] == b"["
    try:
        return (pl.read_json if listed else pl.read_ndjson)(content, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Polars does not say where the fault is.
        for number, line in enumerate([content] if listed else content.splitlines()):
            try:
                json.loads(line.decode().strip() or "{}")
            except json.JSONDecodeError as error:
                place = f"{name}, row {number + error.lineno}"
                raise InputError(f"{place}: this is not valid JSON ({error.msg}).") from None
        raise


def _read_workbook(path: Path, shape: Shape) -> Table:
    """The sheet that was asked for, or else the first whose header has the names we look for."""
    import fastexcel

    name, tables = str(path), []
    require_memory(path.stat().st_size * 40, f"Reading {name}", "Save the sheet as CSV.")
    try:
        book = fastexcel.read_excel(path)
        if shape.sheet is not None and shape.sheet not in book.sheet_names:
            advice = suggestion(shape.sheet, book.sheet_names)
            raise InputError(f"{name} has no sheet {shape.sheet!r}. {advice}")
        for sheet in [shape.sheet] if shape.sheet else book.sheet_names:
            cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
            if cells.height:
                tables.append((sheet, pl.DataFrame(cells)))
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {name}: {str(error).splitlines()[0]}.") from None
    if not tables:
        raise InputError(f"{name} is empty.")
    tops = [frame.head(SAMPLE_ROWS).fill_null("").rows() for _, frame in tables]
    hits = [max(map(shape.hits, rows)) for rows in tops]
    sheet, frame = tables[best := hits.index(max(hits))]
    if len(tables) > 1:
        name = f"{name} (sheet {sheet!r} of {len(tables)})"
    check_width(frame.width, name)
    start = find_start(tops[best], shape, name)
    frame.columns = start.columns
    return delimited.started(frame.slice(start.row), name, start)


def _check_cells(table: Table) -> None:
    for column in table.frame:
        if column.dtype == pl.String and (long := column.str.len_bytes() > MAX_CELL).any():
            with table.locating_errors():
                raise CellError(column, long, f"is longer than the limit of {MAX_CELL:,} bytes.")


def _drop_filler(table: Table) -> None:
    """Drop empty rows, copies of the header, and empty columns that have no name."""
    frame = table.frame
    if set(frame.dtypes) != {pl.String}:
        return
    if frame.width == 1 or frame[:, -1].has_nulls():
        blank = pl.all().is_null() | pl.all().str.contains(r"^\s*(```)?$")
        table.drop(frame.select(pl.all_horizontal(blank)).to_series(), "empty")
    if table.header and frame.width > 1 and (table.frame[:, 1] == frame.columns[1]).any():
        named = [column.str.strip_chars(" \ufeff") == column.name for column in table.frame]
        table.drop(pl.select(pl.all_horizontal(named[:2])).to_series(), "repeating the header")
    for column in table.frame.get_columns():
        unnamed = re.fullmatch(r"column_\d+", column.name)
        if unnamed and len(column) and column.null_count() == len(column):
            table.frame.drop_in_place(column.name)


def _stacked(tables: list[Table], files: list[Path]) -> Table:
    """The parts of one table, whose columns may differ in order and case."""
    first = tables[0]
    names = {plain(column): column for column in first.frame.columns}
    folder = Path(os.path.commonpath(files))
    whole = Table(first.frame, f"{folder} ({len(files)} files)", [], first.header, first.declared)
    frames = []
    for table, file in zip(tables, files, strict=True):
        if {plain(column) for column in table.frame.columns} != set(names):
            raise InputError(
                f"{table.name} does not have the columns of {first.name}, so they are not parts of "
                f"one table. Name the file to read. {listing(table.header or table.frame.columns)}"
            )
        # Spark and Arrow keep the value of a partition's column in the folder's name.
        keys = dict(p.split("=", 1) for p in file.relative_to(folder).parts[:-1] if "=" in p)
        frame = table.frame.rename({c: names[plain(c)] for c in table.frame.columns})
        frames.append(
            frame.with_columns(**{k: pl.lit(v) for k, v in keys.items() if k not in frame})
        )
        whole.set_aside += table.set_aside
    whole.frame = pl.concat(frames, how="diagonal_relaxed")
    whole.header = first.header and list(dict.fromkeys(first.header + whole.frame.columns))
    whole.parts = [table.parts[0] for table in tables]
    if any(table.kept is not None for table in tables):
        starts = np.cumsum([0, *(part.height for part in whole.parts)])
        whole.kept = np.concatenate(
            [
                start + (np.arange(t.frame.height) if t.kept is None else t.kept)
                for t, start in zip(tables, starts, strict=False)
            ]
        )
    return whole
