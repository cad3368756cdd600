"""Splits that ask what comes next: the last item, the next click of a session, the next basket."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.steps import ending_at, latest, steps_from_end
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern, locate
from ripplerec.kernels.histories import group_by_owner
from ripplerec.splitting.masks import by_last_steps, by_period
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import TEST_SHARE, checked_share, fold_starts

MOST_CASES = 50  # from one session, its latest, so that a crawler cannot outweigh the people


def last_split(data: Dataset) -> Split:
    """Test on each user's last step, and list from all before it.

    The step before the last is for validation. As in the next-item papers, no model trains on it.
    """
    events, times = data.events, _times(data)
    earlier, held = by_last_steps(events.user, times, events.liked, 2)
    last = by_last_steps(events.user, times, events.liked).hidden & held
    about = "at each user's last item, with the one before it for validation"
    train, context = data.with_events(events.take(earlier)), events.take(held & ~last)
    return Split.of(train, events.take(last), "last", about, context)


def basket_split(data: Dataset) -> Split:
    """Test on each user's last basket. What they already have may come again."""
    events, times = data.events, _times(data)
    if events.basket is not None:  # The lines of one order may be stamped seconds apart.
        orders = CSRPattern.of(events.user + 1, events.basket + 1, data.n_users + 1)
        order = orders.find(events.user + 1, events.basket + 1)
        times = np.where(events.basket < 0, times, latest(order, times, len(order))[order])
    earlier, last = by_last_steps(events.user, times, events.liked)
    train = data.with_events(events.take(earlier))
    return Split.of(train, events.take(last), "basket", "at each user's last basket").with_repeats()


def session_split(
    data: Dataset, share: float = TEST_SHARE, at: datetime | str | None = None, seed: int = 0
) -> Split:
    """Test on the latest sessions: each step but the first, from the steps before it.

    Step numbers do not tell which sessions are the latest, so then a random share is tested.
    """
    events, times = data.events, _times(data)
    sessions, ids = _sessions(data)
    if data.options.has_steps and at is None:
        is_tested = np.random.default_rng(seed).permutation(len(ids)) < checked_share(share) * len(
            ids
        )
        hidden = is_tested[sessions] & (sessions != GUEST)
        known, about = ~hidden, f"by session, a random {share:.0%} for the test"
    else:
        known, hidden = by_period(events, fold_starts(data, 1, share, at)[0])
        hidden &= (sessions != GUEST) & ~np.isin(sessions, sessions[known])
        about = "by session, the latest for the test"
    test = replace(events, user=sessions).take(hidden & ~np.isnan(times))
    return _with_cases(data.with_events(events.take(known)), test, ids, MOST_CASES, about)


def given_sessions(train: Dataset, test: Dataset) -> Split:
    """Each session of `test` is one case: its last step, from the steps before it."""
    _times(train), _times(test)
    sessions, ids = _sessions(replace(test, options=train.options))
    items = train.items.extended(test.items.ids)
    events = replace(test.events, user=sessions, item=items.index(test.items.ids)[test.events.item])
    cases = _with_cases(train, events.take(sessions != GUEST), ids, 1, "", items)
    return replace(cases, about="as given, at the last item of each test session")


def _with_cases(
    train: Dataset,
    sessions: Events,
    ids: pl.Series,
    most: int,
    about: str,
    items: Vocabulary | None = None,
) -> Split:
    """Each case is a stranger, named after its session and the number of steps that it shows."""
    sessions = replace(sessions.take(sessions.liked), basket=None)
    back = steps_from_end(sessions.user, sessions.column("time"))
    n_steps = np.nan_to_num(latest(sessions.user, back + 1.0, len(ids))).astype(np.int64)
    n_cases = (n_steps - 1).clip(0, most)
    session = np.repeat(np.arange(len(ids)), n_cases)
    target = np.arange(len(session)) - (np.cumsum(n_cases) - n_cases)[session]  # from the end

    indptr, order = group_by_owner(sessions.user, len(ids))
    starts, places = locate(indptr, session)
    case, rows = np.repeat(np.arange(len(session)), np.diff(starts)), order[places]
    copies = replace(sessions.take(rows), user=(train.n_users + case).astype(np.int32))
    prefixes, test = copies.take(back[rows] > target[case]), copies.take(back[rows] == target[case])
    # Each list is asked for right after its prefix, as in a live shop.
    keep_gaps = not train.options.has_steps
    times = ending_at(train.now or 0, prefixes.user, prefixes.column("time"), keep_gaps)

    shown = pl.Series(n_steps[session] - 1 - target).cast(pl.String)
    names = ids.gather(session).cast(pl.String) + "#" + shown
    train = replace(train, users=Vocabulary(pl.concat([train.users.ids.cast(pl.String), names])))
    train = train if items is None else replace(train, items=items)
    return Split.of(train, test, "session", about, replace(prefixes, time=times)).with_repeats()


def _sessions(data: Dataset) -> tuple[Array, pl.Series]:
    """Each event's session, and the sessions' ids. Where a log keeps none, each user is one."""
    if data.baskets and data.options.sessions_are_baskets:
        return data.events.column("basket"), data.baskets.ids
    return data.events.user, data.users.ids


def _times(data: Dataset) -> Array:
    if data.now is None:
        raise InputError(
            "These events have no order, so nothing comes last. Name a column of times with "
            "--time-col, or of steps or basket numbers with --sequence-col."
        )
    return data.events.column("time")
