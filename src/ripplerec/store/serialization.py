"""A tree of saved objects as one JSON file, with its arrays and tables in files beside it."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.lib import format as npy
from xxhash import xxh3_64_hexdigest as checksum

from ripplerec.errors import ModelFileError, RipplerecError
from ripplerec.models.model import Settings
from ripplerec.models.registry import MODELS, model_class
from ripplerec.saved import CLASSES, LAYOUTS
from ripplerec.store.files import sync, write_durably
from ripplerec.store.migrations import object_from_format_1

TREE = "tree.json"
SUFFIXES = {"array": "npy", "table": "parquet", "series": "parquet"}


def write_tree(root: Any, folder: Path) -> str:
    """Write into a new folder, durably. Returns the checksum that `read_tree` needs."""
    folder.mkdir()
    files: dict[int, tuple[Any, dict[str, Any]]] = {}

    def as_file(value: Any, kind: str, write: Callable[[BinaryIO], Any]) -> dict[str, Any]:
        if id(value) not in files:  # An array that two scorers share is written once.
            path = folder / f"{len(files)}.{SUFFIXES[kind]}"
            write_durably(path, write)
            files[id(value)] = value, {kind: len(files), "checksum": checksum(_mapped(path))}
        return files[id(value)][1]

    def encode(value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray():
                node = as_file(value, "array", partial(np.save, arr=value, allow_pickle=False))
                return node | {"header": npy.header_data_from_array_1_0(value)}
            case pl.DataFrame():
                return as_file(value, "table", value.write_parquet)
            case pl.Series():
                return as_file(value, "series", value.to_frame().write_parquet)
            case _ if type(value) in LAYOUTS:
                tag, stored = LAYOUTS[type(value)]
                names = _field_names(value)
                parts = {stored.get(name, name): encode(getattr(value, name)) for name in names}
                return {"tag": tag, "fields": parts}
            case dict() if all(isinstance(key, str) for key in value):
                return {"dict": {key: encode(part) for key, part in value.items()}}
            case list() | tuple():
                return {"list" if isinstance(value, list) else "tuple": [*map(encode, value)]}
        raise RipplerecError(f"A model cannot be saved while it holds a {type(value).__name__}.")

    text = json.dumps(encode(root)).encode()
    write_durably(folder / TREE, lambda file: file.write(text))
    sync(folder)
    return checksum(text)


def read_tree(folder: Path, expected: str, model: str) -> Any:
    """Rebuild a tree. Arrays are mapped from their files, so processes share one copy."""
    if model in MODELS:
        model_class(model)  # Importing a model registers the classes that it saves.

    def decode(node: Any) -> Any:
        match node:
            case {"array": int(number), "checksum": wanted, "header": header}:
                return _mapped_array(_checked(folder / f"{number}.npy", wanted), **header)
            case {"table": int(number), "checksum": wanted}:
                path = _checked(folder / f"{number}.parquet", wanted)
                return pl.read_parquet(io.BytesIO(path.read_bytes())).rechunk()
            case {"series": number, "checksum": wanted}:
                return decode({"table": number, "checksum": wanted}).to_series()
            case {"class": _}:
                return decode(object_from_format_1(node))
            case {"tag": tag, "fields": parts}:
                cls = _saved_class(tag, model)
                names = {stored: name for name, stored in LAYOUTS[cls].stored_names.items()}
                build = cls.model_construct if issubclass(cls, Settings) else cls
                return build(**{names.get(key, key): decode(part) for key, part in parts.items()})
            case {"dict": parts}:
                return {key: decode(value) for key, value in parts.items()}
            case {"list": parts}:
                return [*map(decode, parts)]
            case {"tuple": parts}:
                return (*map(decode, parts),)
        return node

    return decode(json.loads(_checked(folder / TREE, expected).read_bytes()))


def tree_files(folder: Path, expected: str) -> list[Path]:
    """The files of a tree, once each has passed its checksum. No class needs to be known."""
    files = {_checked(folder / TREE, expected)}

    def note(node: dict[str, Any]) -> None:
        for kind, suffix in SUFFIXES.items():
            if isinstance(number := node.get(kind), int) and "checksum" in node:
                files.add(_checked(folder / f"{number}.{suffix}", node["checksum"]))

    json.loads((folder / TREE).read_bytes(), object_hook=note)
    return sorted(files)


def _field_names(value: Any) -> list[str]:
    if is_dataclass(value):
        return [field.name for field in fields(value) if field.init]
    return list(type(value).model_fields if isinstance(value, Settings) else value._fields)


def _saved_class(tag: str, model: str) -> type:
    if tag not in CLASSES and model in MODELS:
        for other in MODELS:  # One model may hold another's scorer.
            model_class(other)
    if tag not in CLASSES:
        raise ModelFileError(
            f"The saved model {model!r} needs the class {tag!r}, which is not registered. "
            "Import the module that defines it before loading."
        )
    return CLASSES[tag]


def _mapped(path: Path) -> Any:
    return np.memmap(path, np.uint8, "r")


def _mapped_array(path: Path, descr: Any, fortran_order: bool, shape: list[int]) -> Any:
    """What `np.load` would map. That parses the header with `ast`, which fails now and then on
    Python 3.11 when two threads load at once."""
    if (dtype := npy.descr_to_dtype(descr)).hasobject:
        raise ValueError(f"{path.name} holds Python objects")
    content = np.memmap(path, np.uint8, "c")  # Numba would compile again for a read-only array.
    cells = np.asarray(content)[len(content) - math.prod(shape) * dtype.itemsize :].view(dtype)
    return cells.reshape(shape, order="F" if fortran_order else "C")


def _checked(path: Path, wanted: str) -> Path:
    """Kernels trust their indices, so a damaged array must never reach one."""
    if path.is_symlink() or not path.is_file():
        raise ValueError(f"{path.name} is missing, or is not a plain file")
    if checksum(_mapped(path)) != wanted:
        raise ValueError(f"{path.name} does not match its checksum")
    return path
