"""From each user's events to one entry for each of their items."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array

# The bits of an event's feedback.
LIKED = 1  # it counts as a like
SEEN = 2  # the user already has it, so it leaves their lists unless repeats are asked for
DISLIKED = 4  # it leaves their lists in any case
RETURNED = 8  # it was sent back, which undoes as much of the purchases before it
RATED_LOW = 16  # it undoes every like before it


@kernel
def group_by_owner(owners: Array, n_owners: int) -> tuple[Array, Array]:
    """A stable counting sort: the `indptr`, and the entries' order. Owner -1 is left out."""
    indptr = np.zeros(n_owners + 2, np.int64)
    for owner in owners:
        if owner >= 0:
            indptr[owner + 2] += 1
    for owner in range(n_owners):
        indptr[owner + 2] += indptr[owner + 1]
    order = np.empty(indptr[-1], np.int64)
    for entry, owner in enumerate(owners):
        if owner >= 0:
            order[indptr[owner + 1]] = entry
            indptr[owner + 1] += 1
    return indptr[:-1], order


@kernel
def fold_events(
    indptr: Array, items: Array, feedback_bits: Array, times: Array, ratings: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """Fold events that are sorted by row, then item. An optional column that is absent is empty.

    Returns the `indptr` and items of the liked, seen and disliked rows, stacked in that order;
    each like's count, weight and rating; and its first and last time. Where a user both liked
    and disliked an item, the later event holds. The results share arrays because handing an
    array back to Python costs more than folding a short history.
    """
    size = indptr[-1] - indptr[0]
    pointers = np.zeros((3, len(indptr)), np.int64)
    listed = np.empty((3, size), np.int32)
    amounts = np.empty((3, size), np.float32)
    spans = np.empty((2, size if len(times) else 0), np.float64)
    n_liked = n_seen = n_disliked = 0
    for row in range(len(indptr) - 1):
        event, stop = indptr[row], indptr[row + 1]
        while event < stop:
            item = items[event]
            count, seen, disliked = 0, False, False
            weight, rating, first, last, decided = 0.0, np.nan, np.nan, np.nan, -np.inf
            while event < stop and items[event] == item:
                feedback, time = feedback_bits[event], times[event] if len(times) else np.nan
                is_latest = not time < decided
                if feedback & (LIKED | DISLIKED) and is_latest:
                    disliked, decided = feedback & DISLIKED != 0, time
                seen |= feedback & SEEN != 0
                if feedback & LIKED:
                    count += 1
                    weight = max(weight, weights[event] if len(weights) else 1.0)
                    if len(ratings) and (is_latest or np.isnan(rating)):
                        rating = rating if np.isnan(ratings[event]) else ratings[event]
                    first, last = np.fmin(first, time), np.fmax(last, time)
                event += 1
            if disliked:
                listed[2, n_disliked] = item
                n_disliked += 1
            elif count:
                listed[0, n_liked] = item
                amounts[0, n_liked], amounts[1, n_liked] = count, weight
                amounts[2, n_liked] = rating
                if len(times):
                    spans[0, n_liked], spans[1, n_liked] = first, last
                n_liked += 1
            if seen or disliked:
                listed[1, n_seen] = item
                n_seen += 1
        pointers[0, row + 1], pointers[1, row + 1] = n_liked, n_seen
        pointers[2, row + 1] = n_disliked
    return pointers, listed, amounts, spans


@kernel
def weigh_by_counts(
    indptr: Array,
    items: Array,
    feedback_bits: Array,
    weights: Array,
    quantities: Array,
    like_indptr: Array,
    like_items: Array,
    like_weights: Array,
) -> None:
    """Scale the weights of the likes that `fold_events` found by how much the user took of each.

    The factor is log(1 + count) over its mean in the row, so only a user's own proportions matter.
    A like that has no quantity, in a row where others have one, keeps its weight.
    """
    strengths = np.empty(len(like_items))
    for row in range(len(indptr) - 1):
        event, stop = indptr[row], indptr[row + 1]
        first, last = like_indptr[row], like_indptr[row + 1]
        has_quantities = False
        for place in range(event, stop if len(quantities) else event):
            has_quantities |= feedback_bits[place] & LIKED != 0 and not np.isnan(quantities[place])
        total, known, varies = 0.0, 0, False
        for like in range(first, last):
            count, is_known = 0.0, not has_quantities
            while event < stop and items[event] <= like_items[like]:
                if items[event] == like_items[like] and feedback_bits[event] & LIKED:
                    # Beside a purchase, a view counts for its share of the purchase's weight.
                    share = weights[event] / like_weights[like] if len(weights) else 1.0
                    is_given = has_quantities and not np.isnan(quantities[event])
                    count += share * (quantities[event] if is_given else 1.0)
                    is_known |= is_given
                event += 1
            strengths[like] = np.log1p(count) if is_known else 0.0
            total, known = total + strengths[like], known + is_known
            varies |= strengths[like] != strengths[first]
        for like in range(first, last if varies else first):
            if strengths[like]:
                like_weights[like] *= strengths[like] * known / total
