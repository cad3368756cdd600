"""Merging pinned and promoted items into a list."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.csr import Array

EARNED, PINNED, PROMOTED = range(3)


@kernel
def merge_queues(
    pool: Array, starts: Array, matches: Array, quotas: Array,
    group_ptr: Array, groups: Array, caps: Array, picks: Array, rules: Array,
) -> None:  # fmt: skip
    """Fill each row of `picks` with places in its pool, and `rules` with what put each there.

    A row of the pool holds queues of items, which begin at `starts`: the pins, one for each
    promotion, and the list without either. Promotion p is owed `quotas[p]` of the items in
    `matches[p]`, evenly spread. No group gets more picks than its cap.
    """
    k, plain = picks.shape[1], len(quotas) + 1
    listed_in, room = np.full(matches.shape[1], -1, np.int32), caps.copy()
    for row in range(len(pool)):
        heads, counts = starts[:-1].copy(), np.zeros(len(quotas), np.int64)
        room[:] = caps
        for place in range(k):
            for queue in range(plain + 1):  # Move each head on to an item that may be listed.
                while heads[queue] < starts[queue + 1]:
                    item = pool[row, heads[queue]]
                    fits = item >= 0 and listed_in[item] != row
                    if fits and len(caps):
                        for entry in range(group_ptr[item], group_ptr[item + 1]):
                            fits &= room[groups[entry]] > 0
                    if fits:
                        break
                    heads[queue] += 1

            chosen, soonest, owed = plain, np.inf, 0
            for queue in range(1, plain):
                if heads[queue] < starts[queue + 1] and counts[queue - 1] < quotas[queue - 1]:
                    owed += quotas[queue - 1] - counts[queue - 1]
                    due = (counts[queue - 1] + 0.5) * k / quotas[queue - 1]
                    if due < soonest:
                        chosen, soonest = queue, due
            has_plain = heads[plain] < starts[plain + 1]
            if heads[0] < starts[1]:
                chosen = 0
            elif has_plain and soonest >= place + 1 and owed < k - place:
                chosen = plain
            elif has_plain and pool[row, heads[chosen]] == pool[row, heads[plain]]:
                chosen = plain  # It was next anyway.
            elif chosen == plain and not has_plain:
                break

            item = pool[row, heads[chosen]]
            picks[row, place], listed_in[item] = heads[chosen], row
            rules[row, place] = PINNED if chosen == 0 else EARNED if chosen == plain else PROMOTED
            for promotion in range(len(quotas)):
                counts[promotion] += matches[promotion, item]
            if len(caps):
                for entry in range(group_ptr[item], group_ptr[item + 1]):
                    room[groups[entry]] -= 1
