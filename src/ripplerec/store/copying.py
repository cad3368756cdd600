"""Copying a model's folder while it is in use."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from ripplerec.errors import InputError, ModelFileError
from ripplerec.store.files import sync
from ripplerec.store.folder import GENERATIONS, LOG, MANIFEST, ModelFolder


def copy_folder(source: ModelFolder, target: ModelFolder) -> None:
    """It takes no lock, so a backup needs no right to write and holds nobody up."""
    source.manifest()
    if target.path.exists() and (target.path.is_file() or any(target.path.iterdir())):
        raise InputError(f"{target.shown} exists already. A copy goes in a new folder.")
    if target.path.resolve().is_relative_to(source.path.resolve()):
        raise InputError(f"{target.shown} is inside the model. Choose another path.")
    draft = target.path.with_name(f".{target.path.name}.{os.urandom(4).hex()}.part")
    try:
        while not _try_copy(source, draft):
            shutil.rmtree(draft)
        draft.replace(target.path)
        sync(target.path.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _try_copy(source: ModelFolder, draft: Path) -> bool:
    """False if a save replaced the manifest meanwhile."""
    stamp, manifest = source.stamp(), source.manifest()
    (draft / GENERATIONS).mkdir(parents=True)
    draft.chmod(source.path.stat().st_mode | 0o700)  # as private as the original
    try:
        for generation in manifest.generations:
            (folder := draft / GENERATIONS / str(generation.number)).mkdir()
            for file in source.files(generation):
                sync(shutil.copyfile(file, folder / file.name))
            sync(folder)
    except (ModelFileError, FileNotFoundError):
        if source.stamp() == stamp:
            raise
        return False
    # The log comes last, so that it reaches at least as far as the generations.
    with closing(source.open_log()) as log:
        log.copy_to(draft / LOG)
    shutil.copyfile(source.path / MANIFEST, draft / MANIFEST)
    for path in (draft / LOG, draft / MANIFEST, draft / GENERATIONS, draft):
        sync(path)
    return source.stamp() == stamp
