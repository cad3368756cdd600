"""Progress of work that turns out to take long. It is logged, unless the CLI shows it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from ripplerec.errors import get_logger

QUIET_SECONDS = 2.0
SECONDS_BETWEEN_LINES = 10.0

# Takes a task and its total, and yields a function that shows how much is done.
Display = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

logger = get_logger(__name__)


@contextmanager
def lines(
    task: str, total: int, write: Callable[[str], None] = logger.info
) -> Iterator[Callable[[int], None]]:
    """The display that writes a line now and then."""
    due = 0.0

    def show(done: int) -> None:
        nonlocal due
        if done < total and time.monotonic() >= due:
            write(f"{task}: {done / total:.0%}")
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    yield show


_display: ContextVar[Display | None] = ContextVar("progress", default=lines)


@contextmanager
def shown(display: Display | None) -> Iterator[None]:
    """Send progress to this display inside the block."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def hidden() -> AbstractContextManager[None]:
    """Report no progress inside this block."""
    return shown(None)


@contextmanager
def track(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. Quick work reports nothing, nor does work inside another task."""
    with _meter(task, total) as advance, hidden():
        yield advance


def tracked(task: str, rows: Any, size: int) -> Iterable[Any]:
    """The rows in slices of `size`, with progress. No rows give one empty slice."""
    return (rows,) if len(rows) <= size else _slices(task, rows, size)


def _slices(task: str, rows: Any, size: int) -> Iterator[Any]:
    # A generator shares its caller's context, so it must not hide the caller's progress.
    with _meter(task, len(rows)) as advance:
        for start in range(0, len(rows), size):
            yield (some := rows[start : start + size])
            advance(len(some))


@contextmanager
def _meter(task: str, total: int) -> Iterator[Callable[[int], None]]:
    display, done = _display.get(), 0
    due = time.monotonic() + QUIET_SECONDS
    show: Callable[[int], None] | None = None

    def advance(steps: int) -> None:
        nonlocal done, show
        done += steps
        if show is None and display is not None and done < total and time.monotonic() >= due:
            show = stack.enter_context(display(task, total))
        if show is not None:
            show(done)

    with ExitStack() as stack:
        yield advance
