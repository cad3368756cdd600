"""Keeps a recommender's snapshot in step with its changes, and with its folder on disk."""

import os
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from ripplerec.errors import ModelFileError, RipplerecError, warn
from ripplerec.recommender.overlap import missing_from
from ripplerec.recommender.snapshot import Snapshot
from ripplerec.store.folder import Generation, Manifest, ModelFolder
from ripplerec.store.log import END, Change, EventLog


@dataclass
class Origin:
    """The folder whose log a snapshot has read, and how far."""

    folder: ModelFolder
    identity: str
    position: int
    generation: int | None = None  # None for a fit that the folder does not hold yet


class Keeper:
    """Changes stay in memory until `save`."""

    def __init__(self, snapshot: Snapshot, origin: Origin | None = None) -> None:
        self.snapshot, self.origin = snapshot, origin
        self.unsaved: list[Change] = []
        self.problem: str | None = None  # why a live model's newest generation is not in use
        self._writing = threading.RLock()

    def record(self, decide: Callable[[Snapshot], list[Change]]) -> list[int]:
        """Apply the changes that `decide` draws from the latest snapshot. Returns their sizes."""
        with self._writing:
            changes = [self._unsent(change) for change in decide(self.snapshot)]
            self.snapshot = self.snapshot.applied(*changes)
            self.unsaved += changes
            if any(change.kind == "forget" for change in changes):
                self.unsaved = [*map(self.snapshot.ledger.without_forgotten, self.unsaved)]
            return [len(change.keys) for change in changes]

    def is_current(self) -> bool:
        """Whether `refresh` would have nothing to do. This never waits."""
        return True

    def refresh(self) -> None:
        """Take in what others wrote. Only a live model does."""

    def retrain(self, train: Callable[[Snapshot], Snapshot]) -> None:
        with self._writing:
            self.snapshot = train(self.snapshot)
            if self.origin:
                self.origin.generation = None

    def save(self, path: str | os.PathLike[str]) -> None:
        folder = ModelFolder(path)
        with self._writing:
            with folder.writing() as manifest, closing(folder.open_log(create=True)) as log:
                self._write(folder, manifest, log)
            (self.snapshot, self.origin), self.unsaved = read_model(folder), []

    def _write(self, folder: ModelFolder, manifest: Manifest, log: EventLog) -> None:
        origin, snapshot = self.origin, self.snapshot
        if origin and (origin.folder.path, origin.identity) != (folder.path, manifest.identity):
            outgoing, origin = [*_log_so_far(origin), *self.unsaved], None
        else:
            outgoing = self.unsaved
        with log.transaction():
            theirs, _ = log.read(origin.position if origin else 0)
            for change in outgoing:
                log.append(change)
            position = log.end()
        if origin is None or origin.generation is None:
            if origin is None:
                theirs = missing_from(snapshot.ledger, theirs)
            else:  # Ours are there already if an earlier try failed after this point.
                ours = {key for change in outgoing for key in change.keys}
                theirs = [
                    change.keep([key not in ours for key in change.keys]) for change in theirs
                ]
            whole = snapshot.applied(*theirs).for_saving()
            written = folder.write(whole, whole.fit.model.name, position)
            manifest = Manifest(manifest.identity, (written, *manifest.generations[:1]))
            folder.switch(manifest)
        if any(change.kind == "forget" for change in outgoing):
            _erase_forgotten(folder, manifest, log)

    def _unsent(self, change: Change) -> Change:
        """Without the events whose ids were already used, here or in the saved log."""
        if change.kind != "events" or "event_id" not in change.table:
            return change
        used = {key for earlier in self.unsaved for key in earlier.keys}
        if self.origin and self.origin.folder.has_log:
            with closing(self.origin.folder.open_log()) as log:
                used |= log.known(change.keys)
        is_new = []
        for key in change.keys:
            is_new.append(key not in used)
            used.add(key)
        return change.keep(is_new)


class LiveKeeper(Keeper):
    """Changes go to the folder's log first, and are read back from it like anyone else's."""

    origin: Origin

    def __init__(self, folder: ModelFolder) -> None:
        self._reading = threading.RLock()
        self._stamp = folder.stamp()
        super().__init__(*read_model(folder))
        # Two connections, so that reading never waits for a write to reach the disk.
        self._reader, self._writer = folder.open_log(), folder.open_log()

    def record(self, decide: Callable[[Snapshot], list[Change]]) -> list[int]:
        with self._writing:
            self.refresh()
            log, folder = self._writer, self.origin.folder
            if not log.is_in_place:
                raise ModelFileError(f"The event log at {log.path} was moved or replaced.")
            with log.transaction():
                self._catch_up()
                changes = decide(self.snapshot)
                sizes = [log.append(change) for change in changes]
            self._catch_up()
            if any(change.kind == "forget" for change in changes):
                with folder.writing() as manifest:
                    _erase_forgotten(folder, manifest, log)
                self.refresh()
            return sizes

    def is_current(self) -> bool:
        origin = self.origin
        return origin.folder.stamp() == self._stamp and not self._reader.has_more(origin.position)

    def refresh(self) -> None:
        folder = self.origin.folder
        if (stamp := folder.stamp()) != self._stamp:
            with self._reading:
                is_ours, self._stamp = stamp != self._stamp, stamp
            if is_ours:  # Other threads carry on with the old generation meanwhile.
                self._reload(folder)
        self._catch_up()

    def retrain(self, train: Callable[[Snapshot], Snapshot]) -> None:
        keeper = Keeper(*read_model(folder := self.origin.folder))
        keeper.retrain(train)
        keeper.save(folder.path)
        self.refresh()

    def save(self, path: str | os.PathLike[str]) -> None:
        Keeper(*read_model(self.origin.folder)).save(path)

    def _reload(self, folder: ModelFolder) -> None:
        try:
            snapshot, origin = read_model(folder)
            logs = (self._reader, self._writer)
            if not self._reader.is_in_place:
                logs = folder.open_log(), folder.open_log()
        except (RipplerecError, OSError) as error:
            self.problem = str(error)
            warn(f"Keeping the model in use. {error}")
            return
        with self._reading:
            (self._reader, self._writer), self.origin, self.problem = logs, origin, None
            self._catch_up(snapshot)

    def _catch_up(self, fresh: Snapshot | None = None) -> None:
        with self._reading:
            changes, position = self._reader.read(self.origin.position)
            if changes or fresh:
                self.snapshot = (fresh or self.snapshot).applied(*changes)
                self.origin.position = position


def read_model(folder: ModelFolder, until: int = END) -> tuple[Snapshot, Origin]:
    """The current generation, with the later entries of the log applied."""
    manifest = folder.manifest()
    generation = manifest.generations[0]
    try:
        snapshot: Snapshot = folder.read(generation)
    except ModelFileError:
        if folder.manifest() == manifest:
            raise
        return read_model(folder, until)  # A save replaced it while we were reading.
    with closing(folder.open_log()) as log:
        changes, position = log.read(generation.position, until)
    origin = Origin(folder, manifest.identity, position, generation.number)
    return snapshot.applied(*changes), origin


def _log_so_far(origin: Origin) -> list[Change]:
    """The entries to carry along when a model is saved to another folder."""
    if not origin.folder.has_log:
        return []
    with closing(origin.folder.open_log()) as log:
        return log.read(until=origin.position)[0]


def _erase_forgotten(folder: ModelFolder, manifest: Manifest, log: EventLog) -> None:
    """Take every forgotten user out of the log and out of each generation."""
    forgets = log.read(kind="forget")[0]
    generations: list[Generation] = []
    for generation in manifest.generations:
        try:
            before: Snapshot = folder.read(generation)
        except ModelFileError:
            if not generations:
                raise
            continue  # A damaged spare cannot be cleaned, so it goes.
        if (after := before.applied(*forgets)) is not before:
            generation = folder.write(after, generation.model, generation.position)
        generations.append(generation)
    users = log.users()
    gone = after.ledger.are_forgotten(users)
    log.erase([user for user, is_gone in zip(users, gone, strict=True) if is_gone])
    folder.switch(Manifest(manifest.identity, generations))
