"""What a fit tells the user: its validation scores, and which signals mattered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from ripplerec.kernels.csr import Array
from ripplerec.kernels.threads import each
from ripplerec.metrics.classification import auc
from ripplerec.models.blend.config import TOPICS, Topic
from ripplerec.models.blend.examples import VALIDATION_K, ValidationSet
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.scorer import BlendScorer
from ripplerec.models.blend.user_features import UserFeatures
from ripplerec.splitting.holdouts import Task
from ripplerec.splitting.validation import ENOUGH_USERS

HIDDEN = {"random": "random events", "time": "the latest events", "next": "next steps"}
NOTABLE = 0.05


@dataclass(frozen=True, eq=False)
class Report:
    validation_sets: Sequence[ValidationSet]
    labelled: bool
    task: Task

    def evaluate(self, score: Callable[[Array], Array], repeats: bool = False) -> float | None:
        """The AUC or mean NDCG of a function of the features. None with too few users."""
        values = [
            validation_set.evaluate(score(validation_set.features))
            for validation_set in self.validation_sets
            if validation_set.repeats == repeats
        ]
        if sum(map(len, values)) < ENOUGH_USERS:
            return None
        joined = np.concatenate(values)
        value = auc(*joined.T) if self.labelled else float(joined.mean())
        return None if np.isnan(value) else value

    def summary(
        self, whole: FeaturePipeline, scorer: BlendScorer, sample: Array
    ) -> tuple[float | None, list[str]]:
        """The held-out score and the notes, for a scorer that has some of the whole's signals."""
        unused = whole.topics - scorer.pipeline.topics
        stays = whole.columns_without(unused)
        scores = each(
            partial(self.evaluate, lambda table: scorer.logits(table[stays])), (False, True)
        )
        notes = [self._comparison(whole, own, bool(repeats)) for repeats, own in enumerate(scores)]
        notes += [_what_mattered(scorer, sample[stays]), _left_out(unused)]
        return scores[0], [note for note in notes if note]

    def _comparison(self, whole: FeaturePipeline, own: float | None, repeats: bool) -> str | None:
        """Blend beside each single signal, which ranks the same candidates by its main feature."""
        if own is None:
            return None
        singles = [
            (self.evaluate(itemgetter(span.start), repeats) or 0, signal.topic)
            for signal, span in whole.spans
            if signal.topic != UserFeatures.topic
        ]
        popular = next(value for value, topic in singles if topic == "popularity")
        best, topic = max(singles)
        metric = "AUC" if self.labelled else f"NDCG@{VALIDATION_K}"
        events = HIDDEN[self.task]
        return (
            f"Held-out {metric}{' with repeats' * repeats}, on {events}: {own:.3f}, against "
            f"{popular:.3f} for popularity and {best:.3f} for the best single signal "
            f"({_name(topic)})."
        )


def _left_out(topics: frozenset[str]) -> str:
    names = ", ".join(sorted(map(_name, topics)))
    return names and f"Lists skip these signals, which add little to the others: {names}."


def _name(topic: str) -> str:
    return TOPICS.get(topic, Topic()).name or topic


def _what_mattered(scorer: BlendScorer, sample: Array) -> str | None:
    """Each topic's importance: how far scores move when its features are set to their medians."""
    topics = sorted(scorer.pipeline.topics - {UserFeatures.topic})
    logits = scorer.logits(sample)
    moved = each(lambda topic: np.abs(logits - scorer.without(topic, sample)).sum(), topics)
    moves = dict(zip(topics, map(float, moved), strict=True))
    if not (total := sum(moves.values())):
        return None
    shares = [
        f"{_name(topic)} {move / total:.0%}"
        for topic, move in sorted(moves.items(), key=itemgetter(1), reverse=True)
        if move >= NOTABLE * total
    ]
    return f"Signals that mattered: {', '.join(shares)}."
