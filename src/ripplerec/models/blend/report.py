"""What a fit tells the user: how it did on the exams, and which signals mattered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from ripplerec.kernels.csr import Array
from ripplerec.models.blend.examples import VALIDATION_K, ValidationSet
from ripplerec.models.blend.scorer import BlendScorer
from ripplerec.models.blend.user_features import UserFeatures
from ripplerec.splitting.labelled import auc
from ripplerec.splitting.validation import ENOUGH_USERS

NAMES = {
    "trending": "recent popularity",
    "repeat": "own purchases",
    "attributes": "attributes and graph",
}
NOTABLE = 0.05


@dataclass(frozen=True, eq=False)
class Report:
    validation_sets: Sequence[ValidationSet]
    labelled: bool
    by_time: bool

    def evaluate(self, score: Callable[[Array], Array], repeats: bool = False) -> float | None:
        """The AUC or mean NDCG of a function of the features. None if too few were examined."""
        marks = [
            validation_set.evaluate(score(validation_set.features))
            for validation_set in self.validation_sets
            if validation_set.repeats == repeats
        ]
        if sum(map(len, marks)) < ENOUGH_USERS:
            return None
        joined = np.concatenate(marks)
        evaluate = auc(*joined.T) if self.labelled else float(joined.mean())
        return None if np.isnan(evaluate) else evaluate

    def notes(self, scorer: BlendScorer, sample: Array) -> list[str]:
        comparisons = [self._comparison(scorer, repeats) for repeats in (False, True)]
        return [note for note in [*comparisons, _what_mattered(scorer, sample)] if note]

    def _comparison(self, scorer: BlendScorer, repeats: bool) -> str | None:
        """Each signal ranks the same candidates by its main feature."""
        if (own := self.evaluate(scorer.logits, repeats)) is None:
            return None
        singles = [
            (self.evaluate(itemgetter(span.start), repeats) or 0, signal.topic)
            for signal, span in scorer.pipeline.spans
            if signal.topic != UserFeatures.topic
        ]
        popular = next(evaluate for evaluate, topic in singles if topic == "popularity")
        best, topic = max(singles)
        measure = "AUC" if self.labelled else f"NDCG@{VALIDATION_K}"
        events = "the latest events" if self.by_time else "random events"
        return (
            f"Held-out {measure}{' with repeats' * repeats}, on {events}: {own:.3f}, against "
            f"{popular:.3f} for popularity and {best:.3f} for the best single signal "
            f"({NAMES.get(topic, topic)})."
        )


def _what_mattered(scorer: BlendScorer, sample: Array) -> str | None:
    """By how far the scores move when a topic's features are set to their usual values."""
    topics = sorted({signal.topic for signal in scorer.pipeline.signals} - {UserFeatures.topic})
    logits = scorer.logits(sample)
    moves = {topic: float(np.abs(logits - scorer.without(topic, sample)).sum()) for topic in topics}
    if not (total := sum(moves.values())):
        return None
    shares = [
        f"{NAMES.get(topic, topic)} {move / total:.0%}"
        for topic, move in sorted(moves.items(), key=itemgetter(1), reverse=True)
        if move >= NOTABLE * total
    ]
    return f"Signals that mattered: {', '.join(shares)}."
