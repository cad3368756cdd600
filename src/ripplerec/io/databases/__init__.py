"""Databases as a source and as a target: read a query, and replace a table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

import polars as pl

from ripplerec.errors import InputError, warn
from ripplerec.io.databases.connection import STAGING, Connection, quoted, quoted_table
from ripplerec.io.databases.postgresql import PostgreSQL
from ripplerec.io.databases.sqlite import SQLite
from ripplerec.io.urls import Url
from ripplerec.memory import require_memory

CONNECTIONS: dict[str, type[Connection]] = {"postgresql": PostgreSQL, "sqlite": SQLite}
# A table with these is earlier output, so it may be rebuilt with other columns.
LIST_COLUMNS = {"rank", "item", "score"}
# Memory for building a dataset, for each byte of the rows.
GROWTH = 3


def read_query(url: Url) -> pl.DataFrame:
    """All rows of the URL's query or table, over a connection that cannot write."""
    query = f"SELECT * FROM {quoted_table(url.table)}" if url.table else url.query or ""
    if not (query := query.rstrip("; \t\r\n")):
        raise InputError(
            f"{url} is a database. Say what to read with --query SQL (--items-query and "
            "--users-query for those tables), or end its URL with ?table=NAME."
        )
    with _connected(url, writing=False) as database:
        # The line break ends a comment on the query's last line.
        names, batches = database.fetch(f"{query}\n")
        if not names:
            raise InputError(f"Cannot read {url}: the query must be a SELECT.")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The query gives two columns named {twice[0]!r}. Rename one with AS.")
        frames, size = [], 0.0
        for batch in batches:
            frames.append(batch)
            size += batch.estimated_size()
            require_memory(GROWTH * size, f"Reading {url}", "Select fewer rows or columns.")
        return database.joined(frames) if frames else pl.DataFrame(schema=dict.fromkeys(names, str))


def replace_table(url: Url, batches: Iterable[pl.DataFrame]) -> None:
    """Replace the URL's table in one transaction. Its readers see the old rows until the end."""
    assert url.table
    target, rest = quoted_table(url.table), map(_storable, batches)
    with _connected(url, writing=True) as database:
        # The rows wait in a temporary table, so the target is locked only for the last step.
        first = next(rest)
        database.stage(chain([first], (batch.cast(first.schema) for batch in rest)))
        old, new = database.lock(url.table), database.columns(STAGING)
        if old == new:  # Its indexes, grants and views stay.
            names = ", ".join(map(quoted, new))
            database.execute(f"DELETE FROM {target}")
            database.execute(f"INSERT INTO {target} ({names}) SELECT * FROM {STAGING}")
        elif not old or old.keys() == new.keys() or old.keys() >= LIST_COLUMNS:
            database.execute(f"DROP TABLE IF EXISTS {target}")
            database.execute(f"CREATE TABLE {target} AS SELECT * FROM {STAGING}")
        else:
            raise InputError(
                f"Cannot write {url}: it holds something else, in the columns "
                f"{', '.join(map(repr, old))}. Name another table, or drop that one first."
            )
        database.commit()
    if old and old != new:
        warn(f"The columns changed, so {url} was made anew, without its indexes and grants.")


@contextmanager
def _connected(url: Url, writing: bool) -> Iterator[Connection]:
    """Closing rolls back whatever was not committed."""
    kind = CONNECTIONS[url.kind]
    errors = kind.errors()
    try:
        with closing(kind(url.address, writing)) as database:
            yield database
    except errors as error:
        verb = "write" if writing else "read"
        raise InputError(f"Cannot {verb} {url}: {kind.cause(error).rstrip('. ')}.") from None


def _storable(batch: pl.DataFrame) -> pl.DataFrame:
    """In types that every database has."""

    def stored(column: pl.Series) -> pl.Series:
        if column.dtype.is_unsigned_integer() or column.dtype == pl.Int8:
            return column.cast(pl.Int64)
        is_text = column.dtype in (pl.Categorical, pl.Enum, pl.Null)
        return column.cast(pl.String) if is_text else column

    return pl.DataFrame([*map(stored, batch)])
