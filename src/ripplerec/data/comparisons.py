"""Comparisons as people write them, rewritten into the SQL that means the same."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from ripplerec.errors import InputError

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYMMETRIC = frozenset({"=", "==", "!=", "<>"})
_OPERATORS = _SYMMETRIC | _MIRRORED.keys()
_BOUNDS = _OPERATORS | {"AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "BETWEEN", ","}


class Token(NamedTuple):
    kind: str  # column, text, number or sign; keywords and functions count as signs
    value: str


OPEN, CLOSE, AND, NOT = (Token("sign", sign) for sign in ("(", ")", "AND", "NOT"))


def quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def unchained(tokens: list[Token]) -> list[Token]:
    """`5 < price < 15` as two comparisons. SQL would compare the first one's truth with 15."""
    for place in _comparisons(tokens):
        second = _operand_end(tokens, place, 1)
        if (following := _sign(tokens, second)) not in {*_OPERATORS, "BETWEEN", "IN"}:
            continue
        start, stop = _operand_end(tokens, place, -1) + 1, _operand_end(tokens, second, 1)
        is_range = {tokens[place].value, following} <= _MIRRORED.keys()
        if not is_range or _sign(tokens, stop) in _OPERATORS:
            raise InputError(
                "--where can chain comparisons only as a range, such as 5 < price < 15. "
                "Join any others with AND."
            )
        if any(
            token.value in _OPERATORS
            for token in tokens[place + 1 : second]
            if token.kind == "sign"
        ):
            raise InputError("--where cannot have a comparison in the middle of a range.")
        both = [OPEN, *tokens[start:second], AND, *tokens[place + 1 : stop], CLOSE]
        return unchained([*tokens[:start], *both, *tokens[stop:]])
    return tokens


def columns_first(tokens: list[Token]) -> list[Token]:
    """`5 < price` as `price > 5`, so that the value can be brought to the column's type."""
    tokens = tokens.copy()
    for place in _comparisons(tokens):
        sides = tokens[_operand_end(tokens, place, -1) + 1 : _operand_end(tokens, place, 1)]
        if [token.kind for token in sides] in (
            ["text", "sign", "column"],
            ["number", "sign", "column"],
        ):
            value, (_, operator), column = sides
            tokens[place - 1 : place + 2] = (
                column,
                Token("sign", _MIRRORED.get(operator, operator)),
                value,
            )
    return tokens


def with_membership(tokens: list[Token], separators: Mapping[str, str]) -> list[Token]:
    """Among a cell's several values, `=` and `IN` look for any, and `<>` and `NOT IN` for none."""
    tokens = tokens.copy()
    for place in reversed(range(len(tokens))):
        if (operator := _sign(tokens, place)) not in {*_SYMMETRIC, "IN"}:
            continue
        first = place - (operator == "IN" and _sign(tokens, place - 1) == "NOT")
        start, stop = _operand_end(tokens, first, -1) + 1, _operand_end(tokens, place, 1)
        match tokens[start:first]:
            case [("column", name)]:
                cell = quoted(name)
            case [
                ("sign", "LOWER" | "UPPER" as case),
                ("sign", "("),
                ("column", name),
                ("sign", ")"),
            ]:
                cell = f"{case}({quoted(name)})"
            case _:
                continue
        values = [t for t in tokens[place + 1 : stop] if t not in (OPEN, CLOSE, ("sign", ","))]
        if name in separators and values and all(t.kind in ("text", "number") for t in values):
            holds = [OPEN, Token("sign", f"{cell} ~ {_pattern(values, separators[name])}"), CLOSE]
            is_negative = first < place or operator in ("!=", "<>")
            tokens[start:stop] = [OPEN, NOT, *holds, CLOSE] if is_negative else holds
    return tokens


def _pattern(values: list[Token], separator: str) -> str:
    """A quoted regular expression for any of the values, between two separators or ends."""
    texts = (value[1:-1] if kind == "text" else value for kind, value in values)
    mark = pl.escape_regex(separator).replace("'", "''")
    return rf"'(^|{mark})\s*({'|'.join(map(pl.escape_regex, texts))})\s*($|{mark})'"


def _sign(tokens: list[Token], place: int) -> str:
    return tokens[place].value if 0 <= place < len(tokens) and tokens[place].kind == "sign" else ""


def _comparisons(tokens: list[Token]) -> list[int]:
    return [place for place in range(len(tokens)) if _sign(tokens, place) in _OPERATORS]


def _operand_end(tokens: list[Token], operator: int, step: int) -> int:
    """The place just past the operand on one side of an operator: -1 is left, and 1 is right."""
    place, depth = operator + step, 0
    while 0 <= place < len(tokens):
        sign = _sign(tokens, place)
        depth += step * ((sign == "(") - (sign == ")"))
        if depth < 0 or (depth == 0 and sign in _BOUNDS):
            break
        place += step
    return place
