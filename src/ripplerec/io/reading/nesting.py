"""Records inside records, as plain columns. Only the fields that the reader wants are unpacked."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ripplerec.io.reading.columns import STAND_IN, name_fits, plain_name
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.table import Table


def holds_records(dtype: Any) -> bool:
    return dtype == pl.Struct or (dtype == pl.List and holds_records(dtype.inner))


def is_record(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Mapping)


def record_paths(record: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        if is_record(value):
            yield from record_paths(
                value[0] if isinstance(value, list) else value, f"{prefix}{key}."
            )
        else:
            yield f"{prefix}{key}"


def paths(schema: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The path of each plain field, however deep it lies."""
    for name, dtype in schema.items():
        while dtype == pl.List:
            dtype = dtype.inner
        if dtype == pl.Struct:
            yield from paths(dtype.to_schema(), f"{prefix}{name}.")
        else:
            yield prefix + name


def pruned_schema(schema: Mapping[str, Any], spec: TableSpec, prefix: str = "") -> dict[str, Any]:
    """A schema without the fields that are not wanted."""

    def pruned(dtype: Any, path: str) -> Any:
        if dtype == pl.Struct:
            fields = pruned_schema(dtype.to_schema(), spec, f"{path}.")
            return pl.Struct(fields) if fields else None
        if holds_records(dtype):
            return None if (inner := pruned(dtype.inner, path)) is None else pl.List(inner)
        return dtype if spec.wants(path, nested=bool(prefix)) else None

    kept = {name: pruned(dtype, prefix + name) for name, dtype in schema.items()}
    return {name: dtype for name, dtype in kept.items() if dtype is not None}


def pruned_record(record: Mapping[str, Any], spec: TableSpec, prefix: str = "") -> dict[str, Any]:
    """The same for one record of Python values."""
    kept = {}
    for key, value in record.items():
        path = f"{prefix}{key}"
        if isinstance(value, Mapping):
            value = pruned_record(value, spec, f"{path}.")
        elif is_record(value):
            parts = (pruned_record(x, spec, f"{path}.") for x in value if isinstance(x, Mapping))
            value = [part for part in parts if part]
        else:
            if spec.wants(path, nested=bool(prefix)):
                kept[str(key)] = value
            continue
        if value:
            kept[str(key)] = value
    return kept


def flatten(table: Table, spec: TableSpec) -> Table:
    """Give each wanted field a column. Each record in a list of lines or variants becomes a row."""
    if not any(map(holds_records, table.frame.dtypes)):
        return table
    table.header = list(dict.fromkeys([*paths(table.frame.schema), *(table.header or ())]))
    while True:
        table.frame = pl.DataFrame([c for column in table.frame for c in _fields(column, spec)])
        lines = _list_of_lines(table.frame, spec) if spec.is_log else _list_of_variants(table.frame)
        if lines is None:
            break
        table.explode(lines)
        _join_twins(table, lines, spec)
    table.frame = table.frame.drop(c.name for c in table.frame if holds_records(c.dtype))
    return table


def _fields(column: pl.Series, spec: TableSpec) -> Iterator[pl.Series]:
    if column.dtype != pl.Struct:
        yield column
        return
    for field in column.struct.unnest():
        field = field.alias(f"{column.name}.{field.name}")
        if holds_records(field.dtype) or spec.wants(field.name, nested=True):
            yield from _fields(field, spec)


def _list_of_lines(frame: pl.DataFrame, spec: TableSpec) -> str | None:
    """The list whose records name items, in rows that name no item themselves."""
    own = [c for c in frame if not holds_records(c.dtype) and spec.item_fit(c.name) > STAND_IN]
    fits = {}
    for column in frame:
        if holds_records(column.dtype):
            filled = column.list.len().fill_null(0) > 0
            if filled.any() and not any(c.filter(filled).count() == filled.sum() for c in own):
                fits[column.name] = max(map(spec.item_fit, paths({column.name: column.dtype})))
    return max(filter(fits.get, fits), key=fits.__getitem__, default=None)


def _list_of_variants(frame: pl.DataFrame) -> str | None:
    lists = (column.name for column in frame if holds_records(column.dtype))
    return next(
        (name for name in lists if plain_name(name) in ("variants", "variations", "skus")), None
    )


def _join_twins(table: Table, lines: str, spec: TableSpec) -> None:
    """A view may name one `sku` where an order lists several. Both are the same column."""
    others = table.frame.drop(lines)
    for field in _fields(table.frame[lines], spec):
        last = plain_name(field.name.rpartition(".")[2])
        for outer in others:
            same = plain_name(outer.name.rpartition(".")[2]) == last and name_fits(outer.name)
            plain_cells = not (outer.dtype.is_nested() or field.dtype.is_nested())
            if same and plain_cells and not (outer.is_not_null() & field.is_not_null()).any():
                field = pl.select(pl.coalesce(outer, field)).to_series()
                break
        others = others.with_columns(field)
    table.frame = others
