"""A fitted Blend."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.models.blend.config import TOPICS, Topic
from ripplerec.models.blend.pipeline import ANCHORS, KNEE, FeaturePipeline
from ripplerec.models.blend.ranker import MLPRanker, mean_logits, sigmoid
from ripplerec.models.blend.signal import QueryContext, Terms
from ripplerec.models.blend.transitions import often_follows
from ripplerec.models.blend.user_knn import DemographicLift
from ripplerec.models.scorer import Contributions, Scorer

BLOCK = 256  # histories. Each signal's arrays stay in the processor's cache for a block.
BLOCK_PAIRS = 100_000
SHORT_HISTORY = 10  # likes. Up to here, it is quick to score a history without each in turn.
FIXED_BIAS = -7.0
# Shares of a score. They decide only where the ranker's chances are below about 1 in 3,000.
POPULARITY_PRIOR, SPREADING_PRIOR = 0.03, 0.01


def fixed_mix(pipeline: FeaturePipeline) -> MLPRanker:
    """A weighted sum of each signal's main feature, for when there is too little to learn from."""
    weights = np.zeros((1, pipeline.n_features), np.float32)
    for signal, span in pipeline.spans:
        weights[0, span.start] = TOPICS.get(signal.topic, Topic()).weight
    return MLPRanker((weights,), (np.full((1, 1), FIXED_BIAS, np.float32),))


def _block_size(pairs_a_row: int) -> int:
    """Long lists go in smaller blocks, to bound the memory of their features."""
    return min(BLOCK, BLOCK_PAIRS // (pairs_a_row + 1) + 1)


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer, tag="scorer.blend"):
    """A score is a probability: of label 1, or else that the user takes the item before long."""

    pipeline: FeaturePipeline
    networks: tuple[MLPRanker, ...]  # their outputs are averaged
    usual: Array  # each feature's median
    candidates: int
    prior: Array | None = None  # for each item, a chance that it has whatever the ranker says

    @property
    def uses_user_attributes(self) -> bool:
        return any(isinstance(signal, DemographicLift) for signal in self.pipeline.others)

    @property
    def is_learned(self) -> bool:
        """A fixed mix has no hidden layer."""
        return len(self.networks[0].weights) > 1

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        def rank(start: int, stop: int) -> Ranking:
            rows = slice(start, stop)
            context, pairs = self.pipeline.candidates(
                query.take(rows), depth, item_filter.take(rows), n
            )
            return listed_top(pairs.weighted(self._chances(context, pairs)), n, item_filter.boost)

        depth = max(self.candidates, 2 * n)
        return Ranking.stack(in_blocks(rank, query.n_rows, _block_size(2 * depth)))

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        def block(start: int, stop: int) -> Array:
            rows = slice(start, stop)
            return self._chances(self.pipeline.read(query.take(rows)), pairs.take(rows))

        size = _block_size(int(pairs.lengths.max(initial=0)))
        return np.concatenate(in_blocks(block, query.n_rows, size))

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        def block(start: int, stop: int) -> Contributions:
            rows = slice(start, stop)
            return self._explained(self.pipeline.read(query.take(rows)), pairs.take(rows), n)

        size = _block_size(int(pairs.lengths.max(initial=0)))
        history, others = zip(*in_blocks(block, query.n_rows, size), strict=True)
        joined = {topic: np.concatenate([part[topic] for part in others]) for topic in others[0]}
        found = Ranking.stack(history)
        # In a sparse log, an item is often reached only by signals that credit no item.
        is_short = query.histories.likes.rows.lengths <= SHORT_HISTORY
        if (is_bare := (found.items < 0).all(axis=1) & is_short[pairs.owners]).any():
            items, falls = Scorer.contributions(self, query, pairs.keep(is_bare), n).history
            found.items[is_bare] = np.where(falls > 0, items, -1)
            found.scores[is_bare] = falls.clip(0)
        return Contributions(found, joined)

    def with_popularity_prior(self) -> "BlendScorer":
        """The ranker has never seen items far down a list, where a narrow filter sends it, and
        there it ranks rare items too high. So popularity and spreading get a small share of each
        score. A fixed mix has no such fault."""
        if not self.is_learned:
            return self
        degrees = self.pipeline.weighting.degrees
        return replace(self, prior=(POPULARITY_PRIOR * degrees / degrees.sum()).astype(np.float32))

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "BlendScorer":
        return replace(self, pipeline=self.pipeline.forgetting(users, others))

    def often_follows(self, sources: Array, items: Array) -> Array:
        return often_follows(self.pipeline.others, sources, items)

    def logits(self, features: Array) -> Array:
        return mean_logits(self.networks, features)

    def without(self, topic: str, features: Array) -> Array:
        """The logits with one topic's features set to their medians."""
        muted = features.copy()
        for signal, span in self.pipeline.spans:
            if signal.topic == topic:
                muted[span] = self.usual[span, None]
        return self.logits(muted)

    def _chances(self, context: QueryContext, pairs: CSRPattern) -> Array:
        features = self.pipeline.describe(context, pairs).features
        chances = sigmoid(self.logits(features))
        if self.prior is None:
            return chances
        # The first feature, unsquashed, is spreading's score as a share of the anchors' total.
        spread = np.minimum(np.expm1(features[0].clip(0)) * (KNEE / ANCHORS), 1)
        return chances + (1 - chances) * (self.prior[pairs.indices] + SPREADING_PRIOR * spread)

    @blas_threads(1)  # once, for its many small products
    def _explained(self, context: QueryContext, pairs: CSRPattern, n: int) -> Contributions:
        """Gradient × input: the score's slope along a signal, times each item's part of it."""
        features, raw, spread = self.pipeline.describe(context, pairs)
        chances = sigmoid(self.logits(features))
        others = {
            topic: chances - sigmoid(self.without(topic, features))
            for topic, use in TOPICS.items()
            if use.in_reasons and topic in self.pipeline.topics
        }
        sources = context.likes.take(pairs.owners)

        def terms_at(point: Array) -> Array:
            slopes = np.mean([network.slopes(point) for network in self.networks], axis=0)
            slopes *= chances * (1 - chances)
            terms = Terms(sources.indptr, np.zeros(len(sources.indices), np.float32))
            for signal, span in self.pipeline.spans:
                if signal.relative:
                    signal.add_terms(context, pairs, raw[span], slopes[span] / spread[span], terms)
                else:
                    signal.add_terms(context, pairs, features[span], slopes[span], terms)
            return terms.values

        terms = terms_at(features)
        if (is_flat := sources.keep(terms > 0).lengths == 0)[sources.owners].any():
            # A ranker levels off where the history's signals are strong. Halfway, it still rises.
            features[: len(spread)] *= 0.5
            terms = np.where(is_flat[sources.owners], terms_at(features), terms)
        given = sources.weighted(terms).keep(terms > 0)
        history = listed_top(given, n, self.pipeline.weighting.ones)
        return Contributions(history, others)
