"""Which events to hide, so that finding them again teaches what the model will be asked."""

from typing import Literal, NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.holdout.validation import pair_draws
from ripplerec.kernels.rows import Array

Way = Literal["auto", "time", "random"]

FOLDS = 8
PERIOD = 0.08  # of the events
PERIODS = 5
WANTED = 100_000  # hidden events; a small log is cut several times to get near this
RETURNING = 0.5


class Holdout(NamedTuple):
    """Masks over the events."""

    known: Array
    hidden: Array
    by_time: bool


def holdouts(data: Dataset, way: Way, rng: np.random.Generator) -> list[Holdout]:
    """The latest periods where users come back, or else random folds and those periods too."""
    if way == "auto" and _validates_on_the_past(data):
        way = "random"
    periods = [] if way == "random" else _periods(data)
    if periods and (way == "time" or _users_return(data, periods[0])):
        return _enough(periods, 2 * WANTED)
    return _enough(_folds(data, rng), WANTED) + _enough(periods[:2], WANTED)


def _validates_on_the_past(data: Dataset) -> bool:
    """Validation rows from all over the log's period say that the task is to fill gaps."""
    if data.valid is None or data.now is None:
        return False
    return bool(np.sum(data.valid.column("time") < data.now) > len(data.valid) / 2)


def _enough(options: list[Holdout], wanted: int) -> list[Holdout]:
    size = max([1, *(np.count_nonzero(option.hidden) for option in options)])
    return options[: max(1, round(wanted / size))]


def _folds(data: Dataset, rng: np.random.Generator) -> list[Holdout]:
    """Whole (user, item) pairs are hidden, so that a repeat cannot give one away."""
    folds = np.where(data.events.user == GUEST, -1, pair_draws(data, rng) * FOLDS).astype(np.int8)
    return [Holdout(folds != fold, folds == fold, False) for fold in range(FOLDS)]


def _periods(data: Dataset) -> list[Holdout]:
    """The latest first. An event without a time might be late, so it is on neither side."""
    times = data.events.column("time")
    known = times[~np.isnan(times)]
    if len(known) < len(times) / 2 or not len(known):
        return []
    cuts = np.unique(np.quantile(known, 1 - PERIOD * np.arange(1, PERIODS + 1), method="higher"))
    cuts = cuts[cuts > known.min()][::-1]
    return [
        Holdout(times < start, (times >= start) & (times < stop), True)
        for start, stop in zip(cuts, [np.inf, *cuts], strict=False)
    ]


def _users_return(data: Dataset, latest: Holdout) -> bool:
    users = data.events.user
    hidden = users[latest.hidden & (users != GUEST)]
    return bool(np.isin(hidden, users[latest.known]).sum() > RETURNING * len(hidden))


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
