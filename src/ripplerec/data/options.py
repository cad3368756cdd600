"""How a log is read. A saved model keeps these, so that its updates are read alike."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ripplerec.errors import InputError, suggestion
from ripplerec.saved import saved

ID_ROLES = ("item", "basket", "session", "user")
KINDS = ("number", "category", "multi", "text", "vector", "ignore")
CHOICES = {
    "date_order": ("day-first", "month-first", "year-first"),
    "time_unit": ("s", "ms", "us", "ns", "serial"),
    "decimal": (".", ","),
    "quoting": ("double", "backslash", "none"),
    "unsold": ("auto", "new"),
    "returns": ("cancel", "dislike", "ignore"),
    "counts": ("weigh", "ignore"),
}


def _option(metavar: str, help: str, flag: str | None = None, **default: Any) -> Any:
    """A field that is also a command-line flag."""
    metadata = {"metavar": metavar, "help": help, "flag": flag}
    return field(**(default or {"default": None}), metadata=metadata)


@saved("read_options")
@dataclass(frozen=True)
class ReadOptions:
    """None means "find out from the data". A column of "none" means that there is no such one."""

    user_col: str | None = _option("COLUMN", "The column of user ids.")
    session_col: str | None = _option(
        "COLUMN", "The column of sessions, which stand in for missing users, or 'none'."
    )
    item_col: str | None = _option("COLUMN", "The column of item ids.")
    time_col: str | None = _option("COLUMN", "The column of times, or 'none'.")
    sequence_col: str | None = _option(
        "COLUMN", "In place of times: numbers that order each user's events, or 'none'."
    )
    rating_col: str | None = _option("COLUMN", "The column of ratings, or 'none'.")
    label_col: str | None = _option("COLUMN", "The column of 1 (like) and 0 (dislike), or 'none'.")
    quantity_col: str | None = _option("COLUMN", "The column of quantities or plays, or 'none'.")
    revenue_col: str | None = _option("COLUMN", "The column of what each line sold for, or 'none'.")
    basket_col: str | None = _option("COLUMN", "The column of order numbers, or 'none'.")
    type_col: str | None = _option("COLUMN", "The column of event types, or 'none'.")
    name_col: str | None = _option("COLUMN", "The column of item names, or 'none'.")
    columns: Sequence[str] = _option(
        "A,B,...", "Names for the columns of a log that has no header.", default=()
    )
    blank_ids: Mapping[str, str] = _option(
        "ROLE=ID",
        "An id that stands for none, as in user=0; with `user=`, none does. Repeatable.",
        flag="--blank-id",
        default_factory=dict,
    )
    min_rating: float | None = _option("X", "The lowest rating that counts as a like.")
    rating_scale: str | None = _option(
        "LOW..HIGH", "The range of ratings, whose lower half is dislikes; 'none' if any counts."
    )
    returns: str | None = _option(
        "RULE", "What a return or a negative quantity does: cancel (a purchase), dislike or ignore."
    )
    counts: str | None = _option(
        "RULE", "Whether plays and repeats make a like stronger: weigh or ignore."
    )
    view_cooldown: float | None = _option(
        "HOURS", "How long an item that was only viewed stays out of a top five. Default 24."
    )
    where: str | None = _option("SQL", "Keep only the events that meet this condition.")
    event_weights: Mapping[str, float] = _option(
        "TYPE=X",
        "An event type's weight: 0 ignores it, and below 0 is a dislike. Repeatable.",
        flag="--event-weight",
        default_factory=dict,
    )
    owned_events: Sequence[str] = _option(
        "TYPE",
        "An event type that means that the user already has the item. Repeatable.",
        flag="--owned-event",
        default=(),
    )
    attribute_types: Mapping[str, str] = _option(
        "COLUMN=KIND",
        f"An attribute's kind: {', '.join(KINDS)}, or multi:SEPARATOR. Repeatable.",
        flag="--attribute-type",
        default_factory=dict,
    )
    features: Sequence[str] = _option(
        "COLUMN",
        "An item attribute to learn from without testing it on held-out events, or 'all'. "
        "Repeatable.",
        flag="--feature",
        default=(),
    )
    public_attributes: Sequence[str] = _option(
        "NAME",
        "An item attribute or graph relation that reasons may name, or 'all'. "
        "'none' hides the usual ones, such as brand. Repeatable.",
        flag="--public-attribute",
        default=(),
    )
    keep: Sequence[str] = _option(
        "WHAT",
        "List what a fit would leave out: fees, stale, dropped, all, or an item's id. Repeatable.",
        default=(),
    )
    verb: str | None = _option("WORD", "What reasons say that a user did, such as 'watched'.")
    unsold: str | None = _option(
        "auto|new", "Which items without events are new arrivals: the recently added, or all."
    )
    encoding: str | None = _option("NAME", "The encoding of text files that are not UTF-8.")
    separator: str | None = _option("TEXT", "What separates the cells, such as ';' or 'tab'.")
    quoting: str | None = _option(
        "RULE", 'How a quote is written in a cell: double (""), backslash, or none (as it is).'
    )
    item_separator: str | None = _option(
        "TEXT", "What separates several items in one cell, such as 'space'; or 'none'."
    )
    sheet: str | None = _option("NAME", "The worksheet that holds the events.")
    decimal: str | None = _option("MARK", "The decimal mark, '.' or ',', for a number like 1,234.")
    date_order: str | None = _option(
        "ORDER", "day-first, month-first or year-first, for a date like 01/02/03."
    )
    time_unit: str | None = _option(
        "UNIT", "For times that are numbers: s, ms, us, ns, or serial (spreadsheet days)."
    )

    # Settled by the first read, because a small update holds too little to tell.
    numeric_ids: Mapping[str, bool] = field(default_factory=dict)  # by role: is "NA" a gap?
    whole_ids: Mapping[str, bool] = field(default_factory=dict)  # by role: is 7.0 the id 7?
    latest_time: float | None = None  # tells counters and simulated logs from real dates
    unused_columns: Sequence[str] = ()  # tells these from a renamed column
    item_kinds: Mapping[str, str] = field(default_factory=dict)
    user_kinds: Mapping[str, str] = field(default_factory=dict)

    def has_column(self, role: str) -> bool:
        """Whether the first log had a column in this role."""
        return (getattr(self, f"{role}_col") or "none").lower() != "none"

    @property
    def has_steps(self) -> bool:
        """Whether `Events.time` holds step numbers, which compare only within one user."""
        return self.has_column("sequence")

    @property
    def sessions_are_baskets(self) -> bool:
        return self.has_column("session") and self.basket_col == self.session_col

    def key(self, role: str, key: str) -> str:
        """One user's or item's id as a log would have given it: 17850.0 is 17850."""
        pointed = key.endswith(".0") and key[:-2].lstrip("+-").isdigit()
        return key[:-2] if pointed and self.whole_ids.get(role) else key

    @staticmethod
    def of(**given: Any) -> "ReadOptions":
        """Options from a user's keywords, checked."""
        for name, value in given.items():
            if name not in FLAGS:
                raise InputError(f"Unknown read option {name!r}. {suggestion(name, FLAGS)}")
            given[name] = None if value is None else _checked(name, value)
        return ReadOptions(**{name: value for name, value in given.items() if value is not None})


FLAGS: dict[str, str] = {
    option.name: option.metadata["flag"] or f"--{option.name.replace('_', '-')}"
    for option in fields(ReadOptions)
    if option.metadata
}


def _checked(name: str, value: Any) -> Any:
    flag = FLAGS[name]
    match name:
        case "min_rating" | "view_cooldown":
            return _number(flag, value)
        case "event_weights":
            return {key: _number(f"{flag} {key}", x) for key, x in _pairs(flag, value).items()}
        case "blank_ids":
            ids = {role: str(blank) for role, blank in _pairs(flag, value).items()}
            if odd := next((role for role in ids if role not in ID_ROLES), None):
                raise InputError(f"Unknown {flag} role {odd!r}. {suggestion(odd, ID_ROLES)}")
            return ids
        case "attribute_types":
            return {column: _kind(str(kind)) for column, kind in _pairs(flag, value).items()}
        case "columns" | "owned_events" | "features" | "public_attributes" | "keep":
            return tuple(_words(value))
        case "separator" | "item_separator":
            value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
            if not isinstance(value, str) or not value or set(value) & set('"\r\n'):
                raise InputError(f"{flag} cannot be {value!r}.")
        case "encoding":
            try:
                "".encode(value)
            except (LookupError, TypeError):
                raise InputError(f"Unknown {flag} {value!r}. Try cp1252 or utf-16.") from None
            return codecs.lookup(value).name
    if name in CHOICES and value not in CHOICES[name]:
        raise InputError(f"Unknown {flag} {value!r}. {suggestion(str(value), CHOICES[name])}")
    return str(value)


def _number(flag: str, value: Any) -> float:
    try:
        if abs(number := float(value)) < 1e30:
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{flag} must be a finite number, not {value!r}.")


def _kind(kind: str) -> str:
    name, colon, separator = kind.partition(":")
    if name not in KINDS or (colon and not (name == "multi" and separator)):
        raise InputError(f"Unknown attribute type {kind!r}. {suggestion(name, KINDS)}")
    return kind


def _words(value: str | Sequence[str]) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    return [word.strip() for text in texts for word in str(text).split(",")]


def _pairs(flag: str, value: Any) -> dict[str, Any]:
    """A mapping, or the KEY=VALUE texts of a command line."""
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    pairs = {}
    for text in [value] if isinstance(value, str) else value:
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            key, equals, item = pair.partition("=")
            if not equals:
                raise InputError(f"{flag} takes NAME=VALUE, not {pair!r}.")
            pairs[key.strip()] = item
    return pairs
