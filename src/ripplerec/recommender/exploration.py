"""Exploration: the last places of a list are drawn by Thompson sampling, with known propensities.

An item's click rate for someone is taken to be its relevance to them times its appeal to
everyone. The appeal is uncertain, and is learned from shows and clicks.
"""

import secrets
from typing import NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.placement import EARNED
from ripplerec.kernels.profiles import profile_matches
from ripplerec.kernels.thompson import draw_places
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.catalogue import item_caps, matching
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.placement import BOOSTED, EXPLORED, Make, Placed, places_for
from ripplerec.recommender.view_cooldown import just_viewed
from ripplerec.state.click_counts import ClickCounts, Counts
from ripplerec.state.snapshot import Snapshot

PROSPECTS = 100  # the items whose appeal may be highest, which compete for every list
RUNNERS_UP = 10  # the source's next items, which compete too
PROSPECT_RELEVANCE = 0.8  # of one that ranks first, or that matches as well as the listed items do
RELEVANCE_RANGE = 0.02, 2.0
HALVING_RANK = 5  # the rank among the prospects at which that has halved
TYPICAL_EVIDENCE = 8  # the clicks that the likes of an average item are worth
PERSONAL_DEVIATION = 0.2  # in log click rate: what stays unknown of one person and one item


class Appeal(NamedTuple):
    """A log-normal posterior for each item, where 1 is as many clicks as its shows predict."""

    means: Array  # of the logarithm
    deviations: Array
    by_promise: Array  # the items, from the highest upper bound down, and then from the newest

    @staticmethod
    def of(counts: Counts, likes: Array) -> "Appeal":
        """From the moments of a gamma-Poisson model, whose prior narrows with an item's likes."""
        prior = 1 + TYPICAL_EVIDENCE * likes * np.count_nonzero(likes) / max(likes.sum(), 1)
        expected = counts.shows * (counts.clicks.sum() + 1) / (counts.shows.sum() + 20)
        shape = prior + counts.clicks
        variances = np.log1p(1 / shape)
        means = np.log(shape / (prior + expected)) - variances / 2
        deviations = np.sqrt(variances + PERSONAL_DEVIATION**2)
        return Appeal(means, deviations, np.argsort(means + 2 * deviations, kind="stable")[::-1])


def explored(
    snapshot: Snapshot,
    placed: Placed,
    make: Make,
    query: Query,
    owners: Array,
    item_filter: ItemFilter,
    options: ListOptions,
) -> tuple[Placed, Array]:
    """The lists with their open places drawn, and each place's propensity, or 0 if not drawn."""
    lists, k = placed.lists, placed.lists.items.shape[1]
    rules = np.zeros(lists.items.shape, np.int8) if placed.rules is None else placed.rules
    is_open = _open_places(snapshot, lists.items, rules, options)
    chances = np.zeros(is_open.shape, np.float32)
    if not is_open.any():
        return Placed(lists, rules), chances

    excluded = item_filter.excluded.union(CSRPattern.from_padded(lists.items))
    if (hours := snapshot.data.options.view_cooldown) and not query.repeats:
        excluded = excluded.union(just_viewed(query, hours))
    appeal = _appeal(snapshot, options.click_counts or ClickCounts(None))
    runners_up, prospects = _candidates(
        snapshot, make, ItemFilter(item_filter.boost, excluded), options, appeal
    )
    pool = Lists(*map(np.hstack, zip(lists, runners_up, prospects, strict=True)))
    ranks = np.arange(1, k + runners_up.items.shape[1] + 1)
    by_rank = np.tile(k / ranks.clip(k - places_for(options.explore, k) + 1), (len(is_open), 1))
    relevance = np.hstack([by_rank, _relevance(snapshot, query, lists, prospects)])
    posterior = np.log(relevance) + appeal.means[pool.items], appeal.deviations[pool.items]
    caps, picks = item_caps(snapshot, options), np.tile(np.arange(k), (len(is_open), 1))
    uniforms = _uniforms(options.seed, owners, lists.items)
    arguments = pool.items, *posterior, is_open, uniforms, *caps.groups, caps.most, picks, chances
    in_blocks(lambda start, stop: draw_places(start, stop, *arguments), len(picks), 256)
    drawn = Lists(*(np.take_along_axis(part, picks, 1) for part in pool))
    return Placed(drawn, np.where(is_open, EXPLORED, rules)), chances


def _open_places(snapshot: Snapshot, items: Array, rules: Array, options: ListOptions) -> Array:
    """The last places of each list, short of those that pins and promotions need."""
    k, is_free = items.shape[1], (items >= 0) & ((rules == EARNED) | (rules == BOOSTED))
    for sql, share in (options.promote or {}).items():
        matches = matching(snapshot, sql, "promote")[items]
        is_free &= ~matches | (matches.cumsum(axis=1) > places_for(share, k))
    from_end = is_free[:, ::-1].cumsum(axis=1)[:, ::-1]
    return is_free & (from_end <= places_for(options.explore, k))


def _appeal(snapshot: Snapshot, click_counts: ClickCounts) -> Appeal:
    counts = click_counts.of(snapshot)
    return snapshot.fit.cache.derived(
        "appeal", counts, lambda: Appeal.of(counts, snapshot.interactions.degrees)
    )


def _candidates(
    snapshot: Snapshot, make: Make, item_filter: ItemFilter, options: ListOptions, appeal: Appeal
) -> tuple[Lists, Lists]:
    """Each row's runners-up, and its prospects in the order that the source thinks they suit it."""
    boost, excluded = item_filter
    n_open = places_for(options.explore, min(options.k, len(boost)))
    runners_up = make(item_filter, ListOptions(RUNNERS_UP + n_open, options.repeats))

    chosen = appeal.by_promise[boost[appeal.by_promise] > 0][: PROSPECTS + n_open]
    # A score grows with an item's likes, which says nothing of whom the item would suit.
    per_like = np.zeros_like(boost)
    per_like[chosen] = 1 / np.sqrt(1 + snapshot.interactions.degrees[chosen])
    narrowed = ItemFilter(
        boost * per_like, excluded.union(CSRPattern.from_padded(runners_up.items))
    )
    # With `only`, a list goes on to the items that the source has no score for.
    prospects = make(narrowed, ListOptions(len(chosen), options.repeats, only=chosen))
    is_listed = prospects.items >= 0
    np.divide(prospects.scores, per_like[prospects.items], out=prospects.scores, where=is_listed)
    return runners_up, prospects


def _relevance(snapshot: Snapshot, query: Query, lists: Lists, prospects: Lists) -> Array:
    """How well each prospect suits its person, where the last item of their list has 1.

    A model knows little of an item with few likes, so attributes say more where there are any.
    """
    is_scored = (prospects.items >= 0) & ~prospects.fallback
    # The order of those with no score means nothing, so they share a rank.
    shared_rank = is_scored.sum(axis=1, keepdims=True).clip(HALVING_RANK)
    ranks = np.where(is_scored, np.arange(is_scored.shape[1]), shared_rank)
    relevance = PROSPECT_RELEVANCE / (1 + ranks / HALVING_RANK)
    if (content := snapshot.content) is None:
        return relevance
    profiles = *query.histories.likes.rows, *content.vectors, content.width
    listed, matches = (profile_matches(*profiles, each.items) for each in (lists, prospects))
    with np.errstate(all="ignore"):
        usual = np.nansum(listed, axis=1) / np.isfinite(listed).sum(axis=1)
        by_match = PROSPECT_RELEVANCE * (matches.clip(0) / usual[:, None]) ** 2
    return np.where(np.isfinite(by_match), by_match.clip(*RELEVANCE_RANGE), relevance)


def _uniforms(seed: int | None, owners: Array, items: Array) -> Array:
    """A draw for each place, by SplitMix64, so that it does not depend on the other rows.

    The item that held the place tells apart the places of a list, and the shelves of a page.
    """
    state = np.full(items.shape, secrets.randbits(64) if seed is None else seed, np.uint64)
    for part in (np.zeros(1), owners[:, None], items):
        state += part.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return (state >> 11) / 2**53
