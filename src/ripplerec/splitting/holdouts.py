"""Ways to hide part of a training log, so that a model can learn to find it again."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ripplerec.data.anonymous import are_anonymous, has_only_sessions
from ripplerec.data.dataset import Dataset
from ripplerec.data.histories import Histories
from ripplerec.data.sequences import Steps
from ripplerec.data.steps import ending_at
from ripplerec.kernels.csr import Array, CSRPattern, locate
from ripplerec.splitting.masks import by_pairs, by_period, pair_draws

# What is hidden: random gaps, the log's latest period, or the next steps of some sequences.
Task = Literal["random", "time", "next"]

FOLDS = 8
PERIODS = 5
PERIOD = 0.08  # of the events
TAIL_SHARE = 0.12  # of the steps: what one holdout hides, where it has the choice
MOST_HIDDEN = 1 / 3  # of the steps
NEWCOMERS = 0.04  # of the named users have their whole sequence hidden


class Holdout(NamedTuple):
    known: Array  # a mask over the events
    hidden: Array
    task: Task
    steps: Array  # the hidden steps that follow another, as indices into the log's `Steps`


def random_folds(data: Dataset, rng: np.random.Generator) -> list[Holdout]:
    """Whole (user, item) pairs are hidden, so that a repeat cannot give one away."""
    draws, no_steps = pair_draws(data, rng) * FOLDS, np.empty(0, np.int64)
    cuts = (by_pairs(data.events, draws, fold, fold + 1) for fold in range(FOLDS))
    return [Holdout(*cut, "random", no_steps) for cut in cuts]


def period_starts(data: Dataset) -> Array:
    """The times at which the latest periods begin, the latest first."""
    times = data.events.column("time")
    dated = times[~np.isnan(times)]
    if len(dated) <= len(times) / 2:
        return dated[:0]
    cuts = np.unique(np.quantile(dated, 1 - PERIOD * np.arange(1, PERIODS + 1), method="higher"))
    return cuts[cuts > dated.min()][::-1]


def latest_periods(data: Dataset, steps: Steps) -> list[Holdout]:
    """The latest first. An event without a time might be late, so it is on neither side."""
    starts = period_starts(data)
    return [
        Holdout(
            *by_period(data.events, start, stop),
            "time",
            np.flatnonzero((steps.times >= start) & (steps.times < stop) & (steps.before > 0)),
        )
        for start, stop in zip(starts, [np.inf, *starts], strict=False)
    ]


def sequence_tails(
    data: Dataset, steps: Steps, wanted: int, rng: np.random.Generator
) -> list[Holdout]:
    """Holdouts with about `wanted` steps in all, for a log without a clock that users share.

    A named user will come back to a model that knows them, so only their last steps are hidden.
    A session will be new to the model, so all but its first step is. Each holdout cuts deeper.
    """
    users, follows = steps.users, steps.before > 0
    is_session = (are_anonymous(data.users.ids) | has_only_sessions(data.options))[users]
    size = min(wanted, TAIL_SHARE * len(users))  # of the first holdout
    n_named = max(int(np.sum((steps.before == 1) & ~is_session)), 1)
    tail = max(round(size * (1 - is_session.mean()) / n_named), 1)  # Few long sequences give more.
    hidden_whole = np.where(is_session, size / max(follows.sum(), 1), NEWCOMERS)
    holdouts: list[Holdout] = []
    for number in range(1, PERIODS + 1):
        draws = rng.random((2, data.n_users))[:, users]
        is_cut = ~is_session & (draws[0] < wanted / n_named) & (steps.after < number * tail)
        hidden_steps = np.flatnonzero(follows & (is_cut | (draws[1] < hidden_whole)))
        if holdouts and len(hidden_steps) > MOST_HIDDEN * len(users):
            break
        cuts = np.full(data.n_users + 1, np.inf)  # The spare last place takes the guests' -1.
        np.minimum.at(cuts, users[hidden_steps], steps.times[hidden_steps])
        hidden = data.events.column("time") >= cuts[data.events.user]
        holdouts.append(Holdout(~hidden, hidden, "next", hidden_steps))
        if sum(len(holdout.steps) for holdout in holdouts) > 0.55 * wanted:
            break
    return holdouts


def histories_before(data: Dataset, users: Array, times: Array, end: float | None) -> Histories:
    """Each user's history as it stood before their time, moved along the clock to stop at `end`."""
    indptr, order = data.by_user
    indptr, places = locate(indptr, users)
    events = data.events.take(order[places])
    whole = CSRPattern(indptr, events.item)
    is_earlier = events.column("time") < times[whole.owners]
    events, prefixes = events.take(is_earlier), whole.keep(is_earlier)
    if end is not None:
        moved = ending_at(end, prefixes.owners, events.column("time"), keep_gaps=True)
        events = replace(events, time=moved)
    return Histories.of_sorted(events, prefixes.indptr, data.options.counts == "weigh")
