"""What each user has liked, seen and disliked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.events import Events
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, Selection, locate
from ripplerec.kernels.histories import (
    LIKED,
    RETURNED,
    fold_events,
    group_by_owner,
    weigh_by_counts,
)
from ripplerec.kernels.undoing import contested_events, undo_likes

_NO_TIMES = np.empty(0, np.float64)
_NO_AMOUNTS = np.empty(0, np.float32)


def by_user(events: Events, n_users: int) -> tuple[Array, Array]:
    """Each user's `indptr`, and the order that sorts events by user, then item. Guests drop out."""
    _, by_item = group_by_owner(events.item, int(events.item.max(initial=0)) + 1)
    indptr, order = group_by_owner(events.user[by_item], n_users)
    return indptr, by_item[order]


def net_events(events: Events, n_users: int) -> Events:
    """The same events in the same order, with each like that was undone no longer liked."""
    if not _may_undo(events):
        return events
    indptr, order = by_user(events, n_users)
    feedback = events.feedback.copy()
    feedback[order] = _netted(events.take(order), indptr).feedback
    return replace(events, feedback=feedback)


def _may_undo(events: Events) -> bool:
    """RETURNED and RATED_LOW are the highest bits."""
    return bool(events.feedback.max(initial=0) >= RETURNED)


def _netted(events: Events, indptr: Array) -> Events:
    """Apply returns and low ratings to the feedback and quantities of events that are sorted."""
    if not _may_undo(events):
        return events
    places, pairs = contested_events(indptr, events.item, events.feedback)
    if not len(places):
        return events
    contested = events.take(places)
    time, is_rated = contested.column("time"), ~np.isnan(contested.column("rating"))
    is_return, quantity = contested.feedback & RETURNED > 0, contested.column("quantity")
    # Where times do not tell, people buy, then rate, and then send back.
    phase = is_rated + 2 * is_return
    order = np.lexsort(
        (phase, np.where(np.isnan(time), np.where(phase, np.inf, -np.inf), time), pairs)
    )
    # A purchase with no quantity is of one unit. A review is no purchase.
    units = np.where(np.isnan(quantity) & ~is_return, ~is_rated, np.abs(quantity))[order]
    places = places[order]
    stands = undo_likes(pairs[order], events.feedback[places], units)

    feedback, left = events.feedback.copy(), events.quantity
    feedback[places[~stands]] &= ~np.uint8(LIKED)
    if left is not None:
        left = left.copy()
        left[places] = np.where(np.isnan(quantity[order]), np.nan, units)
    return replace(events, feedback=feedback, quantity=left)


class Histories(NamedTuple):
    """One row for each user. Every row lists distinct items in ascending order.

    The arrays after `likes` have one entry for each like.
    """

    likes: CSRMatrix  # the value is the strongest event's weight, scaled by counts if they weigh
    counts: Array  # float32: how many events
    ratings: Array | None  # float32: the latest rating, or NaN
    first_times: Array | None  # float64 Unix seconds, or NaN
    last_times: Array | None
    seen: CSRPattern  # what the user knows: purchases, returns, ratings and dislikes, but not views
    disliked: CSRPattern

    @staticmethod
    def of(events: Events, n_users: int) -> "Histories":
        indptr, order = by_user(events, n_users)
        return Histories.of_sorted(events.take(order), indptr)

    @staticmethod
    def of_sorted(events: Events, indptr: Array, weigh_counts: bool = False) -> "Histories":
        """Row r holds `events[indptr[r] : indptr[r + 1]]`, which are sorted by item."""
        events = _netted(events, indptr)
        time, rating = events.time, events.rating
        weight = _NO_AMOUNTS if events.weight is None else events.weight
        pointers, items, amounts, spans = fold_events(
            indptr,
            events.item,
            events.feedback,
            _NO_TIMES if time is None else time,
            _NO_AMOUNTS if rating is None else rating,
            weight,
        )
        n_liked, n_seen, n_disliked = pointers[:, -1].tolist()
        likes = CSRMatrix(pointers[0], items[0, :n_liked], amounts[1, :n_liked])
        # Where every like is one bare event, the counts are all alike.
        if weigh_counts and (events.quantity is not None or n_liked < len(events)):
            quantity = _NO_AMOUNTS if events.quantity is None else events.quantity
            weigh_by_counts(indptr, events.item, events.feedback, weight, quantity, *likes)
        return Histories(
            likes,
            amounts[0, :n_liked],
            None if rating is None else amounts[2, :n_liked],
            None if time is None else spans[0, :n_liked],
            None if time is None else spans[1, :n_liked],
            CSRPattern(pointers[1], items[1, :n_seen]),
            CSRPattern(pointers[2], items[2, :n_disliked]),
        )

    @staticmethod
    def of_likes(likes: CSRPattern) -> "Histories":
        """Bare histories: each item was liked once."""
        weighted = likes.weighted()
        return Histories(
            weighted, weighted.values, None, None, None, likes, CSRPattern.empty(likes.n_rows)
        )

    @property
    def n_rows(self) -> int:
        return len(self.likes.indptr) - 1

    def take(self, rows: Selection) -> "Histories":
        indptr, places = locate(self.likes.indptr, rows)
        return self._with_likes(indptr, places)._replace(
            seen=self.seen.take(rows), disliked=self.disliked.take(rows)
        )

    def keep_likes(self, entries: Array) -> "Histories":
        """The same rows, with only the likes where the mask is true."""
        return self._with_likes(self.likes.rows.keep(entries).indptr, entries)

    def _with_likes(self, indptr: Array, places: Selection) -> "Histories":
        ratings, first_times, last_times = (
            None if column is None else column[places]
            for column in (self.ratings, self.first_times, self.last_times)
        )
        likes = CSRMatrix(indptr, self.likes.indices[places], self.likes.values[places])
        counts = self.counts[places]
        return Histories(likes, counts, ratings, first_times, last_times, self.seen, self.disliked)
