"""A folder's log, in SQLite."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ripplerec.errors import ModelFileError
from ripplerec.store.changes import FORGET_KEY, Kind
from ripplerec.store.log import END, WAIT_SECONDS, Entry, EventLog, rekeyed

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    user TEXT,
    body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS entries_of_user ON entries (user);
"""
# On macOS, a commit outlasts a power cut only with `fullfsync`.
SETTINGS = """
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;
"""
VERSION = 2  # SQLite's `user_version`. Format 1 left it at 0.
ERASE_SECONDS = 10  # for a reader that still sees erased entries


class SQLiteLog(EventLog):
    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._is_read_only = not create and not os.access(path.parent, os.W_OK)
        with self._translating_errors():
            self._connect(create)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def end(self) -> int:
        with self._using():
            return self._end()

    def ends_at(self, position: int) -> bool:
        if not self._lock.acquire(blocking=False):
            return False
        try:
            return not (self._is_read_only and self._is_outdated()) and self._end() == position
        except (sqlite3.Error, OSError):
            return False
        finally:
            self._lock.release()

    def entries(
        self, after: int = 0, until: int = END, kind: Kind | None = None, limit: int = END
    ) -> list[Entry]:
        query = (
            "SELECT position, key, kind, user, body FROM entries "
            "WHERE position > ? AND position <= ? AND kind LIKE ? ORDER BY position LIMIT ?"
        )
        return self._select(query, after, until, kind or "%", limit)

    def known(self, keys: Sequence[str]) -> set[str]:
        query = "SELECT 1 FROM entries WHERE key = ?"
        with self._using():
            return {key for key in keys if self._db.execute(query, (key,)).fetchone()}

    def users(self) -> list[str]:
        query = "SELECT DISTINCT user FROM entries WHERE user IS NOT NULL"
        return [user for (user,) in self._select(query)]

    def forgotten(self, after: int = 0) -> set[str]:
        query = f"SELECT key FROM entries WHERE key GLOB '{FORGET_KEY}*' AND +position > ?"
        return {key.removeprefix(FORGET_KEY) for (key,) in self._select(query, after)}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def insert(self, entries: Iterable[Entry], supersede: bool) -> int:
        insert = f"INSERT OR {'REPLACE' if supersede else 'IGNORE'} INTO entries VALUES (?,?,?,?,?)"
        return self._db.executemany(insert, entries).rowcount

    def skip_to(self, position: int) -> None:
        position = max(position, self._end())
        self._db.execute("DELETE FROM sqlite_sequence")
        self._db.execute("INSERT INTO sqlite_sequence VALUES ('entries', ?)", (position,))

    def migrate(self) -> None:
        if self._select("PRAGMA user_version") == [(VERSION,)]:
            return
        query = "SELECT position, key, kind, user, body FROM entries WHERE kind <> 'events'"
        with self.transaction():
            self.insert(rekeyed(self._select(f"{query} ORDER BY position")), supersede=True)
            self._db.execute(f"PRAGMA user_version = {VERSION}")

    def erase(self, users: Sequence[str]) -> bool:
        """Their bytes leave the disk as well, unless a long read by another program holds them."""
        with self.transaction():
            self._db.executemany("DELETE FROM entries WHERE user = ?", [(u,) for u in users])
        with self._using():
            self._db.execute("VACUUM")
            # A checkpoint keeps writers out while it waits, so it makes many short tries.
            with closing(sqlite3.connect(self._uri("rw"), timeout=0.1, uri=True)) as db:
                db.executescript(SETTINGS)
                deadline = time.monotonic() + ERASE_SECONDS
                while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.1)
        return True

    def _connect(self, create: bool = False) -> None:
        seen = None if create else self._file_state()
        uri = self._uri("rwc" if create else "rw")
        if self._is_read_only and not self._wal.exists():
            # Reading a WAL database makes files beside it, unless it is declared unchanging.
            uri += "&immutable=1"
        self._db = sqlite3.connect(
            uri, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        self._db.executescript(SETTINGS + (SCHEMA if create else ""))
        self._opened = seen or self._file_state()

    @property
    def _wal(self) -> Path:
        return Path(f"{self.path}-wal")

    def _uri(self, mode: str) -> str:
        return f"{self.path.absolute().as_uri()}?mode={mode}"

    def _file_state(self) -> tuple[int, ...]:
        status = self.path.stat()
        if self._is_read_only:
            return status.st_ino, status.st_mtime_ns, self._wal.exists()
        return (status.st_ino,)

    def _is_outdated(self) -> bool:
        """Whether the file was replaced, or has changed under a connection that cannot notice."""
        return self._file_state() != self._opened

    def _end(self) -> int:
        return self._db.execute("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchall()[0][0]

    def _select(self, query: str, *values: Any) -> list[Any]:
        with self._using():
            rows = self._db.execute(query, values).fetchall()
            # Without the right to write, a reader holds no lock, and may have seen half a change.
            is_torn = self._is_read_only and self._is_outdated()
            return self._select(query, *values) if is_torn else rows

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock, self._translating_errors():
            if not self._db.in_transaction and self._is_outdated():
                old = self._db
                self._connect()
                old.close()
            yield

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, FileNotFoundError) as error:
            cause = getattr(error, "strerror", error)
            raise ModelFileError(f"Cannot use the event log {self.path}: {cause}.") from error
