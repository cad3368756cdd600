"""Helpers for public functions, which spell out every keyword so that editors can show it."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from ripplerec.errors import InputError, suggestion

P = ParamSpec("P")
R = TypeVar("R")


def suggests_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Answer a misspelt keyword with the nearest real one."""
    known = signature(function).parameters.keys() - {"self"}

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in keywords.keys() - known:
            raise InputError(f"Unknown option {name!r}. {suggestion(name, known)}")
        return function(*arguments, **keywords)

    return checked


def passed_on(arguments: Mapping[str, Any], *but: str) -> dict[str, Any]:
    """A function's `locals()` as the keywords of another, without those that it uses itself."""
    keywords = dict(arguments)
    for name in but:
        del keywords[name]
    return keywords
