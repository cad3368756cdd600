"""Sessions that count as users. They teach a model, but nobody can be reached through them."""

import numpy as np
import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.kernels.csr import Array

# Goes before a session's id in a log that has users too, as both are often numbered from 1.
SESSION_PREFIX = "session:"


def has_only_sessions(options: ReadOptions) -> bool:
    """Whether the first log had no user column, so that all its users are anonymous."""
    return options.has_column("session") and not options.has_column("user")


def has_bare_sessions(options: ReadOptions) -> bool:
    """Whether sessions go lack the prefix: the log has nothing else, or names them as its users."""
    if options.has_column("session"):
        return has_only_sessions(options)
    return "session" in (options.user_col or "").lower()


def are_anonymous(users: pl.Series) -> Array:
    """For each user id of a log that has users, whether it stands for a session."""
    if users.dtype != pl.String:
        return np.zeros(len(users), bool)
    return users.str.starts_with(SESSION_PREFIX).fill_null(False).to_numpy()
