"""All the signals together: they propose candidates, and compute the ranker's features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.kernels.signals import gather_distinct
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.blend.item_knn import ItemKNN
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import HistoryWeighting
from ripplerec.saved import saved

ANCHORS = 32
KNEE = 0.2  # as a share of the level: a feature is linear below it, and logarithmic above
FLOOR = 0.02  # the lowest level, as a share of the median, so weak signals are not blown up


class Description(NamedTuple):
    features: Array  # features × pairs: the relative signals, the others, then the levels
    spread: Array  # relative features × pairs: 1 / each one's derivative by its signal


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
        typical = [
            np.median(row[row > 0]) if row.any() else 1 for row in _levels(relative, anchors)
        ]
        return replace(draft, widths=tuple(map(len, values)), typical=np.array(typical, np.float32))

    @cached_property
    def signals(self) -> list[Signal]:
        """In the order of their features: the relative ones first."""
        return sorted([self.spreading, *self.others], key=lambda signal: not signal.relative)

    @property
    def n_items(self) -> int:
        return len(self.weighting.degrees)

    @property
    def n_features(self) -> int:
        return sum(self.widths) + sum(signal.relative for signal in self.signals)

    @cached_property
    def spans(self) -> list[tuple[Signal, slice]]:
        """Each signal with the place of its features."""
        bounds = offsets(np.array(self.widths)).tolist()
        return list(zip(self.signals, map(slice, bounds, bounds[1:]), strict=True))

    def read(self, query: Query) -> QueryContext:
        """Prepare a block of histories for the other methods, and find their anchors."""
        context = QueryContext(query, self.weighting)
        had, disliked = query.histories.seen, query.histories.disliked
        if len(disliked.indices):  # Rows of label 0 would give away how a log was sampled.
            had = had.keep(disliked.find(had.owners, had.indices) < 0)
        new_items = ItemFilter.excluding(had.union(context.likes), self.n_items)
        context.anchors = self.spreading.top(context, ANCHORS, new_items).to_sparse()
        return context

    def candidates(
        self, context: QueryContext, depth: int, item_filter: ItemFilter, at_least: int = 1
    ) -> CSRPattern:
        """Each signal's share of `depth` allowed items, and never fewer than a list will hold."""
        sizes = [(s, max(int(s.share * depth), at_least)) for s in self.signals if s.share]
        table = np.hstack(
            [s.top(context, min(n, self.n_items), item_filter).items for s, n in sizes]
        )
        return CSRPattern(*gather_distinct(table, self.n_items))

    def describe(self, context: QueryContext, pairs: CSRPattern) -> Description:
        """The pairs' features. A relative signal x is squashed to ±log(1 + |x| / knee)."""
        anchors = context.anchors.rows
        both, at_anchors, at_pairs = _joined(anchors, pairs)
        raw = np.vstack([s.values(context, both) for s in self.signals if s.relative])
        levels = _levels(raw.take(at_anchors, axis=1), anchors) / self.typical[:, None] + FLOOR
        knees = np.repeat(levels * (KNEE * self.typical[:, None]), pairs.lengths, axis=1)
        raw = raw.take(at_pairs, axis=1)
        spread = np.abs(raw) + knees
        mains = [span.start for signal, span in self.spans if signal.relative]
        features = [
            np.copysign(np.log(spread / knees), raw),
            *(signal.values(context, pairs) for signal in self.signals if not signal.relative),
            np.repeat(np.log(levels[mains]), pairs.lengths, axis=1),
        ]
        return Description(np.vstack(features), spread)

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "FeaturePipeline":
        return replace(
            self, others=tuple(signal.forgetting(users, others) for signal in self.others)
        )


def _joined(first: CSRPattern, second: CSRPattern) -> tuple[CSRPattern, Array, Array]:
    """Each row of `first` followed by that of `second`, and where the entries of each went."""
    at_first = np.arange(len(first.indices)) + np.repeat(second.indptr[:-1], first.lengths)
    at_second = np.arange(len(second.indices)) + np.repeat(first.indptr[1:], second.lengths)
    items = np.empty(len(at_first) + len(at_second), np.int32)
    items[at_first], items[at_second] = first.indices, second.indices
    return CSRPattern(first.indptr + second.indptr, items), at_first, at_second


def _levels(values: Array, anchors: CSRPattern) -> Array:
    """Features × rows: the mean size of the values at each row's anchors."""
    levels, filled = np.zeros((len(values), anchors.n_rows), np.float32), anchors.lengths > 0
    levels[:, filled] = np.add.reduceat(np.abs(values), anchors.indptr[:-1][filled], axis=1)
    return levels / np.maximum(anchors.lengths, 1).astype(np.float32)
