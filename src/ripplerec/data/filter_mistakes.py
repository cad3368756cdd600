"""What is wrong with a condition that cannot be used, in the words of whoever typed it."""

from itertools import pairwise

import polars as pl

from ripplerec.data.comparisons import Token

_JOINING = frozenset(
    {"AND", "OR", "IN", "IS", "LIKE", "ILIKE", "BETWEEN", "==", "!=", "<>", "<=", ">=", *"=<>+*/%,"}
)
_VALUES = frozenset({"NULL", "TRUE", "FALSE"})
_MISSPELT = {("=", ">"): ">=", ("=", "<"): "<=", ("==", "="): "=", ("<", "="): "<="}
_STRAYS = {
    "'": "has a quote that is never closed. A quote inside text is doubled, as in 'Kid''s'",
    '"': "has a double quote that is never closed. Text takes 'single quotes'",
    "&": "has a stray '&'. Join conditions with AND",
    "|": "has a stray '|'. Join conditions with OR",
    "!": "has a stray '!'. Write != or NOT",
}


def stray(mark: str) -> str:
    if mark in "‘’“”":  # A phone's keyboard puts these in.
        return f"has a curly quote, {mark}. Text takes 'straight single quotes'"
    return _STRAYS.get(mark, f"has a stray {mark!r}")


def mistake(tokens: list[Token]) -> str | None:
    """The first of the usual slips, to follow the word "where"."""
    signs = [token.value if token.kind == "sign" else None for token in tokens]
    if not tokens:
        return "is empty"
    if signs[0] in _JOINING - {"+"}:
        return f"starts with {signs[0]}. Put a column before it"
    if signs[-1] in _JOINING | {"NOT", "-"}:
        wanted = "a condition" if signs[-1] in ("AND", "OR", "NOT") else "a value"
        return f"ends too soon. Put {wanted} after {signs[-1]}"
    if signs.count("(") != signs.count(")"):
        return "has a bracket with no partner"
    for first, second in pairwise(tokens):
        pair = f"{first.value[:40]} {second.value[:40]}"
        if right := _MISSPELT.get((first.value, second.value)):
            return f"has {first.value}{second.value}, which is written {right}"
        if first.kind == second.kind == "sign" and {first.value, second.value} <= _JOINING:
            if second.value != "+":
                wanted = "a column" if first.value in ("AND", "OR") else "a value"
                return f"has {pair} in a row. Put {wanted} between them"
        elif _is_value(first) and _is_value(second):
            return f"has {pair} in a row. Put a comparison such as =, or AND or OR, between them"
    if signs.count("BETWEEN") > signs.count("AND"):
        return "has half of a range. Write BETWEEN 5 AND 15"
    if "," in signs and "(" not in signs:
        return "has a comma. Write numbers as 1234.5, and join conditions with AND or OR"
    return None


def cause_of(error: BaseException) -> str:
    """For what Polars still refuses. Its own message speaks of SQL that nobody typed."""
    if isinstance(error, pl.exceptions.SQLInterfaceError | pl.exceptions.SQLSyntaxError):
        return "it should be a column, a comparison and a value, as in price < 10"
    return "a value does not suit its column. Write them as 12.5, 'text', TRUE or '2024-01-31'"


def _is_value(token: Token) -> bool:
    return token.kind != "sign" or token.value in _VALUES
