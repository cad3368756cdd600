"""The flags that say how input is read, declared once for every command that reads a log."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any

import typer

from ripplerec.cli.options import QUERIES
from ripplerec.data.options import FLAGS, ReadOptions

SIDE_FILES = {
    "items": "A table of item attributes.",
    "users": "A table of user attributes.",
    "orders": "A table of orders, with the user and the time, where the events are their lines.",
    "kg": "A knowledge graph: head, relation, tail.",
    "links": "A table of item, entity; or 'same' if an entity with an item's id is that item.",
    "valid": "Events that only choose settings and when to stop.",
}


def reads_input(command: Callable[..., Any]) -> Callable[..., Any]:
    """Put the read flags in place of a command's `reading` parameter.

    The command gets those that were given as a dict, ready for `read(events, **reading)`.
    """
    flags = _parameters()

    @wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> Any:
        given = {flag.name: keywords.pop(flag.name, None) for flag in flags}
        reading = {name: value for name, value in given.items() if value not in (None, [])}
        return command(*arguments, **keywords, reading=reading)

    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "reading"] + flags
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def _parameters() -> list[inspect.Parameter]:
    parameters = [
        _flag(name, f"--{name}", "FILE", help, "Side files") for name, help in SIDE_FILES.items()
    ]
    for name, help in QUERIES.items():
        parameters.append(_flag(name, f"--{name.replace('_', '-')}", "SQL", help, "Databases"))
    for option in fields(ReadOptions):
        if option.name in FLAGS:
            metavar, help = option.metadata["metavar"], option.metadata["help"]
            parameters.append(_flag(option.name, FLAGS[option.name], metavar, help, "Reading"))
    return parameters


def _flag(name: str, flag: str, metavar: str, help: str, panel: str) -> inspect.Parameter:
    """Values stay text here, as `ReadOptions.of` checks them for Python callers too."""
    option = typer.Option(flag, metavar=metavar, help=help, rich_help_panel=panel)
    kind: Any = list[str] | None if help.endswith("Repeatable.") else str | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )
