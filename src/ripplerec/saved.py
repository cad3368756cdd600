"""The classes that a saved model may hold. Loading builds these and nothing else."""

from typing import TypeVar

T = TypeVar("T", bound=type)

CLASSES: dict[str, type] = {}


def saved_name(cls: type) -> str:
    """Our own classes go by their bare names, so that moving one breaks no saved model."""
    ours = cls.__module__.startswith("ripplerec.")
    return cls.__name__ if ours else f"{cls.__module__}:{cls.__qualname__}"


def saved(cls: T) -> T:
    """Let the store write and rebuild a dataclass, named tuple or Pydantic model.

    Its fields may be NumPy arrays, Polars tables and series, JSON scalars, other saved classes,
    and tuples, lists or text-keyed dicts of these.
    """
    name = saved_name(cls)
    if CLASSES.get(name, cls).__module__ != cls.__module__:
        raise TypeError(f"Two saved classes are called {name}. Rename the one in {cls.__module__}.")
    CLASSES[name] = cls
    return cls
