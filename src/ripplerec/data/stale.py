"""Items that have stopped selling.

A shop's product that has not sold for months is gone, but an old film may be rated any day. So the
log itself says how long a silence is final, if any is.
"""

import numpy as np

from ripplerec.data.events import CLOCK_TIMES_START, DAY, Events
from ripplerec.kernels.csr import Array, CSRPattern

SILENCES = (90, 120, 180, 270)  # days
LATELY = 60  # days
MOST_MISSED = 0.002  # of the latest likes, which may go to items that had been silent so long
SURPRISE = 10
YEAR, SEASON = 365, 30  # days


def find_stale(events: Events, n_items: int, now: float | None) -> tuple[Array, int]:
    """The indices of the stale items, and the days of silence that make one so."""
    nothing = np.empty(0, np.int64), 0
    if events.time is None or now is None or now < CLOCK_TIMES_START:
        return nothing
    is_like = events.liked & ~np.isnan(events.time)
    items, ages = events.item[is_like], ((now - events.time[is_like]) // DAY).astype(np.int64)
    # Days on which the shop sold nothing at all are not counted against any item.
    open_days = np.cumsum(np.bincount(ages, minlength=1) > 0)
    days = CSRPattern.of(items, ages, n_items)  # on which each item sold, the latest first
    owners, active = days.owners, days.indices
    is_latest = np.diff(owners, prepend=-1) != 0
    silences, gaps = open_days[active[is_latest]], np.diff(open_days[active])[~is_latest[1:]]
    is_recent = active[:-1][~is_latest[1:]] < LATELY
    # Had an item kept selling at a steady rate, all its sales would lie so early with odds of e^-x.
    surprise = -days.lengths[days.lengths > 0] * np.log1p(-silences / (open_days[-1] + 1))

    # Few of those who take an item rate it, so a short silence in ratings says little.
    are_ratings = events.rating is not None and events.basket is None
    for silence in SILENCES[-1:] if are_ratings else SILENCES:
        n_final, n_broken = np.sum(silences > silence), np.sum(gaps > silence)
        missed = np.sum(is_recent & (gaps > silence)) / max(np.sum(ages < LATELY), 1)
        is_tested = open_days[-1] >= silence + LATELY
        # Rare items fall silent by chance. Only steady sellers that stop show that products end.
        do_end = np.sum((silences > silence) & (surprise > SURPRISE)) >= n_final / 10
        if is_tested and do_end and n_final > n_broken and missed <= MOST_MISSED:
            stale = owners[is_latest][silences > silence]
            return stale[~_are_in_season(items, ages, n_items)[stale]], silence
    return nothing


def _are_in_season(items: Array, ages: Array, n_items: int) -> Array:
    """Which items began to sell at about this time last year, after a quiet month."""
    if ages.max() < YEAR + SEASON:
        return np.zeros(n_items, bool)
    before, coming = (
        np.bincount(items[(ages >= start) & (ages < start + SEASON)], minlength=n_items)
        for start in (YEAR + 7, YEAR + 7 - SEASON)
    )
    return (coming >= 3) & (coming > 4 * before)
