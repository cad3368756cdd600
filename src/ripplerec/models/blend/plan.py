"""Which events Blend hides from itself, so that it practises the task that it will be given.

Predicting what comes next and filling random gaps are different tasks, and a ranker that is best
at one is clearly worse at the other.
"""

from typing import Literal, NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import CLOCK_TIMES_START, GUEST
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.pairs import found_in
from ripplerec.models.blend.effort import Effort
from ripplerec.splitting.holdouts import (
    Holdout,
    Task,
    latest_periods,
    period_starts,
    random_folds,
    sequence_tails,
)

TaskSetting = Literal["auto", "time", "next", "random"]

# The coming period is the main task only if known users account for this share of its events.
RETURNING = 0.5


class Plan(NamedTuple):
    """The holdouts that give training examples, and the task that the fitted model is for."""

    holdouts: list[Holdout]
    task: Task
    steps: Steps | None = None  # of the whole log, unless the task ignores order
    main_task: Task = "random"  # "time" teaches next steps too, and either may matter more

    @staticmethod
    def of(data: Dataset, setting: TaskSetting, effort: Effort, rng: np.random.Generator) -> "Plan":
        if setting == "auto" and _validates_on_gaps(data):
            setting = "random"
        if setting != "random" and len(period_starts(data)):
            steps = Steps.of(data.events, data.n_users)
            if setting != "next" and has_clock(data):
                periods = latest_periods(data, steps)
                main_task: Task = "time" if _users_return(data, periods[0]) else "next"
                if main_task == "time":
                    n_active = len(np.unique(data.events.user[periods[0].hidden]))
                    periods = _enough(periods, effort.lists, n_active)
                else:
                    periods = _enough(periods, 2 * effort.prefixes, len(periods[0].steps))
                periods = _enough(periods, 2 * effort.hidden, periods[0].hidden.sum())
                return Plan(periods, "time", steps, main_task)
            if steps.before.any():
                wanted = int(effort.prefixes / steps.mean_size**0.5)  # A basket teaches more.
                return Plan(sequence_tails(data, steps, wanted, rng), "next", steps, "next")
        folds = random_folds(data, rng)
        return Plan(_enough(folds, effort.hidden, folds[0].hidden.sum()), "random")


def has_clock(data: Dataset) -> bool:
    """Whether times compare across users, unlike numbers that count each user's own steps."""
    if data.now is None or data.options.has_steps:
        return False
    if data.now >= CLOCK_TIMES_START:
        return True
    # Small times may be days since launch. If they count steps, most users start at the same one.
    firsts = np.full(data.n_users + 1, np.inf)
    np.fmin.at(firsts, data.events.user, data.events.column("time"))
    firsts = firsts[np.isfinite(firsts)]
    return bool(np.mean(firsts == firsts.min()) <= 0.5)


def repeat_share(data: Dataset, plan: Plan) -> float:
    """Of the items that known users took in the first holdout, the share that they already had.

    Without order, it is the share of all events that repeat an earlier one.
    """
    if plan.task == "random":
        return 1 - len(data.histories.counts) / float(data.histories.counts.sum())
    events, holdout = data.events, plan.holdouts[0]
    counts = events.liked & (events.user != GUEST)
    known, hidden = events.take(holdout.known & counts), events.take(holdout.hidden & counts)
    had = CSRPattern.of(known.user, known.item, data.n_users)
    hidden = hidden.take(had.lengths[hidden.user] > 0) if plan.task != "next" else hidden
    taken = CSRPattern.of(hidden.user, hidden.item, data.n_users)
    n_new = np.count_nonzero(found_in(had, taken, data.n_items) < 0)
    # In a sequence, a repeat may follow a first time that is hidden too.
    n_taken = len(hidden) if plan.task == "next" else len(taken.indices)
    return 1 - n_new / n_taken if n_taken else 0.0


def _validates_on_gaps(data: Dataset) -> bool:
    """Validation rows that mostly lie in the past show that the user wants gaps filled."""
    if data.valid is None or not has_clock(data):
        return False
    times = data.valid.column("time")
    return bool(np.sum(times < data.now) > np.sum(times >= data.now))


def _enough(options: list[Holdout], wanted: int, each: int) -> list[Holdout]:
    return options[: max(1, round(wanted / max(each, 1)))]


def _users_return(data: Dataset, latest: Holdout) -> bool:
    users = data.events.user
    hidden = users[latest.hidden & (users != GUEST)]
    return bool(np.isin(hidden, users[latest.known]).sum() > RETURNING * len(hidden))
