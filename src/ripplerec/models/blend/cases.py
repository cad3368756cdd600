"""What one holdout can ask the ranker: histories, each with the hidden likes to find."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.splitting.holdouts import Task, histories_before

SHORT = 6  # items in a shortened history, at most
# Extra lists, per list of an active user: of users who took nothing, and of shortened histories.
IDLE_SHARE, SHORT_SHARE = 0.12, 0.1
NEWCOMER_SHARE = 0.04  # of the lists, at most
VALIDATION_SHARE = 0.08  # of the users
MOST_VALIDATED = 1000  # lists


class Cases(NamedTuple):
    """Users or steps, in a random order. Their histories are built a block at a time."""

    ids: Array
    ask: Callable[[Array], tuple[Query, CSRPattern]]  # from some ids to their query and its truth
    crowd: float = 1  # how many users each one stands for, when scores are calibrated

    def take(self, rows: slice) -> "Cases":
        return self._replace(ids=self.ids[rows])


class TaskCases(NamedTuple):
    """The cases of one task, with or without repeats. No validation user is trained on."""

    task: Task
    repeats: bool
    training: Cases
    extras: list[Cases]  # also to train on, though they are not typical of the task
    validation: Cases


def list_cases(
    known: Dataset,
    hidden: Events,
    task: Task,
    repeats: bool,
    n_lists: int,
    validation_users: Array,
    rng: np.random.Generator,
) -> TaskCases:
    """About `n_lists` users, each to be shown all their hidden likes."""
    likes = Histories.of(hidden, known.n_users).likes.rows
    truth = _findable(likes, known.query(repeats=repeats))
    is_known = known.histories.likes.rows.lengths > 0
    users = rng.permutation(np.flatnonzero(is_known))
    is_active, is_validation = truth.lengths[users] > 0, validation_users[users]
    seed = int(rng.integers(2**32))

    def ask(some: Array) -> tuple[Query, CSRPattern]:
        return known.query(some, repeats), truth.take(some)

    def ask_shortened(some: Array) -> tuple[Query, CSRPattern]:
        query, wanted = ask(some)
        return _shortened(query, np.random.default_rng([seed, *some[:1]])), wanted

    active, idle = users[is_active & ~is_validation], users[~is_active & ~is_validation]
    taken = min(n_lists / max(len(active), 1), 1)
    active, n_idle = active[:n_lists], round(taken * len(idle))
    # Idle users only calibrate the scores, so a small weighted sample of them will do.
    idle = idle[: min(n_idle, int(IDLE_SHARE * len(active)) + 1)]
    extras = [Cases(idle, ask, crowd=n_idle / max(len(idle), 1))]
    if not repeats:
        # Newcomers choose unlike regulars, and only they can teach the list for an empty history.
        newcomers = rng.permutation(np.flatnonzero(~is_known & (truth.lengths > 0)))
        extras.append(Cases(newcomers[: int(NEWCOMER_SHARE * n_lists)], ask, crowd=0))
        extras.append(Cases(active[: int(SHORT_SHARE * len(active))], ask_shortened, crowd=0))
    validation = users[is_active & is_validation][: _n_validated(n_lists)]
    return TaskCases(task, repeats, Cases(active, ask), extras, Cases(validation, ask))


def prefix_cases(
    whole: Dataset,
    steps: Steps,
    hidden: Array,
    now: float | None,
    repeats: bool,
    n_lists: int,
    validation_users: Array,
    rng: np.random.Generator,
) -> TaskCases:
    """About `n_lists` of the hidden steps, each to be predicted from all that preceded it.

    A prefix may hold hidden events, as a live history holds events that came after the fit.
    """

    def ask(targets: Array) -> tuple[Query, CSRPattern]:
        users = steps.users[targets]
        query = Query(
            histories_before(whole, users, steps.times[targets], now), users, now, repeats
        )
        truth = _findable(steps.items.take(targets), query)
        rows = np.flatnonzero(truth.lengths)
        return query.take(rows), truth.take(rows)

    hidden = rng.permutation(hidden)
    is_validation = validation_users[steps.users[hidden]]
    training, validation = hidden[~is_validation], hidden[is_validation][: _n_validated(n_lists)]
    return TaskCases("next", repeats, Cases(training[:n_lists], ask), [], Cases(validation, ask))


def _n_validated(n_lists: int) -> int:
    return min(int(VALIDATION_SHARE * n_lists), MOST_VALIDATED)


def _findable(likes: CSRPattern, query: Query) -> CSRPattern:
    return likes.keep(query.excluded.find(likes.owners, likes.indices) < 0)


def _shortened(query: Query, rng: np.random.Generator) -> Query:
    """Drop most likes at random, since carts and new visitors bring very short histories."""
    likes = query.histories.likes.rows
    chances = rng.integers(SHORT, size=likes.n_rows) / likes.lengths
    kept = rng.random(len(likes.indices)) < chances[likes.owners]
    return query._replace(histories=query.histories.keep_likes(kept))
