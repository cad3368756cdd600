"""Low ratings and returns, and which earlier likes they undo."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array
from ripplerec.kernels.histories import DISLIKED, LIKED, RATED_LOW, RETURNED, SEEN

HELD = LIKED | SEEN  # a purchase or a good rating, but not a view
CRUMB = 1e-4  # units; fractional quantities never cancel exactly


@kernel
def mark_low_ratings(feedback_bits: Array, ratings: Array, lowest: float, middle: float) -> None:
    """In place: a rating below `lowest` is no like, and if below `middle` too, it is a dislike."""
    for event in range(len(feedback_bits)):
        feedback, rating = feedback_bits[event], ratings[event]
        low = feedback & DISLIKED | SEEN | RATED_LOW | DISLIKED * (rating < middle)
        feedback_bits[event] = low if (rating < lowest) & (feedback != RETURNED) else feedback


@kernel
def contested_events(indptr: Array, items: Array, feedback_bits: Array) -> tuple[Array, Array]:
    """The events of each (row, item) pair that has both a like and something that may undo it.

    Events are sorted by row, then item. Returns their places, and a number for each one's pair.
    """
    places, pairs = np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    size = 0
    for row in range(len(indptr) - 1):
        stop = indptr[row]
        while stop < indptr[row + 1]:
            start, bits = stop, 0
            while stop < indptr[row + 1] and items[stop] == items[start]:
                bits |= feedback_bits[stop]
                stop += 1
            if bits & LIKED and bits & (RETURNED | RATED_LOW):
                for place in range(start, stop):
                    places[size], pairs[size] = place, start
                    size += 1
    return places[:size], pairs[:size]


@kernel
def undo_likes(pairs: Array, feedback_bits: Array, units: Array) -> Array:
    """Which events are likes that stand. Each pair's events are together, oldest first.

    A return takes its units from the latest purchases, in place; with NaN units it takes one whole
    purchase. Once a user has nothing left of an item, their views of it do not stand either.
    """
    stands, stack = np.zeros(len(pairs), np.bool_), np.empty(len(pairs), np.int64)
    stop = 0
    while stop < len(pairs):
        start, fresh, height, holds = stop, stop, 0, False  # No like before `fresh` stands.
        while stop < len(pairs) and pairs[stop] == pairs[start]:
            feedback, due = feedback_bits[stop], units[stop]
            stands[stop] = feedback & LIKED != 0
            if feedback & HELD == HELD:
                holds = True
                if due > 0:
                    stack[height] = stop
                    height += 1
            while feedback & RETURNED and height and not due < CRUMB:
                latest = stack[height - 1]
                taken = np.fmin(due, units[latest])
                units[latest] -= taken
                due = due - taken if due > taken else 0.0
                if units[latest] < CRUMB:
                    stands[latest] = False
                    height -= 1
            if feedback & RATED_LOW or (feedback & RETURNED and not height):
                fresh, height, holds = stop, 0, False
            stop += 1
        for event in range(start, fresh if holds else stop):
            stands[event] = False
    return stands
