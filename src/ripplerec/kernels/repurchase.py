"""How often people buy the same item again."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array
from ripplerec.kernels.histories import LIKED, SEEN

RARELY = 0.1  # One purchase is no sign of a habit, if fewer of the item's buyers come back.
HABIT_PRIOR, GAP_PRIOR = 2.0, 0.5  # how many of someone's own gaps the item's figures are worth
EARLIEST = np.log(0.5)  # cycles
# A habit counts as given up after two cycles for each purchase that showed it, and 12 at most.
PATIENCE, MOST_CYCLES = 2, 12
EARLY, LATE = 0.7, 1.0  # how slowly the score falls on each side, in the log of the time elapsed


@kernel
def purchase_cycles(
    indptr: Array, items: Array, feedback: Array, times: Array, like_ptr: Array, likes: Array,
    shortest: float,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """For each like: the times it was bought, the sum of the log of the gaps, and the last time.

    Each row of events, and of likes, is sorted by item. Purchases less than `shortest` apart are
    one. Without times, each counts.
    """
    counts, log_gaps = np.zeros(len(likes)), np.zeros(len(likes))
    lasts, moments = np.full(len(likes), np.nan), np.empty(len(items))
    for row in range(len(indptr) - 1):
        event = indptr[row]
        for like in range(like_ptr[row], like_ptr[row + 1]):
            n_dated = 0
            while event < indptr[row + 1] and items[event] <= likes[like]:
                if items[event] == likes[like] and feedback[event] & (LIKED | SEEN) == LIKED | SEEN:
                    counts[like] += 1
                    moments[n_dated] = times[event]
                    n_dated += not np.isnan(times[event])
                event += 1
            if not n_dated:
                continue
            if n_dated > 1:
                moments[:n_dated].sort()
            counts[like], lasts[like] = 1, moments[0]
            for moment in moments[1:n_dated]:
                if moment - lasts[like] >= shortest:
                    counts[like] += 1
                    log_gaps[like] += np.log(moment - lasts[like])
                    lasts[like] = moment
    return counts, log_gaps, lasts


@kernel
def due_scores(
    likes: Array, counts: Array, log_gaps: Array, elapsed: Array,
    repeat_rates: Array, usual_log_gaps: Array,
) -> Array:  # fmt: skip
    """For each like, from 0 to 1: the chance that it is a habit, times how nearly it is due."""
    scores = np.zeros(len(likes), np.float32)
    for like, item in enumerate(likes):
        n, item = counts[like], min(item, len(repeat_rates) - 1)
        if n == 0 or (n == 1 and repeat_rates[item] < RARELY):
            continue
        habit = (n - 1 + HABIT_PRIOR * repeat_rates[item]) / (n + HABIT_PRIOR)
        log_gap = (log_gaps[like] + GAP_PRIOR * usual_log_gaps[item]) / (n - 1 + GAP_PRIOR)
        lateness = np.log(elapsed[like]) - log_gap  # 0 when it is just due
        if np.isnan(lateness):  # There are no times.
            scores[like] = habit
        elif EARLIEST <= lateness <= np.log(min(PATIENCE * n, MOST_CYCLES)):
            scores[like] = habit * np.exp(
                -0.5 * (lateness / (LATE if lateness > 0 else EARLY)) ** 2
            )
    return scores
