"""Tables out: streamed, whole or not at all, and safe to open."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from ripplerec.errors import InputError
from ripplerec.io.formulas import escape_formulas
from ripplerec.io.urls import Url, as_url

FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")
SEPARATORS = {".csv": ",", ".tsv": "\t"}

# Control characters, line breaks, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor, change its colours or start a new line."""
    return _UNPRINTABLE.sub(lambda match: " " if match.group().isspace() else "\ufffd", text)


def write(table: pl.DataFrame | Iterable[pl.DataFrame], target: str | os.PathLike[str]) -> None:
    """Write a table, or a stream of its parts, whole or not at all.

    No cell of a CSV file can run as a spreadsheet's formula.

    Parameters
    ----------
    table
        A Polars table, or the parts that `batches` or `similar_batches` yields.
    target
        A file, or an object such as `s3://bucket/lists.parquet`. Its extension sets the format:
        .csv, .tsv, .parquet, .jsonl or .ndjson. It may also be a database's table, such as
        `postgresql://USER@HOST/DATABASE?table=lists`, which is replaced in one transaction.

    Examples
    --------
    >>> rr.write(rr.load("shop.model").recommend("C001", k=3), "email.csv")
    >>> import polars as pl
    >>> pl.read_csv("email.csv").height
    3
    """
    write_tables([table] if isinstance(table, pl.DataFrame) else table, target)


def write_tables(batches: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None) -> None:
    """Write batches of one table. No path means CSV on stdout."""
    if path is None:
        for text in _csv_texts(batches, ","):
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        return
    target = checked_target(path)
    if isinstance(target, Path):
        _write_file(batches, target)
    elif target.kind == "objects":
        _write_object(batches, target)
    else:
        from ripplerec.io.databases import replace_table

        replace_table(target, map(_flat, batches))


def checked_target(path: str | os.PathLike[str]) -> Url | Path:
    """Refuse a target whose name does not say how to write it."""
    target = as_url(path) or Path(path)
    if isinstance(target, Url) and target.kind != "objects":
        if not target.table:
            raise InputError(f"Cannot write {target.name}: end its URL with ?table=NAME.")
    elif _suffix(target) not in FORMATS:
        formats = ", ".join(FORMATS)
        raise InputError(f"Cannot write {target}: its name must end in one of {formats}.")
    return target


def _suffix(target: Url | Path) -> str:
    return Path(target).suffix.lower()


def _write_file(batches: Iterable[pl.DataFrame], path: Path) -> None:
    with replacing(path) as file:
        if (suffix := _suffix(path)) == ".parquet":
            _write_parquet(iter(batches), file)
        elif suffix in SEPARATORS:
            file.writelines(text.encode() for text in _csv_texts(batches, SEPARATORS[suffix]))
        else:
            file.writelines(batch.write_ndjson().encode() for batch in batches)


def _write_object(batches: Iterable[pl.DataFrame], url: Url) -> None:
    """The upload starts only once all rows are made, and a store shows only finished uploads."""
    from tempfile import TemporaryDirectory

    from ripplerec.io.objects import reporting

    suffix = _suffix(url)
    if suffix in SEPARATORS:
        batches = (escape_formulas(_flat(batch)) for batch in batches)
    with TemporaryDirectory(prefix="ripplerec-") as scratch:
        _write_file(batches, draft := Path(scratch, "draft.parquet"))
        rows = pl.scan_parquet(draft, glob=False)
        with reporting("write", url):
            if suffix == ".parquet":
                rows.sink_parquet(url.address)
            elif suffix in SEPARATORS:
                rows.sink_csv(url.address, separator=SEPARATORS[suffix])
            else:
                rows.sink_ndjson(url.address)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def _csv_texts(batches: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, batch in enumerate(batches):
        safe = escape_formulas(_flat(batch))
        yield safe.write_csv(include_header=not number, separator=separator)


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    """A list becomes one text, with a bar between its values."""
    lists = (column for column in table if column.dtype == pl.List)
    return table.with_columns(column.cast(pl.List(pl.String)).list.join("|") for column in lists)


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    from polars.io.plugins import register_io_source

    first = next(batches, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        # Polars would wrap the error of whoever makes the batches in one of its own.
        try:
            yield from chain([first], batches)
        except BaseException as failure:
            failures.append(failure)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(file)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).partition("\n")[0]) from None
    if failures:
        raise failures[0]
