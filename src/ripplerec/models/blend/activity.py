"""Signals that count: how popular an item is, how active a user, and what they bought before."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.rows import Array, Rows
from ripplerec.kernels.topk import Limits, Ranking, listed_top
from ripplerec.models.blend.emphasis import last_times, row_maxima, row_sums
from ripplerec.models.blend.signal import Reading, Signal
from ripplerec.models.popular import PopularScorer

HALF_LIVES = (1 / 32, 1 / 128, 1 / 8)  # as shares of the log's span
INSTANT = 1e-4  # ages below this share of the span are all alike


@dataclass(frozen=True, eq=False)
class ItemFacts(Signal):
    """Numbers about the item alone."""

    relative = False
    share = 0.2

    topic: str
    facts: Array  # variants × items
    appeal: Array  # the positive scores by which it proposes

    def values(self, reading: Reading, pairs: Rows) -> Array:
        return self.facts.take(pairs.indices, axis=1)

    def top(self, reading: Reading, n: int, limits: Limits) -> Ranking:
        return PopularScorer(self.appeal).top(reading.query, n, limits)


def popularity(data: Dataset, scale: float, rated: bool, repeats: bool) -> ItemFacts:
    """`scale` makes up for hidden events, so that a count means the same in every fit."""
    histories, degrees = data.histories, data.item_degrees
    likes = histories.likes.rows

    def item_means(values: Array) -> Array:
        """Around the overall mean, and drawn to it for a rare item."""
        known = ~np.isnan(values)
        items, values = likes.indices[known], values[known]
        totals = np.bincount(items, values - values.sum() / max(len(values), 1), data.n_items)
        return totals / (np.bincount(items, minlength=data.n_items) + 3)

    facts = [np.log1p(degrees * scale), item_means(np.log(likes.lengths[likes.owners]))]
    if rated:
        facts.append(item_means(histories.ratings))
    if repeats:
        facts.append(item_means(np.log(histories.counts)))
    return ItemFacts("popularity", np.array(facts, np.float32), degrees + np.float32(1))


def trends(data: Dataset, span: float) -> ItemFacts:
    """An item's share of recent events, guests' included, and how old it is."""
    events = data.events.take(data.events.liked)
    ages = np.nan_to_num(((data.now or 0) - events.column("time")) / span, nan=1)
    named = events.user >= 0

    def share(half_life: float, weights: Array | float) -> Array:
        counts = np.bincount(events.item, weights * np.exp2(-ages / half_life), data.n_items)
        return counts * data.n_items / max(counts.sum(), 1e-30) + 0.02

    shares = [share(half_life, named) for half_life in HALF_LIVES]
    shares.append(share(HALF_LIVES[0], 1.0))
    oldest, newest = np.zeros(data.n_items), np.ones(data.n_items)
    np.maximum.at(oldest, events.item, ages)
    np.minimum.at(newest, events.item, ages)
    facts = np.log([*shares, np.minimum(oldest, 0.25) + 0.01, newest + 0.002])
    return ItemFacts("trending", facts.astype(np.float32), shares[0].astype(np.float32))


def ages(reading: Reading, times: Array) -> Array:
    """The time since, as a share of the log's span. No time means just now."""
    now = np.nan if reading.query.now is None else reading.query.now
    return np.nan_to_num((now - times) / reading.emphasis.span).clip(0, 1) + INSTANT


@dataclass(frozen=True, eq=False)
class Habits(Signal):
    """Numbers about the history alone, which tell the network what to trust for whom."""

    topic = "the user's activity"
    share = 0.0
    relative = False

    timed: bool
    repeats: bool

    def values(self, reading: Reading, pairs: Rows) -> Array:
        likes, histories = reading.likes, reading.query.histories
        sizes = np.maximum(likes.lengths, 1)
        fame = np.log1p(reading.emphasis.degrees[likes.indices])
        facts = [np.log1p(likes.lengths), row_sums(likes, fame) / sizes]
        if self.repeats:
            facts.append(np.log1p(row_sums(likes, histories.counts) / sizes))
        if self.timed:
            times = last_times(histories)
            firsts = times if histories.first_times is None else histories.first_times
            facts.append(np.log(ages(reading, row_maxima(likes, times))))
            facts.append(np.log(ages(reading, -row_maxima(likes, -firsts))))
            facts.append(np.log1p(row_sums(likes, np.exp2(-8 * ages(reading, times)))))
        return np.repeat(np.array(facts, np.float32), pairs.lengths, axis=1)


@dataclass(frozen=True, eq=False)
class Repeats(Signal):
    """How often and how lately the user took this very item."""

    topic = "repeat"
    share = 0.7
    relative = False

    def values(self, reading: Reading, pairs: Rows) -> Array:
        places = reading.places(pairs)
        return np.pad(self._facts(reading), ((0, 0), (0, 1))).take(places, axis=1)

    def top(self, reading: Reading, n: int, limits: Limits) -> Ranking:
        own = reading.likes.weighted(self._facts(reading)[0])
        allowed = limits.excluded.find(reading.likes.owners, reading.likes.indices) < 0
        return listed_top(own.keep(allowed), n, limits.boost)

    def _facts(self, reading: Reading) -> Array:
        histories = reading.query.histories
        counts, times = histories.counts, last_times(histories)
        since = ages(reading, times)
        first = since if histories.first_times is None else ages(reading, histories.first_times)
        gap = (first - since) / np.maximum(counts - 1, 1)
        facts = [
            np.log1p(counts * np.exp2(-4 * since)),
            np.ones(len(counts)),
            np.log(counts),
            -np.log(since + 0.01),
            -np.log(first + 0.01),
            np.log1p(gap / (since + 0.01)),
            reading.weights("recent"),
            counts / row_maxima(reading.likes, counts)[reading.likes.owners],
        ]
        return np.array(facts, np.float32)
