"""What someone is due to buy again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.events import HOUR
from ripplerec.data.histories import Histories
from ripplerec.data.steps import latest
from ripplerec.kernels.csr import Array
from ripplerec.kernels.repurchase import due_scores, purchase_cycles
from ripplerec.kernels.threads import in_blocks
from ripplerec.recommender.trending import has_clock
from ripplerec.state.interactions import InteractionState
from ripplerec.state.snapshot import Snapshot

ONE_VISIT = 12 * HOUR  # Purchases closer than this are not a cycle.
ONE_STEP = 1e-9
MOST_USERS = 500_000  # An even sample of this many gives the items' figures.
PRIOR_BUYERS = 3  # Each item's figures are shrunk toward the shop's, by this many buyers.


class Cycles(NamedTuple):
    """For each item, and a last one that stands for those that came after the fit."""

    repeat_rates: Array  # the share of its buyers who bought it again
    log_gaps: Array  # the mean log of the time between two purchases


def due_items(snapshot: Snapshot, users: Array, histories: Histories) -> Histories:
    """These users' histories with only the likes that are due, each with its score as its value.

    Their counts and last times are those of purchases alone.
    """
    interactions, likes = snapshot.interactions, histories.likes.rows
    counts, log_gaps, lasts = _purchases(interactions, users, histories)
    if has_clock(interactions):
        elapsed = interactions.now - lasts
    else:  # Steps compare only within one user, whose next one is meant.
        elapsed = latest(likes.owners, lasts, len(users))[likes.owners] + 1 - lasts
    cycles = snapshot.fit.cache.derived(
        "cycles", interactions.data.events, lambda: _item_cycles(interactions)
    )
    scores = due_scores(likes.indices, counts, log_gaps, elapsed, *cycles)
    bought = histories._replace(likes=likes.weighted(scores), counts=counts, last_times=lasts)
    return bought.keep_likes(scores > 0)


def _purchases(
    interactions: InteractionState, users: Array, histories: Histories
) -> tuple[Array, Array, Array]:
    """The histories count views too, so this goes back to the events."""
    events, indptr = interactions.events_of(users)
    shortest = ONE_VISIT if has_clock(interactions) else ONE_STEP
    times = events.column("time")
    return purchase_cycles(
        indptr, events.item, events.feedback, times, *histories.likes.rows, float(shortest)
    )


def _item_cycles(interactions: InteractionState) -> Cycles:
    """From the fit's events alone, so that every server has the same figures."""
    fitted, size = replace(interactions, recent=None, joined=None), interactions.data.n_items + 1
    n_users = len(fitted.by_user[0]) - 2
    users = np.arange(0, n_users, n_users // MOST_USERS + 1, dtype=np.int32)

    def count(start: int, stop: int) -> Array:
        histories = fitted.histories(users[start:stop])
        counts, log_gaps, _ = _purchases(fitted, users[start:stop], histories)
        parts = counts > 0, counts > 1, log_gaps / np.maximum(counts - 1, 1)
        return np.array([np.bincount(histories.likes.indices, part, size) for part in parts])

    buyers, repeaters, log_gaps = sum(in_blocks(count, len(users), 32_768), np.zeros((3, size)))
    rate, log_gap = repeaters.sum() / max(buyers.sum(), 1), log_gaps.sum() / max(repeaters.sum(), 1)
    return Cycles(
        (repeaters + PRIOR_BUYERS * rate) / (buyers + PRIOR_BUYERS),
        (log_gaps + PRIOR_BUYERS * log_gap) / (repeaters + PRIOR_BUYERS),
    )
