"""Running statements, and taking turns to write across machines."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from ripplerec.errors import StoreError
from ripplerec.store.interface import OutageError
from ripplerec.store.log import WAIT_SECONDS
from ripplerec.store.postgres import connections
from ripplerec.store.postgres.address import Address
from ripplerec.store.postgres.connections import Connection, Pool, store_error

UNCONFIRMED = "The write may have been stored, and may not."


class _Turn(threading.local):
    connection: Connection | None = None
    proof: tuple[Any, ...] | None = None


class Channel:
    """Runs the statements on one part of a model, whose writers take turns under one lock.

    During a thread's turn, its statements use the connection that holds the lock. So a writer that
    has lost the lock can write nothing more.
    """

    def __init__(self, address: Address, lock: str) -> None:
        self._pool, self._name, self._lock = Pool.of(address), str(address), f"ripplerec {lock}"
        self._turn = _Turn()

    def run(self, query: str, *values: Any, is_bulk: bool = False) -> list[Any]:
        if connection := self._turn.connection:
            try:
                return connection.run(query, *values, is_bulk=is_bulk)
            except psycopg.Error as error:
                raise store_error(error, self._name, connection.closed) from None
        with self._pool.connection(self._name) as connection:
            return connection.run(query, *values, is_bulk=is_bulk)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One turn. PostgreSQL frees the lock only once the commit is visible to all."""
        is_sent, self._turn.proof = False, None
        try:
            with self._holding("pg_advisory_xact_lock", WAIT_SECONDS):
                yield
                is_sent = True
                self.run("COMMIT")
        except OutageError as error:
            if not is_sent:
                raise
            if not self._has_landed():
                raise OutageError(f"{error} {UNCONFIRMED}") from None

    def prove_by(self, query: str, *values: Any) -> None:
        """Name a query that finds a row if the open `transaction` has been committed."""
        self._turn.proof = query, *values

    @contextmanager
    def session(self) -> Iterator[None]:
        """A turn in which to `commit` several times. It waits for as long as it takes."""
        with self._holding("pg_advisory_lock", math.inf):
            yield
            self.run("ROLLBACK; SELECT pg_advisory_unlock_all()")

    def commit(self) -> None:
        try:
            self.run("COMMIT AND CHAIN", is_bulk=True)
        except OutageError as error:
            raise OutageError(f"{error} {UNCONFIRMED}") from None

    def _has_landed(self) -> bool:
        """For a commit whose answer was lost. By the next turn, it has ended one way or other."""
        found = []
        if proof := self._turn.proof:
            with suppress(StoreError), self._holding("pg_advisory_xact_lock", WAIT_SECONDS):
                found = self.run(*proof)
                self.run("ROLLBACK")
        return bool(found)

    @contextmanager
    def _holding(self, function: str, seconds: float) -> Iterator[None]:
        deadline = time.monotonic() + seconds
        with self._pool.connection(self._name) as connection:
            connection.run("BEGIN")
            while True:
                try:
                    connection.run(f"SELECT {function}(hashtextextended(%s, 0))", self._lock)
                    break
                except psycopg.errors.LockNotAvailable:
                    if time.monotonic() > deadline:
                        raise
                    connection.run("ROLLBACK AND CHAIN")
            self._turn.connection = connection
            try:
                with _heartbeat(connection):
                    yield
            finally:
                self._turn.connection = None


@contextmanager
def _heartbeat(connection: Connection) -> Iterator[None]:
    """Tells the database that the lock's holder is at work, and has not frozen."""
    done = threading.Event()

    def beat() -> None:
        with suppress(psycopg.Error):  # The holder's next statement fails too.
            while not done.wait(connections.HOLD_SECONDS / 10):
                connection.run("SELECT 1")

    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
