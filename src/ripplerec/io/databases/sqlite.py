"""SQLite through Python's own driver.

A column may mix numbers and text, and ADBC's driver would round such numbers to seven digits.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from ripplerec.io.databases.connection import STAGING, Connection, quoted

BATCH_ROWS = 50_000
BUSY_SECONDS = 30


class SQLite(Connection):
    def __init__(self, address: str, writing: bool) -> None:
        path = Path(address)
        if not (needed := path.parent if writing else path).exists():
            raise sqlite3.OperationalError(
                f"there is no {needed}. In a URL, an absolute path takes four slashes"
            )
        uri = f"{path.as_uri()}?mode={'rwc' if writing else 'ro'}"
        self.connection = sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, uri=True)

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        return (sqlite3.Error,)

    def fetch(self, query: str) -> tuple[list[str], Iterator[pl.DataFrame]]:
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description or ()]
        parts = iter(lambda: cursor.fetchmany(BATCH_ROWS), [])
        return names, (
            pl.DataFrame([*map(_column, names, zip(*rows, strict=True))]) for rows in parts
        )

    def stage(self, batches: Iterable[pl.DataFrame]) -> None:
        self.execute("BEGIN")
        for batch in batches:
            columns = ", ".join(f"{quoted(c.name)} {_declared(c.dtype)}" for c in batch)
            self.execute(f"CREATE TEMPORARY TABLE IF NOT EXISTS {STAGING} ({columns})")
            texts = [c.cast(pl.String) for c in batch if _declared(c.dtype) == "TEXT"]
            insert = f"INSERT INTO temp.{STAGING} VALUES ({', '.join('?' * batch.width)})"
            self.connection.executemany(insert, batch.with_columns(texts).iter_rows())
        self.commit()

    def columns(self, table: str) -> dict[str, bool]:
        query = "SELECT name, type LIKE '%TEXT%' OR type LIKE '%CHAR%' FROM pragma_table_info(?)"
        return dict(self.connection.execute(query, table.split(".", 1)[-1:]))

    def lock(self, table: str) -> dict[str, bool]:
        self.execute("BEGIN IMMEDIATE")
        return self.columns(table)

    def execute(self, statement: str) -> None:
        self.connection.execute(statement)

    def commit(self) -> None:
        self.execute("COMMIT")

    def close(self) -> None:
        self.connection.close()


def _column(name: str, values: tuple[object, ...]) -> pl.Series:
    """Numbers beside text become text, as in a CSV file. Bytes, such as a UUID's, become hex."""
    types = set(map(type, values)) - {type(None)}
    if types <= {int} or types == {str}:
        return pl.Series(name, values)
    if types <= {int, float}:
        return pl.Series(name, values, pl.Float64)
    texts = [v.hex() if isinstance(v, bytes) else v if v is None else str(v) for v in values]
    return pl.Series(name, texts, pl.String)


def _declared(dtype: pl.DataType) -> str:
    if dtype.is_integer() or dtype == pl.Boolean:
        return "INTEGER"
    return "REAL" if dtype.is_float() else "TEXT"
