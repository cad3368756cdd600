"""The flags that say how input is read, declared once for every command that reads a log."""

from dataclasses import fields
from typing import Annotated, Any

import typer

from ripplerec.cli.options import QUERIES, Command, with_flags
from ripplerec.data.options import FLAGS, ReadOptions

SIDE_FILES = {
    "items": "A table of item attributes.",
    "users": "A table of user attributes.",
    "orders": "A table of orders, with the user and the time, where the events are their lines.",
    "kg": "A knowledge graph: head, relation, tail.",
    "links": "A table of item, entity; or 'same' if an entity with an item's id is that item.",
    "valid": "Events that only choose settings and when to stop.",
}
Embed = Annotated[
    str | None,
    typer.Option(
        "--embed",
        metavar="NAME_OR_FOLDER",
        help="A sentence model for the items' text: a folder, or a name to download, such as "
        "Xenova/all-MiniLM-L6-v2. Later fits keep it, until 'none'.",
        rich_help_panel="Side files",
    ),
]


def reads_input(command: Command) -> Command:
    """Put the read flags in place of a command's `reading` parameter.

    The command gets those that were given as a dict, ready for `read(events, **reading)`.
    """
    flags = {
        name: _flag(f"--{name}", "FILE", help, "Side files") for name, help in SIDE_FILES.items()
    }
    flags["embed"] = Embed
    for name, help in QUERIES.items():
        flags[name] = _flag(f"--{name.replace('_', '-')}", "SQL", help, "Databases")
    for option in fields(ReadOptions):
        if option.name in FLAGS:
            metavar, help = option.metadata["metavar"], option.metadata["help"]
            flags[option.name] = _flag(FLAGS[option.name], metavar, help, "Reading")
    return with_flags(command, "reading", flags)


def _flag(flag: str, metavar: str, help: str, panel: str) -> Any:
    """Values stay text here, as `ReadOptions.of` checks them for Python callers too."""
    option = typer.Option(flag, metavar=metavar, help=help, rich_help_panel=panel)
    kind: Any = list[str] | None if help.endswith("Repeatable.") else str | None
    return Annotated[kind, option]
