"""Signals from positions in a sequence: of the user's own items, and of items in general."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.events import CLOCK_TIMES_START
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.models.blend.item_features import ItemFeatures
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.user_features import Repeats, UserFeatures
from ripplerec.models.blend.weighting import last_times, row_maxima, row_sums

VISIT_GAP = 1800  # seconds of silence that end a visit


@dataclass(frozen=True, eq=False)
class SequenceFeatures(Signal, tag="signal.sequence_features"):
    """The shape of the history's sequence, which tells the ranker how far to trust its end."""

    topic = UserFeatures.topic
    share = 0.0
    relative = False

    items: Array  # features × items, which are averaged over the last step
    timed: bool

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        likes, now = context.likes, context.query.now
        is_last = context.steps_back[0] == 0
        last = likes.keep(is_last)
        sizes = np.maximum(last.lengths, 1)
        features = [np.log(_lengths(context)), np.log(sizes)]
        features += [row_sums(last, row) / sizes for row in self.items[:, last.indices]]
        if self.timed:
            # During a visit the ranker predicts the next step, and otherwise the coming period.
            idle = (now or 0) - row_maxima(likes, last_times(context.query.histories))
            features.append(~(idle > (VISIT_GAP if (now or 0) >= CLOCK_TIMES_START else 0)))
        return np.array(features, np.float32).repeat(pairs.lengths, axis=1)


@dataclass(frozen=True, eq=False)
class RepeatSteps(Repeats, tag="signal.repeat_steps"):
    """How often the user took this very item, and how many steps ago."""

    intervals: Array  # each item's usual number of steps from one time to the next
    share: float

    def _features(self, context: QueryContext) -> Array:
        likes, counts = context.likes, context.query.histories.counts
        last, first = context.steps_back
        own_interval = (first - last) / np.maximum(counts - 1, 1)
        features = [
            2 * np.log1p(counts / np.sqrt(1 + last)),  # often and lately
            np.ones(len(counts)),  # at all
            np.log(counts),
            last == 0,
            last == 1,
            np.log1p(last),
            np.log1p(first),
            counts / _lengths(context)[likes.owners],
            counts / (1 + first),
            np.log1p(own_interval / (1 + last)),  # high while it is not yet due again
            np.log(self.intervals[likes.indices] / (1 + last)),
        ]
        return np.array(features, np.float32)


def _lengths(context: QueryContext) -> Array:
    """How many steps each history has."""
    return context.once(
        _lengths,
        lambda: 1 + np.fmax(row_maxima(context.likes, context.steps_back[1].astype(float)), 0),
    )


def position_signals(steps: Steps, degrees: Array, timed: bool, repeats: bool) -> list[Signal]:
    n_items, items, at = len(degrees), steps.items.indices, steps.items.owners
    counts = np.bincount(items, minlength=n_items)

    def item_means(values: Array, of: Array = items) -> Array:
        """Drawn towards the overall mean for a rare item."""
        usual = values.sum() / max(len(values), 1) + 1e-6
        totals = np.bincount(of, values, n_items) + 3 * usual
        return totals / (np.bincount(of, minlength=n_items) + 3) / usual

    # Without a clock, an item that is in fashion shows by standing near the ends of sequences.
    before, after = steps.before[at], steps.after[at]
    to_come = (after + 1) / (before + after + 2)  # the share of the log's time, if steps are even
    late = [item_means(np.exp(-rate * to_come)) for rate in (8, 24, 3)]
    places = [*late, item_means(after == 0), item_means(before == 0), item_means(to_come)]
    features = [np.log1p(degrees * late[0]), *np.log(places)]
    signals: list[Signal] = []
    if repeats:
        by_item = steps.items.weighted().transposed(n_items).rows
        gaps, owners = np.diff(by_item.indices), by_item.owners
        again = (gaps <= steps.after[by_item.indices[:-1]]) & (owners[1:] == owners[:-1])
        gaps, repeated = gaps[again], owners[1:][again]
        intervals = item_means(gaps, repeated) * (gaps.sum() + 1) / (len(gaps) + 1)
        signals.append(RepeatSteps(intervals.astype(np.float32), 0.0 if timed else 0.7))
        for chosen in (repeated, repeated[gaps == 1]):  # ever again, and in the very next step
            usual = (len(chosen) + 1) / (len(items) + 1)
            times = np.bincount(chosen, minlength=n_items)
            features.append(np.log((times / usual + 5) / (counts + 5)))
    table = np.array(features, np.float32)
    return [
        *signals,
        ItemFeatures("item positions", table, share=0 if timed else 0.2),
        SequenceFeatures(table[[0, -1]], timed),
    ]
