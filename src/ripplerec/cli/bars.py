"""Progress on standard error: a terminal gets a bar, and a log a line now and then."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from ripplerec.progress import lines


def on_stderr(task: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    if sys.stderr.isatty():
        return _bar(task, total)
    return lines(task, total, partial(print, file=sys.stderr))


@contextmanager
def _bar(task: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        row = bar.add_task(task, total=total)
        yield lambda done: bar.update(row, completed=done)
