"""Saving a model into a store that others may have changed since the model last read it."""

from contextlib import closing
from dataclasses import replace

from ripplerec.errors import InputError
from ripplerec.state.dedup import (
    changes_missing_from,
    interactions_of,
    missing_later_events,
    new_in_update,
    without_misplaced,
)
from ripplerec.state.editing import Editor, editing
from ripplerec.state.forgetting import with_sessions, without_users
from ripplerec.state.loading import Origin
from ripplerec.state.replay import replay, without_forgotten_users
from ripplerec.state.safeguards import (
    UNTOUCHED,
    model_to_replace,
    require_most_items,
    require_same_columns,
)
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change, merged_events
from ripplerec.store.interface import Store
from ripplerec.store.manifest import Manifest


def save(
    snapshot: Snapshot, origin: Origin | None, ours: list[Change], store: Store, force: bool
) -> None:
    """Log the changes made in memory, and write a generation unless the store has it.

    Those changes are `ours`. What other writers have logged meanwhile is `theirs`.
    """
    with editing(store) as editor:
        manifest = editor.manifest
        target = store.location, manifest.identity
        if origin and (origin.store.location, origin.manifest.identity) != target:
            snapshot, ours = _with_its_log(snapshot, origin, ours)
            origin = None
        is_new = origin is None or origin.generation is None
        old = model_to_replace(store, manifest) if origin is None else None
        if is_new and not force:
            _require_safe_to_replace(manifest, old, snapshot, origin)

        with editor.log.transaction():
            theirs, _ = editor.log.read(origin.position if origin else 0)
            gone = editor.log.forgotten()
            logged = _without_duplicates(
                editor, origin, [without_users(c, gone) for c in ours], theirs
            )
            for change in logged:
                editor.log.append(change)
            # An export may show forgotten users in sessions that the log took for anonymous.
            shown = with_sessions(snapshot.data, gone) | {*snapshot.interactions.forgotten}
            editor.log.append(Change.of_ids("forget", shown - gone))
            position = editor.log.end()

        generations, must_erase = manifest.generations, any(c.kind == "forget" for c in ours)
        if origin is None:
            export = without_misplaced(snapshot.interactions, theirs)
            snapshot = replace(snapshot, interactions=export)
        if is_new:
            whole = replay(
                snapshot, *_missing_from_snapshot(snapshot, editor, origin, theirs, ours, logged)
            )
            if old is not None:
                unlisted = whole.unlisted.after(old.unlisted, old.data, whole.data)
                whole = replace(whole, unlisted=unlisted)
            is_refit = origin is not None and origin.export is None
            lineage = origin.manifest.lineage if origin and is_refit else None
            whole = without_forgotten_users(whole).for_saving()
            written = store.write(whole, whole.fit.model.name, position, lineage)
            generations = (written, *generations[:1])
        if is_new or must_erase:
            editor.switch(generations, must_erase)


def _with_its_log(
    snapshot: Snapshot, origin: Origin, ours: list[Change]
) -> tuple[Snapshot, list[Change]]:
    """A model that is saved to another store takes its log along."""
    if not origin.store.has_log:
        return snapshot, ours
    with closing(origin.store.open_log()) as log:
        earlier, later = log.read(until=origin.position)[0], log.read(origin.position)[0]
    # Later events stay behind. Other entries may have replaced ones that the snapshot holds.
    later = [change for change in later if change.kind != "events"]
    redone = [change for change in ours if change.kind != "events"] if later else []
    # Format 1 has other keys.
    carried = [c if c.kind == "events" else Change.of(c.kind, c.table) for c in earlier + later]
    return replay(snapshot, *later, *redone), carried + ours


def _require_safe_to_replace(
    manifest: Manifest, old: Snapshot | None, new: Snapshot, origin: Origin | None
) -> None:
    if old is not None:
        require_same_columns(old.data.options, new.data.options)
        require_most_items(old.data, new.data)
    if origin and origin.manifest.lineage != manifest.lineage:
        raise InputError(
            f"Another fit or a rollback replaced the model while this one trained. {UNTOUCHED}"
        )


def _without_duplicates(
    editor: Editor, origin: Origin | None, ours: list[Change], theirs: list[Change]
) -> list[Change]:
    """Our changes, without the events that others have brought in meanwhile."""
    if all(change.kind != "events" or change.is_fresh for change in ours):
        return ours
    states = [interactions_of(events)] if (events := merged_events(theirs)).keys else []
    if origin and origin.generation and origin.manifest.lineage != editor.manifest.lineage:
        states.append(editor.store.read(editor.manifest.generations[0]).interactions)
    for interactions in states:
        ours = [new_in_update(interactions, c) if c.kind == "events" else c for c in ours]
    return ours


def _missing_from_snapshot(
    snapshot: Snapshot,
    editor: Editor,
    origin: Origin | None,
    theirs: list[Change],
    ours: list[Change],
    logged: list[Change],
) -> list[Change]:
    """What others have logged and the snapshot lacks."""
    own_keys = {key for change in ours for key in change.keys}
    theirs = [change.keep([key not in own_keys for key in change.keys]) for change in theirs]
    if origin is None:
        return changes_missing_from(snapshot.interactions, theirs)
    events = merged_events(theirs)
    if origin.export is not None:
        events = missing_later_events(origin.export, editor.log, origin.position, events)
    taken, own = {key for change in logged for key in change.keys}, merged_events(ours)
    if (twins := own.keep([key not in taken for key in own.keys])).keys:
        events = new_in_update(interactions_of(twins), events)
    return [*(change for change in theirs if change.kind != "events"), events]
