"""Any path or table, as a `Table`."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

import numpy as np
import polars as pl

from ripplerec.data.cells import CellError, shown
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.formulas import unescape_formulas
from ripplerec.io.reading.columns import UNNAMED, columns_hint, plain_name
from ripplerec.io.reading.delimited import Content, read_delimited, whole
from ripplerec.io.reading.formats import read_parquet, read_workbook
from ripplerec.io.reading.frames import frame_table, to_frame
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.layouts import (
    KNOWN_FILES,
    KnownFile,
    data_files,
    format_of,
    is_data_file,
)
from ripplerec.io.reading.nesting import flatten
from ripplerec.io.reading.records import read_json, records_table
from ripplerec.io.reading.table import MAX_CELL, SMALLER, TOO_LONG, Table
from ripplerec.io.urls import Url, as_url
from ripplerec.memory import require_memory

# A path, a list of paths, a pandas, Polars or Arrow table, or a list of dicts.
Source: TypeAlias = Any

UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UNPACK_BYTES = 2**26
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def open_table(source: Source, spec: TableSpec, options: ReadOptions) -> Table:
    if isinstance(source, Table):  # One that had to be looked at early.
        return source
    if url := as_url(source):
        return _open_url(url, spec, options)
    if is_path(source):
        path = Path(source).expanduser()
        files = data_files(path) if path.is_dir() else [path]
    elif isinstance(source, list | tuple) and source and all(map(is_path, source)):
        files = [Path(path) for path in source]
    elif isinstance(source, list | tuple):
        return flatten(records_table(source, spec.what, spec), spec)
    else:
        return flatten(frame_table(to_frame(source, spec.what), spec.what), spec)
    # Spark leaves a part of no bytes for a task that had no rows.
    files = [file for file in files if not _is_empty(file)] if files[1:] else files
    if not files:
        raise InputError(f"Every file of {spec.what} is empty.")
    tables = [_read_file(file, spec, options) for file in files]
    return tables[0] if len(files) == 1 else _stacked(tables, files)


def _open_url(url: Url, spec: TableSpec, options: ReadOptions) -> Table:
    from ripplerec.io.databases import read_query
    from ripplerec.io.reading.remote import download

    if url.kind != "objects":
        return open_table(read_query(url), replace(spec, what=str(url)), options)
    with TemporaryDirectory(prefix="ripplerec-") as scratch:
        files, copy, original = download(url, Path(scratch))
        try:
            table = open_table(files, spec, options)
        except InputError as error:
            raise InputError(str(error).replace(copy, original)) from None
    table.name = url.name
    table.parts = [part._replace(name=part.name.replace(copy, original)) for part in table.parts]
    return table


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _read_file(path: Path, spec: TableSpec, options: ReadOptions) -> Table:
    known = KNOWN_FILES.get(path.name, KnownFile())
    encoding = options.encoding or known.encoding
    try:
        table = flatten(_parse(path, spec, options, known.columns, encoding), spec)
    except UnicodeError as error:
        culprit = error.object[: error.end] if isinstance(error, UnicodeDecodeError) else b""
        raise InputError(
            f"{path} is not {encoding} text, at {culprit.rpartition(bytes([10]))[2][-30:]!r}. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except EOFError:
        raise InputError(f"{path} is cut off before its end. Copy or download it again.") from None
    except (
        OSError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {path}: {cause}.") from None
    if not table.tidy:
        _check_cells(table)
    if table.from_text:
        _drop_filler(table)
    if table.from_text and not table.tidy:
        table.frame = unescape_formulas(table.frame)
    if known.finish is not None and table.header == list(known.columns):
        table.frame = known.finish(table.frame)
        table.header = table.frame.columns
    table.declared |= known.declared
    return table


def _parse(
    path: Path, spec: TableSpec, options: ReadOptions, columns: tuple[str, ...], encoding: str
) -> Table:
    if _is_empty(path):
        raise InputError(f"{path} is empty.")
    inner, content = _unpacked(path)
    match format_of(inner):
        case "parquet":
            return read_parquet(content, str(path), spec)
        case "workbook":
            return read_workbook(content, str(path), spec)
        case "archive":
            raise InputError(f"{path} is an archive. Unpack it, and name the folder or file.")
    if encoding != "utf-8":
        content = whole(content).decode(encoding).encode()
    if format_of(inner) == "json":
        return read_json(whole(content), str(path), spec)
    return read_delimited(content, str(path), spec, options, columns)


def _unpacked(path: Path) -> tuple[Path, Content]:
    """The name that tells the format, and the content. A plain file stays on the disk."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _only_table(archive, path)
            with archive.open(member) as file:
                return Path(member.filename), _drained(file, path)
    unpack = UNPACKERS.get(path.suffix.lower())
    if unpack is None and path.is_file():
        return path, path
    with (unpack or open)(path, "rb") as file:
        return path, _drained(file, path)


def _only_table(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    tables = [member for member in archive.infolist() if is_data_file(Path(member.filename))]
    if len(tables) != 1 or Path(tables[0].filename).suffix in UNPACKERS:
        names = ", ".join(shown(member.filename) for member in tables[:5]) or "no table"
        raise InputError(f"{path} holds {names}. Unpack it, and name the folder or file.")
    if tables[0].flag_bits & 1 or tables[0].compress_type not in ZIP_METHODS:
        raise InputError(f"{path} has a password or a rare compression. Unpack it first.")
    return tables[0]


def _drained(file: IO[bytes], path: Path) -> bytes:
    pieces = []
    while piece := file.read(UNPACK_BYTES):
        pieces.append(piece)
        require_memory(3 * sum(map(len, pieces)), f"Reading {path}", SMALLER)
    return b"".join(pieces)


def _check_cells(table: Table) -> None:
    for column in table.frame:
        if column.dtype == pl.String and (long := column.str.len_bytes() > MAX_CELL).any():
            with table.locating_errors():
                raise CellError(column, long, TOO_LONG)


def _drop_filler(table: Table) -> None:
    """Drop empty rows, copies of the header, and empty columns that have no name."""
    columns = table.frame.get_columns()
    if len(columns) == 1 or columns[-1].has_nulls():
        rows = (
            columns[-1].is_null()
            if len(columns) > 1
            else pl.repeat(True, len(columns[0]), eager=True)
        )
        cells = pl.all().cast(pl.String).str.contains(r"^\s*(```)?$").fill_null(True)
        blank = table.frame.filter(rows).select(pl.all_horizontal(cells)).to_series()
        table.drop(rows.scatter(rows.arg_true(), blank), "empty")
    first_two = table.frame[:, :2]
    if table.header and first_two.width == 2 and set(table.frame.dtypes) == {pl.String}:
        copies = first_two[:, 1] == first_two.columns[1]
        if copies.any():
            copies &= first_two[:, 0].str.strip_chars(" \ufeff") == first_two.columns[0]
            table.drop(copies, "repeating the header")
    for column in table.frame.get_columns():
        if UNNAMED.fullmatch(column.name) and column.null_count() == len(column) > 0:
            table.frame.drop_in_place(column.name)


def _stacked(tables: list[Table], files: list[Path]) -> Table:
    """The parts of one table, whose columns may differ in order and case."""
    first, folder = tables[0], Path(os.path.commonpath([file.absolute() for file in files]))
    names = {plain_name(column): column for column in first.frame.columns}
    stack = Table(
        first.frame, f"{folder.name} ({len(files)} files)", [], first.header, first.declared
    )
    frames, places, height = [], [], 0
    for table, file in zip(tables, files, strict=True):
        if sorted(map(plain_name, table.frame.columns)) != sorted(names):
            raise InputError(
                f"{table.name} does not have the columns of {first.name}, so they are not parts of "
                "one table. Name the file to read. "
                + columns_hint(table.header or table.frame.columns)
            )
        frame = table.frame.rename({c: names[plain_name(c)] for c in table.frame.columns})
        frames.append(_with_partition_keys(frame, file.absolute().relative_to(folder)))
        places.append(height + table.places)
        height += table.parts[0].height
        stack.parts += table.parts
        stack.set_aside += table.set_aside
    stack.frame, stack.kept = pl.concat(frames, how="diagonal_relaxed"), np.concatenate(places)
    stack.header = first.header and list(dict.fromkeys(first.header + stack.frame.columns))
    stack.from_text = first.from_text
    return stack


def _with_partition_keys(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Spark and Arrow keep the value of a partition's column in its folder's name."""
    keys = (re.fullmatch("(.+?)=(.*)", folder) for folder in path.parts[:-1])
    return frame.with_columns(
        pl.lit(unquote(key[2])).alias(key[1]) for key in keys if key and key[1] not in frame
    )
