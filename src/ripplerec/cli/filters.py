"""The flags that every command for lists takes, made from `ListOptions`."""

from collections.abc import Callable, Container
from typing import Annotated, Any, NamedTuple

from typer import Option

from ripplerec.cli.options import Command, key_values, with_flags
from ripplerec.errors import InputError
from ripplerec.io.urls import located
from ripplerec.recommender.options import FILTERS

PANEL = "Filters and ranking"


class Syntax(NamedTuple):
    """How one kind of option is written on a command line."""

    type: Any
    metavar: str
    parse: Callable[[str, Any], Any] = lambda flag, value: value


def _caps(flag: str, texts: list[str]) -> dict[str, int | str]:
    """A cap that is no number stays text, for `ListOptions` to refuse."""
    return {name: int(n) if n.isdecimal() else n for name, n in key_values(flag, texts).items()}


def _numbers_by_condition(flag: str, texts: list[str]) -> dict[str, float]:
    """A condition may hold an = of its own, so the number follows the last."""
    numbers = {}
    for text in texts:
        sql, _, number = (part.strip() for part in text.rpartition("="))
        try:
            if not sql or sql[-1] in "<>!=":
                raise ValueError
            numbers[sql] = float(number)
        except ValueError:
            form = "a condition, = and a number, as in 'price >= 20=0.5'"
            raise InputError(f"{flag} takes {form}, not {text!r}.") from None
    if len(numbers) < len(texts):
        raise InputError(f"{flag} has the same condition twice.")
    return numbers


def attribute_names(flag: str, texts: list[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",")]


SYNTAX = {
    "ids": Syntax(list[str], "ID"),
    "allow-list": Syntax(str, "FILE", lambda flag, path: located(path)),
    "sql": Syntax(str, "SQL"),
    "fraction": Syntax(float, "X"),
    "seed": Syntax(int, "N"),
    "caps": Syntax(list[str], "ATTRIBUTE=N", _caps),
    "factors": Syntax(list[str], "SQL=FACTOR", _numbers_by_condition),
    "shares": Syntax(list[str], "SQL=SHARE", _numbers_by_condition),
    "attributes": Syntax(list[str], "ATTRIBUTE", attribute_names),
}
FLAGS = {name: each.flag or f"--{name.replace('_', '-')}" for name, each in FILTERS.items()}


def takes_filters(*, but: Container[str] = ()) -> Callable[[Command], Command]:
    """Put the flags in place of a command's `filters`, which gets those given as keywords."""
    flags = {name: _annotation(name) for name in FILTERS if name not in but}
    return lambda command: with_flags(command, "filters", flags, _parsed)


def _annotation(name: str) -> Any:
    syntax = SYNTAX[FILTERS[name].kind]
    help = FILTERS[name].help + " Repeatable." * (syntax.type == list[str])
    option = Option(FLAGS[name], metavar=syntax.metavar, help=help, rich_help_panel=PANEL)
    return Annotated[syntax.type | None, option]


def _parsed(name: str, value: Any) -> Any:
    return SYNTAX[FILTERS[name].kind].parse(FLAGS[name], value)
