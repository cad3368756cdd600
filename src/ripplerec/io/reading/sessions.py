"""Sessions, which stand in for users who have not signed in."""

import polars as pl

from ripplerec.data.anonymous import PREFIX


def users_of_sessions(users: pl.Series, sessions: pl.Series) -> tuple[pl.Series, str | None]:
    """Each row's user, and a line for the summary.

    A row with none belongs to the next user who signs in during its session, or else to the last
    one. A session in which nobody does is an anonymous user.
    """
    if not users.has_nulls():
        return users, None
    user, session = pl.col("user"), pl.col("session")
    signed_in = pl.when(session.is_not_null()).then(
        user.backward_fill().forward_fill().over(session)
    )
    frame = pl.DataFrame({"user": users, "session": sessions})
    joined = frame.select(user.fill_null(signed_in)).to_series()
    strangers = sessions.filter(joined.is_null()).drop_nulls()
    note = (
        f"Sessions with no user count as anonymous users: {strangers.n_unique():,}. "
        f"Rows that joined the user of their session: {joined.count() - users.count():,}."
    )
    if len(strangers):
        joined = joined.cast(pl.String).fill_null(PREFIX + sessions.cast(pl.String))
    return joined, note
