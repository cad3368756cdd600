"""The SQLite log of what arrived after a fit. It outlives every generation."""

import io
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count, groupby, repeat
from pathlib import Path
from typing import Any

import polars as pl

from ripplerec.errors import ModelFileError
from ripplerec.store.changes import FORGET_KEY, Change

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    user TEXT,         -- whom the entry is about, so that they can be forgotten
    body TEXT NOT NULL -- one JSON object
);
CREATE INDEX IF NOT EXISTS entries_of_user ON entries (user);
"""
# On macOS, a commit outlasts a power cut only with `fullfsync`.
SETTINGS = """
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;
"""
STORED_COLUMNS = {"feedback": "stance"}  # of an event, where the code has another name
VERSION = 2  # SQLite's `user_version`. Format 1 left it at 0.
WAIT_SECONDS = 60  # for another writer
ERASE_SECONDS = 10  # for a reader that still sees erased entries
END = 2**62  # a position past any entry
# These kinds do not depend on the others. Moved apart, they leave longer runs, which replay faster.
REPLAY_ORDER = {"forget": -2, "sign_ins": -1, "retire": 1, "restore": 1}


class EventLog:
    """Threads may share one of these, and processes may each open their own."""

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
        """No entry lies past this position. It falls only if an older log is put back."""
        with self._using():
            return self._end()

    def ends_at(self, position: int) -> bool:
        """Whether `end` is still this. It never waits, and if in doubt says no."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            return not (self._is_read_only and self._is_outdated()) and self._end() == position
        except (sqlite3.Error, OSError):
            return False
        finally:
            self._lock.release()

    def read(self, after: int = 0, until: int = END, kind: str = "%") -> tuple[list[Change], int]:
        """The changes past a position, in an order to apply them, and the position they reach."""
        query = (
            "SELECT position, kind, key, body FROM entries "
            "WHERE position > ? AND position <= ? AND kind LIKE ? ORDER BY position"
        )
        rows = self._select(query, after, until, kind)
        reached = rows[-1][0] if rows else after
        rows.sort(key=lambda row: REPLAY_ORDER.get(row[1], 0))
        return [_change(list(run)) for _, run in groupby(rows, key=lambda row: row[1])], reached

    def known(self, keys: Sequence[str]) -> set[str]:
        query = "SELECT 1 FROM entries WHERE key = ?"
        with self._using():
            return {key for key in keys if self._db.execute(query, (key,)).fetchone()}

    def users(self) -> list[str]:
        query = "SELECT DISTINCT user FROM entries WHERE user IS NOT NULL"
        return [user for (user,) in self._select(query)]

    def forgotten(self, after: int = 0) -> set[str]:
        """The digests of the users who were forgotten past a position."""
        query = f"SELECT key FROM entries WHERE key GLOB '{FORGET_KEY}*' AND +position > ?"
        return {key.removeprefix(FORGET_KEY) for (key,) in self._select(query, after)}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out. What was written inside is durable once the block has ended."""
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def append(self, change: Change) -> int:
        """Add entries, inside a `transaction`. Returns how many the log took."""
        # Positions follow the clock, so that a log restored from a backup never reuses one that
        # a reader has already passed.
        positions = count(max(self._end() + 1, time.time_ns() // 1000))
        column = change.user_column
        users = change.table[column].to_list() if column else repeat(None)
        table = change.table
        if change.kind == "events":
            table = table.rename(STORED_COLUMNS)
        bodies = table.write_ndjson().split("\n")[:-1]
        rows = zip(positions, change.keys, repeat(change.kind), users, bodies)
        conflict = "REPLACE" if change.supersedes else "IGNORE"
        insert = f"INSERT OR {conflict} INTO entries VALUES (?, ?, ?, ?, ?)"
        return self._db.executemany(insert, rows).rowcount

    def skip_to(self, position: int) -> None:
        """Make `end` at least this, inside a `transaction`."""
        position = max(position, self._end())
        self._db.execute("DELETE FROM sqlite_sequence")
        self._db.execute("INSERT INTO sqlite_sequence VALUES ('entries', ?)", (position,))

    def migrate(self) -> None:
        """Format 1 gave random keys to all but events, so no entry could replace another."""
        if self._select("PRAGMA user_version") == [(VERSION,)]:
            return
        query = "SELECT position, kind, key, body FROM entries WHERE kind <> 'events' ORDER BY 1"
        rekey = "UPDATE OR REPLACE entries SET key = ? WHERE position = ?"
        with self.transaction():
            for _, run in groupby(self._select(query), key=lambda row: row[1]):
                old = _change(rows := list(run))
                keys = Change.of(old.kind, old.table).keys
                self._db.executemany(rekey, zip(keys, (row[0] for row in rows), strict=True))
            self._db.execute(f"PRAGMA user_version = {VERSION}")

    def erase(self, users: Sequence[str]) -> bool:
        """Delete these users' entries. Returns whether their bytes have left the disk as well,
        which a long read by another program prevents."""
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

    def copy_to(self, path: Path) -> None:
        """Write the log as it stands at one moment, while others go on writing."""
        with self._using():
            self._db.execute("VACUUM INTO ?", (str(path),))
        EventLog(path, create=True).close()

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


def _change(rows: list[Any]) -> Change:
    _, kinds, keys, bodies = zip(*rows, strict=True)
    lines = io.BytesIO("\n".join(bodies).encode())
    table = pl.read_ndjson(lines, infer_schema_length=None)
    if kinds[0] == "events":
        table = table.rename({stored: name for name, stored in STORED_COLUMNS.items()})
    return Change(kinds[0], table, keys)
