"""Connections that never wait for ever, and are made again when they have been lost."""

import os
import select
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import psycopg
from psycopg.abc import PQGen
from psycopg.rows import TupleRow

from ripplerec.errors import StoreError
from ripplerec.store.interface import OutageError
from ripplerec.store.postgres.address import Address

ANSWER_SECONDS = 5.0  # A database that is silent for longer counts as down.
BULK_SECONDS = 900.0  # the same, for a statement that goes through a whole table
HOLD_SECONDS = 20.0  # The database takes its locks from a client that is silent for longer.
SETTINGS = """
SELECT set_config('default_transaction_isolation', 'read committed', false),
       set_config('idle_in_transaction_session_timeout', %s, false),
       set_config('lock_timeout', %s, false),
       set_config('synchronous_commit',
                  replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""


class _SilenceError(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[TupleRow]):
    """libpq has no limit on the wait for an answer, and TCP's limits miss a frozen server."""

    _patience = ANSWER_SECONDS

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._running = threading.Lock()

    def run(self, query: str, *values: Any, is_bulk: bool = False) -> list[Any]:
        with self._running:
            self._patience = BULK_SECONDS if is_bulk else ANSWER_SECONDS
            try:
                # Without values, a query may hold several statements, which needs text format.
                cursor = self.execute(query.encode(), values or None, binary=bool(values))
            except _SilenceError:
                self.close()
                raise
            return cursor.fetchall() if cursor.rownumber is not None else []

    @property
    def was_dropped(self) -> bool:
        """The server speaks to an idle connection only to end it."""
        (poll := select.poll()).register(self.fileno(), select.POLLIN)
        return bool(poll.poll(0))

    def wait(self, gen: PQGen[Any], *arguments: Any, **keywords: Any) -> Any:
        return super().wait(self._until_silent(gen), *arguments, **keywords)

    def _until_silent(self, steps: PQGen[Any]) -> PQGen[Any]:
        """psycopg resumes the steps ten times a second, and says whether the socket is ready."""
        heard = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self._patience:
                    raise _SilenceError(f"no answer in {self._patience:g} seconds")
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value


class Pool:
    """The idle connections to one database. It has no threads, and closes with its last user."""

    _shared: ClassVar = weakref.WeakValueDictionary[tuple[str, ...], "Pool"]()

    def __init__(self, conninfo: str) -> None:
        self._conninfo, self._idle = conninfo, list[Connection]()
        weakref.finalize(self, _close_all, self._idle)

    @staticmethod
    def of(address: Address) -> "Pool":
        variables = (f"{name}={value}" for name, value in os.environ.items() if name[:2] == "PG")
        return Pool._shared.setdefault((address.conninfo, *variables), Pool(address.conninfo))

    @contextmanager
    def connection(self, name: str) -> Iterator[Connection]:
        """Any error closes it, which ends its transaction and frees its locks."""
        connection = None
        try:
            connection = self._idle_connection() or self._new_connection()
            yield connection
        except BaseException as error:
            is_lost = connection is None or connection.closed
            if connection:
                connection.close()
            if isinstance(error, psycopg.Error):
                _close_all(self._idle)  # They may lead to a server that has been replaced.
                raise store_error(error, name, is_lost) from None
            raise
        if not connection.closed:
            self._idle.append(connection)

    def _idle_connection(self) -> Connection | None:
        while connection := _pop(self._idle):
            if not connection.was_dropped:
                return connection
            connection.close()
        return None

    def _new_connection(self) -> Connection:
        # A prepared statement would keep the plan that suited the log while it was small.
        connection = Connection.connect(
            self._conninfo, autocommit=True, prepare_threshold=None, client_encoding="UTF8"
        )
        # A wait for a lock ends, and starts again, before it can be taken for silence.
        connection.run(SETTINGS, f"{HOLD_SECONDS}s", f"{ANSWER_SECONDS / 2}s")
        return connection


def store_error(error: psycopg.Error, name: str, is_lost: bool) -> StoreError:
    """Only the first line is kept, since the others may quote a row."""
    cause = str(error).strip().partition("\n")[0].removeprefix("connection failed: ").rstrip(".")
    login = error.pgconn  # A server that asked for a password is up.
    is_refused = login is not None and (login.needs_password or login.used_password)
    is_outage = is_lost and isinstance(error, psycopg.OperationalError) and not is_refused
    return (OutageError if is_outage else StoreError)(f"Cannot use {name}: {cause}.")


def _pop(connections: list[Connection]) -> Connection | None:
    try:
        return connections.pop()
    except IndexError:
        return None


def _close_all(connections: list[Connection]) -> None:
    while connection := _pop(connections):
        connection.close()
