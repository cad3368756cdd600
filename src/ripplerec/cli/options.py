"""Arguments and flags that several commands share."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from ripplerec.errors import InputError

Command = Callable[..., Any]

QUERIES = {
    "query": "The SELECT that gives the events, if EVENTS is a database.",
    "items_query": "The SELECT that gives the items, from --items or the events' database.",
    "users_query": "The SELECT that gives the users, from --users or the events' database.",
}

EventsPath = Annotated[
    str,
    Argument(
        metavar="EVENTS", help="A log of user and item: a file, a folder, s3:// or a database."
    ),
]
ModelPath = Annotated[
    str,
    Argument(metavar="MODEL", help="A saved model: its folder, or postgresql://...?model=NAME."),
]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write .csv, .tsv, .parquet or .jsonl, here or at s3://, or to a URL?table=NAME.",
    ),
]
Count = Annotated[int, Option("-k", metavar="N", help="The length of each list.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(metavar="N", help="The most threads to use. Default: all.")]
Device = Annotated[
    str, Option(metavar="auto|cpu|cuda", help="Where PyTorch models train. auto is the CPU.")
]
Force = Annotated[
    bool,
    Option(
        "--force", help="Replace the model even if the log looks broken, or the fit is far worse."
    ),
]
Repeats = Annotated[bool, Option("--repeats", help="Let items that a user has come back.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="A model setting; see `ripplerec models`. Repeatable."
    ),
]


def with_flags(
    command: Command,
    parameter: str,
    flags: Mapping[str, Any],
    parse: Callable[[str, Any], Any] = lambda name, value: value,
) -> Command:
    """Put a group of flags, by name and annotation, in place of one of a command's parameters.

    That parameter gets a dict of the flags that were given.
    """

    @wraps(command)
    def run(*arguments: Any, **keywords: Any) -> Any:
        values = {name: keywords.pop(name, None) for name in flags}
        given = {name: parse(name, v) for name, v in values.items() if v not in (None, [])}
        return command(*arguments, **keywords, **{parameter: given})

    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != parameter] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in flags.items()
    ]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def key_values(flag: str, texts: Iterable[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}.")
        pairs[key.strip()] = value.strip()
    return pairs


def parse_settings(texts: Iterable[str] | None) -> dict[str, Any]:
    """`--set` values stay text, for the model to convert, except for lists and "none"."""
    settings: dict[str, Any] = {}
    for key, text in key_values("--set", texts).items():
        key = key.replace("-", "_")
        try:
            settings[key] = json.loads(text) if text.startswith("[") else text
        except ValueError:
            raise InputError(f"--set {key} has a list that is not valid JSON: {text}") from None
        if text.lower() in ("none", "null"):
            settings[key] = None
    return settings
