"""Checks that keep a broken export from replacing a good model."""

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError
from ripplerec.holdout.validation import Validation
from ripplerec.models.model import Run
from ripplerec.models.spreading import ProbS
from ripplerec.recommender.snapshot import Snapshot

LEAST_SHARE = 0.5
UNTOUCHED = "The model was left as it is. Use --force to replace it anyway."


def require_enough_events(old: Dataset, new: Dataset) -> None:
    if len(new.events) < LEAST_SHARE * len(old.events):
        raise InputError(
            f"The new log has {len(new.events):,} events, far fewer than the "
            f"{len(old.events):,} of the model that it would replace. {UNTOUCHED}"
        )


def require_no_collapse(old: Snapshot, new: Snapshot) -> None:
    before, after = old.fit.run.held_out, new.fit.run.held_out
    # With labels the score is an AUC, which stays near a half even when nothing is learned.
    has_labels = old.fit.has_labels or new.fit.has_labels
    if before is None or after is None or old.fit.model.name != new.fit.model.name or has_labels:
        before, after = _predictability(old.data), _predictability(new.data)
    if before is not None and after is not None and after < LEAST_SHARE * before:
        raise InputError(f"The held-out score fell from {before:.3f} to {after:.3f}. {UNTOUCHED}")


def _predictability(data: Dataset) -> float | None:
    """A quick model's held-out NDCG, for where the two fits have no score in common."""
    validation = Validation.of(data, seed=0)
    if not validation.is_enough:
        return None
    scorer = ProbS(neighbors=100).fit(validation.train, Run())
    return validation.ndcg(scorer.top(validation.query, 20, validation.limits))
