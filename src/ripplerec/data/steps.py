"""The order of each user's events. Events with equal times are one step, such as a basket.

A log without times may have a sequence column instead. Its values become `Events.time`, where they
stay below CLOCK_TIMES_START and compare only within one user.
"""

import numpy as np

from ripplerec.kernels.csr import Array

LARGEST_KEPT = 1e6


def step_numbers(sequence: Array) -> Array:
    """A sequence column's values in the same order, with large ones shrunk: none is a date."""
    sizes = np.abs(sequence)
    shrunk = LARGEST_KEPT * (1 + np.log(np.maximum(sizes, LARGEST_KEPT) / LARGEST_KEPT))
    return np.where(sizes > LARGEST_KEPT, np.sign(sequence) * shrunk, sequence)


def steps_from_end(owners: Array, times: Array) -> Array:
    """For each event, how many steps its owner took after it. Those without a time come first."""
    times = np.nan_to_num(times, nan=-np.inf)
    # Two plain sorts are much quicker than `lexsort`. The low bits keep the second one stable.
    order = np.argsort(-times)
    keys = owners[order].astype(np.int64) << 32 | np.arange(len(order))
    order = order[np.sort(keys).astype(np.uint32)]
    owners, times = owners[order], times[order]
    is_first, is_new = np.ones((2, len(order)), bool)
    is_first[1:], is_new[1:] = owners[1:] != owners[:-1], times[1:] != times[:-1]
    counted = np.cumsum(is_first | is_new)
    steps = np.empty(len(order), np.int64)
    steps[order] = counted - np.maximum.accumulate(counted * is_first)
    return steps


def latest(owners: Array, times: Array, n_owners: int) -> Array:
    """Each owner's latest time, or NaN."""
    found = np.full(n_owners, np.nan)
    np.fmax.at(found, owners, times)
    return found


def ending_at(now: float, owners: Array, times: Array, keep_gaps: bool) -> Array:
    """New times in the same order, with each owner's last step at `now`.

    Unless the gaps are kept, steps are one apart.
    """
    if not keep_gaps or np.isnan(times).any():
        return now - steps_from_end(owners, times).astype(np.float64)
    return now + (times - latest(owners, times, owners.max(initial=0) + 1)[owners])
