"""The classes that a saved model may hold. Loading builds these and nothing else.

A class is stored under a tag, and its fields under stored names. Neither follows the Python
name, so code can be renamed and moved without touching what users have saved.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

T = TypeVar("T", bound=type)


class Layout(NamedTuple):
    tag: str
    stored_names: Mapping[str, str]  # of the fields whose Python name is not the stored one


CLASSES: dict[str, type] = {}
LAYOUTS: dict[type, Layout] = {}


def saved(tag: str, /, **stored_names: str) -> Callable[[T], T]:
    """Let the store write and rebuild a dataclass, named tuple or Pydantic model.

    Its fields may be NumPy arrays, Polars tables and series, JSON scalars, other saved classes,
    and tuples, lists or text-keyed dicts of these. A new field needs a default, and a renamed
    one keeps its place with `new_name="stored_name"`.
    """

    def register(cls: T) -> T:
        # A notebook may define the same class again.
        if _address(other := CLASSES.get(tag, cls)) != _address(cls):
            raise TypeError(f"{_address(cls)} and {_address(other)} have the same tag, {tag!r}.")
        CLASSES[tag], LAYOUTS[cls] = cls, Layout(tag, stored_names)
        return cls

    return register


def save_subclass(cls: type, tag: str | None, stored_names: Mapping[str, str]) -> None:
    """For `__init_subclass__`. A user's class with no tag goes by its import path."""
    if tag or not is_built_in(cls):
        saved(tag or _address(cls), **stored_names)(cls)


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("ripplerec.")


def _address(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"
