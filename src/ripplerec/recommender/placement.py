"""Business rules: pinned and promoted items take their places, and each such row is marked."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array, offsets
from ripplerec.kernels.placement import EARNED, PROMOTED, merge_queues
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.catalogue import boost_factors, item_caps, known_items, matching
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.options import ListOptions
from ripplerec.state.snapshot import Snapshot

BOOSTED, EXPLORED = PROMOTED + 1, PROMOTED + 2
RULES = (None, "pin", "promote", "boost", "explore")  # the `rule` column, by code
CAPPED_DEPTH = 3  # times k. A placed item may use up caps that several others needed.

Make = Callable[[ItemFilter, ListOptions], Lists]


class Placed(NamedTuple):
    lists: Lists
    rules: Array | None = None  # int8, rows × k: a code in RULES. None if no rule was given.


def with_rules(
    snapshot: Snapshot, make: Make, item_filter: ItemFilter, options: ListOptions
) -> Placed:
    """The lists of `make`, under the rules. They can place only what the filter allows."""
    if options.pin is None and not options.promote:
        lists = make(item_filter, options)
        if not options.boost:
            return Placed(lists)
        rules = np.zeros(lists.items.shape, np.int8)
    else:
        lists, rules = _merged(snapshot, make, item_filter, options)
    if options.boost:
        is_raised = boost_factors(snapshot, options)[lists.items] > 1
        rules[is_raised & (rules == EARNED) & (lists.items >= 0)] = BOOSTED
    return Placed(lists, rules)


def places_for(share: float, k: int) -> int:
    return math.ceil(round(share * k, 6))  # Rounding first keeps 0.3 × 10 from coming to 4.


def _merged(
    snapshot: Snapshot, make: Make, item_filter: ItemFilter, options: ListOptions
) -> tuple[Lists, Array]:
    boost, excluded = item_filter
    k, promote = min(options.k, len(boost)), options.promote or {}
    depth = CAPPED_DEPTH * k if options.max_per else k
    quotas = np.array([places_for(share, k) for share in promote.values()], np.int64)
    masks = [matching(snapshot, sql, "promote") for sql in promote]
    matches = np.array(masks, bool).reshape(-1, len(boost))
    plain = make(item_filter, options._replace(k=depth))
    queues = [_pinned(snapshot, make, item_filter, options)]
    for sql, is_match, quota in zip(promote, matches, quotas.tolist(), strict=True):
        narrowed = options._replace(k=depth if options.max_per else max(quota, 1), where=sql)
        queues.append(make(ItemFilter(boost * is_match, excluded), narrowed))
    queues.append(plain)

    pool, caps = Lists(*map(np.hstack, zip(*queues, strict=True))), item_caps(snapshot, options)
    starts = offsets(np.array([queue.items.shape[1] for queue in queues]))
    picks = np.full((len(pool.items), k), -1, np.int64)
    rules = np.zeros(picks.shape, np.int8)
    merge_queues(pool.items, starts, matches, quotas, *caps.groups, caps.most, picks, rules)
    rows, is_listed = np.arange(len(picks))[:, None], picks >= 0
    items, scores, fallback = (part[rows, picks] for part in pool)
    return Lists(np.where(is_listed, items, -1), scores * is_listed, fallback & is_listed), rules


def _pinned(snapshot: Snapshot, make: Make, item_filter: ItemFilter, options: ListOptions) -> Lists:
    """The pins in the order given, with their own scores, and -1 where a row may not have one."""
    boost, excluded = item_filter
    pins = np.array([*dict.fromkeys(known_items(snapshot, options.pin, "pin"))], np.int32)
    pins = pins[boost[pins] > 0]
    items = np.tile(pins, (excluded.n_rows, 1))
    scores = np.zeros(items.shape, np.float32)
    if len(pins):
        place_of = np.full(len(boost) + 1, -1)  # The padding, -1, lands on the spare one.
        place_of[pins] = np.arange(len(pins))
        among_pins = ItemFilter(boost * (place_of[:-1] >= 0), excluded)
        ranked = make(among_pins, ListOptions(len(pins), options.repeats))
        rows, ranks = np.nonzero(ranked.items >= 0)
        scores[rows, place_of[ranked.items[rows, ranks]]] = ranked.scores[rows, ranks]
        barred = excluded.keep(place_of[excluded.indices] >= 0)
        items[barred.owners, place_of[barred.indices]] = -1
    return Lists(items, scores, np.zeros(items.shape, bool))
