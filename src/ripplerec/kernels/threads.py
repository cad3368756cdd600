"""One thread pool for all kernels.

Numba's own `parallel=True` aborts when two threads call it at once. Work on the pool uses one
BLAS thread, since BLAS rounds differently as it splits a product among more.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, Generic, TypeVar
from weakref import ref

from ripplerec.errors import InputError
from ripplerec.kernels.blas import blas_threads
from ripplerec.process import require_unforked, usable_cores

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 1024

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_thread = threading.local()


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
    """`work(task)` for every task, side by side."""
    tasks = list(tasks)
    require_unforked()
    with blas_threads(1):
        if len(tasks) < 2 or (count := thread_count()) == 1:
            return [work(task) for task in tasks]
        shared = _Tasks(work, tasks)
        helpers = [_pool(count).submit(_help, ref(shared), count) for _ in tasks[:count]]
        try:
            # A task's own tasks must not wait for the pool, which may be full of others like it.
            if getattr(_thread, "is_in_pool", False):
                shared.drain()
                helpers = [helper for helper in helpers if not helper.cancel()]
            for helper in helpers:
                helper.result()
        finally:
            shared.waiting.clear()  # After an interrupt, nothing more is started.
        return [shared.results[number] for number in range(len(tasks))]


def in_blocks(work: Callable[[int, int], R], rows: int, block: int = 256) -> list[R]:
    """`work(start, stop)` over `range(rows)`. Blocks never depend on the thread count.

    A lone block is a plain call, to keep requests quick, so work that uses BLAS holds it itself.
    """
    if rows <= block:
        return [work(0, rows)]
    return each(lambda start: work(start, min(start + block, rows)), range(0, rows, block))


class _Tasks(Generic[T, R]):
    """Tasks that any number of threads take from, in order, until they run out or one fails."""

    def __init__(self, work: Callable[[T], R], tasks: list[T]) -> None:
        self.work, self.waiting = work, deque(enumerate(tasks))
        self.results: dict[int, R] = {}

    def drain(self) -> None:
        try:
            while True:
                try:
                    number, task = self.waiting.popleft()
                except IndexError:
                    return
                self.results[number] = self.work(task)
        finally:
            self.waiting.clear()


def _help(shared: "ref[_Tasks[Any, Any]]", count: int) -> None:
    """The reference is weak, or a cancelled call would hold the results while it is queued."""
    _thread.is_in_pool = True
    _limit.set(count)
    if tasks := shared():
        with blas_threads(1):
            tasks.drain()


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "ripplerec")
