"""Signals about the history alone: how active the user is, and what they took before."""

from dataclasses import dataclass

import numpy as np

from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.pairs import found_in
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import last_times, row_maxima, row_sums

INSTANT = 1e-3  # ages below this share of the log's span are all alike


def ages(context: QueryContext, times: Array) -> Array:
    """The time since, as a share of the log's span. No time means just now."""
    now = np.nan if context.query.now is None else context.query.now
    return np.minimum(np.fmax((now - times) / context.weighting.span, 0), 1) + INSTANT


@dataclass(frozen=True, eq=False)
class UserFeatures(Signal, tag="signal.user_features"):
    """Features of the history alone, from which the ranker learns what to trust for whom."""

    topic = "the user's activity"
    share = 0.0
    relative = False

    timed: bool
    repeats: bool
    aim: float | None  # a constant feature that only the rankers saved by 0.1.0 expect
    scale: float  # scales a history's length up by the share that a holdout hides

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        likes, histories = context.likes, context.query.histories
        sizes = np.maximum(likes.lengths, 1)
        fame = np.log1p(context.weighting.degrees[likes.indices])
        features = [np.log1p(likes.lengths * self.scale), row_sums(likes, fame) / sizes]
        if self.repeats:
            features.append(np.log1p(row_sums(likes, histories.counts) / sizes))
        if self.timed:
            if self.aim is not None:
                features.append(np.full(likes.n_rows, self.aim))
            times = last_times(histories)
            firsts = times if histories.first_times is None else histories.first_times
            features.append(np.log(ages(context, row_maxima(likes, times))))
            features.append(np.log(ages(context, -row_maxima(likes, -firsts))))
            features.append(np.log1p(row_sums(likes, np.exp2(-8 * ages(context, times)))))
        return np.array(features, np.float32).repeat(pairs.lengths, axis=1)


@dataclass(frozen=True, eq=False)
class Repeats(Signal, tag="signal.repeats"):
    """How often and how lately the user took this very item."""

    topic = "repeat"
    share = 0.7
    relative = False

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        return self._table(context).take(context.places(pairs), axis=1)

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        own = context.likes.weighted(self._table(context)[0, :-1])
        allowed = found_in(item_filter.excluded, context.likes, len(item_filter.boost)) < 0
        return listed_top(own.keep(allowed), n, item_filter.boost)

    def _table(self, context: QueryContext) -> Array:
        """Features × likes, and a last column of zeros, which place -1 reads."""

        def find() -> Array:
            features = self._features(context)
            return np.concatenate([features, np.zeros((len(features), 1), np.float32)], axis=1)

        return context.once(self, find)

    def _features(self, context: QueryContext) -> Array:
        histories = context.query.histories
        counts, times = histories.counts, last_times(histories)
        since = ages(context, times)
        first = since if histories.first_times is None else ages(context, histories.first_times)
        gap = (first - since) / np.maximum(counts - 1, 1)
        features = [
            np.log1p(counts * np.exp2(-4 * since)),  # often and lately
            np.ones(len(counts)),  # at all
            np.log(counts),
            -np.log(since + 0.01),
            -np.log(first + 0.01),
            np.log1p(gap / (since + 0.01)),  # high while it is not yet due again
            context.weights("recent"),
            counts / row_maxima(context.likes, counts)[context.likes.owners],
        ]
        return np.array(features, np.float32)
