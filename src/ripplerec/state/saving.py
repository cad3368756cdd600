"""Saving a model into a store that others may have changed since the model last read it."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from ripplerec.errors import InputError
from ripplerec.state.dedup import (
    changes_missing_from,
    events_and_others,
    interactions_of,
    missing_later_events,
    new_in_update,
)
from ripplerec.state.editing import Editor, editing, replay_and_scrub
from ripplerec.state.forgetting import with_sessions, without_users
from ripplerec.state.loading import Origin
from ripplerec.state.replay import replay
from ripplerec.state.safeguards import UNTOUCHED, model_to_replace, require_complete_export
from ripplerec.state.shared_sessions import without_misplaced
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change, merged_events
from ripplerec.store.interface import Store


class Merge(NamedTuple):
    """How the changes made in memory met the log."""

    ours: list[Change]
    logged: list[Change]  # ours, without duplicates and forgotten users
    theirs: list[Change]  # what other writers had logged meanwhile
    position: int  # the log's end afterwards

    @property
    def must_erase(self) -> bool:
        return any(change.kind == "forget" for change in self.ours)

    def without_ours(self, *changes: Change) -> list[Change]:
        own = {key for change in self.ours for key in change.keys}
        return [change.keep([key not in own for key in change.keys]) for change in changes]


def save(
    snapshot: Snapshot, origin: Origin | None, ours: list[Change], store: Store, force: bool
) -> None:
    """Log `ours`, the changes made in memory, and write a generation unless the store has it."""
    with editing(store) as editor:
        target = store.location, editor.manifest.identity
        if origin is None:
            _save_new(editor, snapshot, ours, force)
        elif (origin.store.location, origin.manifest.identity) != target:
            _save_new(editor, *_with_its_log(snapshot, origin, ours), force)
        elif origin.generation is None:
            _save_retrained(editor, snapshot, origin, ours, force)
        elif _merge(editor, snapshot, origin, ours).must_erase:
            editor.switch(editor.manifest.generations, must_erase=True)


def _save_new(editor: Editor, snapshot: Snapshot, ours: list[Change], force: bool) -> None:
    """Save a model that has read nothing of this store's log."""
    old = model_to_replace(editor.store, editor.manifest)
    if old is not None and not force:
        require_complete_export(old.data, snapshot.data)
    merge = _merge(editor, snapshot, None, ours)
    events, others = events_and_others(merge.theirs)
    export = without_misplaced(snapshot.interactions, events, others)
    events, *others = merge.without_ours(events, *others)
    missing = changes_missing_from(export, events, others)
    whole = replay_and_scrub(replace(snapshot, interactions=export), *missing)
    if old is not None:
        whole = replace(whole, unlisted=whole.unlisted.after(old.unlisted, old.data, whole.data))
    _publish(editor, whole, merge, lineage=None)


def _save_retrained(
    editor: Editor, snapshot: Snapshot, origin: Origin, ours: list[Change], force: bool
) -> None:
    """Save a refit, or a fit onto this store, with what was logged while it trained."""
    if origin.manifest.lineage != editor.manifest.lineage and not force:
        raise InputError(
            f"Another fit or a rollback replaced the model while this one trained. {UNTOUCHED}"
        )
    merge = _merge(editor, snapshot, origin, ours)
    events, others = events_and_others(merge.without_ours(*merge.theirs))
    if origin.export is not None:
        events = missing_later_events(origin.export, editor.log, origin.position, events)
    # The snapshot holds our copy of each event that both sides brought in.
    taken, own = {key for change in merge.logged for key in change.keys}, merged_events(ours)
    if (twins := own.keep([key not in taken for key in own.keys])).keys:
        events = new_in_update(interactions_of(twins), events)
    lineage = origin.manifest.lineage if origin.export is None else None
    _publish(editor, replay_and_scrub(snapshot, *others, events), merge, lineage)


def _merge(editor: Editor, snapshot: Snapshot, origin: Origin | None, ours: list[Change]) -> Merge:
    log = editor.log
    with log.transaction():
        theirs, gone = log.read(origin.position if origin else 0)[0], log.forgotten()
        logged = _without_duplicates(editor, origin, [without_users(c, gone) for c in ours], theirs)
        for change in logged:
            log.append(change)
        # An export may show forgotten users in sessions that the log took for anonymous.
        shown = with_sessions(snapshot.data, gone) | {*snapshot.interactions.forgotten}
        log.append(Change.of_ids("forget", shown - gone))
        return Merge(ours, logged, theirs, log.end())


def _publish(editor: Editor, whole: Snapshot, merge: Merge, lineage: int | None) -> None:
    written = editor.store.write(whole.for_saving(), whole.fit.model.name, merge.position, lineage)
    editor.switch((written, *editor.manifest.generations[:1]), merge.must_erase)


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
