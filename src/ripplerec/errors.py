"""Errors whose message is meant for the user, as one line that names the cause.

No error, warning or log line shows a password. Any other text that may quote a source or a
target, such as a summary, goes through `without_passwords`.
"""

import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from os import PathLike
from typing import Any

# Every repetition is bounded, so that matching stays fast on long text from a user.
_PASSWORD_IN_URL = re.compile(
    r"""(\w\w://?[^\s:/]{0,256}:)  # scheme://user: with one slash if it has been through `Path`
    (?: \S{1,2048}(?=@)            # up to the last @, as people seldom escape their own
      | (?!\d+\b)[^\n@]{1,128}(?=@)  # or with spaces, unless this is a port
    )""",
    re.VERBOSE,
)
_PASSWORD_IN_SETTING = re.compile(
    r"""((?:password|passwd|pwd|secret|access_key|token|signature|\bsig)\ ?=\ ?)
    (?: '[^']{0,256}' | "[^"]{0,256}" | \{[^}]{0,256}\} | [^\s&;]*[^\s&;'".,:)] )""",
    re.VERBOSE | re.IGNORECASE,
)


def without_passwords(text: str) -> str:
    """The text with *** for the password of each URL or connection string in it."""
    return _PASSWORD_IN_SETTING.sub(r"\1***", _PASSWORD_IN_URL.sub(r"\1***", text))


def hide_passwords(error: BaseException | None) -> None:
    """Mask the passwords in an exception and its causes, since a traceback shows them all."""
    chain, seen = [error], set()
    while chain:
        if (error := chain.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        error.args = tuple(map(_cleaned, error.args))
        for name in ("filename", "filename2", "message"):  # OSError's, and Typer's
            if (shown := getattr(error, name, None)) is not (cleaned := _cleaned(shown)):
                with suppress(AttributeError):  # It is read-only in some classes.
                    setattr(error, name, cleaned)
        chain += [error.__cause__, error.__context__]


def _cleaned(value: Any) -> Any:
    if not isinstance(value, str | PathLike | Exception):
        return value
    cleaned = without_passwords(text := str(value))
    return value if cleaned == text else cleaned


def get_logger(name: str) -> logging.Logger:
    """`logging.getLogger`, for lines that show no password."""
    logger = logging.getLogger(name)
    logger.addFilter(_clean_record)
    return logger


def _clean_record(record: logging.LogRecord) -> bool:
    if (cleaned := without_passwords(line := record.getMessage())) != line:
        record.msg, record.args = cleaned, ()
    hide_passwords(record.exc_info[1] if record.exc_info else None)
    return True


class RipplerecError(Exception):
    """Something that the user can put right. The CLI prints it with no traceback.

    Examples
    --------
    >>> try:
    ...     rr.load("no-such.model")
    ... except rr.RipplerecError as error:
    ...     print(type(error).__name__)
    ModelFileError
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*map(_cleaned, args))
        hide_passwords(sys.exception())


class InputError(RipplerecError, ValueError):
    """A file, table, argument or setting that cannot be used as it is.

    Examples
    --------
    >>> try:
    ...     rr.fit("sales.csv", "hybrid")
    ... except rr.InputError as error:
    ...     print(error)
    There is no model 'hybrid'. Did you mean 'hybrids'?
    """


class UnknownIdError(InputError):
    """An id that the model has never met, where nothing can stand in for it.

    Examples
    --------
    >>> try:
    ...     rr.load("shop.model").similar("P999")
    ... except rr.UnknownIdError as error:
    ...     print(error)
    The catalogue has no item 'P999'.
    """


class ModelFileError(RipplerecError):
    """A saved model that is missing, damaged or from a newer release.

    Examples
    --------
    >>> try:
    ...     shop = rr.load("new.model")
    ... except rr.ModelFileError as error:
    ...     shop = rr.fit("sales.csv", "probs", onto="new.model")
    """


class StoreError(RipplerecError):
    """A model's database that is down, or refuses. It says nothing of the model's soundness.

    Examples
    --------
    >>> try:
    ...     shop = rr.load("shop.model")
    ... except rr.StoreError as error:
    ...     print(f"Try again later. {error}")
    """


class RipplerecWarning(UserWarning):
    """The call went through, but left something out that the user should hear of.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=rr.RipplerecWarning):
    ...     lists = rr.load("shop.model").recommend(history=["P013", "not in the catalogue"])
    """


def warn(message: str) -> None:
    warnings.warn(without_passwords(message), RipplerecWarning, stacklevel=2)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the nearest known word, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."


def listed(keys: Iterable[Any], most: int = 5) -> str:
    """A few ids, for a message."""
    keys = list(dict.fromkeys(keys))
    shown = ", ".join(repr(key[:60]) if isinstance(key, str) else repr(key) for key in keys[:most])
    return shown + (f" and {len(keys) - most:,} more" if len(keys) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require_extra(extra: str, *modules: str, purpose: str = "This") -> None:
    """Stop with the install command if any of `modules`, which the extra brings, is missing."""
    if not all(map(find_spec, modules)):
        # pip takes an installed package's extras from its own metadata, wherever it came from.
        command = [sys.executable, "-m", "pip", "install", f"ripplerec[{extra}]"]
        raise RipplerecError(f"{purpose} needs the {extra!r} extra. Run: {shlex.join(command)}")
