"""Where a saved model lives: a manifest, the generations that it names, the log and served lists.

A generation is written whole and then named by replacing the manifest, which is atomic. So a
save that fails at any point leaves the old model as it was.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ripplerec.errors import ModelFileError, StoreError
from ripplerec.store.changes import Change
from ripplerec.store.log import Entry, EventLog
from ripplerec.store.manifest import Generation, Manifest
from ripplerec.store.served import ServedLog


class OutageError(StoreError):
    """The store did not answer, as opposed to refusing."""


class Store(ABC):
    """One model's storage. It knows nothing of what an update means: `state/` does."""

    shown: str  # for messages; never holds a password
    location: Hashable  # equal for two stores that were opened at the same place
    is_remote = False  # Any call may then wait for a network, or raise `StoreError`.
    refusal: str | None = None  # why it would take no writes, as `stamp` has lately found

    @abstractmethod
    def manifest(self) -> Manifest:
        """Raises `ModelFileError` unless a sound model is there."""

    @abstractmethod
    def existing(self) -> Manifest | None:
        """The manifest of the model that a save would replace, if a sound one is there.

        Stops unless the place is free, or holds a model that this release may replace.
        """

    @abstractmethod
    def stamp(self) -> Hashable:
        """Something that changes whenever the manifest does, and is cheap to ask for."""

    @abstractmethod
    def read(self, generation: Generation) -> Any:
        """A generation's content, with its arrays checked and mapped."""

    @abstractmethod
    def files(self, generation: Generation) -> list[Path]:
        """A generation's files on this machine, once each has passed its checksum."""

    @abstractmethod
    def size(self) -> int:
        """The bytes that the model takes."""

    @property
    @abstractmethod
    def has_log(self) -> bool: ...

    @abstractmethod
    def open_log(self, create: bool = False) -> EventLog: ...

    @abstractmethod
    def open_served(self) -> ServedLog: ...

    def follow(
        self, manifest: Manifest, log: EventLog, after: int | None = None
    ) -> tuple[list[Change], int]:
        """`log.read`, for a reader of this manifest. It starts past the current generation."""
        return log.read(manifest.generations[0].position if after is None else after)

    def is_kept(self, manifest: Manifest) -> bool:
        """False if this machine has lost its copy of what `follow` read."""
        return True

    def last_seen(self) -> tuple[Manifest, list[Entry]] | None:
        """What this machine has kept of all that `follow` read, for a start in an outage."""
        return None

    @abstractmethod
    def writing(self) -> AbstractContextManager[Manifest]:
        """Be the only writer of generations. Yields the manifest, which may have none yet."""

    @abstractmethod
    def write(self, content: Any, model: str, position: int, lineage: int | None) -> Generation:
        """Write a generation that no manifest names yet, while `writing`."""

    def rewrite(self, generation: Generation, content: Any) -> Generation:
        """Write what is to take the place of a generation."""
        return self.write(content, generation.model, generation.position, generation.lineage)

    @abstractmethod
    def switch(self, manifest: Manifest) -> None:
        """Make this the manifest, and delete the generations that it does not name."""

    @abstractmethod
    def receiving(self, source: "Store") -> AbstractContextManager["Store"]:
        """Yields an empty store for a copy of `source`. A failure leaves nothing of it here."""

    @abstractmethod
    def put(self, generation: Generation, files: Sequence[Path]) -> None:
        """Take in another store's generation under its own number, while `receiving`."""

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelFileError(
                f"The model at {self.shown} is damaged ({error}). "
                "Fit it again, or go back a generation with `ripplerec rollback`."
            ) from error
