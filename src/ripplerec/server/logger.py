"""Writes served lists to the store in the background, and reads back those of all workers."""

import threading
import time
from collections.abc import Callable

from ripplerec.errors import RipplerecError
from ripplerec.recommender.rules_file import rules_of
from ripplerec.server.replies import logger
from ripplerec.state.impressions import Impressions
from ripplerec.state.manager import LiveSnapshotManager
from ripplerec.state.served import ListBuffer, ServedList, served_table, without_forgotten_lists

FLUSH_SECONDS = 0.5
TIDY_SECONDS = 60
PATIENCE_SECONDS = 60  # for a store that cannot be written, before the waiting lists are lost


class ListLogger:
    """Requests add to `buffer`. All else happens on a thread, and no fault there reaches them."""

    def __init__(self, manager: LiveSnapshotManager, count: Callable[[str, int], None]) -> None:
        self.store = manager.origin.store
        self._manager, self._log = manager, self.store.open_served()
        self.buffer, self.impressions = ListBuffer(), Impressions(self._log)
        manager.click_counts.is_followed = True
        self._count = count  # hears of lists that were "logged" or "lost"
        self._flushing, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="served lists", daemon=True)
        self._unrecorded = 0  # losses that the store has yet to hear of
        self._flushed_at = time.monotonic()
        self._faults: dict[str, str] = {}  # the one last logged, for each step

    def start(self) -> None:
        self._attempt(self.read_back)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._log.close()

    def flush(self) -> None:
        """Write the lists that wait."""
        with self._flushing:
            self._attempt(self._write)
            if time.monotonic() - self._flushed_at > PATIENCE_SECONDS:
                lists, lost = self.buffer.take()
                self._lose(len(lists) + lost)

    def read_back(self) -> None:
        if rules_of(snapshot := self._manager.snapshot).shelves:
            self.impressions.catch_up(snapshot)
        if self._manager.click_counts.is_wanted:
            self._manager.click_counts.catch_up(self._log, snapshot)

    def _run(self) -> None:
        tidy_at = time.monotonic() + FLUSH_SECONDS
        while not self._stopping.wait(FLUSH_SECONDS):
            self.flush()
            self._attempt(self.read_back)
            if time.monotonic() > tidy_at:
                tidy_at = time.monotonic() + TIDY_SECONDS
                self._attempt(self._log.tidy)
        self.flush()

    def _write(self) -> None:
        if not self.buffer.is_empty or self._unrecorded:
            self._manager.refresh()  # A new generation should load before the lock is taken.
            lists: list[ServedList] = []
            try:
                with self._log.transaction():
                    self._manager.catch_up()  # See `erase_users`.
                    lists, lost = self.buffer.take()
                    self._lose(lost)
                    interactions = self._manager.snapshot.interactions
                    table = served_table(interactions, lists)
                    table = without_forgotten_lists(table, {*interactions.forgotten})
                    self._log.append(table, self._unrecorded)
            except BaseException:
                self._lose(len(lists))
                raise
            self._unrecorded = 0
            self._count("logged", len(lists))
        self._flushed_at = time.monotonic()

    def _lose(self, lists: int) -> None:
        self._unrecorded += lists
        self._count("lost", lists)

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
            self._faults.pop(step.__name__, None)
        except Exception as error:  # The thread must outlast a fault, such as a full disk.
            if self._faults.get(step.__name__) != str(error):
                self._faults[step.__name__] = str(error)
                is_expected = isinstance(error, RipplerecError | OSError)
                logger.error("%s Lists are served all the same.", error, exc_info=not is_expected)
