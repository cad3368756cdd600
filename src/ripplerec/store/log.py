"""The SQLite log of what arrived after a fit. It outlives every generation."""

import io
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from ripplerec.errors import ModelFileError

Kind = Literal["events", "items", "users", "retire", "restore", "forget"]

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,  -- the sender's event id, or a random one
    kind TEXT NOT NULL,
    user TEXT,                 -- whom the entry is about, so that they can be forgotten
    body TEXT NOT NULL         -- one JSON object
);
CREATE INDEX IF NOT EXISTS entries_of_user ON entries (user);
"""
WAIT_SECONDS = 60
END = 2**62  # a position past any entry

# Columns of a change. The space keeps them apart from any attribute, whose names are trimmed.
ID, NAME = " id", " name"


class Change(NamedTuple):
    """Entries of one kind, a row each.

    `events` is a clean log with ids as text. The other kinds have an ID column: `items` and
    `users` with attributes and NAME beside it, and `forget` with the digest of the id in its place.
    """

    kind: Kind
    table: pl.DataFrame
    keys: Sequence[str]  # The log takes each key once, which makes a retry safe.

    @staticmethod
    def of(kind: Kind, table: pl.DataFrame) -> "Change":
        given = (
            table["event_id"] if kind == "events" and "event_id" in table else [None] * len(table)
        )
        return Change(kind, table, [f"id:{key}" if key else os.urandom(12).hex() for key in given])

    @property
    def user_column(self) -> str | None:
        return {"events": "user", "users": ID}.get(self.kind)

    def keep(self, rows: Sequence[bool]) -> "Change":
        keys = [key for key, kept in zip(self.keys, rows, strict=True) if kept]
        return Change(self.kind, self.table.filter(pl.Series(rows, dtype=pl.Boolean)), keys)


class EventLog:
    """Threads may share one of these, and processes may each open their own."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        if not create and not os.access(path.parent, os.W_OK):
            # Reading a WAL database makes files beside it, unless it is declared unchanging.
            uri += "" if Path(f"{path}-wal").exists() else "&immutable=1"
        with self._using():
            self._db = sqlite3.connect(
                uri, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self._db.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;"
                + (SCHEMA if create else "")
            )
        self._inode = path.stat().st_ino

    @property
    def is_in_place(self) -> bool:
        """False once the file has been moved or replaced, when writing to it would lose events."""
        return self.path.exists() and self.path.stat().st_ino == self._inode

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def end(self) -> int:
        """The position of the latest entry, or 0. Positions are never used again."""
        with self._using():
            return self._db.execute("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchone()[0]

    def has_more(self, after: int) -> bool:
        """Whether there are entries past a position. It never waits, and if in doubt says yes."""
        if not self._lock.acquire(blocking=False):
            return True
        try:
            query = "SELECT 1 FROM entries WHERE position > ? LIMIT 1"
            return bool(self._db.execute(query, (after,)).fetchall())
        except sqlite3.Error:
            return True
        finally:
            self._lock.release()

    def read(self, after: int = 0, until: int = END, kind: str = "%") -> tuple[list[Change], int]:
        """The changes past a position, in order, and the position that they reach."""
        query = (
            "SELECT position, kind, key, body FROM entries "
            "WHERE position > ? AND position <= ? AND kind LIKE ? ORDER BY position"
        )
        with self._using():
            rows = self._db.execute(query, (after, until, kind)).fetchall()
        changes = []
        for same, run in groupby(rows, key=lambda row: row[1]):
            _, _, keys, bodies = zip(*run, strict=True)
            lines = io.BytesIO("\n".join(bodies).encode())
            changes.append(Change(same, pl.read_ndjson(lines, infer_schema_length=None), keys))
        return changes, rows[-1][0] if rows else after

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out. What was written inside is durable once the block has ended."""
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def append(self, change: Change) -> int:
        """Add the entries whose keys are new, inside a `transaction`. Returns how many."""
        column = change.user_column
        users = change.table[column].to_list() if column else [None] * len(change.table)
        bodies = change.table.write_ndjson().split("\n")[:-1]
        rows = zip(change.keys, [change.kind] * len(users), users, bodies, strict=True)
        insert = "INSERT OR IGNORE INTO entries (key, kind, user, body) VALUES (?, ?, ?, ?)"
        return self._db.executemany(insert, rows).rowcount

    def known(self, keys: Sequence[str]) -> set[str]:
        query = "SELECT 1 FROM entries WHERE key = ?"
        with self._using():
            return {key for key in keys if self._db.execute(query, (key,)).fetchone()}

    def users(self) -> list[str]:
        with self._using():
            query = "SELECT DISTINCT user FROM entries WHERE user IS NOT NULL"
            return [user for (user,) in self._db.execute(query)]

    def erase(self, users: Sequence[str]) -> None:
        """Delete these users' entries, and leave no trace in the file or its write-ahead log."""
        with self.transaction():
            self._db.executemany("DELETE FROM entries WHERE user = ?", [(u,) for u in users])
        with self._using():
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise ModelFileError(f"Cannot use the event log {self.path}: {error}.") from error
