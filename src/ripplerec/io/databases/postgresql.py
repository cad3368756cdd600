"""PostgreSQL through ADBC, which moves whole columns by binary COPY."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from ripplerec.errors import require_extra
from ripplerec.io.databases.connection import STAGING, Connection, quoted, quoted_table

_COLUMNS = """
    SELECT attname::text, typcategory = 'S' FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# Types that arrive ready for use. The server spells out the others, such as UUIDs and enums.
_NATIVE = {
    *("bool", "int2", "int4", "int8", "float4", "float8"),
    *("text", "varchar", "bpchar", "date", "timestamp", "timestamptz"),
}
_DECIMALS = {"numeric": "::text", "money": "::numeric::text"}


class PostgreSQL(Connection):
    def __init__(self, address: str, writing: bool) -> None:
        from adbc_driver_postgresql import dbapi

        self.connection = dbapi.connect(address)
        self.cursor = self.connection.cursor()
        self.decimals: list[str] = []
        if not writing:
            self.execute("SET TRANSACTION READ ONLY")

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        require_extra("postgresql", "adbc_driver_postgresql", "pyarrow")
        from adbc_driver_manager import Error
        from pyarrow import ArrowException

        return Error, ArrowException, OSError

    @staticmethod
    def cause(error: Exception) -> str:
        # Further lines quote the query, which may hold a secret of its own.
        line = str(error).partition("\n")[0]
        return re.sub(r"^.*(ERROR|FATAL): +|^[A-Z_]+: |\[libpq\] ", "", line)

    def fetch(self, query: str) -> tuple[list[str], Iterator[pl.DataFrame]]:
        schema = self.cursor.adbc_execute_schema(query)
        types = {field.name: field.metadata[b"POSTGRESQL:type"].decode() for field in schema}
        self.decimals = [name for name, kind in types.items() if kind in _DECIMALS]
        if not _NATIVE.issuperset(types.values()):
            columns = ", ".join(quoted(name) + _cast(kind) for name, kind in types.items())
            query = f"SELECT {columns} FROM ({query}) AS query"
        return schema.names, self._batches(query)

    def _batches(self, query: str) -> Iterator[pl.DataFrame]:
        self.cursor.execute(query)
        yield from map(pl.DataFrame, self.cursor.fetch_record_batch())

    def joined(self, batches: list[pl.DataFrame]) -> pl.DataFrame:
        table = super().joined(batches)
        return table.with_columns(_numbers(table[name]) for name in self.decimals)

    def stage(self, batches: Iterable[pl.DataFrame]) -> None:
        for number, batch in enumerate(batches):
            mode: Any = "append" if number else "create"
            self.cursor.adbc_ingest(STAGING, batch.to_arrow(), mode, temporary=True)

    def columns(self, table: str) -> dict[str, bool]:
        self.cursor.execute(_COLUMNS, [quoted_table(table)])
        return {row[0]: row[1] for row in self.cursor.fetchall()}

    def lock(self, table: str) -> dict[str, bool]:
        # Unlike LOCK TABLE, this works before the table exists.
        self.cursor.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", [table])
        self.cursor.fetchall()
        return self.columns(table)

    def execute(self, statement: str) -> None:
        self.cursor.execute(statement)

    def commit(self) -> None:
        # Behind a pooler, the session and its temporary tables outlive this connection.
        self.execute(f"DROP TABLE pg_temp.{STAGING}")
        self.connection.commit()

    def close(self) -> None:
        self.cursor.close()
        self.connection.close()


def _cast(kind: str) -> str:
    if kind in _NATIVE:
        return ""
    return _DECIMALS.get(kind, "::text[]" if kind.startswith("_") else "::text")


def _numbers(decimals: pl.Series) -> pl.Series:
    """Whole numbers may be ids, so they stay exact: as text, if they are too long for 64 bits."""
    if decimals.str.contains(".", literal=True).any():
        return decimals.cast(pl.Float64)
    with suppress(pl.exceptions.InvalidOperationError):
        return decimals.cast(pl.Int64)
    return decimals
