"""What a fit tells the user: how it did on the exams, and which signals mattered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ripplerec.holdout.labelled import auc
from ripplerec.holdout.validation import ENOUGH_USERS
from ripplerec.kernels.rows import Array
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

    def mark(self, score: Callable[[Array], Array], repeats: bool = False) -> float | None:
        """The AUC or mean NDCG of a function of the features. None if too few were examined."""
        marks = [e.mark(score(e.features)) for e in self.exams if e.repeats == repeats]
        if sum(map(len, marks)) < ENOUGH_USERS:
            return None
        joined = np.concatenate(marks)
        mark = auc(*joined.T) if self.labelled else float(joined.mean())
        return None if np.isnan(mark) else mark

    def comparison(self, scorer: BlendScorer, repeats: bool) -> list[str]:
        if (own := self.mark(scorer.chances, repeats)) is None:
            return []
        singles: dict[str, float] = {}
        for signal, span in scorer.evidence.spans():
            mark = self.mark(lambda features, row=span.start: features[row], repeats) or 0
            singles[signal.topic] = max(mark, singles.get(signal.topic, 0))
        singles.pop("the user's activity")
        best = max(singles, key=singles.__getitem__)
        measure = "AUC" if self.labelled else f"NDCG@{EXAM_PLACES}"
        return [
            f"Held-out {measure}{' with repeats' * repeats}: {own:.3f}, "
            f"against {singles['popularity']:.3f} for popularity "
            f"and {singles[best]:.3f} for the best single signal ({NAMES.get(best, best)})."
        ]

    def what_mattered(self, scorer: BlendScorer, features: Array) -> str:
        """By how far the scores move when a topic's features are set to their usual values."""
        topics = dict.fromkeys(signal.topic for signal in scorer.evidence.signals)
        topics.pop("the user's activity")
        moves = {topic: float(np.abs(scorer.owed_to(topic, features)).mean()) for topic in topics}
        total = sum(moves.values()) or 1
        shares = [
            f"{NAMES.get(topic, topic)} {move / total:.0%}"
            for topic, move in sorted(moves.items(), key=lambda entry: -entry[1])
            if move / total >= NOTABLE
        ]
        return f"Signals that mattered: {', '.join(shares) or 'none'}."
