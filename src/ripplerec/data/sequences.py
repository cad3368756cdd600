"""Each user's likes as a sequence of steps. Events of one time are one step, such as a basket."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import Histories, net_events
from ripplerec.data.steps import steps_from_end
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.kernels.histories import group_by_owner


class Steps(NamedTuple):
    """One entry for each step, sorted by user and then by time."""

    items: CSRPattern  # steps × items
    users: Array
    times: Array
    before: Array  # how many steps of the same user come earlier
    after: Array  # and how many later

    @staticmethod
    def of(events: Events, n_users: int) -> "Steps":
        """Guests, and events without a time, are in no sequence."""
        times = events.column("time")
        is_like = net_events(events, n_users).liked
        order = np.flatnonzero(is_like & (events.user != GUEST) & ~np.isnan(times))
        order = order[np.argsort(times[order], kind="stable")]
        order = order[group_by_owner(events.user[order], n_users)[1]]
        users, times = events.user[order], times[order]
        starts = _changes(users) | _changes(times)
        items = CSRPattern.of(np.cumsum(starts) - 1, events.item[order], int(starts.sum()))
        users = users[starts]
        indptr, places = offsets(np.bincount(users, minlength=n_users)), np.arange(len(users))
        before, after = places - indptr[users], indptr[users + 1] - places - 1
        return Steps(items, users, times[starts], before.astype(np.int32), after.astype(np.int32))

    @property
    def mean_size(self) -> float:
        """Items in a step: 1 for clicks, and more for baskets."""
        return max(len(self.items.indices), 1) / max(len(self.users), 1)


def steps_back(histories: Histories) -> tuple[Array, Array]:
    """For each like, how many steps of its history follow its last event, and its first.

    A history keeps only each item's first and last time, so a step with neither is not counted.
    """
    likes, lasts, firsts = histories.likes.rows, histories.last_times, histories.first_times
    n_likes = len(likes.indices)
    if lasts is None or firsts is None:
        return np.zeros(n_likes, np.int64), np.zeros(n_likes, np.int64)
    again, owners = np.flatnonzero(firsts < lasts), likes.owners
    times, owners = np.concatenate([lasts, firsts[again]]), np.concatenate([owners, owners[again]])
    back = steps_from_end(owners, times)
    of_firsts = back[:n_likes].copy()
    of_firsts[again] = back[n_likes:]
    return back[:n_likes], of_firsts


def _changes(values: Array) -> Array:
    """Where each run of equal values starts."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes
