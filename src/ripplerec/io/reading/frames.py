"""Tables that are already in memory, as Polars frames."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from uuid import UUID

import polars as pl

from ripplerec.data.cells import shown
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import RECBOLE_TYPE, UNNAMED
from ripplerec.io.reading.table import MAX_CELL, TOO_LONG, Table, check_width


def is_sparse(source: Any) -> bool:
    return hasattr(source, "tocoo")


def to_frame(source: Any, name: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.clone() if isinstance(source, pl.DataFrame) else source.collect()
    if isinstance(source, list | tuple):
        return _from_records(source, name)
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return _from_pandas(source, name)
    try:
        if type(source).__module__.startswith("pyarrow") and hasattr(source, "schema"):
            return from_arrow(source)
        if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
            return pl.DataFrame(source, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {str(error).splitlines()[0]}") from None
    raise InputError(
        f"Cannot read {name} from a {type(source).__name__}. Pass a path, a pandas, Polars or "
        "Arrow table, or a list of dicts."
    )


def from_arrow(source: Any) -> pl.DataFrame:
    """With its times in UTC, as Polars takes no zone such as +05:30."""
    import pyarrow as pa

    def in_utc(kind: Any) -> Any:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(in_utc(field.type)) for field in kind])
        if pa.types.is_list(kind):
            return pa.list_(kind.value_field.with_type(in_utc(kind.value_type)))
        return pa.timestamp(kind.unit, "UTC") if getattr(kind, "tz", None) else kind

    table = pa.table(source)
    schema = pa.schema([field.with_type(in_utc(field.type)) for field in table.schema])
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))


def frame_table(frame: pl.DataFrame, name: str) -> Table:
    check_width(frame.width, name)
    declared = {c: match[1] for c in frame.columns if (match := RECBOLE_TYPE.search(c))}
    bare = {column: RECBOLE_TYPE.sub("", column) for column in declared}
    table = Table.of(frame.rename(bare) if bare else frame, name)
    table.declared = {bare[column]: kind for column, kind in declared.items()}
    if frame.width and all(map(UNNAMED.fullmatch, frame.columns)):
        table.header = None
    return table


def from_sparse(matrix: Any, values: str) -> pl.DataFrame:
    """Rows are users, and columns are items."""
    entries = matrix.tocoo()
    columns = {"user": entries.row, "item": entries.col, values: entries.data}
    return pl.DataFrame(columns).cast({"user": pl.Int64, "item": pl.Int64})


def _from_records(records: Sequence[Any], name: str) -> pl.DataFrame:
    """Dicts, whose keys may differ, or tuples, which are like a file with no header."""
    if records and all(isinstance(record, list | tuple) for record in records):
        records = [{f"column_{n}": x for n, x in enumerate(record, 1)} for record in records]
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise InputError(f"{name}, row {number}: {shown(record)} is not a dict of fields.")
    keys = dict.fromkeys(key for record in records for key in record)
    check_width(len(keys), name)
    return pl.DataFrame([_series(str(key), [r.get(key) for r in records], name) for key in keys])


def _from_pandas(table: Any, name: str) -> pl.DataFrame:
    if any(level is not None and level not in table.columns for level in table.index.names):
        table = table.reset_index()
    if not table.columns.is_unique:
        raise InputError(f"{name} has two columns of one name.")
    columns = []
    for number, (label, cells) in enumerate(table.items(), 1):
        label = f"column_{number}" if label == number - 1 else str(label)
        if getattr(cells.dtype, "tz", None) is not None:
            cells = cells.dt.tz_convert("UTC")
        try:
            columns.append(pl.Series(label, cells, nan_to_null=True))
        except (ImportError, OverflowError, TypeError, ValueError):  # Mixed types, or no PyArrow.
            columns.append(
                _series(label, cells.astype(object).where(cells.notna(), None).tolist(), name)
            )
    return pl.DataFrame(columns)


def _series(column: str, values: list[Any], name: str) -> pl.Series:
    """Python values of one type keep it. Those of several become text: 17850 beside "A7"."""
    types = set(map(type, values)) - {type(None)}
    if types == {datetime}:
        values = [v and v.replace(tzinfo=v.tzinfo or UTC).astimezone(UTC) for v in values]
    if types and types <= {list, tuple}:
        cells = _series(column, [entry for value in values for entry in value or ()], name)
        entries = iter(cells.cast(pl.String))
        lists = [None if value is None else [*islice(entries, len(value))] for value in values]
        return pl.Series(column, lists, pl.List(pl.String))
    if len(types) <= 1 and not types & {str, UUID}:
        try:
            return pl.Series(column, values)
        except (pl.exceptions.PolarsError, OverflowError, TypeError, ValueError):
            pass
    texts = []
    for number, value in enumerate(values, 1):
        if isinstance(value, Mapping):
            raise InputError(f"{name}, row {number}, column {shown(column)}: the cell is a dict.")
        if isinstance(value, list | tuple):
            value = "|".join(map(str, value))
        text = None if value is None or value != value else key_of(value)
        if text is not None and len(text) > MAX_CELL:
            raise InputError(f"{name}, row {number}, column {shown(column)}: the cell {TOO_LONG}")
        texts.append(text)
    try:
        return pl.Series(column, texts, pl.String)
    except UnicodeEncodeError:
        raise InputError(f"{name}, column {shown(column)}: a text is not valid Unicode.") from None
