"""A saved model: a manifest, the generations that it names, and the log.

A generation is written whole and then named by replacing the manifest, which is atomic. So a
save that fails at any point leaves the old model as it was.
"""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ripplerec import __version__
from ripplerec.errors import InputError, ModelFileError, RipplerecError
from ripplerec.process import require_unforked
from ripplerec.store.files import sync, write_durably
from ripplerec.store.log import EventLog
from ripplerec.store.migrations import manifest_from_format_1
from ripplerec.store.serialization import read_tree, tree_files, write_tree

FORMAT = 2
MANIFEST, LOG, GENERATIONS, LOCK = "manifest.json", "log.sqlite", "generations", "ripplerec.lock"


class Generation(NamedTuple):
    number: int
    model: str
    position: int  # Log entries up to here are inside it, and later ones are replayed on top.
    checksum: str
    lineage: int  # the number that its fit first had, which refits and erasures pass on


class Manifest(NamedTuple):
    identity: str  # tells this folder's log from that of another model
    generations: Sequence[Generation]  # the current one, then the one to roll back to
    position: int = 0  # Users who were forgotten up to here in the log have left the disk.
    format: int = FORMAT

    @property
    def lineage(self) -> int | None:
        return self.generations[0].lineage if self.generations else None

    @property
    def reach(self) -> int:
        """How far the log is known to have gone."""
        return max([self.position, *(generation.position for generation in self.generations)])


class ModelFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        require_unforked()
        # Or this would make a folder named after the URL, password and all.
        if url := re.match(r"([\w+]{2,}):/", os.fspath(path)):
            raise InputError(f"A model is a folder on a disk, so it cannot be at {url[1]}://.")
        if sys.platform == "win32":
            raise RipplerecError(
                "Saved models do not work on Windows, which cannot replace or erase a file that "
                "is in use. Run ripplerec under WSL."
            )
        self.path = Path(path).absolute()
        self.shown = os.fspath(path)
        self._manifest = self.path / MANIFEST

    @property
    def has_log(self) -> bool:
        return (self.path / LOG).exists()

    def manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise ModelFileError(f"There is no saved model at {self.shown}: no {MANIFEST} found.")
        with self._reading():
            content = json.loads(self._inside(MANIFEST).read_bytes())
            self._require_known_format(content)
            if content["format"] == 1:
                content = manifest_from_format_1(content)
            current, *previous = (Generation(**entry) for entry in content["generations"])
            return Manifest(
                content["identity"], (current, *previous), content["position"], content["format"]
            )

    def stamp(self) -> tuple[int, int] | None:
        """Something that changes whenever the manifest does, and is cheap to ask for."""
        try:
            status = os.stat(self._manifest)  # noqa: PTH116 (every request asks)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def read(self, generation: Generation) -> Any:
        with self._reading():
            folder = self._inside(f"{GENERATIONS}/{generation.number:d}")
            return read_tree(folder, generation.checksum, generation.model)

    def open_log(self, create: bool = False) -> EventLog:
        with self._reading():
            return EventLog(self._inside(LOG), create)

    def existing(self) -> Manifest | None:
        """The manifest of the model that a save would replace, if a sound one is there.

        Stops unless the path is free, an empty folder, or a model that this release may replace.
        """
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return None
        try:
            return self.manifest()
        except _NewerFormatError:
            raise
        except ModelFileError:
            if (self.path / LOCK).exists() or (self.has_log and (self.path / GENERATIONS).exists()):
                return None
        raise InputError(f"{self.shown} exists and is not a ripplerec model. Choose another path.")

    @contextmanager
    def writing(self) -> Iterator[Manifest]:
        """Be the only writer of generations. Yields the manifest, which may have none yet."""
        from filelock import FileLock

        self.existing()
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / LOCK):
            try:
                yield self.existing() or Manifest(os.urandom(8).hex(), ())
            except BaseException:
                if is_new and not self._manifest.exists():
                    shutil.rmtree(self.path, ignore_errors=True)
                raise

    def write(self, content: Any, model: str, position: int, lineage: int | None) -> Generation:
        """Write a generation that no manifest names yet."""
        parent = self.path / GENERATIONS
        parent.mkdir(exist_ok=True)
        # Count past every folder, so that a reader never finds new arrays under an old number.
        taken = [int(child.name) for child in parent.iterdir() if child.name.isdecimal()]
        folder = parent / str(number := max(taken, default=0) + 1)
        try:
            checksum = write_tree(content, folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        sync(parent)
        return Generation(number, model, position, checksum, lineage or number)

    def rewrite(self, generation: Generation, content: Any) -> Generation:
        """Write what is to take the place of a generation."""
        return self.write(content, generation.model, generation.position, generation.lineage)

    def switch(self, manifest: Manifest) -> None:
        """Make this manifest the folder's, and delete the generations that it does not name."""
        content = {
            "format": FORMAT,
            "written_by": f"ripplerec {__version__}",
            "written_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "identity": manifest.identity,
            "position": manifest.position,
            "generations": [generation._asdict() for generation in manifest.generations],
        }
        draft = self.path / f"{MANIFEST}.new"
        write_durably(draft, lambda file: file.write(json.dumps(content, indent=2).encode()))
        draft.replace(self._manifest)
        sync(self.path)
        kept = {str(generation.number) for generation in manifest.generations}
        for child in (self.path / GENERATIONS).iterdir():
            if child.name not in kept:
                shutil.rmtree(child, ignore_errors=True)

    def files(self, generation: Generation) -> list[Path]:
        """A generation's files, once each has passed its checksum."""
        with self._reading():
            folder = self._inside(f"{GENERATIONS}/{generation.number:d}")
            return tree_files(folder, generation.checksum)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.rglob("*") if path.is_file())

    def _inside(self, name: str) -> Path:
        """A model from a stranger must not reach other files through a link."""
        path = self.path.resolve() / name
        if path.resolve() != path:
            raise ValueError(f"{name} is a link")
        return path

    def _require_known_format(self, content: dict[str, Any]) -> None:
        if content["written_by"].startswith("ripplerec") and content["format"] > FORMAT:
            raise _NewerFormatError(
                f"{self.shown} has format {content['format']}, from a newer release. "
                f"ripplerec {__version__} reads up to format {FORMAT}: upgrade it."
            )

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


class _NewerFormatError(ModelFileError):
    pass
