"""Lists of ids and of (user, item) pairs, such as those to score."""

from dataclasses import replace

import polars as pl

from ripplerec.data.anonymous import has_only_sessions
from ripplerec.data.cells import role_ids
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import EVENT_ROLES, find_column, plain_name, spellings
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.roles import find_roles, require_roles
from ripplerec.io.reading.sources import Source, open_table

PAIR = ("user", "item")


def read_pairs(source: Source, options: ReadOptions) -> pl.DataFrame:
    """`user` and `item` in input order. A row that lacks one of them stays, with a gap."""
    table = open_table(
        source, TableSpec("the pairs table", spellings(EVENT_ROLES, options), "data"), options
    )
    columns = table.frame.columns
    if not columns:
        return pl.DataFrame(schema=dict.fromkeys(PAIR, pl.String))
    if table.header is None:
        # A file as wide as the model's headerless log is laid out like it.
        alike = len(options.columns) == len(columns) > len(PAIR)
        names = [*options.columns] if alike else [*PAIR, *columns[2:]][: len(columns)]
        table.frame.columns = columns = names
    roles = find_roles(
        columns, PAIR, _sessions_as_users(options, columns), table.name, strict=False
    )
    require_roles(roles, PAIR, columns, table.name)
    with table.locating_errors():
        return pl.DataFrame(
            {
                role: role_ids(table.frame[column], role, options).values
                for role, column in roles.items()
            }
        )


def _sessions_as_users(options: ReadOptions, columns: list[str]) -> ReadOptions:
    is_named = has_only_sessions(options) and find_column(options.session_col or "", columns)
    return replace(options, user_col=options.session_col) if is_named else options


def read_ids(source: Source, role: str) -> pl.Series:
    """The ids in a file or table of users or items, in order."""
    options = ReadOptions()
    spec = TableSpec(
        f"the list of {role}s", spellings([role], options) | {"id"}, "data", single=True
    )
    table = open_table(source, spec, options)
    columns = table.frame.columns
    found = find_roles(columns, [role], options, table.name, strict=False).get(role)
    found = found or next((c for c in columns if plain_name(c) == "id" or len(columns) == 1), None)
    if found is None:
        raise InputError(f"{table.name} must have one {role} on each line, or a column {role!r}.")
    with table.locating_errors():
        ids = role_ids(table.frame[found], role, options).values
    return ids.drop_nulls().alias(role)
