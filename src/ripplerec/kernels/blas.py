"""Limit BLAS's threads for a while, from any number of threads, and leave it as it was."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

_lock = threading.Lock()
_limits: list[int] = []  # of the blocks that are running, on any thread
_thread = threading.local()
_found: dict[str, int] = {}  # each library's count before the first of them


class _Libraries(NamedTuple):
    shared: Any  # with one count for the whole process, as in NumPy's and SciPy's wheels
    per_thread: Any  # built on OpenMP
    none: Any


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Hold BLAS to at most `limit` threads. Where blocks overlap, the lowest limit holds."""
    libraries, outer = _loaded(), getattr(_thread, "held", None)
    if outer == (limit, libraries) and limit in _limits:  # Asking BLAS is slower than a product.
        yield
        return
    with _lock:
        _limits.append(limit)
        _apply(libraries)
    _thread.held = limit, libraries
    try:
        with libraries.per_thread.limit(limits=limit) if libraries.per_thread else nullcontext():
            yield
    finally:
        _thread.held = outer
        with _lock:
            _limits.remove(limit)
            _apply(_loaded())


def _apply(libraries: _Libraries) -> None:
    # threadpoolctl ignores all other threads until the one that set a count leaves a `limit` block,
    # so this one limits nothing.
    with libraries.none.limit():
        for library in libraries.shared.lib_controllers:
            now = library.get_num_threads()
            if (wanted := min([_found.setdefault(library.filepath, now), *_limits])) != now:
                library.set_num_threads(wanted)
    if not _limits:
        _found.clear()


def _loaded() -> _Libraries:
    return _libraries("scipy.linalg" in sys.modules, "faiss" in sys.modules)


@cache
def _libraries(has_scipy: bool, has_faiss: bool) -> _Libraries:
    """Finding them is slow, so it is done again only once SciPy or FAISS has loaded its own."""
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    return _Libraries(
        blas.select(threading_layer="pthreads"),
        blas.select(threading_layer=["openmp", "intel", "gnu"]),
        blas.select(user_api=[]),
    )
