"""Which events to hide, so that finding them again teaches what the model will be asked.

Foreseeing the latest events and filling in random gaps are different tasks, and what is best for
one is clearly worse for the other.
"""

from typing import Literal, NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.kernels.csr import Array
from ripplerec.splitting.validation import pair_draws

Way = Literal["auto", "time", "random"]

FOLDS = 8
PERIODS = 5
PERIOD = 0.08  # of the events
WANTED = 100_000  # hidden events; a small log is cut several times to get near this
RETURNING = 0.5  # of the latest period's events, which known users must account for
LEANING = 0.15  # the aim where most users come once: mostly to fill gaps


class Holdout(NamedTuple):
    known: Array  # a mask over the events
    hidden: Array
    by_time: bool


class Plan(NamedTuple):
    """The network is told which kind each lesson is, and afterwards asked for the aim."""

    holdouts: list[Holdout]
    aim: float  # from 0, to fill gaps, to 1, to foresee

    @staticmethod
    def of(data: Dataset, way: Way, rng: np.random.Generator) -> "Plan":
        way = _way_of_validation(data) if way == "auto" else way
        periods = [] if way == "random" else _periods(data)
        if periods and _users_return(data, periods[0]):
            return Plan(_enough(periods, 2 * WANTED), 1.0)
        # Too few users span a cut for the periods alone to teach much.
        holdouts = _enough(_folds(data, rng), WANTED) + _enough(periods, WANTED // 3)
        return Plan(holdouts, 0.0 if not periods else 1.0 if way == "time" else LEANING)

    @property
    def by_time(self) -> bool:
        return self.aim > 0.5


def repeat_share(data: Dataset) -> float:
    """Of the items that known users took in the latest period, the share that they already had.

    Without times, it is the share of all events that repeat an earlier one.
    """
    histories, periods = data.histories, _periods(data)
    if not periods or histories.first_times is None or histories.last_times is None:
        return 1 - len(histories.counts) / float(histories.counts.sum())
    start = data.events.column("time")[periods[0].hidden].min()
    had, owners = histories.first_times < start, histories.likes.rows.owners
    taken = (histories.last_times >= start) & np.isin(owners, owners[had])
    return float(had[taken].sum() / max(taken.sum(), 1))


def _way_of_validation(data: Dataset) -> Way:
    """Validation rows with times show which task the user has in mind."""
    if data.valid is None or data.now is None:
        return "auto"
    times = data.valid.column("time")
    later, earlier = np.sum(times >= data.now), np.sum(times < data.now)
    return "auto" if later == earlier else "time" if later > earlier else "random"


def _enough(options: list[Holdout], wanted: int) -> list[Holdout]:
    size = max([1, *(int(option.hidden.sum()) for option in options)])
    return options[: max(1, round(wanted / size))]


def _folds(data: Dataset, rng: np.random.Generator) -> list[Holdout]:
    """Whole (user, item) pairs are hidden, so that a repeat cannot give one away."""
    folds = np.where(data.events.user == GUEST, -1, pair_draws(data, rng) * FOLDS).astype(np.int8)
    return [Holdout(folds != fold, folds == fold, False) for fold in range(FOLDS)]


def _periods(data: Dataset) -> list[Holdout]:
    """The latest first. An event without a time might be late, so it is on neither side."""
    times = data.events.column("time")
    dated = times[~np.isnan(times)]
    if len(dated) <= len(times) / 2:
        return []
    cuts = np.unique(np.quantile(dated, 1 - PERIOD * np.arange(1, PERIODS + 1), method="higher"))
    cuts = cuts[cuts > dated.min()][::-1]
    return [
        Holdout(times < start, (times >= start) & (times < stop), True)
        for start, stop in zip(cuts, [np.inf, *cuts], strict=False)
    ]


def _users_return(data: Dataset, latest: Holdout) -> bool:
    users = data.events.user
    hidden = users[latest.hidden & (users != GUEST)]
    return bool(np.isin(hidden, users[latest.known]).sum() > RETURNING * len(hidden))
