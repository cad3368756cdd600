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

# Ids are written as they are, so that they can be read back.
ID_COLUMNS = frozenset({"user", "item", "basket", "event_id"})
FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# Control characters, line breaks, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor, change its colours or start a new line."""
    return _UNPRINTABLE.sub(lambda match: " " if match.group().isspace() else "\ufffd", text)


def write_tables(batches: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None) -> None:
    """Write batches of one table, in the format of the extension. No path means CSV on stdout."""
    if path is None:
        for text in _csv_texts(batches, ","):
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(FORMATS)}.")
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(iter(batches), file)
        elif suffix in (".csv", ".tsv"):
            texts = _csv_texts(batches, "," if suffix == ".csv" else "\t")
            file.writelines(text.encode() for text in texts)
        else:
            file.writelines(batch.write_ndjson().encode() for batch in batches)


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
        yield _spreadsheet_safe(batch).write_csv(include_header=not number, separator=separator)


def _spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running a text as a formula."""
    # "source" leads a table of similar items. Further right, it would be an attribute.
    ids, columns = ID_COLUMNS | ({"source"} & set(table.columns[:1])), []
    for column in table:
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join("|")
        if column.name not in ids and column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = column.cast(pl.String).str.replace(_FORMULA, "'$1")
        columns.append(column.alias(re.sub(_FORMULA, r"'\1", column.name)))
    return pl.DataFrame(columns)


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
