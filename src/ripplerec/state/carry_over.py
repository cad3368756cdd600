"""What a fit onto a saved model takes over from it."""

from collections.abc import Sequence
from typing import NamedTuple

from ripplerec.state.dedup import changes_missing_from, events_and_others
from ripplerec.state.editing import editing
from ripplerec.state.interactions import InteractionState
from ripplerec.state.loading import Origin
from ripplerec.state.safeguards import (
    model_to_replace,
    require_complete_export,
    require_enough_events,
)
from ripplerec.state.shared_sessions import without_misplaced
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change
from ripplerec.store.interface import Store


class CarriedOver(NamedTuple):
    interactions: InteractionState  # to train on
    origin: Origin | None = None
    old: Snapshot | None = None  # the model that the fit will replace, if it can be read
    changes: Sequence[Change] = ()  # its log, without the events


def carry_over(export: InteractionState, store: Store | None, force: bool) -> CarriedOver:
    """A nightly fit also learns from the logged changes that its export lacks.

    Unless forced, a broken export is refused here, before the training.
    """
    if store is None or not store.existing():
        return CarriedOver(export)
    with editing(store) as editor:
        old = model_to_replace(store, editor.manifest)
        changes, position = editor.log.read()
    events, others = events_and_others(changes)
    export = without_misplaced(export, events, others)
    whole = export.applied(*changes_missing_from(export, events, others)).for_training()
    if old is not None and not force:
        require_complete_export(old.data, export.data)
        require_enough_events(old.data, whole.data)
    return CarriedOver(whole, Origin(store, editor.manifest, position, export=export), old, others)
