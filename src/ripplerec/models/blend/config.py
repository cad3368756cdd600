"""Which signals a log allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.models.blend.content import content_signals
from ripplerec.models.blend.factors import spectral
from ripplerec.models.blend.item_features import niches, popularity, trends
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
from ripplerec.models.blend.signal import Signal
from ripplerec.models.blend.user_features import Repeats, UserFeatures
from ripplerec.models.blend.user_knn import DemographicLift, UserKNN
from ripplerec.models.blend.weighting import RECENT, HistoryWeighting
from ripplerec.models.spreading import degree_power

RANKS = (8, 32, 128, 256)
LONG_TAIL_RANKS = (*RANKS, 512)  # A long tail has more niches to tell apart.
FACTOR_CELLS = 32_000_000
SOME_REPEATS = 0.02  # of the likes
EASE_COVER = 0.6  # of the likes, which the items that EASE can afford must hold
CALIBRATION = 500  # histories


@dataclass(frozen=True, eq=False)
class FeatureConfig:
    """Decided once from the whole log, so that every holdout yields the same features."""

    seed: int
    n_events: int
    neighbors: int
    ranks: tuple[int, ...]
    span: float | None  # seconds; None if times say nothing
    rated: bool
    repeats: bool
    ease: bool  # whether a few items hold so many of the likes that EASE can be solved whole
    # These two need no events, so they are computed once.
    content: tuple[Signal, ...] = ()
    user_attributes: tuple[Features, CSRMatrix] | None = None

    @staticmethod
    def of(data: Dataset, neighbors: int, seed: int) -> "FeatureConfig":
        histories, degrees = data.histories, np.sort(data.item_degrees)
        size = min(np.count_nonzero(degrees), np.count_nonzero(histories.likes.rows.lengths))
        rank = min(int(size) // 6, FACTOR_CELLS // data.n_items)
        ease = bool(degrees[-EASE_ITEMS:].sum() > EASE_COVER * degrees.sum())
        config = FeatureConfig(
            seed,
            len(data.events),
            neighbors,
            ranks=tuple(r for r in (RANKS if ease else LONG_TAIL_RANKS) if r <= rank) or RANKS[:1],
            span=_range(data.events.column("time")[data.events.liked]) or None,
            rated=_range(histories.ratings) > 0,
            repeats=bool(np.sum(histories.counts > 1) > SOME_REPEATS * len(histories.counts)),
            ease=ease,
        )
        if data.user_attributes is not None and (features := Features.of_users(data)).width:
            encoded = features.encode(data.user_attributes)
            config = replace(config, user_attributes=(features, encoded))
        content = content_signals(data, config.ways, np.random.default_rng(seed))
        return replace(config, content=content)

    @property
    def ways(self) -> tuple[str, ...]:
        """The weightings of a history that this log can tell apart."""
        timed = ("recent", "latest") if self.span else ()
        return ("plain", *timed, *["rated"] * self.rated)

    def pipeline(self, data: Dataset, aim: float, extra: Sequence[Signal] = ()) -> FeaturePipeline:
        """The signals, from the likes of `data` alone."""
        rng, likes, ways = np.random.default_rng(self.seed), data.histories.likes.rows, self.ways
        half_life = self.span and RECENT * self.span
        # Makes up for the hidden events, so that a count means the same in every fit.
        scale = self.n_events / max(len(data.events), 1)
        degrees = data.item_degrees * np.float32(scale)
        shares = degree_power(likes.lengths, 1.0)
        spread = spreading_links(likes, shares, data.n_items, self.neighbors)
        cosines = cosine_links(data, self.neighbors // 2 + 1)
        signals: list[Signal] = [
            ItemKNN("similar items", cosines, ways[:2], share=0, onward=True),
            UserKNN.of(data, half_life, rng),
            spectral(data, self.ranks, ways, rng),
            popularity(data, degrees, self.rated, self.repeats),
            niches(cosines, degrees),
            UserFeatures(self.span is not None, self.repeats, aim, 1.0 if aim else scale),
            *self.content,
            *extra,
        ]
        ease = ease_links(data) if self.ease else local_ease_links(data, cosines.rows)
        signals.append(ItemKNN("EASE", ease, ways, share=0.3))
        if self.span or data.events.basket is not None:
            together = basket_links(data, half_life if self.repeats else None, self.neighbors, rng)
            newest_first = ("latest", "recent", "plain") if self.span else ("plain",)
            signals.append(ItemKNN("taken together", together, newest_first, share=0.3))
        if self.span:
            signals.append(trends(data, self.span))
        if self.repeats:
            signals.append(Repeats())
        if self.user_attributes:
            signals.append(DemographicLift.of(data, *self.user_attributes))
        spreading = ItemKNN("spreading", spread, ways, share=0.8)
        users = np.flatnonzero(likes.lengths)
        sample = data.query(users[:: len(users) // CALIBRATION + 1])
        return FeaturePipeline.of(
            HistoryWeighting(degrees, self.span or 1.0), spreading, signals, sample
        )


def _range(values: Array | None) -> float:
    """Without the very lowest, such as a few rows dated 1970."""
    known = np.empty(0) if values is None else values[~np.isnan(values)]
    return float(known.max() - np.quantile(known, 0.002)) if len(known) else 0.0
