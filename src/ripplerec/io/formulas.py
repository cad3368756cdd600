"""Keep a spreadsheet from running a CSV cell as a formula, in a way that can be undone.

A leading apostrophe makes a cell text. A cell that only looks escaped gets one more, so taking one
off always gives back what was written.
"""

import polars as pl

ID_COLUMNS = frozenset({"user", "item", "session", "basket", "event_id", "request_id"})

# East Asian spreadsheets also run the full-width signs.
_FORMULA = r"(?:\s*[=+\-@＝＋－＠]|[\t\r])"
# With no bracket, bar or quote, this can call nothing. Other programs need such ids exact.
_HARMLESS_ID = r"^[+\-@][\w.-]*$"


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    # "source" leads a table of similar items. Further right, it would be an attribute.
    ids = ID_COLUMNS | ({"source"} & set(table.columns[:1]))
    names = _escaped(pl.Series(table.columns, dtype=pl.String), is_id=False)
    return pl.DataFrame(
        [_escaped(c, c.name in ids).alias(name) for c, name in zip(table, names, strict=True)]
    )


def _escaped(column: pl.Series, is_id: bool) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(f"^'*{_FORMULA}")
    if not risky.any():
        return text
    if is_id:
        risky &= ~text.str.contains(_HARMLESS_ID)
    return ("'" + text).zip_with(risky, text)


def unescape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([*map(_unescaped, table)])


def _unescaped(column: pl.Series) -> pl.Series:
    # Few files have any, and a look at the first byte is far quicker than the pattern.
    if column.dtype != pl.String or not column.str.starts_with("'").any():
        return column
    return column.str.replace(f"^'('*{_FORMULA})", "$1")
