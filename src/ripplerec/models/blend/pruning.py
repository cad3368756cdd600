"""Drop the signals that the trained rankers can do without, as each costs time in every list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array
from ripplerec.kernels.threads import each
from ripplerec.models.blend.config import OPTIONAL
from ripplerec.models.blend.ranker import MLPRanker, mean_logits
from ripplerec.models.blend.scorer import BlendScorer
from ripplerec.models.blend.training_set import TrainingSet


@blas_threads(1)
def pruned(scorer: BlendScorer, tasks: Sequence[TrainingSet], tolerance: float) -> BlendScorer:
    """Backward elimination, of each topic that lowers the tasks' loss by less than `tolerance`.

    Signals overlap, so a dropped feature is replaced by its linear regression on those that stay.
    The examples were trained on, which errs towards keeping a signal where they are few.
    """
    tasks = [task for task in tasks if task.liked.any()]
    pipeline, sample = scorer.pipeline, np.hstack([task.sample_features() for task in tasks])
    means = sample.mean(axis=1)
    sample -= means[:, None]
    covariance = sample @ sample.T / sample.shape[1] + 1e-4 * np.eye(len(sample))

    def imputing(topics: frozenset[str]) -> list[MLPRanker]:
        """The rankers, with no weight left on these topics' features."""
        stays, mixing = pipeline.columns_without(topics), np.zeros_like(covariance, np.float32)
        mixing[:, stays] = np.linalg.solve(covariance[stays][:, stays], covariance[stays]).T
        return [network.after(mixing, means - mixing @ means) for network in scorer.networks]

    def losses(topics: frozenset[str]) -> Array:
        networks = imputing(topics)[:1]
        return np.array([t.list_loss(mean_logits(networks, t.features.T))[0] for t in tasks])

    signals = zip(pipeline.signals, pipeline.proposals, strict=True)
    present, proposing = pipeline.topics, {signal.topic for signal, n in signals if n}
    groups = [group for group in OPTIONAL if group & present and not group & proposing]
    dropped = frozenset[str]()
    before, *alone = each(losses, [dropped, *groups])
    rises = [np.mean(loss - before) for loss in alone]
    for number in np.argsort(rises)[: np.count_nonzero(np.less(rises, tolerance))]:
        rise = (after := losses(dropped | groups[number])) - before
        if rise.mean() < tolerance and rise.max() < 2 * tolerance:
            dropped, before = dropped | groups[number], after
    stays = pipeline.columns_without(dropped)
    networks = tuple(
        replace(network, weights=(network.weights[0].compress(stays, axis=1), *network.weights[1:]))
        for network in imputing(dropped)
    )
    return BlendScorer(pipeline.without(dropped), networks, scorer.usual[stays], scorer.candidates)
