"""Errors whose message is meant for the user, as one line that names the cause."""

import shlex
import sys
import warnings
from collections.abc import Iterable
from importlib.util import find_spec


class RipplerecError(Exception):
    """Something that the user can put right. The CLI prints it with no traceback."""


class InputError(RipplerecError, ValueError):
    """A file, table, argument or setting that cannot be used as it is."""


class UnknownIdError(InputError):
    """An id that the model has never met, where nothing can stand in for it."""


class ModelFileError(RipplerecError):
    """A saved model that is missing, damaged or from a newer release."""


class RipplerecWarning(UserWarning):
    """The call went through, but left something out that the user should hear of."""


def warn(message: str) -> None:
    warnings.warn(message, RipplerecWarning, stacklevel=2)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the nearest known word, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."


def require_extra(extra: str, module: str) -> None:
    """Stop with the install command if `module`, which the extra brings, is missing."""
    if find_spec(module) is None:
        # pip takes an installed package's extras from its own metadata, wherever it came from.
        command = [sys.executable, "-m", "pip", "install", f"ripplerec[{extra}]"]
        raise RipplerecError(f"This needs the {extra!r} extra. Run: {shlex.join(command)}")
