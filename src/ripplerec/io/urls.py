"""Where a table lives when it is not a local file: in a database, or in object storage."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode

from ripplerec.errors import InputError

OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "azure", "adl", "abfs", "abfss")
# Without these, a server that has gone silent holds a nightly job for hours.
POSTGRESQL_DEFAULTS = {"connect_timeout": "15", "keepalives_idle": "30"}

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_SQLITE_FILE = re.compile(r".*\.(db|sqlite3?)(\?\w+=.*)?", re.IGNORECASE | re.DOTALL)
_HOST = r"(\[[\w:.%]+\]|[\w.%-]*)(:\d+)?"
_HOSTS_AND_DATABASE = re.compile(rf"{_HOST}(,{_HOST})*(/[^/]*)?")
_MALFORMED = (
    "The database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, "
    "with %3F for a ? and %26 for an & inside a part."
)


@dataclass(frozen=True)
class Url:
    """Only `address` may hold a password, and it is for the driver alone."""

    kind: str  # postgresql, sqlite or objects
    name: str  # for messages
    address: str = field(repr=False)
    table: str | None = None
    query: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.name if self.table is None else f"the table {self.table!r} of {self.name}"

    def __fspath__(self) -> str:
        """Being path-like lets a URL stand wherever a file may, where text would be an id."""
        return self.name


def as_url(source: Any) -> Url | None:
    """The URL that a source or a target is. None for a local file, or a table in memory."""
    if isinstance(source, Url):
        return source
    if not isinstance(source, str | os.PathLike):
        return None
    text = os.fspath(source)
    if not (match := _URL.fullmatch(text)):
        return _sqlite(text) if _SQLITE_FILE.fullmatch(text) and not Path(text).is_dir() else None
    scheme, rest = match[1].lower(), match[2]
    if scheme in ("postgresql", "postgres"):
        return _postgresql(rest)
    if scheme == "sqlite":
        return _sqlite(rest.removeprefix("/"))
    if scheme not in OBJECT_STORES:
        raise InputError(
            f"{scheme}:// is not supported. Use postgresql://, sqlite://, s3://, gs:// or az://, "
            "or load the table in Python and pass that."
        )
    if ":" in rest.partition("/")[0]:
        raise InputError(
            f"{scheme}:// takes its keys and endpoint from the environment, not the URL."
        )
    return Url("objects", f"{scheme}://{rest}", f"{scheme}://{rest}")


def located(text: str | None) -> Url | Path | None:
    """A command line's FILE. `Path` alone would turn a URL's two slashes into one."""
    return None if text is None else as_url(text) or Path(text)


def with_queries(
    events: Any,
    items: Any,
    users: Any,
    query: str | None,
    items_query: str | None,
    users_query: str | None,
) -> tuple[Any, Any, Any]:
    """The three sources, each bound to its SQL. A side table's database defaults to the events'."""
    return (
        _with_query(events, query, "--query"),
        _with_query(items, items_query, "--items-query", events),
        _with_query(users, users_query, "--users-query", events),
    )


def _with_query(source: Any, query: str | None, flag: str, default: Any = None) -> Any:
    if query is None:
        return source
    url = as_url(default if source is None else source)
    if url is None or url.kind == "objects":
        raise InputError(f"{flag} needs a database: postgresql://... or sqlite:///FILE.")
    if source is not None and url.table is not None:
        raise InputError(f"Give {flag} or ?table=, not both.")
    return replace(url, table=None, query=query)


def postgresql_parts(rest: str) -> tuple[str, dict[str, str]]:
    """HOST:PORT/DATABASE, and the parameters with the login, from what follows the scheme."""
    place, parameters = _split_parameters(rest)
    login, _, server = place.rpartition("@")
    if not _HOSTS_AND_DATABASE.fullmatch(server):
        raise InputError(_MALFORMED)
    user, _, password = map(unquote, login.partition(":"))
    given = {"user": user, "password": password}
    return server, {name: value for name, value in given.items() if value} | parameters


def postgresql_address(server: str, parameters: dict[str, str]) -> str:
    """libpq quotes the pieces of a URL that it misreads, so it gets only a well-formed one."""
    return f"postgresql://{server}?{urlencode(parameters, quote_via=quote)}"


def _postgresql(rest: str) -> Url:
    server, parameters = postgresql_parts(rest)
    user, table = parameters.get("user", ""), parameters.pop("table", None)
    address = postgresql_address(server, POSTGRESQL_DEFAULTS | parameters)
    return Url("postgresql", f"postgresql://{user and f'{user}@'}{server}", address, table)


def _sqlite(rest: str) -> Url:
    path, parameters = _split_parameters(rest)
    table = parameters.pop("table", None)
    if parameters or not path:
        raise InputError("An SQLite URL is sqlite:///FILE, or sqlite:///FILE?table=NAME.")
    return Url("sqlite", path, str(Path(path).expanduser().absolute()), table)


def _split_parameters(rest: str) -> tuple[str, dict[str, str]]:
    place, *tail = re.split(r"\?(?=\w+=)", rest, maxsplit=1)
    pairs = [pair.partition("=") for text in tail for pair in text.split("&") if pair]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(_MALFORMED)
    return place, {name: unquote(value) for name, _, value in pairs}
