"""A folder's served lists, in an SQLite file of their own."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ripplerec.errors import ModelFileError
from ripplerec.store.served import Batch, ServedLog

SERVED = "served.sqlite"
SCHEMA = """
CREATE TABLE IF NOT EXISTS batches (
    position INTEGER PRIMARY KEY,
    first INTEGER NOT NULL,
    time REAL NOT NULL,
    lists INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    body BLOB NOT NULL
)
"""
# With a rollback journal and not a WAL, erased bytes leave the disk at the commit, and reading
# needs no right to write.
SETTINGS = "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;"
WAIT_SECONDS = 60  # for another writer


class ServedFile(ServedLog):
    """The first write makes the file. Each use opens it anew, so it may be deleted at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = threading.local()  # `db` is the connection of its open transaction

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connected("rwc") as db, db:
            db.execute(SCHEMA)
            db.execute("BEGIN IMMEDIATE")
            self._thread.db = db
            try:
                yield
            finally:
                del self._thread.db

    def end(self) -> int:
        rows = self._select("SELECT position FROM batches ORDER BY position DESC LIMIT 1")
        return rows[0][0] if rows else 0

    def index(self, after: int = 0) -> list[Batch]:
        query = "SELECT position, first, time, lists, lost FROM batches WHERE position > ?"
        return [Batch(*row) for row in self._select(f"{query} ORDER BY position", after)]

    def read(self, after: int, limit: int) -> list[Batch]:
        query = "SELECT * FROM batches WHERE position > ? ORDER BY position LIMIT ?"
        return [Batch(*row) for row in self._select(query, after, limit)]

    def put(self, batch: Batch) -> None:
        db = self._thread.db
        db.execute(
            "DELETE FROM batches WHERE position BETWEEN ? AND ?", (batch.first, batch.position)
        )
        db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", batch)

    def delete(self, until: int) -> None:
        self._thread.db.execute("DELETE FROM batches WHERE position <= ?", (until,))

    def _select(self, query: str, *values: int) -> list[Any]:
        if db := getattr(self._thread, "db", None):
            return db.execute(query, values).fetchall()
        if not self.path.exists():
            return []
        with self._connected("rw") as db:  # SQLite opens a write-protected file for reading.
            is_made = db.execute("SELECT 1 FROM sqlite_master").fetchall()
            return db.execute(query, values).fetchall() if is_made else []

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(uri, WAIT_SECONDS, isolation_level=None, uri=True)) as db:
                db.executescript(SETTINGS)
                yield db
        except sqlite3.Error as error:
            raise ModelFileError(f"Cannot use the served lists in {self.path}: {error}.") from error
