"""Signals about the item alone: how popular it is, and lately, and how close-knit its niche is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top, shared_top
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import last_times, row_maxima
from ripplerec.models.spreading import degree_power

# Half-lives, as shares of the log's span. In a year's log: 11 days, 3 days and 6 weeks.
MEDIUM, SHORT, LONG = 1 / 32, 1 / 128, 1 / 8


@dataclass(frozen=True, eq=False)
class ItemFeatures(Signal, tag="signal.item_features"):
    """Fixed features of each item. The first is a log count, by which it proposes candidates."""

    relative = needs_history = False

    topic: str
    facts: Array  # features × items
    share: float

    @cached_property
    def _by_count(self) -> tuple[Array, Array]:
        order = np.argsort(-self.facts[0], kind="stable").astype(np.int32)
        return order, np.exp(self.facts[0, order])

    @cached_property
    def _by_item(self) -> Array:
        """With an item's features side by side, where one read from memory finds them all."""
        return self.facts.T.copy()

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        return self._by_item.take(pairs.indices, axis=0).T

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        (order, counts), boost = self._by_count, item_filter.boost
        depth = min(n + int(item_filter.excluded.lengths.max(initial=0)), len(order))

        def best_of(size: int) -> Ranking:
            head = CSRMatrix(np.array([0, size]), order[:size], counts[:size])
            return listed_top(head, depth, boost)

        # The head of the catalogue is enough, unless a filter lets an item after it overtake.
        best = best_of(size := min(2 * depth, len(order)))
        if size < len(order) and best.scores[0, -1] < counts[size] * boost.max():
            best = best_of(len(order))
        return shared_top(best, n, item_filter)


def popularity(data: Dataset, degrees: Array, rated: bool, repeats: bool) -> ItemFeatures:
    """How many like an item, how busy they are, how they rate it and how often they return."""
    histories, likes = data.histories, data.histories.likes.rows

    def item_means(values: Array) -> Array:
        """Centred means, shrunk towards zero for rare items."""
        known = ~np.isnan(values)
        items, values = likes.indices[known], values[known]
        totals = np.bincount(items, values - values.sum() / max(len(values), 1), data.n_items)
        return totals / (np.bincount(items, minlength=data.n_items) + 3)

    features = [np.log1p(degrees), item_means(np.log(likes.lengths[likes.owners]))]
    if rated and histories.ratings is not None:
        features.append(item_means(np.arcsinh(histories.ratings)))  # They may be play counts.
    if repeats:
        features.append(item_means(np.log(histories.counts)))
    return ItemFeatures("popularity", np.array(features, np.float32), share=0.2)


def niches(cosines: CSRMatrix, degrees: Array) -> ItemFeatures:
    """How close an item is to its neighbours, which tells the ranker what a cosine is worth."""
    rows, values, matrix = cosines.rows, cosines.values, cosines.to_scipy(len(degrees))
    total = matrix @ np.ones_like(degrees) + 0.01
    fame = matrix @ np.log1p(degrees) / total
    features = [np.log(total), np.log(np.nan_to_num(row_maxima(rows, values)) + 0.01), fame]
    # Cosines grow with the log's size, so they are centred to match across holdouts.
    centred = [row - np.average(row, weights=degrees + 1e-6) for row in features]
    return ItemFeatures("item niches", np.array(centred, np.float32), share=0)


def exposures(linkings: Sequence[CSRMatrix], degrees: Array) -> ItemFeatures:
    """How much an item receives from all histories together, for each like that it has.

    A hub is linked from everywhere, so a high score says less of it than of another item.
    """

    def received(links: CSRMatrix, start: int, stop: int) -> list[Array]:
        some = links.take(slice(start, stop))
        return [
            degrees[start:stop] @ some.rows.weighted(sizes).to_scipy(len(degrees))
            for sizes in (np.abs(some.values), np.square(some.values))
        ]

    features = []
    for links in linkings:
        parts = in_blocks(partial(received, links), len(degrees), max(4096, len(degrees) // 16))
        for totals in np.sum(parts, axis=0) / (degrees + 1):
            features.append(np.log(totals / (totals.mean() + 1e-30) + 0.01))
    return ItemFeatures("item niches", np.array(features, np.float32), share=0)


def trends(data: Dataset, span: float) -> ItemFeatures:
    """An item's share of recent events and of recent first-time users, and how old it is."""
    events, histories = data.events.take(data.events.liked), data.histories
    likes = histories.likes.rows

    def ages(times: Array) -> Array:
        return np.nan_to_num(((data.now or 0) - times) / span, nan=1)

    def share(items: Array, ages: Array, half_life: float, weights: Array | float = 1) -> Array:
        counts = np.bincount(items, weights * np.exp2(-ages / half_life), data.n_items)
        return counts * data.n_items / max(counts.sum(), 1e-30) + 0.02

    of_events, of_lasts = ages(events.column("time")), ages(last_times(histories))
    of_firsts = of_lasts if histories.first_times is None else ages(histories.first_times)
    oldest, newest = np.zeros(data.n_items), np.ones(data.n_items)
    np.maximum.at(oldest, events.item, of_events)
    np.minimum.at(newest, events.item, of_events)
    features = [
        *(share(likes.indices, of_lasts, half_life) for half_life in (MEDIUM, SHORT, LONG)),
        *(share(likes.indices, of_firsts, half_life) for half_life in (MEDIUM, SHORT)),
        share(likes.indices, of_lasts, MEDIUM / 2, degree_power(likes.lengths, 0.5)[likes.owners]),
        share(events.item, of_events, MEDIUM),  # Guests and every repeat count here.
        np.minimum(oldest, 0.25) + 0.01,
        newest + 0.002,
    ]
    return ItemFeatures("trending", np.log(features).astype(np.float32), share=0.3)
