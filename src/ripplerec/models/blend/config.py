"""Which signals a log allows. A new signal gets its line here, and nowhere else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.kernels.threads import each
from ripplerec.models.blend.content import content_signals
from ripplerec.models.blend.effort import Effort
from ripplerec.models.blend.factors import FACTORS, spectral
from ripplerec.models.blend.item_features import exposures, niches, popularity, trends
from ripplerec.models.blend.item_knn import (
    EASE_ITEMS,
    ItemKNN,
    basket_links,
    cosine_links,
    ease_links,
    local_ease_links,
    spreading_links,
)
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.plan import Plan, has_clock
from ripplerec.models.blend.positions import position_signals
from ripplerec.models.blend.random_walk import RandomWalk
from ripplerec.models.blend.sequence_network import SequenceNetwork, suits_network, train_network
from ripplerec.models.blend.signal import Signal
from ripplerec.models.blend.transitions import AFTER, BEFORE, transitions
from ripplerec.models.blend.user_features import Repeats, UserFeatures
from ripplerec.models.blend.user_knn import DemographicLift, UserKNN
from ripplerec.models.blend.weighting import RECENT, HistoryWeighting
from ripplerec.models.spreading import degree_power
from ripplerec.splitting.holdouts import Task

RANKS = (8, 32, 128, 256)
LONG_TAIL_RANKS = (*RANKS, 432)  # A long tail has more niches to tell apart.
FACTOR_CELLS = 32_000_000
SOME_REPEATS = 0.02  # of the likes
EASE_COVER = 0.6  # EASE is solved whole if its most popular items hold this share of the likes
CALIBRATION = 500  # histories sampled to find each feature's typical scale


class Topic(NamedTuple):
    """How the signals of one topic are used outside the trained ranker."""

    weight: float = 0.0  # of each one's main feature in the fixed mix
    name: str | None = None  # in the fit's notes, if not the topic itself
    in_reasons: bool = False  # whether reasons name it apart from the history's items


TOPICS = {
    "spreading": Topic(0.4),
    "similar items": Topic(0.2),
    "similar users": Topic(0.5),
    "taken together": Topic(0.3),
    "EASE": Topic(0.8),
    "popularity": Topic(0.2, in_reasons=True),
    "trending": Topic(0.2, "recent popularity", in_reasons=True),
    "repeat": Topic(1.5, "own purchases", in_reasons=True),
    "attributes": Topic(0.15, "attributes and graph", in_reasons=True),
    "embeddings": Topic(0.15),
    AFTER: Topic(0.25, "what comes after"),
    SequenceNetwork.topic: Topic(0.1),
    BEFORE: Topic(0.0, "what comes before"),
}

# The topics that pruning may drop. Reasons need both directions of the transitions, or neither.
OPTIONAL = [frozenset([AFTER, BEFORE])] + [
    frozenset([topic])
    for topic in (
        "similar items", "similar users", FACTORS, "EASE", "taken together",
        "item niches", "item positions", "nearby items", SequenceNetwork.topic,
    )
]  # fmt: skip


class Source(NamedTuple):
    """What one pipeline's signals are computed from."""

    data: Dataset
    degrees: Array  # scaled
    scale: float
    unused: frozenset[str]  # topics that need not be computed


@dataclass(frozen=True, eq=False)
class FeatureConfig:
    """Decided once from the whole log, so that every holdout yields the same features."""

    seed: int
    task: Task
    n_events: int
    neighbors: int
    ranks: tuple[int, ...]
    span: float | None  # seconds; None without a clock
    ordered: bool  # whether the log has times or steps, even if the task ignores them
    rated: bool
    repeats: bool
    ease: bool  # whether EASE is solved whole, or for each item's neighbours
    next_step: bool  # whether the next step is the main task, and so worth its costlier signals
    sequences: int  # examples for the sequence network; 0 if the log does not suit it
    # These two need no events, so they are computed once.
    content: tuple[Signal, ...] = ()
    user_attributes: tuple[Features, CSRMatrix] | None = None

    @staticmethod
    def of(data: Dataset, plan: Plan, effort: Effort, neighbors: int, seed: int) -> "FeatureConfig":
        histories, degrees = data.histories, np.sort(data.item_degrees)
        size = min(np.count_nonzero(degrees), np.count_nonzero(histories.likes.rows.lengths))
        rank = min(int(size) // 6, FACTOR_CELLS // data.n_items, effort.rank)
        ease = bool(degrees[-EASE_ITEMS:].sum() > EASE_COVER * degrees.sum())
        span = _range(data.events.column("time")[data.events.liked])
        next_step = plan.main_task == "next"
        config = FeatureConfig(
            seed,
            plan.task,
            len(data.events),
            neighbors,
            ranks=tuple(r for r in (RANKS if ease else LONG_TAIL_RANKS) if r <= rank) or RANKS[:1],
            span=span if span and plan.task != "next" and has_clock(data) else None,
            ordered=span > 0,
            rated=_range(histories.ratings) > 0,
            repeats=bool(np.sum(histories.counts > 1) > SOME_REPEATS * len(histories.counts)),
            ease=ease,
            next_step=next_step,
            sequences=effort.sequences
            * bool(next_step and plan.steps and suits_network(plan.steps, data.n_items)),
        )
        if data.user_attributes is not None and (features := Features.of_users(data)).width:
            encoded = features.encode(data.user_attributes)
            config = replace(config, user_attributes=(features, encoded))
        content = content_signals(data, config.ways, np.random.default_rng(seed))
        return replace(config, content=content)

    @property
    def ways(self) -> tuple[str, ...]:
        """The weightings of a history that this log can tell apart."""
        rated = ("rated",) * self.rated
        if self.task == "next":
            return ("many", "few", "last", "plain", *rated)
        if self.next_step:
            return ("many", "few", "recent", "plain", *rated)
        timed = ("recent", "latest") if self.span else ()
        return ("plain", *timed, *rated, *("few",) * (self.task == "time"))

    def pipeline(
        self, data: Dataset, extra: Sequence[Signal] = (), unused: frozenset[str] = frozenset()
    ) -> FeaturePipeline:
        """The signals, from the likes of `data` alone, except those of the `unused` topics."""
        likes = data.histories.likes.rows
        # A holdout hides events, so counts are scaled up to mean the same as in the final fit.
        scale = self.n_events / max(len(data.events), 1)
        source = Source(data, data.item_degrees * np.float32(scale), scale, unused)
        families = [
            self._of_order,
            self._of_factors,
            self._of_cosines,
            self._of_groups,
            self._of_counts,
        ]
        # Each family is computed by itself, so the slowest go first.
        found = each(lambda family: [*family(source, np.random.default_rng(self.seed))], families)
        signals = [signal for family in found for signal in family]
        spreading = next(s for s in signals if isinstance(s, ItemKNN) and s.topic == "spreading")
        linkings = [signal.links for signal in signals if isinstance(signal, ItemKNN)]
        signals.append(exposures(linkings, data.item_degrees))
        signals.remove(spreading)
        users = np.flatnonzero(likes.lengths)
        return FeaturePipeline.of(
            HistoryWeighting(source.degrees, self.span or 1.0),
            spreading,
            [signal for signal in (*signals, *self.content, *extra) if signal.topic not in unused],
            data.query(users[:: len(users) // CALIBRATION + 1]),
        )

    def _of_order(self, source: Source, rng: np.random.Generator) -> Iterator[Signal]:
        if self.task == "random":
            return
        data = source.data
        steps = Steps.of(data.events, data.n_users)
        if AFTER not in source.unused:
            yield from transitions(steps, data.n_items, self.neighbors)
        yield from position_signals(steps, source.degrees, self.task == "time", self.repeats)
        if self.sequences and SequenceNetwork.topic not in source.unused:
            yield train_network(steps, data.n_items, self.sequences, rng)

    def _of_factors(self, source: Source, rng: np.random.Generator) -> Iterator[Signal]:
        if FACTORS not in source.unused:
            yield from spectral(source.data, self.ranks, self.ways, rng)

    def _of_cosines(self, source: Source, rng: np.random.Generator) -> Iterator[Signal]:
        data = source.data
        cosines = cosine_links(data, self.neighbors // 2 + 1)
        yield ItemKNN("similar items", cosines, self.ways[:2], share=0, onward=True)
        yield niches(cosines, source.degrees)
        if self.next_step:
            yield RandomWalk.of(cosines)
        ease = ease_links(data) if self.ease else local_ease_links(data, cosines.rows)
        yield ItemKNN("EASE", ease, self.ways, share=0.3)

    def _of_groups(self, source: Source, rng: np.random.Generator) -> Iterator[Signal]:
        """Signals that pass through users, or through baskets."""
        data, half_life = source.data, self.span and RECENT * self.span
        likes = data.histories.likes.rows
        spread = spreading_links(
            likes, degree_power(likes.lengths, 1.0), data.n_items, self.neighbors
        )
        yield ItemKNN("spreading", spread, self.ways, share=0.8)
        yield UserKNN.of(data, half_life, rng)
        # Without baskets this links runs of events, which transitions do better if order counts.
        if data.events.basket is not None or (self.ordered and self.task == "random"):
            together = basket_links(data, half_life if self.repeats else None, self.neighbors, rng)
            newest_first = ("latest", "recent", "plain") if self.span else ("plain",)
            yield ItemKNN("taken together", together, newest_first, share=0.3)

    def _of_counts(self, source: Source, rng: np.random.Generator) -> Iterator[Signal]:
        data = source.data
        yield popularity(data, source.degrees, self.rated, self.repeats)
        scale = source.scale if self.task == "random" else 1.0
        yield UserFeatures(self.span is not None, self.repeats, None, scale)
        if self.span:
            yield trends(data, self.span)
        if self.repeats and self.task != "next":
            yield Repeats()
        if self.user_attributes:
            yield DemographicLift.of(data, *self.user_attributes)


def _range(values: Array | None) -> float:
    """The range of the values, ignoring low outliers such as a few rows dated 1970."""
    known = np.empty(0) if values is None else values[~np.isnan(values)]
    return float(known.max() - np.quantile(known, 0.002)) if len(known) else 0.0
