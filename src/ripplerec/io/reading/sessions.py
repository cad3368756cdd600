"""Sessions, which stand in for users who have not signed in."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.cells import shown
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import EVENT_ROLES

_USER, _SESSION = pl.col("user"), pl.col("session")


def among_events(logins: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The rows that only sign in, back in their `place`. `is_event` marks the others."""
    parts = logins.with_columns(is_event=False), events.with_columns(is_event=True)
    return pl.concat(parts, how="vertical_relaxed").sort("place", maintain_order=True)


def require_known_fields(record: Any, roles: Mapping[str, str], options: ReadOptions) -> None:
    """An event whose item is misspelt must not pass for a sign-in."""
    columns = [*EVENT_ROLES, *roles.values(), *options.unused_columns]
    known = {*columns, *(column.partition(".")[0] for column in columns)}
    for name, value in record.items() if isinstance(record, Mapping) else ():
        if value is not None and name not in known:
            raise InputError(
                f"A row has no item, and has the unknown field {shown(name)}. If that is the "
                "item, call it 'item'. A sign-in needs only a user and a session."
            )


def find_sign_ins(rows: pl.DataFrame) -> pl.DataFrame:
    """The `session` and `user`, as text, of each row at which a session gets a new user."""
    is_new = _USER.ne_missing(_USER.shift()) | _SESSION.ne_missing(_SESSION.shift())
    rows = rows.select(_SESSION, _USER).drop_nulls().filter(is_new).cast(pl.String)
    return rows.sort("session", maintain_order=True).filter(is_new)


def users_of_sessions(rows: pl.DataFrame) -> tuple[pl.Series, str | None]:
    """The user of each row of `user` and `session`, and a line for the summary.

    A row with none belongs to the last user who signed in during its session, or else to the next
    one, as a posted event would. A session in which nobody does is an anonymous user.
    """
    users, sessions = rows["user"], rows["session"]
    if not users.has_nulls():
        return users, None
    nearest = pl.when(_SESSION.is_not_null()).then(
        _USER.forward_fill().backward_fill().over(_SESSION)
    )
    joined = rows.select(_USER.fill_null(nearest)).to_series()
    if sessions.filter(joined.is_null()).count():
        sessions, joined = sessions.cast(pl.String), joined.cast(pl.String)
    strangers = sessions.filter(joined.is_null()).drop_nulls()
    note = (
        f"Sessions with no user count as anonymous users: {strangers.n_unique():,}. "
        f"Rows that joined the user of their session: {joined.count() - users.count():,}."
    )
    return joined.fill_null(SESSION_PREFIX + sessions) if len(strangers) else joined, note
