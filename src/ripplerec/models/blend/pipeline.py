"""All the signals together: they propose candidates, and compute the ranker's features."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.kernels.pairs import merged
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.item_knn import ItemKNN
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import HistoryWeighting
from ripplerec.saved import saved

ANCHORS = 32
USUAL_LENGTH = 20  # A longer list gets more candidates, in proportion.
KNEE = 0.2  # as a share of the level: a feature is linear below it, and logarithmic above
FLOOR = 0.02  # the lowest level, as a share of the median, so weak signals are not blown up


class Description(NamedTuple):
    features: Array  # features × pairs: the relative signals, the others, then the levels
    raw: Array  # relative features × pairs: their signals' own values
    spread: Array  # the same shape: 1 / each feature's derivative by its signal


@saved("blend.pipeline")
@dataclass(frozen=True, eq=False)
class FeaturePipeline:
    """The signals of one log.

    Scores differ in scale from one user to the next, so relative signals are normalised per user.
    The divisor, or level, is the signal's mean over the user's anchors: their top 32 new items by
    spreading. Anchors depend on the history alone, so no filter or other pair changes a feature.
    """

    weighting: HistoryWeighting
    spreading: ItemKNN
    others: tuple[Signal, ...]
    widths: tuple[int, ...]  # how many features each signal has
    typical: Array  # each relative feature's median level
    proposals: tuple[int, ...] = ()  # how many candidates each signal proposes, if that was chosen

    @staticmethod
    def of(
        weighting: HistoryWeighting, spreading: ItemKNN, others: list[Signal], sample: Query
    ) -> "FeaturePipeline":
        """The typical levels come from a sample of histories."""
        draft = FeaturePipeline(weighting, spreading, tuple(others), (), np.empty(0))
        context = draft.read(sample)
        anchors = context.anchors.rows
        values = [signal.values(context, anchors) for signal in draft.signals]
        relative = np.vstack(values[: sum(signal.relative for signal in draft.signals)])
        levels = _levels(relative, anchors, anchors.lengths)
        typical = [np.median(row[row > 0]) if row.any() else 1 for row in levels]
        return replace(draft, widths=tuple(map(len, values)), typical=np.array(typical, np.float32))

    @cached_property
    def signals(self) -> list[Signal]:
        """In the order of their features: the relative ones first."""
        return sorted([self.spreading, *self.others], key=lambda signal: not signal.relative)

    @cached_property
    def topics(self) -> frozenset[str]:
        return frozenset(signal.topic for signal in self.signals)

    @property
    def n_items(self) -> int:
        return len(self.weighting.degrees)

    @cached_property
    def n_features(self) -> int:
        return sum(self.widths) + sum(signal.relative for signal in self.signals)

    @cached_property
    def spans(self) -> list[tuple[Signal, slice]]:
        """Each signal with the place of its features."""
        bounds = offsets(np.array(self.widths)).tolist()
        return list(zip(self.signals, map(slice, bounds, bounds[1:]), strict=True))

    def columns_without(self, topics: frozenset[str]) -> Array:
        """A mask of the features that remain without these topics."""
        stays = np.array([signal.topic not in topics for signal in self.signals])
        return np.append(stays.repeat(self.widths), stays[: len(self._mains)])

    def without(self, topics: frozenset[str]) -> "FeaturePipeline":
        stays = [signal.topic not in topics for signal in self.signals]
        return replace(
            self,
            others=tuple(signal for signal in self.others if signal.topic not in topics),
            widths=tuple(compress(self.widths, stays)),
            proposals=tuple(compress(self.proposals, stays)),
            typical=self.typical[self.columns_without(topics)[: len(self.typical)]],
        )

    def read(self, query: Query) -> QueryContext:
        """Prepare a block of histories for `describe`."""
        return self._read(query, _had(query, self.n_items), ANCHORS)[0]

    def sizes(self, depth: int, length: int = 1, in_full: bool = False) -> list[int]:
        """How many candidates each signal proposes for lists of this length."""
        if in_full or not self.proposals:
            return [self._most(signal, depth, length) for signal in self.signals]
        scale = max(length / USUAL_LENGTH, 1)
        return [
            min(self._most(signal, depth, length), int(n * scale)) if n else 0
            for signal, n in zip(self.signals, self.proposals, strict=True)
        ]

    def candidates(
        self, query: Query, depth: int, item_filter: ItemFilter, length: int = 1
    ) -> tuple[QueryContext, CSRPattern]:
        """The histories as `read` gives them, and the allowed items that the signals propose."""
        had, boost = _had(query, self.n_items), item_filter.boost
        n_plain = np.count_nonzero(boost == 1)
        # A boost, such as novelty's, lifts items from further down than the proposals allow for.
        is_boosted = bool(n_plain < len(boost) and n_plain < np.count_nonzero(boost > 0))
        n_spread, *sizes = self.sizes(depth, length, is_boosted)
        # Without a filter, one pass of spreading finds both its candidates and the anchors.
        if n_plain == len(boost) and _are_equal(had, item_filter.excluded):
            context, spread = self._read(query, had, max(n_spread, ANCHORS))
        else:
            context, _ = self._read(query, had, ANCHORS)
            spread = self.spreading.top(context, n_spread, item_filter)
        asked = zip(self.signals[1:], sizes, strict=True)
        tables = [signal.top(context, n, item_filter).items for signal, n in asked if n]
        table = np.concatenate([spread.items[:, :n_spread], *tables], axis=1)
        none = CSRPattern.empty(query.n_rows)
        pairs, _ = merged(none, CSRPattern.from_padded(table), self.n_items)
        # The proposals suit a usual history. An empty one, or a narrow filter, may get too few.
        is_short = pairs.lengths < ANCHORS * max(length / USUAL_LENGTH, 1)
        if self.proposals and is_short.any():
            tables = [
                signal.top(context, self._most(signal, depth, length), item_filter).items
                for signal in self.others
                if signal.share and not signal.needs_history
            ]
            table = np.where(is_short[:, None], np.concatenate(tables, axis=1), -1)
            pairs, _ = merged(pairs, CSRPattern.from_padded(table), self.n_items)
        return context, pairs

    def describe(self, context: QueryContext, pairs: CSRPattern) -> Description:
        """The pairs' features. A relative signal x is squashed to ±log(1 + |x| / knee)."""
        anchors, lengths, n_relative = context.anchors.rows, pairs.lengths, len(self._mains)
        both, places = merged(anchors, pairs, self.n_items)
        raw = np.concatenate([signal.values(context, both) for signal in self.signals[:n_relative]])
        levels = _levels(raw, both, anchors.lengths) / self.typical[:, None] + FLOOR
        knees = (levels * (KNEE * self.typical[:, None])).repeat(lengths, axis=1)
        if not _are_equal(both, pairs):  # Without a filter, the pairs start with the anchors.
            raw = raw.take(places, axis=1)
        spread = np.abs(raw)
        spread += knees
        np.log(np.divide(spread, knees, out=knees), out=knees)
        table = np.empty((self.n_features, len(places)), np.float32)
        np.copysign(knees, raw, out=table[: len(raw)])
        others = [signal.values(context, pairs) for signal in self.signals[n_relative:]]
        others.append(np.log(levels[self._mains]).repeat(lengths, axis=1))
        np.concatenate(others, out=table[len(raw) :])
        return Description(table, raw, spread)

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "FeaturePipeline":
        return replace(
            self, others=tuple(signal.forgetting(users, others) for signal in self.others)
        )

    @cached_property
    def _mains(self) -> Array:
        """The place of each relative signal's main feature."""
        return np.array([span.start for signal, span in self.spans if signal.relative])

    def _most(self, signal: Signal, depth: int, length: int) -> int:
        """A signal's own share of `depth`, and never fewer than a list will hold."""
        return min(max(int(signal.share * depth), length), self.n_items) if signal.share else 0

    def _read(self, query: Query, had: CSRPattern, n: int) -> tuple[QueryContext, Ranking]:
        """Also each history's best n new items by spreading, which start with its anchors."""
        context = QueryContext(query, self.weighting)
        best = self.spreading.top(context, n, ItemFilter(self.weighting.ones, had))
        context.anchors = Ranking(best.items[:, :ANCHORS], best.scores[:, :ANCHORS]).to_sparse()
        return context, best


def _had(query: Query, n_items: int) -> CSRPattern:
    """The items that are not new to each row."""
    likes, had, disliked = (
        query.histories.likes.rows,
        query.histories.seen,
        query.histories.disliked,
    )
    if len(disliked.indices):  # Rows of label 0 would give away how a log was sampled.
        had = had.keep(disliked.find(had.owners, had.indices) < 0)
    return had if _are_equal(had, likes) else merged(had, likes, n_items)[0]


def _are_equal(first: CSRPattern, second: CSRPattern) -> bool:
    return all(a is b or a.tobytes() == b.tobytes() for a, b in zip(first, second, strict=True))


def _levels(values: Array, pairs: CSRPattern, n_anchors: Array) -> Array:
    """Features × rows: the mean size of the values at the anchors, with which each row starts."""
    places = np.arange(ANCHORS)
    weights = np.divide(
        places < n_anchors[:, None], np.maximum(n_anchors, 1)[:, None], dtype=np.float32
    )
    if not len(pairs.indices):
        return np.zeros((len(values), pairs.n_rows), np.float32)
    sizes = np.abs(values.take(pairs.indptr[:-1, None] + places, axis=1, mode="clip"))
    return np.einsum("fra,ra->fr", sizes, weights)
