"""What a fit tells the user: how it did on the exams, and which signals mattered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from ripplerec.holdout.labelled import auc
from ripplerec.holdout.validation import ENOUGH_USERS
from ripplerec.kernels.rows import Array
from ripplerec.models.blend.activity import Habits
from ripplerec.models.blend.practice import EXAM_PLACES, Exam
from ripplerec.models.blend.scorer import BlendScorer

NAMES = {
    "trending": "recent popularity",
    "repeat": "own purchases",
    "attributes": "attributes and graph",
}
NOTABLE = 0.05


@dataclass(frozen=True, eq=False)
class Report:
    exams: Sequence[Exam]
    labelled: bool
    by_time: bool

    def mark(self, score: Callable[[Array], Array], repeats: bool = False) -> float | None:
        """The AUC or mean NDCG of a function of the features. None if too few were examined."""
        marks = [exam.mark(score(exam.features)) for exam in self.exams if exam.repeats == repeats]
        if sum(map(len, marks)) < ENOUGH_USERS:
            return None
        joined = np.concatenate(marks)
        mark = auc(*joined.T) if self.labelled else float(joined.mean())
        return None if np.isnan(mark) else mark

    def notes(self, scorer: BlendScorer, sample: Array) -> list[str]:
        comparisons = [self._comparison(scorer, repeats) for repeats in (False, True)]
        return [note for note in [*comparisons, _what_mattered(scorer, sample)] if note]

    def _comparison(self, scorer: BlendScorer, repeats: bool) -> str | None:
        """Each signal ranks the same candidates by its main feature."""
        if (own := self.mark(scorer.logits, repeats)) is None:
            return None
        singles = [
            (self.mark(itemgetter(span.start), repeats) or 0, signal.topic)
            for signal, span in scorer.evidence.spans
            if signal.topic != Habits.topic
        ]
        popular = next(mark for mark, topic in singles if topic == "popularity")
        best, topic = max(singles)
        measure = "AUC" if self.labelled else f"NDCG@{EXAM_PLACES}"
        events = "the latest events" if self.by_time else "random events"
        return (
            f"Held-out {measure}{' with repeats' * repeats}, on {events}: {own:.3f}, against "
            f"{popular:.3f} for popularity and {best:.3f} for the best single signal "
            f"({NAMES.get(topic, topic)})."
        )


def _what_mattered(scorer: BlendScorer, sample: Array) -> str | None:
    """By how far the scores move when a topic's features are set to their usual values."""
    topics = sorted({signal.topic for signal in scorer.evidence.signals} - {Habits.topic})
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
