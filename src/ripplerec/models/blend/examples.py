"""From a holdout's cases to the ranker's training and validation examples.

The pipeline must come from the holdout's known side, so that no hidden event can reach its own
features.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.pairs import found_in
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, listed_top
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.models.blend.cases import Cases, TaskCases
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.scorer import BLOCK, fixed_mix
from ripplerec.models.blend.signal import QueryContext
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.splitting.labelled import asked_pairs

NEGATIVES, NEGATIVES_A_LIKE = 16, 6  # kept from a list on average: the more of the two
MISSED_SHARE = 0.15  # of the lists without a liked candidate are kept, as they teach no order
# One block in this many has every signal's full share of candidates. Filters and long lists bring
# unlikely items, and the ranker must learn to score those too.
DEEP_EVERY = 16
VALIDATION_K = 10


class ValidationSet(NamedTuple):
    """The features of validation users' pairs, and the metric for scores of them."""

    features: Array
    evaluate: Callable[[Array], Array]  # from scores to a value for each list or each row
    repeats: bool = False


def list_examples(
    pipeline: FeaturePipeline, cases: Cases, depth: int, rng: np.random.Generator
) -> list[TrainingSet]:
    """Every liked candidate, and a sample of the others that favours the likelier ones."""
    mix, streams = fixed_mix(pipeline), rng.spawn(len(cases.ids) // BLOCK + 1)
    deep = replace(pipeline, proposals=())

    def block(start: int, stop: int) -> TrainingSet:
        stream = streams[start // BLOCK]
        source = deep if start // BLOCK % DEEP_EVERY == 1 else pipeline
        context, pairs, truth = _candidates(source, cases.take(slice(start, stop)), depth)
        liked = found_in(truth, pairs, pipeline.n_items) >= 0
        crowds = np.full(pairs.n_rows, cases.crowd, np.float32)
        if len(truth.indices):  # Idle users are a sample already.
            missed = pairs.keep(liked).lengths == 0
            stays = (~missed | (stream.random(len(missed)) < MISSED_SHARE))[pairs.owners]
            pairs, liked = pairs.keep(stays), liked[stays]
            crowds[missed] /= MISSED_SHARE
        features = pipeline.describe(context, pairs).features
        owners, appeal = pairs.owners, np.exp(mix(features) / 2)
        wanted = np.maximum(NEGATIVES_A_LIKE * np.bincount(owners, liked), NEGATIVES)
        chances = np.minimum(wanted[owners] * appeal / np.bincount(owners, appeal)[owners], 1)
        chances[liked] = 1
        kept = stream.random(len(chances)) < chances
        return TrainingSet(
            pairs.keep(kept).indptr,
            crowds,
            features.T[kept],
            liked[kept].astype(np.float32),
            -np.log(chances[kept], dtype=np.float32),
        )

    return in_blocks(block, len(cases.ids), BLOCK)


def list_validation(pipeline: FeaturePipeline, cases: TaskCases, depth: int) -> list[ValidationSet]:
    def block(start: int, stop: int) -> ValidationSet:
        some = cases.validation.take(slice(start, stop))
        context, pairs, truth = _candidates(pipeline, some, depth)

        def evaluate(scores: Array) -> Array:
            lists = listed_top(pairs.weighted(scores), VALIDATION_K, boost).items
            return ndcg(hits(lists, truth), truth.lengths)

        return ValidationSet(pipeline.describe(context, pairs).features, evaluate, cases.repeats)

    boost = pipeline.weighting.ones
    return in_blocks(block, len(cases.validation.ids), BLOCK)


def label_examples(
    pipeline: FeaturePipeline,
    known: Dataset,
    hidden: Events,
    n_rows: int,
    validation_users: Array,
    rng: np.random.Generator,
) -> tuple[TrainingSet, ValidationSet]:
    """About `n_rows` of the hidden labelled rows."""
    rows = hidden.take(hidden.column("label") >= 0)
    rows = rows.take((rng.random(known.n_users) * len(rows) < n_rows)[rows.user])
    users, pairs, places = asked_pairs(rows, known.n_users)

    def block(start: int, stop: int) -> Array:
        context = pipeline.read(known.query(users[start:stop]))
        return pipeline.describe(context, pairs.take(slice(start, stop))).features

    features = np.hstack(in_blocks(block, len(users), BLOCK))[:, places]
    labels, is_validation = rows.column("label"), validation_users[rows.user]
    return (
        TrainingSet.of_labels(features[:, ~is_validation], labels[~is_validation]),
        ValidationSet(
            features[:, is_validation], lambda scores: np.c_[labels[is_validation], scores]
        ),
    )


def _candidates(
    pipeline: FeaturePipeline, cases: Cases, depth: int
) -> tuple[QueryContext, CSRPattern, CSRPattern]:
    """The cases' histories, their candidates as `top` would find them, and their truth."""
    query, truth = cases.ask(cases.ids)
    item_filter = ItemFilter(pipeline.weighting.ones, query.excluded)
    return *pipeline.candidates(query, depth, item_filter), truth
