"""A model's log, in PostgreSQL."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from ripplerec.store.changes import FORGET_KEY, Kind
from ripplerec.store.log import END, Entry, EventLog
from ripplerec.store.postgres.address import Address
from ripplerec.store.postgres.channel import Channel

PAGE_ENTRIES = 10_000  # to a statement, so that each is answered quickly
INSERT = """
WITH added AS (
    INSERT INTO ripplerec.entries
    SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[], %b::text[], %b::bytea[], %b::bytea[])
    ON CONFLICT (sha256(key), model) DO {}
    RETURNING position
)
UPDATE ripplerec.logs SET position = greatest(position, (SELECT max(position) FROM added))
WHERE model = %s
RETURNING position, (SELECT count(*) FROM added), (SELECT max(position) FROM added)
"""
SUPERSEDE = """UPDATE SET (position, kind, about, body)
    = (excluded.position, excluded.kind, excluded.about, excluded.body)"""
ENTRIES = "FROM ripplerec.entries WHERE model = %s"


class _Known(threading.local):
    end: int | None = None  # during this thread's turn, when nobody else can move it


class PostgresLog(EventLog):
    def __init__(self, address: Address) -> None:
        self._model, self._db = address.model, Channel(address, f"log {address.model}")
        self._known = _Known()

    def end(self) -> int:
        if self._known.end is not None:
            return self._known.end
        rows = self._db.run("SELECT position FROM ripplerec.logs WHERE model = %s", self._model)
        return rows[0][0] if rows else 0

    def entries(
        self, after: int = 0, until: int = END, kind: Kind | None = None, limit: int = END
    ) -> list[Entry]:
        query = (
            f"SELECT position, key, kind, about, body {ENTRIES} AND position > %s::bigint "
            "AND position <= %s::bigint AND kind LIKE %s ORDER BY position LIMIT %s"
        )
        found: list[Entry] = []
        while size := min(PAGE_ENTRIES, limit - len(found)):
            values = self._model, after, until, kind or "%", size
            page = self._db.run(query, *values, is_bulk=kind is not None)
            found += [
                (position, key.decode(), of_kind, _decoded(about), body.decode())
                for position, key, of_kind, about, body in page
            ]
            if len(page) < size:
                break
            after = page[-1][0]
        return found

    def known(self, keys: Sequence[str]) -> set[str]:
        hashes = "ARRAY(SELECT sha256(unnest(%b::bytea[])))"
        query = f"SELECT key {ENTRIES} AND sha256(key) = ANY({hashes})"
        return {*self._texts(query, [key.encode() for key in keys])}

    def users(self) -> list[str]:
        return self._texts(f"SELECT DISTINCT about {ENTRIES} AND about IS NOT NULL")

    def forgotten(self, after: int = 0) -> set[str]:
        query = f"SELECT key {ENTRIES} AND kind = 'forget' AND position > %s::bigint"
        rows = self._db.run(query, self._model, after)
        return {key.decode().removeprefix(FORGET_KEY) for (key,) in rows}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._db.transaction():
            self._known.end = self.end()
            try:
                yield
            finally:
                self._known.end = None

    def insert(self, entries: Iterable[Entry], supersede: bool) -> int:
        query, taken = INSERT.format(SUPERSEDE if supersede else "NOTHING"), 0
        entries = iter(entries)
        while page := [*islice(entries, PAGE_ENTRIES)]:
            # One statement may not change a row twice.
            distinct = {entry[1]: entry for entry in page}.values() if supersede else page
            positions, keys, kinds, users, bodies = map(list, zip(*distinct, strict=True))
            columns = positions, (keys := _encoded(keys)), kinds, _encoded(users), _encoded(bodies)
            [(self._known.end, added, last)] = self._db.run(
                query, self._model, *columns, self._model
            )
            taken += len(page) if supersede else added
            if added:
                proof = f"SELECT {ENTRIES} AND position = %s AND key = %s"
                self._db.prove_by(proof, self._model, last, keys[positions.index(last)])
        return taken

    def skip_to(self, position: int) -> None:
        query = "UPDATE ripplerec.logs SET position = greatest(position, %s) WHERE model = %s"
        self._db.run(query, position, self._model)
        self._known.end = max(self.end(), position)

    def erase(self, users: Sequence[str]) -> bool:
        """It takes no turn, so that writers need not wait while it goes through the log."""
        query = f"DELETE {ENTRIES} AND about IN (SELECT unnest(%b::bytea[]))"
        self._db.run(query, self._model, _encoded(users), is_bulk=True)
        return True

    def _texts(self, query: str, *values: object) -> list[str]:
        return [
            text.decode() for (text,) in self._db.run(query, self._model, *values, is_bulk=True)
        ]


def _encoded(texts: Sequence[str | None]) -> list[bytes | None]:
    return [None if text is None else text.encode() for text in texts]


def _decoded(text: bytes | None) -> str | None:
    return None if text is None else text.decode()
