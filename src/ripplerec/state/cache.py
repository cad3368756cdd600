"""A small cache for values that are derived from a snapshot."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

CACHE_SIZE = 64


class Cache:
    """It takes no lock: two threads may compute the same value, which is harmless."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[int, Any]] = {}

    def get(self, key: Hashable, compute: Callable[[], T], version: int = 0) -> T:
        entry = self._values.get(key)
        if entry is None or entry[0] != version:
            if len(self._values) >= CACHE_SIZE:
                self._values = {}
            entry = self._values[key] = version, compute()
        return entry[1]

    def derived(self, key: Hashable, source: object, compute: Callable[[], T]) -> T:
        """A value that is kept for as long as `source` is the same object."""
        # The entry holds the source, so that no other object can take over its id.
        return self.get(key, lambda: (source, compute()), id(source))[1]
