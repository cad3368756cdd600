"""Sessions, which stand in for users who have not signed in."""

import polars as pl

from ripplerec.data.anonymous import PREFIX

_USER, _SESSION = pl.col("user"), pl.col("session")


def find_sign_ins(*tables: pl.DataFrame) -> pl.DataFrame:
    """The `session` and `user`, as text, of each row at which a session gets a new user."""
    is_new = _USER.ne_missing(_USER.shift()) | _SESSION.ne_missing(_SESSION.shift())
    pairs = (table.select(_SESSION, _USER).drop_nulls().filter(is_new) for table in tables)
    rows = pl.concat([table.cast(pl.String) for table in pairs])
    return rows.sort("session", maintain_order=True).filter(is_new)


def users_of_sessions(rows: pl.DataFrame, sign_ins: pl.DataFrame) -> tuple[pl.Series, str | None]:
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
    if sessions.filter(joined.is_null()).count():  # The sign-in may be a row with no item.
        sessions, firsts = sessions.cast(pl.String), sign_ins.unique("session", keep="first")
        found = sessions.to_frame().join(firsts, "session", "left", maintain_order="left")
        joined = joined.cast(pl.String).fill_null(found["user"])
    strangers = sessions.filter(joined.is_null()).drop_nulls()
    note = (
        f"Sessions with no user count as anonymous users: {strangers.n_unique():,}. "
        f"Rows that joined the user of their session: {joined.count() - users.count():,}."
    )
    return joined.fill_null(PREFIX + sessions) if len(strangers) else joined, note
