"""From a model's path or URL to its store."""

from ripplerec.data.types import FilePath
from ripplerec.store.folder import ModelFolder
from ripplerec.store.interface import Store


def open_store(model: FilePath) -> Store:
    """The store at a place, which may hold no model yet. Nothing is read until it is used."""
    return ModelFolder(model)
