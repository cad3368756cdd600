"""A saved model as it stands: its current generation, with the log replayed on top."""

from contextlib import closing
from dataclasses import dataclass

from ripplerec.errors import ModelFileError
from ripplerec.state.interactions import InteractionState
from ripplerec.state.replay import replay
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.interface import Store
from ripplerec.store.log import changes_of
from ripplerec.store.manifest import Manifest


@dataclass
class Origin:
    """The store whose log a snapshot has read, and how far."""

    store: Store
    manifest: Manifest  # as it was then
    position: int
    generation: int | None = None  # None for a fit or refit that the store does not hold yet
    # For such a fit: the data that it was given, before the store's log was added to it.
    export: InteractionState | None = None


def read_model(store: Store) -> tuple[Snapshot, Origin]:
    manifest = store.manifest()
    generation = manifest.generations[0]
    try:
        snapshot: Snapshot = store.read(generation)
    except ModelFileError:
        if store.manifest() == manifest:
            raise
        return read_model(store)  # A save replaced it while we were reading.
    with closing(store.open_log()) as log:
        changes, position = store.follow(manifest, log)
    return replay(snapshot, *changes), Origin(store, manifest, position, generation.number)


def read_last_seen(store: Store) -> tuple[Snapshot, Origin] | None:
    """The model as this machine last read it, if it has kept that."""
    if (seen := store.last_seen()) is None:
        return None
    manifest, entries = seen
    generation = manifest.generations[0]
    changes, position = changes_of(entries, generation.position)
    snapshot = replay(store.read(generation), *changes)
    return snapshot, Origin(store, manifest, position, generation.number)
