"""Which events to hold out, as masks over a log.

Test splits, validation and a model's own training examples are all cut with these.
"""

from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.steps import latest, steps_from_end
from ripplerec.kernels.csr import Array


class Cut(NamedTuple):
    """An event may be on neither side, but never on both."""

    known: Array
    hidden: Array


def pair_draws(data: Dataset, rng: np.random.Generator) -> Array:
    """A uniform draw in [0, 1) for each event, the same for all the events of a (user, item) pair.

    The low bits of a product of two random keys need no sort. A sum would give users with close
    keys the same draws, a pattern that models learn.
    """
    of_user, of_item = 1 + rng.random(data.n_users + 1), 1 + rng.random(data.n_items)
    return of_user[data.events.user] * of_item[data.events.item] * 2**24 % 1


def by_pairs(events: Events, draws: Array, start: float, stop: float) -> Cut:
    """Hide the pairs whose `pair_draws` lie in a range, so that no repeat gives one away."""
    hidden = (draws >= start) & (draws < stop) & (events.user != GUEST)
    return Cut(~hidden, hidden)


def by_period(events: Events, start: float, stop: float = np.inf) -> Cut:
    """Hide a period, and know what came before it. An event without a time is on neither side."""
    times = events.column("time")
    return Cut(times < start, (times >= start) & (times < stop))


def by_last_steps(users: Array, times: Array, liked: Array, steps: int = 1) -> Cut:
    """Hide all from each user's last few steps on. A step counts if it holds a like.

    A user who would be left with no like keeps everything. Of the others, an event without a time
    is on neither side.
    """
    counted = liked & (users != GUEST) & ~np.isnan(times)
    owners, moments = users[counted], times[counted]
    back, n_rows = steps_from_end(owners, moments), users.max(initial=0) + 2  # One is the guests'.
    starts = latest(owners[back == steps - 1], moments[back == steps - 1], n_rows)
    is_cut = np.bincount(owners[back == steps], minlength=n_rows)[users] > 0
    return Cut(~is_cut | (times < starts[users]), is_cut & (times >= starts[users]))
