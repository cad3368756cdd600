"""The ways to split a log. Nothing of a test row stays on the training side."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import net_events
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.histories import RETURNED
from ripplerec.splitting.masks import by_period
from ripplerec.splitting.split import Split

TEST_SHARE = 0.2
MAX_FOLDS = 100


def random_split(data: Dataset, share: float = TEST_SHARE, seed: int = 0) -> Split:
    """Test on a random share of the (user, item) pairs. A pair's repeats go with it."""
    pairs = _pairs(data.events, data.n_users)
    chosen = np.random.default_rng(seed).permutation(len(pairs.indices))
    hidden = chosen < round(checked_share(share) * len(chosen))
    return _hiding(data, pairs.keep(hidden), "random", f"at random, {share:.0%} for the test")


def user_split(data: Dataset, share: float = TEST_SHARE, seed: int = 0) -> Split:
    """Test on a random share of each user's items: at least one, and never the only one."""
    pairs = _pairs(data.events, data.n_users)
    owners, lengths = pairs.owners, pairs.lengths
    quota = np.minimum(np.maximum(np.round(checked_share(share) * lengths), 1), lengths - 1)
    shuffled = np.argsort(owners + np.random.default_rng(seed).random(len(owners)))
    hidden = (shuffled - pairs.indptr[owners]) < quota[owners]
    about = f"at random, {share:.0%} of each user's items for the test"
    return _hiding(data, pairs.keep(hidden), "user", about)


def time_split(data: Dataset, share: float = TEST_SHARE, at: datetime | str | None = None) -> Split:
    """Test on the latest share of the events, or on those from `at` on (UTC if it is naive)."""
    return time_folds(data, 1, share, at)[0]


def time_folds(
    data: Dataset, folds: int, share: float = TEST_SHARE, at: datetime | str | None = None
) -> list[Split]:
    """Cut the test of a split by time into successive windows.

    Each fold trains on all that came before its window. An event without a time is on neither side.

    Parameters
    ----------
    data
        The whole log, with times.
    folds
        The number of windows.
    share
        The part of the events that all windows hold together.
    at
        When the first window starts, in place of a share.

    Returns
    -------
    list of Split
        The folds in order, which `evaluate` takes together.

    Examples
    --------
    >>> folds = rr.time_folds(rr.read("sales.csv"), 3)
    >>> len(folds[0].train.events) < len(folds[2].train.events)
    True
    """
    starts = fold_starts(data, folds, share, at)
    return [_window(data, *bounds) for bounds in pairwise([*starts, np.inf])]


def fold_starts(data: Dataset, folds: int, share: float, at: datetime | str | None) -> Array:
    """When each of some successive test periods starts. They hold about equally many events."""
    if not 1 <= folds <= MAX_FOLDS:
        raise InputError(f"folds must be between 1 and {MAX_FOLDS}, not {folds}.")
    if data.now is None or data.options.has_steps:
        raise InputError("These events have no times, so they cannot be split by time.")
    times = data.events.column("time")
    times = np.sort(times[~np.isnan(times) & (data.events.feedback != RETURNED)])
    if at is None:
        start = times[min(int(len(times) * (1 - checked_share(share))), len(times) - 1)]
        start = max(start, times[times > times[0]].min(initial=times[-1]))
    else:
        start = _seconds(at)
    if not times[0] < start <= times[-1]:
        raise InputError(
            f"A split at {_when(start)} leaves one side empty: the events run from "
            f"{_when(times[0])} to {_when(times[-1])}."
        )
    later = times[times >= start]
    starts = np.unique([start, *later[len(later) * np.arange(1, folds) // folds]])
    if len(starts) < folds:
        raise InputError(f"The test period has too few distinct times for {folds} folds.")
    return starts


def given_split(train: Dataset, test: Dataset) -> Split:
    """Two logs that were read apart. Only the events of `test` are used."""
    users, items = train.users.extended(test.users.ids), train.items.extended(test.items.ids)
    events = test.events.take(test.events.user != GUEST)
    events = replace(
        events,
        user=users.index(test.users.ids)[events.user],
        item=items.index(test.items.ids)[events.item],
        basket=None,
    )
    if (valid := train.valid) is not None:
        # A validation row that precedes the whole test is another event, even for a tested pair.
        earlier = valid.column("time") < events.column("time").min(initial=np.inf)
        valid = valid.take(earlier | ~_among(valid, _pairs(events, len(users))))
    return Split(train.with_events(train.events, valid), events, users, items)


def lgcnhs_split(data: Dataset, seed: int = 42) -> Split:
    """The LGCNHS paper's 8:1:1 split of the rows, in the file's order.

    As in the paper's tables, the validation rows rejoin the training side.
    """
    n = len(data.events)
    rows = np.random.RandomState(seed).permutation(n)
    held, train = np.split(rows, [-(-n // 5)])
    test, valid = np.array_split(held[np.random.RandomState(seed).permutation(len(held))], 2)
    test_events = data.events.take(np.sort(test))
    tested = _among(data.events, _pairs(test_events, data.n_users))
    train, valid = (np.sort(part[~tested[part]]) for part in (train, valid))
    joined = data.with_events(data.events.take(np.concatenate([train, valid])))
    split = Split.of(joined, test_events, "lgcnhs", "8:1:1 at random, as in the LGCNHS paper")
    return replace(split, rejoined=len(valid))


def _hiding(data: Dataset, pairs: CSRPattern, method: str, about: str) -> Split:
    tested = _among(data.events, pairs)
    valid = None if data.valid is None else data.valid.take(~_among(data.valid, pairs))
    train = data.with_events(data.events.take(~tested), valid)
    return Split.of(train, data.events.take(tested), method, about)


def _window(data: Dataset, start: float, stop: float) -> Split:
    def before(events: Events) -> Events:
        return events.take(by_period(events, start).known)

    valid = None if data.valid is None else before(data.valid)
    train = data.with_events(before(data.events), valid or None)
    # A purchase is no like in its window if it was sent back after that.
    events = data.events if stop == np.inf else net_events(data.events, data.n_users)
    test = events.take(by_period(events, start, stop).hidden)
    return Split.of(train, test, "time", f"by time, with the test from {_when(start)} on")


def _pairs(events: Events, n_users: int) -> CSRPattern:
    named = events.user != GUEST
    return CSRPattern.of(events.user[named], events.item[named], n_users)


def _among(events: Events, pairs: CSRPattern) -> Array:
    return pairs.find(events.user, events.item) >= 0


def checked_share(share: float) -> float:
    if not 0 < share < 1:
        raise InputError(f"The test share must lie between 0 and 1, not {share}.")
    return share


def _seconds(at: datetime | str) -> float:
    try:
        moment = datetime.fromisoformat(str(at))
    except ValueError:
        raise InputError(f"{at!r} is not a time. Write it like 2025-11-30.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _when(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")
