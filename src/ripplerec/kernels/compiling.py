"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # No cache folder is writable, so each process compiles afresh.
        return cast(F, numba.njit(function, **options))


def kernel(function: F) -> F:
    """A serial loop that releases the GIL. `threads.in_blocks` spreads it over the cores."""
    return _compiled(function)


def vector_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, which lets dot products use SIMD."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inlined(function: F) -> F:
    """A helper for inner loops, where a call's reference counting would cost more than its work."""
    return _compiled(function, inline="always")
