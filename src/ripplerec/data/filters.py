"""`--where` text as a Polars expression.

The text may come from an HTTP request, and Polars' SQL can read files while it is still parsing.
So Polars never sees the text itself, only a copy rebuilt from the tokens that are allowed here.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import polars as pl

from ripplerec.data.comparisons import Token, columns_first, quoted, unchained, with_membership
from ripplerec.data.filter_mistakes import cause_of, mistake, stray
from ripplerec.errors import InputError, warn

MAX_LENGTH = 4_000
MAX_TERMS = 150
MAX_BETWEENS = 5  # each one doubles what stands before it
MAX_DEPTH = 8

KEYWORDS = frozenset(
    ["AND", "OR", "NOT", "IN", "IS", "NULL", "TRUE", "FALSE", "LIKE", "ILIKE", "BETWEEN"]
)
FUNCTIONS = frozenset(
    [
        "ABS",
        "CEIL",
        "COALESCE",
        "ENDS_WITH",
        "FLOOR",
        "LENGTH",
        "LOWER",
        "ROUND",
        "STARTS_WITH",
        "UPPER",
    ]
)
_EQUALITIES = frozenset({"=", "==", "!=", "<>", "IN", "LIKE", "ILIKE"})
_ORDERINGS = frozenset({"<", "<=", ">", ">=", "BETWEEN"})
_YES, _NO = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_AS_BOOLEAN = (
    f"(CASE WHEN LOWER({{0}}) IN {_YES} THEN TRUE WHEN LOWER({{0}}) IN {_NO} THEN FALSE END)"
)
_BOOLEANS = (("sign", "TRUE"), ("sign", "FALSE"))
_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*')
    | (?P<typed>(?i:date|timestamp)(?=\s*'))
    | (?P<quoted>"(?:[^"]|"")+"|`[^`]+`)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))
    | (?P<word>\w+)
    | (?P<sign><=|>=|<>|!=|==|[=<>+*/%(),-])
    | (?P<other>\S)""",
    re.VERBOSE,
)


def sql_filter(
    text: str, schema: Mapping[str, Any], separators: Mapping[str, str] | None = None
) -> pl.Expr:
    """A condition on the columns of `schema`. It is false, not null, where a cell is missing.

    `separators` names the columns whose cells hold several values, with the mark between those.
    """
    tokens = _parsed(text, list(schema), separators or {})
    try:
        condition = pl.sql_expr(" ".join(_rebuilt(tokens, schema)))
        trial = pl.DataFrame(schema=dict(schema)).clear(1).select(condition)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _refusal(f"cannot be used: {cause_of(error)}", list(schema)) from None
    if trial.dtypes != [pl.Boolean] or not condition.meta.eq(condition.meta.undo_aliases()):
        raise _refusal("must be a condition, such as price < 10", list(schema))
    return condition.fill_null(False)


def columns_in(text: str, columns: list[str]) -> list[str]:
    """The columns that a condition names."""
    return list(dict.fromkeys(t.value for t in _tokens(text, columns) if t.kind == "column"))


def check_numbers(
    text: str, table: pl.DataFrame, separators: Mapping[str, str] | None = None
) -> None:
    """Warn or refuse where a condition compares text with a number, which nothing passes."""
    tokens = _parsed(text, table.columns, separators or {})
    for place, (kind, name) in enumerate(tokens):
        operator, operand = _comparison(tokens[place + 1 : place + 5])
        compares = operator.value in _EQUALITIES | _ORDERINGS
        if kind == "column":
            _check_truth(table[name], operand)
        if (
            kind != "column"
            or not compares
            or operand.kind != "number"
            or table.schema[name] != pl.String
        ):
            continue
        cells = table[name].drop_nulls()
        words = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
        if words.is_empty():
            continue
        found = f"compares {name!r} with a number, but it holds text such as {words[0][:40]!r}"
        is_ordering = operator.value in _ORDERINGS
        if len(words) == len(cells) or (is_ordering and 2 * len(words) > len(cells)):
            raise InputError(f"--where {found}. Text takes 'single quotes'.")
        if is_ordering:
            warn(f"--where {found}. Cells that are not numbers do not pass: {len(words):,}.")


def _check_truth(column: pl.Series, operand: Token) -> None:
    if column.dtype == pl.String and operand in _BOOLEANS:
        words = column.drop_nulls().str.to_lowercase()
    elif column.dtype == pl.Boolean and operand.kind == "text":
        words = pl.Series([operand.value[1:-1].lower()])
    else:
        return
    if len(words) and not words.is_in([*_YES, *_NO]).any():
        raise InputError(
            f"--where on {column.name!r}: {words[0][:40]!r} is neither true nor false."
        )


def _parsed(text: str, columns: list[str], separators: Mapping[str, str]) -> list[Token]:
    tokens = _tokens(text, columns)
    _check_cost(tokens)
    if problem := mistake(tokens):
        raise InputError(f"--where {problem}.")
    _check_cost(tokens := unchained(tokens))
    return with_membership(columns_first(tokens), separators)


def _refusal(problem: str, columns: list[str]) -> InputError:
    listed = ", ".join(map(repr, columns[:40])) or "none"
    return InputError(f"--where {problem}. The columns are: {listed}.")


def _tokens(text: str, columns: list[str]) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"--where is longer than the limit of {MAX_LENGTH:,} characters.")
    names = {name.lower(): name for name in columns} | {name: name for name in columns}
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        kind, value = str(match.lastgroup), match.group()
        if kind == "typed":  # DATE '2024-01-31' is as good as the text alone.
            continue
        if kind == "number" and _ends_in_minus_sign(tokens):
            value = tokens.pop().value + value
        called = text[match.end() :].lstrip().startswith("(")
        if kind == "word" and (
            value.upper() in KEYWORDS or (called and value.upper() in FUNCTIONS)
        ):
            kind, value = "sign", value.upper()
        elif kind == "word" and called:
            allowed = ", ".join(sorted(FUNCTIONS))
            raise InputError(f"--where cannot call {value[:40]!r}. Its functions are: {allowed}.")
        elif kind == "word" and text.endswith("'", 0, match.start()):  # as in 'O'Neill'
            raise InputError("--where " + stray("'") + ".")
        elif kind in ("word", "quoted"):
            name = value if kind == "word" else value[1:-1].replace('""', '"')
            if (column := names.get(name) or names.get(name.lower())) is None:
                problem = f"names {name[:40]!r}, which is not a column (text takes 'single quotes')"
                raise _refusal(problem, columns)
            kind, value = "column", column
        elif kind == "other":
            raise InputError(f"--where {stray(value)}.")
        tokens.append(Token(kind, value))
    return tokens


def _ends_in_minus_sign(tokens: list[Token]) -> bool:
    """Whether the last token is the minus of a negative number, not of a subtraction."""
    if not tokens or tokens[-1] != ("sign", "-"):
        return False
    return len(tokens) == 1 or (tokens[-2].kind == "sign" and tokens[-2].value != ")")


def _check_cost(tokens: list[Token]) -> None:
    """Refuse the forms for which Polars' work grows faster than the text."""
    # One word for each token, with every value as "v" and every column as "c".
    outline = [t.value if t.kind == "sign" else "c" if t.kind == "column" else "v" for t in tokens]
    depth = max(accumulate((word == "(") - (word == ")") for word in outline), default=0)
    terms = sum(word not in ("v", ",", "(", ")") for word in outline)
    if terms > MAX_TERMS or depth > MAX_DEPTH or outline.count("BETWEEN") > MAX_BETWEENS:
        raise InputError(
            f"--where is past a limit: {MAX_TERMS} columns and operators, {MAX_DEPTH} nested "
            f"brackets, or {MAX_BETWEENS} BETWEENs. For many values, use IN (...)."
        )
    if re.search(r"\bIN(?! \( v( , v)* \))\b|LIKE(?! v($| [AO)]))", " ".join(outline)):
        raise InputError("--where takes only plain values after IN and LIKE, as in IN ('a', 'b').")


def _rebuilt(tokens: list[Token], schema: Mapping[str, Any]) -> Iterator[str]:
    """The SQL, with each column and the values that it is compared with brought to one type.

    Users cannot see whether ids are stored as text, so `item = 7` and `item = '7'` both work.
    """
    value_form = "{}"
    for place, (kind, value) in enumerate(tokens):
        if kind == "column":
            column_form, value_form = _forms(schema[value], tokens[place + 1 : place + 5])
            yield column_form.format(quoted(value))
        elif kind == "sign":
            in_range = place > 1 and tokens[place - 2].value == "BETWEEN"
            if value in FUNCTIONS or value in ("OR", ")") or (value == "AND" and not in_range):
                value_form = "{}"
            yield value
        else:
            yield value if kind == "text" and value_form == "'{}'" else value_form.format(value)


def _comparison(following: list[Token]) -> tuple[Token, Token]:
    """The operator and the first operand among the tokens that follow a column."""
    operator, operand, *_ = [
        *(token for token in following if token.value not in ("NOT", "(")),
        *[Token("sign", "")] * 2,
    ]
    return operator, operand


def _forms(dtype: Any, following: list[Token]) -> tuple[str, str]:
    """How to write a column, and the values after it."""
    operator, operand = _comparison(following)
    equality, ordering = operator.value in _EQUALITIES, operator.value in _ORDERINGS
    if dtype == pl.String and operand in _BOOLEANS:
        return _AS_BOOLEAN, "{}"
    if dtype == pl.Boolean and equality and operand.kind == "text":
        return "{}", _AS_BOOLEAN
    if dtype == pl.String and equality:
        return "{}", "'{}'"
    if dtype == pl.String and ordering and operand.kind == "number":
        return "TRY_CAST({} AS DOUBLE)", "{}"
    if operand.kind == "text" and operator.value.endswith("LIKE"):
        return "CAST({} AS VARCHAR)", "{}"
    if dtype.is_temporal() and operand.kind == "text":
        return "CAST({} AS TIMESTAMP)", "CAST({} AS TIMESTAMP)"
    if dtype.is_integer() and operand.kind == "text" and equality:
        return "CAST({} AS VARCHAR)", "'{}'"
    if dtype.is_numeric() and operand.kind == "text":
        return "{}", "CAST({} AS DOUBLE)"
    return "{}", "{}"
