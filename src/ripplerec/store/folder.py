"""A saved model in a folder on this machine."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ripplerec.errors import InputError, ModelFileError
from ripplerec.store.files import sync, write_durably
from ripplerec.store.interface import Store
from ripplerec.store.manifest import Generation, Manifest, NewerFormatError
from ripplerec.store.serialization import read_tree, tree_files, write_tree
from ripplerec.store.served_file import SERVED, ServedFile
from ripplerec.store.sqlite_log import SQLiteLog

MANIFEST, LOG, GENERATIONS, LOCK = "manifest.json", "log.sqlite", "generations", "ripplerec.lock"


class ModelFolder(Store):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = self.location = Path(path).absolute()
        self.shown = os.fspath(path)
        self._manifest = self.path / MANIFEST

    @property
    def has_log(self) -> bool:
        return (self.path / LOG).exists()

    def manifest(self) -> Manifest:
        if not self._manifest.is_file():
            raise ModelFileError(f"There is no saved model at {self.shown}: no {MANIFEST} found.")
        with self._reading():
            return Manifest.from_json(self._inside(MANIFEST).read_bytes(), self.shown)

    def stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._manifest)  # noqa: PTH116 (every request asks)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def read(self, generation: Generation) -> Any:
        with self._reading():
            folder = self._inside(f"{GENERATIONS}/{generation.number:d}")
            return read_tree(folder, generation.checksum, generation.model)

    def open_log(self, create: bool = False) -> SQLiteLog:
        with self._reading():
            return SQLiteLog(self._inside(LOG), create)

    def open_served(self) -> ServedFile:
        with self._reading():
            return ServedFile(self._inside(SERVED))

    def existing(self) -> Manifest | None:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return None
        try:
            return self.manifest()
        except NewerFormatError:
            raise
        except ModelFileError:
            if (self.path / LOCK).exists() or (self.has_log and (self.path / GENERATIONS).exists()):
                return None
        raise InputError(f"{self.shown} exists and is not a ripplerec model. Choose another path.")

    @contextmanager
    def writing(self) -> Iterator[Manifest]:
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

    def switch(self, manifest: Manifest) -> None:
        draft = self.path / f"{MANIFEST}.new"
        write_durably(draft, lambda file: file.write(manifest.to_json().encode()))
        draft.replace(self._manifest)
        sync(self.path)
        kept = {str(generation.number) for generation in manifest.generations}
        for child in (self.path / GENERATIONS).iterdir():
            if child.name not in kept:
                shutil.rmtree(child, ignore_errors=True)

    @contextmanager
    def receiving(self, source: Store) -> Iterator[Store]:
        if self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise InputError(f"{self.shown} exists already. A copy goes in a new folder.")
        mode = 0o700  # A copy is as private as its original.
        if isinstance(source, ModelFolder):
            if self.path.resolve().is_relative_to(source.path.resolve()):
                raise InputError(f"{self.shown} is inside the model. Choose another path.")
            mode |= source.path.stat().st_mode
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(4).hex()}.part")
        try:
            (draft / GENERATIONS).mkdir(parents=True)
            draft.chmod(mode)
            yield ModelFolder(draft)
            draft.replace(self.path)
            sync(self.path.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def put(self, generation: Generation, files: Sequence[Path]) -> None:
        (folder := self.path / GENERATIONS / f"{generation.number:d}").mkdir()
        for file in files:
            sync(shutil.copyfile(file, folder / file.name))
        sync(folder)
        sync(folder.parent)

    def files(self, generation: Generation) -> list[Path]:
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
