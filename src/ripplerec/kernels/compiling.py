"""The one way that loops are compiled."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_KERNEL_IMPORT = re.compile(rb"^from ripplerec\.kernels\.(\w+) import", re.MULTILINE)


@cache
def _fingerprint(file: Path) -> str:
    """A hash of all that is compiled into a file's kernels: it, and the kernel files it imports."""
    files, digest = [file], sha256(np.__version__.encode())
    for path in files:  # The list grows as imports are found.
        digest.update(source := path.read_bytes())
        for name in _KERNEL_IMPORT.findall(source):
            if (imported := Path(__file__).with_name(f"{name.decode()}.py")) not in files:
                files.append(imported)
    return digest.hexdigest()[:12]


def _compiled(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        # Numba checks only a kernel's own file, and fails on an entry that names a class which
        # has since moved. It names its cache files by `__qualname__`, so it never opens old ones.
        function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)))
        return cast(F, numba.njit(function, cache=True, **options))
    except (OSError, RuntimeError):  # No source file or writable folder: each process compiles.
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
