"""Keeps a recommender's snapshot in step with its changes, and with its store."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from typing import Any

from ripplerec.data.types import FilePath
from ripplerec.errors import RipplerecError, StoreError, warn
from ripplerec.process import is_forked
from ripplerec.state.click_counts import ClickCounts
from ripplerec.state.editing import editing, needs_repair
from ripplerec.state.loading import Origin, read_last_seen, read_model
from ripplerec.state.replay import replay
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import Change
from ripplerec.store.interface import OutageError, Store

RETRY_SECONDS = 2.0  # between tries to load a generation that could not be read
REFILL_SECONDS = 60.0  # between tries to fill a cache again, whose disk may be full


class SnapshotManager:
    """Changes stay in memory until `save`."""

    def __init__(
        self, snapshot: Snapshot, origin: Origin | None = None, unsaved: tuple[Change, ...] = ()
    ) -> None:
        self.snapshot, self.origin, self.unsaved = snapshot, origin, list(unsaved)
        self.problem: str | None = None  # why a live model's newest generation is not in use
        self.outage: str | None = None  # why a live model cannot follow its database
        self.written = 0  # the log's end after a live model's last write
        self.click_counts = ClickCounts(origin.store if origin else None)
        self._writing = threading.RLock()

    @property
    def is_remote(self) -> bool:
        return self.origin is not None and self.origin.store.is_remote

    @property
    def position(self) -> int:
        """How far the snapshot has read the log."""
        return self.origin.position if self.origin else 0

    def __reduce__(self) -> tuple[Any, ...]:
        with self._writing:
            return SnapshotManager, (self.snapshot, self.origin, tuple(self.unsaved))

    def record(self, decide: Callable[[Snapshot], list[Change]]) -> list[int]:
        """Apply the changes that `decide` draws from the latest snapshot. Returns their sizes."""
        with self._writing:
            changes = [self._without_used_ids(change) for change in decide(self.snapshot)]
            self.snapshot = replay(self.snapshot, *changes)
            self.unsaved += changes
            if any(change.kind == "forget" for change in changes):
                self.unsaved = [*map(self.snapshot.interactions.without_forgotten, self.unsaved)]
            return [len(change.keys) for change in changes]

    def is_current(self) -> bool:
        """Whether a request can do without `refresh`. This never waits."""
        return True

    def refresh(self) -> None:
        """Take in what others wrote. Only a live model does."""

    def refit(self, device: str, force: bool, embed: FilePath | None = None) -> None:
        from ripplerec.state.training import retrain

        with self._writing:
            self.snapshot = retrain(self.snapshot, device, force, embed)
            if self.origin:
                self.origin.generation = None

    def save(self, store: Store, force: bool) -> None:
        from ripplerec.state.saving import save

        with self._writing:
            save(self.snapshot, self.origin, self.unsaved, store, force)
            (self.snapshot, self.origin), self.unsaved = read_model(store), []

    def _without_used_ids(self, change: Change) -> Change:
        """Without the events whose ids were already used, here or in the saved log."""
        if change.kind != "events" or "event_id" not in change.table:
            return change
        used = {key for earlier in self.unsaved for key in earlier.keys}
        if self.origin and self.origin.store.has_log:
            with closing(self.origin.store.open_log()) as log:
                used |= log.known(change.keys)
        is_new = []
        for key in change.keys:
            is_new.append(key not in used)
            used.add(key)
        return change.keep(is_new)


class LiveSnapshotManager(SnapshotManager):
    """Changes go to the store's log first, and are read back from it like anyone else's."""

    origin: Origin

    def __init__(self, store: Store) -> None:
        self._reading, self._loading = threading.RLock(), threading.Lock()
        self._stamp: Hashable = None  # of the manifest that was last tried
        self._retry_at: float | None = None
        self._refill_at = 0.0
        self._log_end = -1  # as last seen
        try:
            self._stamp = store.stamp()
            super().__init__(*read_model(store))
        except OutageError as error:
            if (cached := read_last_seen(store)) is None:
                raise
            super().__init__(*cached)
            self._stamp = None
            self._note_outage(error)
        # Two connections, so that reading never waits for a write to reach the disk.
        self._reader, self._writer = store.open_log(), store.open_log()

    def __reduce__(self) -> tuple[Any, ...]:
        """All that a live model holds is in its store, so a copy opens that again."""
        return _reopened, (self.origin.store,)

    @property
    def position(self) -> int:
        return max(self.origin.position, self._log_end)  # The last entries may have been erased.

    def record(self, decide: Callable[[Snapshot], list[Change]]) -> list[int]:
        with self._writing:
            changes, sizes = self._append(decide)
            if any(change.kind == "forget" for change in changes):
                with editing(self.origin.store) as editor:
                    editor.switch(editor.manifest.generations, must_erase=True)
                self._reload_if_due(wait=True)
            with suppress(StoreError):  # The write is committed, so it must not seem to fail.
                self.catch_up()
            return sizes

    def is_current(self) -> bool:
        if self.is_remote:  # No request waits for a network: a server refreshes in the background.
            return True
        return not self._is_reload_due() and self._reader.ends_at(self._log_end)

    def refresh(self) -> None:
        try:
            self._reload_if_due(wait=False)
            self.catch_up()
            self.outage = None
            self._refill_cache()
        except RipplerecError as error:
            if not self.is_remote:
                raise
            self._note_outage(error)

    def catch_up(self) -> None:
        """Take in the log's new entries, or raise. It loads no generation."""
        with self._reading:
            if (end := self._reader.end()) == self._log_end:
                return
            if end < self._log_end:  # An older log was put back.
                self._retry_at = 0
            changes, position = self._follow(self.origin)
            self.snapshot = replay(self.snapshot, *changes)
            self.origin.position, self._log_end = position, end

    def refit(self, device: str, force: bool, embed: FilePath | None = None) -> None:
        manager = SnapshotManager(*read_model(store := self.origin.store))
        store.existing()  # It stops, before the training, if the result could not be saved.
        manager.refit(device, force, embed)
        manager.save(store, force)
        self._reload_if_due(wait=True)

    def save(self, store: Store, force: bool) -> None:
        SnapshotManager(*read_model(self.origin.store)).save(store, force)

    def _append(self, decide: Callable[[Snapshot], list[Change]]) -> tuple[list[Change], list[int]]:
        log, store, is_repaired = self._writer, self.origin.store, False
        if self._retry_at is not None:
            self._reload_if_due(wait=True)
        while True:
            with log.transaction():
                # Events must be matched against the generation that they will be replayed on.
                is_broken = needs_repair(self.origin.manifest, log.end())
                if store.stamp() == self._stamp and (is_repaired or not is_broken):
                    if log.end() != self._log_end:
                        self.catch_up()
                    changes = decide(self.snapshot)
                    sizes, end = [log.append(change) for change in changes], log.end()
                    break
            # The slow work is done outside the turn, where it holds up no other writer.
            self._reload_if_due(wait=True)
            if is_repaired := needs_repair(self.origin.manifest, log.end()):
                with editing(store):
                    self._reload_if_due(wait=True)
        self.written = end
        return changes, sizes

    def _note_outage(self, error: RipplerecError) -> None:
        told, self.outage = self.outage, str(error)
        if not told:
            warn(f"{error} Lists come from this machine's cache until it is back.")

    def _refill_cache(self) -> None:
        """A replica whose cache was deleted could not restart during the next outage."""
        store, manifest = self.origin.store, self.origin.manifest
        if store.is_kept(manifest) or self._loading.locked() or time.monotonic() < self._refill_at:
            return
        self._refill_at = time.monotonic() + REFILL_SECONDS
        with suppress(RipplerecError, OSError):  # Lists do not depend on it.
            store.files(manifest.generations[0])
            with self._reading:  # An entry that was read meanwhile would leave a gap.
                store.follow(manifest, self._reader)

    def _is_reload_due(self) -> bool:
        is_time = self._retry_at is not None and time.monotonic() >= self._retry_at
        return is_time or self.origin.store.stamp() != self._stamp

    def _reload_if_due(self, wait: bool) -> None:
        """Unless they `wait`, other threads carry on with the old generation meanwhile."""
        if not self._is_reload_due() or not self._loading.acquire(blocking=wait):
            return
        try:
            if self._is_reload_due():
                self._reload()
        finally:
            self._loading.release()

    def _reload(self) -> None:
        stamp = self.origin.store.stamp()
        try:
            snapshot, origin = read_model(self.origin.store)
        except OutageError:
            raise
        except (RipplerecError, OSError, MemoryError) as error:
            self._stamp, self._retry_at = stamp, time.monotonic() + RETRY_SECONDS
            told, self.problem = self.problem, str(error) or "Out of memory."
            if self.problem != told:
                warn(f"Keeping the model in use. {self.problem}")
            return
        with self._reading:
            changes, origin.position = self._follow(origin)
            self.snapshot, self.origin = replay(snapshot, *changes), origin
            self._stamp, self._retry_at, self.problem, self._log_end = stamp, None, None, -1

    def _follow(self, origin: Origin) -> tuple[list[Change], int]:
        return origin.store.follow(origin.manifest, self._reader, origin.position)


def _reopened(store: Store) -> LiveSnapshotManager | None:
    """A forked child is refused at first use. An error while unpickling would hang its `Pool`."""
    return None if is_forked() else LiveSnapshotManager(store)
