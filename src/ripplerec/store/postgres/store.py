"""A saved model in PostgreSQL, whose generations each machine maps from its own cache."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ripplerec.errors import InputError, ModelFileError, StoreError
from ripplerec.store.changes import Change
from ripplerec.store.interface import Store
from ripplerec.store.log import Entry, EventLog, changes_of
from ripplerec.store.manifest import Generation, Manifest, NewerFormatError
from ripplerec.store.postgres.address import Address
from ripplerec.store.postgres.cache import Cache
from ripplerec.store.postgres.channel import Channel
from ripplerec.store.postgres.log import PostgresLog
from ripplerec.store.postgres.schema import migrate, require_known
from ripplerec.store.postgres.served import PostgresServed
from ripplerec.store.serialization import read_tree, tree_files, write_tree

T = TypeVar("T")

CHUNK_BYTES = 4 * 2**20  # A value holds 1 GB at most, and each side keeps a chunk in memory.
# A restore or a failover may take entries away and leave the manifest as it was. But it rewrites
# the model's row, or comes with another database or server process, so the stamp has those too.
HEAD = """
SELECT number, manifest, concat_ws(' ', md5(manifest), models.xmin,
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    extract(epoch FROM pg_postmaster_start_time()))
FROM ripplerec.version LEFT JOIN ripplerec.models ON name = %s
"""
RIGHTS_SECONDS = 2.0  # between looks at whether the database would take a write
# It writes nothing and takes no lock, so it never waits for a writer.
REFUSAL = """
SELECT 'it is read-only' WHERE current_setting('transaction_read_only')::boolean
UNION ALL
SELECT concat('the role lacks ', privilege, ' on ripplerec.', name)
FROM unnest('{entries, logs, served, models, chunks}'::text[]) name,
     unnest('{INSERT, UPDATE, DELETE}'::text[]) privilege
WHERE NOT has_table_privilege('ripplerec.' || name, privilege)
LIMIT 1
"""
CHUNKS = "FROM ripplerec.chunks WHERE model = %s"
DROP_UNFINISHED = "DELETE FROM ripplerec.models WHERE name = %s AND manifest IS NULL"
TRY_WRITING = "INSERT INTO ripplerec.chunks SELECT * FROM ripplerec.chunks WHERE false"
NAMES = "SELECT name FROM ripplerec.models WHERE manifest IS NOT NULL ORDER BY name LIMIT 20"


class PostgresStore(Store):
    is_remote = True

    def __init__(self, address: Address) -> None:
        self._address, self._model = address, address.model
        self.shown, self.location = str(address), address.location
        self._db = Channel(address, f"generations {address.model}")
        self._cache, self._has_tables = Cache(address.location), False
        self._rights_due = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle may be kept or sent anywhere. Its reader finds the password as libpq does."""
        return PostgresStore, (self._address.without_secrets(),)

    @property
    def has_log(self) -> bool:
        return self._head()[0] is not None

    def manifest(self) -> Manifest:
        if (manifest := self._tidy_cache()) is None:
            raise ModelFileError(f"There is no saved model at {self.shown}.{self._others()}")
        return manifest

    def existing(self) -> Manifest | None:
        """A missing right, or a standby, is met here, before the hours that a fit may take."""
        self._cache.require_private()
        self._has_tables = migrate(self._address, create=True)
        self._db.run(TRY_WRITING)
        try:
            return self.manifest()
        except NewerFormatError:
            raise
        except ModelFileError:
            return None

    def stamp(self) -> str:
        stamp = self._head()[1]
        if self._has_tables and time.monotonic() >= self._rights_due:
            self._rights_due = time.monotonic() + RIGHTS_SECONDS
            causes = self._db.run(REFUSAL)
            self.refusal = f"Cannot write to {self.shown}: {causes[0][0]}." if causes else None
        return stamp

    def read(self, generation: Generation) -> Any:
        return self._cached(generation, partial(read_tree, model=generation.model))

    def files(self, generation: Generation) -> list[Path]:
        return self._cached(generation, tree_files)

    def size(self) -> int:
        query = "SELECT coalesce(sum(length({})), 0) FROM ripplerec.{} WHERE model = %s"
        parts = ("content", "chunks"), ("body", "entries"), ("body", "served")
        return sum(self._db.run(query.format(*p), self._model, is_bulk=True)[0][0] for p in parts)

    def open_log(self, create: bool = False) -> PostgresLog:
        return PostgresLog(self._address)

    def open_served(self) -> PostgresServed:
        return PostgresServed(self._address)

    def follow(
        self, manifest: Manifest, log: EventLog, after: int | None = None
    ) -> tuple[list[Change], int]:
        is_start, after = after is None, after or manifest.generations[0].position
        entries = log.entries(after)
        if is_start and not self._cache.has_tail(manifest):
            self._cache.start_tail(manifest, entries)
            self._tidy_cache()  # A `forget` may have replaced the manifest meanwhile.
        if entries:
            self._cache.extend_tail(manifest, after, entries)
        return changes_of(entries, after)

    def is_kept(self, manifest: Manifest) -> bool:
        return self._cache.has_tail(manifest)

    def last_seen(self) -> tuple[Manifest, list[Entry]] | None:
        return self._cache.last_seen()

    @contextmanager
    def writing(self) -> Iterator[Manifest]:
        self._has_tables = migrate(self._address, create=True)
        with self._db.session():
            self._db.run(DROP_UNFINISHED, self._model, is_bulk=True)  # of a first save that died
            for table in ("models", "logs"):
                insert = f"INSERT INTO ripplerec.{table} VALUES (%s) ON CONFLICT DO NOTHING"
                self._db.run(insert, self._model)
            self._db.commit()
            try:
                yield self.existing() or Manifest(os.urandom(8).hex(), ())
            finally:
                with suppress(StoreError):  # The next writer does it otherwise.
                    self._db.run("ROLLBACK AND CHAIN")
                    self._db.run(DROP_UNFINISHED, self._model, is_bulk=True)
                    self._db.commit()

    def write(self, content: Any, model: str, position: int, lineage: int | None) -> Generation:
        [(number,)] = self._db.run(f"SELECT coalesce(max(generation), 0) + 1 {CHUNKS}", self._model)
        with self._cache.drafting() as draft:
            checksum = write_tree(content, draft)
            generation = Generation(number, model, position, checksum, lineage or number)
            self.put(generation, sorted(draft.iterdir()))
            self._cache.install(draft, generation)
        return generation

    def switch(self, manifest: Manifest) -> None:
        """One commit stores the new generations, names them and deletes the others."""
        update = "UPDATE ripplerec.models SET manifest = %s WHERE name = %s"
        self._db.run(update, manifest.to_json(), self._model)
        kept = [generation.number for generation in manifest.generations]
        self._db.run(f"DELETE {CHUNKS} AND generation <> ALL(%s)", self._model, kept, is_bulk=True)
        self._db.commit()
        self._tidy_cache()

    @contextmanager
    def receiving(self, source: Store) -> Iterator[Store]:
        with self.writing():
            if self.has_log:
                raise InputError(f"{self.shown} exists already. A copy needs a new name.")
            yield self

    def put(self, generation: Generation, files: Sequence[Path]) -> None:
        insert = "INSERT INTO ripplerec.chunks VALUES (%s, %s, %s, %s, %b)"
        for path in files:
            with path.open("rb") as file:
                for number, chunk in enumerate(iter(partial(file.read, CHUNK_BYTES), b"")):
                    values = self._model, generation.number, path.name, number, chunk
                    self._db.run(insert, *values, is_bulk=True)

    def _head(self) -> tuple[str | None, str]:
        """The manifest's text, and the stamp."""
        self._has_tables = self._has_tables or migrate(self._address, create=False)
        if not self._has_tables:
            return None, ""
        [(version, text, stamp)] = self._db.run(HEAD, self._model)
        require_known(version, self._address)
        return text, stamp

    def _others(self) -> str:
        names = [name for (name,) in self._db.run(NAMES)] if self._has_tables else []
        return f" That database has: {', '.join(names)}." if names else ""

    def _current_manifest(self) -> Manifest | None:
        text, stamp = self._head()
        with self._reading():
            return Manifest.from_json(text, self.shown)._replace(stamp=stamp) if text else None

    def _tidy_cache(self) -> Manifest | None:
        """Remove what the manifest no longer names. That is how `forget` reaches every machine."""
        if self._cache.leftovers(manifest := self._current_manifest()):
            with self._cache.drafting():
                # Asked again under the lock, as another process may have cached a newer one.
                self._cache.prune(manifest := self._current_manifest())
        return manifest

    def _cached(self, generation: Generation, read: Callable[[Path, str], T]) -> T:
        """Read from the cache, after fetching the files if they are missing or damaged there."""
        folder = self._cache.folder(generation)
        self._cache.require_private()
        with suppress(OSError, ValueError):
            return read(folder, generation.checksum)
        try:
            with self._cache.drafting() as draft:
                with suppress(OSError, ValueError):  # Another process has just fetched them.
                    return read(folder, generation.checksum)
                self._download(generation, draft)
                self._cache.install(draft, generation)
                with self._reading():
                    return read(folder, generation.checksum)
        finally:
            self._tidy_cache()  # A `forget` may have replaced the generation meanwhile.

    def _download(self, generation: Generation, folder: Path) -> None:
        folder.mkdir()
        chunks, values = f"{CHUNKS} AND generation = %s", (self._model, generation.number)
        fetch = f"SELECT content {chunks} AND file = %s AND number = %s"
        for name, number in self._db.run(f"SELECT file, number {chunks} ORDER BY 1, 2", *values):
            if re.fullmatch(r"\w+\.\w+", name):  # A database must not reach other files.
                with (folder / name).open("ab") as file:
                    file.writelines(row[0] for row in self._db.run(fetch, *values, name, number))
