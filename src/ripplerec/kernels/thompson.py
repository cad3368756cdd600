"""Thompson sampling whose propensities are exact.

Drawing a value from each posterior and taking the best would hide how likely the winner was. So
this integrates each candidate's chance of being the best, and then draws with those chances.
"""

import math

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array

STEPS = 32  # of the integral
REACH = 4.0  # standard deviations
EVEN_SHARE = 0.05  # of the chance is spread evenly, so that no importance weight is huge


@kernel
def chances_of_best(means: Array, deviations: Array) -> Array:
    """For each of some independent normal variables, the chance that it is the largest."""
    low, high = (means - REACH * deviations).max(), (means + REACH * deviations).max()
    chances, below, above = np.zeros(len(means)), np.zeros(len(means)), np.zeros(len(means))
    all_below = 0.0
    for step in range(STEPS + 1):
        level, all_above, total = low + (high - low) * step / STEPS, 1.0, 0.0
        for at in range(len(means)):
            above[at] = 0.5 * math.erfc((means[at] - level) / (deviations[at] * math.sqrt(2)))
            all_above *= above[at]
            below[at] = (above[at] - below[at]) / (above[at] + below[at])
            total += below[at]
        if total > 0:  # The largest falls in this step, and each has its share of that.
            chances += below * ((all_above - all_below) / total)
        below, above, all_below = above, below, all_above
    return chances / chances.sum()


@kernel
def draw_places(
    start: int, stop: int, pool: Array, means: Array, deviations: Array, is_open: Array,
    uniforms: Array, group_ptr: Array, groups: Array, caps: Array, picks: Array, chances: Array,
) -> None:  # fmt: skip
    """Draw a column of `pool` for each open place, and note the chance that it had.

    A row of the pool is a list, followed by other candidates, which are dealt out to its open
    places. No two places share a candidate or the last room under a cap. So their draws are
    independent, and a chance does not depend on what the other places drew.
    """
    k, room = is_open.shape[1], caps.copy()
    held_by, hand = np.full(len(caps), -1, np.int64), np.empty(pool.shape[1], np.int64)
    for row in range(start, stop):
        places, others = np.flatnonzero(is_open[row]), np.flatnonzero(pool[row, k:] >= 0) + k
        room[:] = caps
        for item in pool[row, :k]:
            if item >= 0 and len(caps):
                room[groups[group_ptr[item] : group_ptr[item + 1]]] -= 1
        for turn, place in enumerate(places):
            hand[0], size, holder = place, 1, row * k + place
            if len(caps):
                item = pool[row, place]
                held_by[groups[group_ptr[item] : group_ptr[item + 1]]] = holder
            for column in others[turn :: len(places)]:
                if len(caps):
                    item = pool[row, column]
                    own = groups[group_ptr[item] : group_ptr[item + 1]]
                    needed = own[held_by[own] != holder]
                    if (room[needed] <= 0).any():
                        continue
                    room[needed] -= 1
                    held_by[needed] = holder
                hand[size] = column
                size += 1
            odds = chances_of_best(means[row][hand[:size]], deviations[row][hand[:size]])
            odds = (1 - EVEN_SHARE) * odds + EVEN_SHARE / size
            drawn = min(np.searchsorted(np.cumsum(odds), uniforms[row, place]), size - 1)
            picks[row, place], chances[row, place] = hand[drawn], odds[drawn]
