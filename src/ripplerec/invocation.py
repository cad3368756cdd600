"""The command line that is running, for reports to record."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from ripplerec.errors import without_passwords

_arguments: ContextVar[Sequence[str] | None] = ContextVar("arguments", default=None)


@contextmanager
def recording(arguments: Sequence[str]) -> Iterator[None]:
    token = _arguments.set(arguments)
    try:
        yield
    finally:
        _arguments.reset(token)


def command_line() -> str | None:
    """The command as a shell takes it, with *** for each password. None in a Python program."""
    if (arguments := _arguments.get()) is None:
        return None
    return shlex.join(["ripplerec", *map(masked, arguments)])


def masked(argument: str) -> str:
    """One argument without its passwords. Unlike in a sentence, a space does not end one."""
    argument = re.sub(r"(?i)([?&]\w*password=)[^&]*", r"\1***", argument)
    return without_passwords(re.sub(r"(?s)^(\S*?://[^:/]*:).*@", r"\1***@", argument))
