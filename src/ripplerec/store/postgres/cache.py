"""One machine's copy of a model that lives in a database.

It holds generations, to be mapped, and the log's tail: the entries past the current generation.
With both, a replica can start while the database is down. Any of it may be deleted at any time.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ripplerec.errors import StoreError
from ripplerec.store.log import Entry
from ripplerec.store.manifest import Generation, Manifest

LOCK = "lock"
TAIL = """
CREATE TABLE manifest (text, stamp);
CREATE TABLE entries (position INTEGER PRIMARY KEY, key, kind, user, body);
"""


class Cache:
    """Processes may share it. Each URL has a folder of its own, which only its owner can read."""

    def __init__(self, location: tuple[str, ...]) -> None:
        self.path = user_cache_path("ripplerec").absolute() / "models" / _name(location)

    def folder(self, generation: Generation) -> Path:
        """Named by content, since a restored database may use a number again."""
        return self.path / _name(generation.checksum)

    def require_private(self) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            if self.path.lstat().st_uid != os.geteuid():
                raise PermissionError(0, "It belongs to another user")
            self.path.chmod(0o700)
        except OSError as error:
            raise StoreError(
                f"Cannot keep the model's cache in {self.path}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder of your own."
            ) from None

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """Be the only one to add or remove files. Yields a free path, to fill and then rename."""
        self.require_private()
        with FileLock(self.path / LOCK):
            _remove(draft := self.path / "draft")
            try:
                yield draft
            finally:
                _remove(draft)

    def install(self, draft: Path, generation: Generation) -> None:
        _remove(folder := self.folder(generation))
        draft.rename(folder)

    def leftovers(self, manifest: Manifest | None) -> list[Path]:
        """What this manifest does not name. It may hold users who have been forgotten."""
        kept = [self.path / LOCK]
        if manifest:
            tail = self._tail(manifest)
            kept += [tail, Path(f"{tail}-journal"), *map(self.folder, manifest.generations)]
        return [path for path in self.path.glob("*") if path not in kept]

    def prune(self, manifest: Manifest | None) -> None:
        """While `drafting`."""
        for path in self.leftovers(manifest):
            _remove(path)

    def has_tail(self, manifest: Manifest) -> bool:
        return self._tail(manifest).exists()

    def start_tail(self, manifest: Manifest, entries: list[Entry]) -> None:
        """A cache that cannot be written only costs a start without the database."""
        with self.drafting() as draft, suppress(sqlite3.Error):
            if not self.has_tail(manifest):
                with _connected(draft, "rwc") as db:
                    db.executescript(TAIL)
                    db.execute(
                        "INSERT INTO manifest VALUES (?, ?)", (manifest.to_json(), manifest.stamp)
                    )
                    db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", entries)
                draft.rename(self._tail(manifest))

    def extend_tail(self, manifest: Manifest, after: int, entries: list[Entry]) -> None:
        """Add the entries past a position, which another process may have added already."""
        try:
            with _connected(self._tail(manifest), "rw") as db:
                [(last,)] = db.execute("SELECT max(position) FROM entries")
                if (end := last or manifest.generations[0].position) < after:
                    raise sqlite3.DataError("The tail would have a gap.")
                new = (entry for entry in entries if entry[0] > end)
                db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?)", new)
        except sqlite3.Error:  # No tail is better than one that has silently fallen behind.
            _remove(self._tail(manifest))

    def last_seen(self) -> tuple[Manifest, list[Entry]] | None:
        self.require_private()
        for tail in self.path.glob("*.tail"):
            with suppress(sqlite3.Error, ValueError), _connected(tail, "rw") as db:
                if db.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                    [(text, stamp)] = db.execute("SELECT * FROM manifest")
                    entries = db.execute("SELECT * FROM entries ORDER BY position").fetchall()
                    return Manifest.from_json(text, str(tail))._replace(stamp=stamp), entries
        return None

    def _tail(self, manifest: Manifest) -> Path:
        return self.path / f"{_name(manifest.stamp)}.tail"


@contextmanager
def _connected(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)) as db, db:
        db.execute("PRAGMA synchronous = OFF")  # The database is what makes an entry durable.
        yield db


def _name(value: object) -> str:
    """Nothing that a URL or a database says becomes part of a path."""
    return sha256(repr(value).encode()).hexdigest()[:24]


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
