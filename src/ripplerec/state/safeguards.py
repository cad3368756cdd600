"""Checks that keep a broken export from replacing a good model."""

from ripplerec.data.dataset import Dataset
from ripplerec.data.options import FLAGS, ReadOptions
from ripplerec.errors import InputError, ModelFileError, warn
from ripplerec.io.reading.columns import is_none
from ripplerec.models.model import Run
from ripplerec.models.spreading import ProbS
from ripplerec.splitting.validation import Validation
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.interface import Store
from ripplerec.store.manifest import Manifest

LEAST_SHARE = 0.5
# What goes wrong when a column is lost.
MEANINGS = {
    "time": "old events would count like recent ones",
    "sequence": "the order of events would be lost",
    "session": "events with no user would be lost",
    "type": "every event would count as a purchase",
    "rating": "low ratings would count as likes",
    "label": "dislikes would count as likes",
    "quantity": "returns would count as purchases",
    "basket": "the orders would be lost",
}
UNTOUCHED = "The model was left as it is. Use --force to replace it anyway."


def model_to_replace(store: Store, manifest: Manifest) -> Snapshot | None:
    try:
        return store.read(manifest.generations[0]) if manifest.generations else None
    except ModelFileError:
        warn("The model that is being replaced cannot be read, so the two were not compared.")
        return None


def require_complete_export(old: Dataset, new: Dataset) -> None:
    _require_same_columns(old.options, new.options)
    _require_most_items(old, new)


def _require_same_columns(old: ReadOptions, new: ReadOptions) -> None:
    """Without its column of types, for one, a log's views and returns would pass for purchases."""
    for role, loss in MEANINGS.items():
        before, after = (getattr(options, f"{role}_col") for options in (old, new))
        if before and not is_none(before) and after is None:
            flag = FLAGS[f"{role}_col"]
            raise InputError(
                f"The new log has no {role} column, where the model's had {before!r}, so {loss}. "
                f"Name the column with {flag}, or pass {flag} none. {UNTOUCHED}"
            )


def require_enough_events(old: Dataset, new: Dataset) -> None:
    if len(new.events) < LEAST_SHARE * len(old.events):
        raise InputError(
            f"The new log has {len(new.events):,} events, far fewer than the "
            f"{len(old.events):,} of the model that it would replace. {UNTOUCHED}"
        )


def _require_most_items(old: Dataset, new: Dataset) -> None:
    """What the items file drops leaves the lists, so one that was cut short would empty them."""
    if not old.catalogue or not new.catalogue or {"dropped", "all"} & {*new.options.keep}:
        return
    if len(new.catalogue) < LEAST_SHARE * len(old.catalogue):
        raise InputError(
            f"The new items file has {len(new.catalogue):,} items, far fewer than the "
            f"{len(old.catalogue):,} of the last. To list the others too, pass --keep dropped. "
            + UNTOUCHED
        )


def require_no_collapse(old: Snapshot, new: Snapshot) -> None:
    before, after = old.fit.run.held_out, new.fit.run.held_out
    # With labels the score is an AUC, which stays near a half even when nothing is learned.
    has_labels = old.fit.has_labels or new.fit.has_labels
    is_alike = old.fit.model.name == new.fit.model.name and old.fit.run.task == new.fit.run.task
    if before is None or after is None or not is_alike or has_labels:
        before, after = _predictability(old.data), _predictability(new.data)
    if before is not None and after is not None and after < LEAST_SHARE * before:
        raise InputError(f"The held-out score fell from {before:.3f} to {after:.3f}. {UNTOUCHED}")


def _predictability(data: Dataset) -> float | None:
    """A quick model's held-out NDCG, for where the two fits have no score in common."""
    validation = Validation.of(data, seed=0)
    if not validation.is_enough:
        return None
    scorer = ProbS(neighbors=100).fit(validation.train, Run())
    return validation.ndcg(scorer.top(validation.query, 20, validation.item_filter))
