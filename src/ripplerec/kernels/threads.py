"""One thread pool for all kernels.

Numba's own `parallel=True` aborts when two threads call it at once. Work on the pool uses one
BLAS thread, since BLAS rounds differently as it splits a product among more.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from ripplerec.errors import InputError
from ripplerec.kernels.blas import blas_threads
from ripplerec.process import require_unforked, usable_cores

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 1024

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_task = threading.local()


def thread_count() -> int:
    """The limit in force, or else the cores that this process may use."""
    return _limit.get() or usable_cores()


def using_threads(count: int | None) -> AbstractContextManager[None]:
    """Hold the kernels and BLAS to `count` threads inside the block. None changes nothing."""
    require_unforked()
    return nullcontext() if count is None else _using_threads(count)


@contextmanager
def _using_threads(count: int) -> Iterator[None]:
    if not 1 <= count <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {count}.")
    token = _limit.set(count)
    try:
        with blas_threads(count):
            yield
    finally:
        _limit.reset(token)


def each(work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
    """`work(task)` for every task, side by side. Work inside another task stays serial."""
    tasks = list(tasks)
    if getattr(_task, "running", False):
        return [work(task) for task in tasks]
    require_unforked()

    def run(task: T) -> R:
        with blas_threads(1):
            _task.running = True
            try:
                return work(task)
            finally:
                _task.running = False

    with blas_threads(1):
        if len(tasks) < 2 or (count := thread_count()) == 1:
            return [work(task) for task in tasks]
        return list(_pool(count).map(run, tasks))


def in_blocks(work: Callable[[int, int], R], rows: int, block: int = 256) -> list[R]:
    """`work(start, stop)` over `range(rows)`. Blocks never depend on the thread count.

    A lone block is a plain call, to keep requests quick, so work that uses BLAS holds it itself.
    """
    if rows <= block:
        return [work(0, rows)]
    return each(lambda start: work(start, min(start + block, rows)), range(0, rows, block))


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "ripplerec")
