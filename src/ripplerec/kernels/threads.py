"""One thread pool for all kernels.

Numba's own `parallel=True` aborts when two threads call it at once, and does not survive a fork.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ripplerec.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 1024
KEPT_BYTES = 31 * 2**20  # just under the most that glibc adapts to; see mallopt(3)

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_worker = threading.local()


def thread_count() -> int:
    """The limit in force, or else the cores that this process may use."""
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def using_threads(count: int | None) -> AbstractContextManager[None]:
    """Hold the kernels and BLAS to `count` threads inside the block. None changes nothing."""
    return nullcontext() if count is None else _using_threads(count)


@contextmanager
def _using_threads(count: int) -> Iterator[None]:
    if not 1 <= count <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {count}.")
    token = _limit.set(count)
    try:
        with _blas().limit(limits=count):
            yield
    finally:
        _limit.reset(token)


def each(work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
    """`work(task)` for every task, side by side. Work that is already on the pool stays serial."""
    tasks = list(tasks)
    if len(tasks) < 2 or getattr(_worker, "busy", False) or (count := thread_count()) == 1:
        return [work(task) for task in tasks]
    with _one_blas_thread():
        return list(_pool(count, os.getpid()).map(work, tasks))


def in_blocks(work: Callable[[int, int], R], rows: int, block: int = 256) -> list[R]:
    """`work(start, stop)` over `range(rows)`. Blocks never depend on the thread count."""
    if rows <= block:
        return [work(0, rows)]
    return each(lambda start: work(start, min(start + block, rows)), range(0, rows, block))


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool without its threads."""
    # glibc gives a block's scratch back to the system, to be faulted in again for the next one,
    # unless it has seen a larger allocation freed. That was a quarter of Blend's time for lists.
    np.empty(KEPT_BYTES, np.uint8)
    return ThreadPoolExecutor(count, "ripplerec", lambda: setattr(_worker, "busy", True))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_batches = 0
_batches_lock = threading.Lock()
_blas_limit: Any = None


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The pool fills the cores itself. BLAS's limit is global, so the last batch restores it."""
    global _batches, _blas_limit
    with _batches_lock:
        if _batches == 0:
            _blas_limit = _blas().limit(limits=1)
        _batches += 1
    try:
        yield
    finally:
        with _batches_lock:
            _batches -= 1
            if _batches == 0:
                _blas_limit.restore_original_limits()
