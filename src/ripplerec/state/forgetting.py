"""Erasing users. Only digests of their ids stay, so that no later export can bring them back."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from hashlib import sha256

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, has_bare_sessions
from ripplerec.data.dataset import Dataset
from ripplerec.data.sign_ins import SignIns
from ripplerec.data.vocabulary import UNKNOWN, blanked
from ripplerec.errors import warn
from ripplerec.store.changes import Change

OF_A_SESSION = "+"  # marks the digest of a session that was forgotten along with its user


def digest(key: str) -> str:
    return sha256(f"ripplerec user {key}".encode()).hexdigest()


def are_forgotten(keys: Iterable[str | None], digests: Collection[str]) -> list[bool]:
    found = (key and digest(key) for key in keys)
    return [bool(own and (own in digests or OF_A_SESSION + own in digests)) for own in found]


def count_users(digests: Iterable[str]) -> int:
    return sum(not text.startswith(OF_A_SESSION) for text in digests)


def without_users(change: Change, digests: Collection[str]) -> Change:
    if not digests or not (column := change.user_column):
        return change
    return change.keep([not gone for gone in are_forgotten(change.table[column], digests)])


def erasure(data: Dataset, users: list[str]) -> Change:
    """The change that forgets these users, and the sessions in which they signed in."""
    _warn_of_sessions(data, users)
    digests = {*map(digest, users)}
    own = users if has_bare_sessions(data.options) else []
    return Change.of_ids("forget", sorted(with_sessions(data, digests) | _of_sessions(own)))


def with_sessions(data: Dataset, digests: set[str]) -> set[str]:
    """These digests, and those of the sessions in which their users signed in."""
    if data.sign_ins is None or not digests:
        return digests
    return digests | sessions_of(data.sign_ins.table, digests)


def sessions_of(sign_ins: pl.DataFrame, digests: Collection[str]) -> set[str]:
    """The digests of the sessions in which these users sign in."""
    return _of_sessions(sign_ins.filter(_is_gone(sign_ins["user"], digests))["session"])


def erased(data: Dataset, digests: set[str]) -> Dataset:
    """Without these users' ids, events, baskets, sessions and attributes. No index shifts."""
    ids = data.users.ids.cast(pl.String)
    gone = np.array([*are_forgotten(ids, digests), False])  # The last place is the guests' -1.
    if has_bare_sessions(data.options):
        gone[:-1] |= are_forgotten(SESSION_PREFIX + ids, digests)
    if data.sign_ins is not None:
        table = data.sign_ins.table
        data = replace(data, sign_ins=SignIns(table.filter(~_is_gone(table["user"], digests))))
    if not gone.any():
        return data
    events = data.events.take(~gone[data.events.user])
    attributes, baskets = data.user_attributes, data.baskets
    if attributes is not None:
        attributes = pl.DataFrame([blanked(column, gone[:-1]) for column in attributes])
    if baskets is not None:
        baskets = baskets.blanked(~np.isin(np.arange(len(baskets)), events.column("basket")))
    return replace(
        data,
        users=data.users.blanked(gone[:-1]),
        events=events,
        baskets=baskets,
        valid=None if data.valid is None else data.valid.take(~gone[data.valid.user]),
        user_attributes=attributes,
        summary=(),  # It may quote an id.
    )


def _warn_of_sessions(data: Dataset, users: list[str]) -> None:
    """A session's id, given as a user's, erases nothing."""
    for key in (key for key in users if data.users.find(key) == UNKNOWN):
        if data.sign_ins and data.sign_ins.owners(key.removeprefix(SESSION_PREFIX)):
            warn(f"{key!r} is a session that signed in. To erase its events, forget its user.")
        elif data.users.find(SESSION_PREFIX + key) != UNKNOWN:
            warn(f"{key!r} is a session, not a user. To erase it, forget {SESSION_PREFIX + key!r}.")


def _of_sessions(sessions: Iterable[str]) -> set[str]:
    return {OF_A_SESSION + digest(SESSION_PREFIX + session) for session in sessions}


def _is_gone(users: pl.Series, digests: Collection[str]) -> pl.Series:
    distinct = users.unique()
    gone = distinct.filter(pl.Series(are_forgotten(distinct, digests), dtype=pl.Boolean))
    return users.is_in(gone.implode())
