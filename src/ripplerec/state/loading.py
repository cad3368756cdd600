"""A saved model as it stands: its current generation, with the log replayed on top."""

from contextlib import closing
from dataclasses import dataclass

from ripplerec.errors import ModelFileError
from ripplerec.state.interactions import InteractionState
from ripplerec.state.replay import replay
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.folder import Manifest, ModelFolder


@dataclass
class Origin:
    """The folder whose log a snapshot has read, and how far."""

    folder: ModelFolder
    manifest: Manifest  # as it was then
    position: int
    generation: int | None = None  # None for a fit or refit that the folder does not hold yet
    # For such a fit: the data that it was given, before the folder's log was added to it.
    export: InteractionState | None = None


def read_model(folder: ModelFolder) -> tuple[Snapshot, Origin]:
    manifest = folder.manifest()
    generation = manifest.generations[0]
    try:
        snapshot: Snapshot = folder.read(generation)
    except ModelFileError:
        if folder.manifest() == manifest:
            raise
        return read_model(folder)  # A save replaced it while we were reading.
    with closing(folder.open_log()) as log:
        changes, position = log.read(generation.position)
    return replay(snapshot, *changes), Origin(folder, manifest, position, generation.number)
