"""Optuna's journal file, made safe against a search that is killed."""

import os
from pathlib import Path

from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage

FIRST_BYTES = b'{"op_code":'


def open_journal(path: str | os.PathLike[str]) -> JournalStorage:
    """Raises `ValueError` for any other kind of file, which Optuna would append to."""
    path = Path(path)
    with path.open("a+b") as file:
        file.seek(0)
        if not FIRST_BYTES.startswith(file.read(len(FIRST_BYTES))):
            raise ValueError("it is not a journal of trials")
    lock = _MendingLock(path.resolve())
    lock.acquire()
    lock.release()
    return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]


class _MendingLock:
    """The system frees this lock when its holder dies.

    Optuna's own is a symbolic link that outlives it. The next search then waits for 30 seconds,
    or for ever if the link does not resolve, as with a relative path into a folder.
    """

    def __init__(self, journal: Path) -> None:
        self._journal, self._lock = journal, FileLock(journal.with_name(f".{journal.name}.lock"))

    def acquire(self) -> bool:
        """Also cut off a half-written last line, since a line added to it would be unreadable."""
        self._lock.acquire()
        with self._journal.open("r+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self._lock.release()
