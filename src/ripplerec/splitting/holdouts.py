"""Ways to hide part of a training log, so that a model can learn to find it again."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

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
# A tail is at most this many steps, from a random cut of its sequence. Then the examples range from
# new visitors to users whom the signals know well, and a long sequence gives many.
TAIL = 16
TAIL_SHARE = 0.12  # of the steps, in one holdout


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


def sequence_tails(data: Dataset, steps: Steps, rng: np.random.Generator) -> list[Holdout]:
    """Each holdout hides the last steps of other users. It needs no clock that users share."""
    users = steps.users
    lengths = (steps.before + steps.after) * rng.random(data.n_users)[users]
    in_tail = steps.after < np.minimum(lengths, TAIL)
    n_folds = max(round(in_tail.sum() / (TAIL_SHARE * len(users))), 1)
    folds = rng.integers(n_folds, size=data.n_users)[users]
    holdouts = []
    for fold in range(n_folds):
        hidden_steps = np.flatnonzero(in_tail & (folds == fold))
        cuts = np.full(data.n_users + 1, np.inf)  # The spare last place takes the guests' -1.
        np.minimum.at(cuts, users[hidden_steps], steps.times[hidden_steps])
        hidden = data.events.column("time") >= cuts[data.events.user]
        holdouts.append(Holdout(~hidden, hidden, "next", hidden_steps))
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
