"""Progress on standard error, for work that turns out to take long."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_SECONDS = 2.0
SECONDS_BETWEEN_LINES = 10.0

_shown: ContextVar[bool] = ContextVar("progress", default=True)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no progress inside this block."""
    token = _shown.set(False)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def track(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar, a log a line now and then.

    Quick work shows nothing, and neither does work inside another tracked task.
    """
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
    shown, done = _shown.get(), 0
    due = time.monotonic() + QUIET_SECONDS
    draw: Callable[[int], None] | None = None

    def advance(steps: int) -> None:
        nonlocal done, due, draw
        done += steps
        if not shown or (done >= total and draw is None) or time.monotonic() < due:
            return
        if sys.stderr.isatty():
            draw = draw or stack.enter_context(_bar(task, total))
            draw(done)
        else:
            print(f"{task}: {done / max(total, 1):.0%}", file=sys.stderr)
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(task: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        row = bar.add_task(task, total=total)
        yield lambda done: bar.update(row, completed=done)
