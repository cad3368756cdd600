"""Tables for off-policy estimates: what a policy showed, and what another one would show."""

from collections.abc import Sequence

import polars as pl

from ripplerec.data.cells import CellError, as_text, parse_ids
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.columns import columns_hint, plain_name
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.sources import Source, open_table

NAMES = {  # plain ones, the likeliest first
    "item": ("item", "itemid", "action"),
    "user": ("user", "userid"),
    "rank": ("rank", "position"),
    "click": ("click", "clicked", "reward"),
    "propensity": ("propensity", "propensityscore", "pscore"),
    "probability": ("probability",),
}
_NUMBER = pl.first()
_RULES = {
    "rank": ((_NUMBER >= 0) & (_NUMBER < 2**31) & (_NUMBER % 1 == 0), "a whole number"),
    "click": (_NUMBER.is_in([0.0, 1.0]), "0 or 1"),
    "propensity": ((_NUMBER > 0) & (_NUMBER <= 1), "above 0 and at most 1"),
    "probability": (_NUMBER.is_between(0, 1), "from 0 to 1"),
}


def read_impressions(source: Source) -> pl.DataFrame:
    """`item`, `click`, `propensity`, and any `user` and `rank`. A propensity may be a gap."""
    required = "item", "click", "propensity"
    return _read(source, "the log", required, ("user", "rank"), may_lack=("user", "propensity"))


def read_policy(source: Source) -> pl.DataFrame:
    """`item`, and any `user`, `rank` and `probability`."""
    return _read(source, "the policy", ["item"], ("user", "rank", "probability"), may_lack=["user"])


def _read(
    source: Source,
    what: str,
    required: Sequence[str],
    optional: Sequence[str],
    may_lack: Sequence[str],
) -> pl.DataFrame:
    names = frozenset(name for role in (*required, *optional) for name in NAMES[role])
    spec = TableSpec(what, names, "header", wanted=lambda n: plain_name(n) in names, single=True)
    table, columns = open_table(source, spec, ReadOptions()), {}
    if table.frame.is_empty():
        raise InputError(f"As {what}, {table.name} needs rows, and has none.")
    given = {plain_name(name): name for name in table.frame.columns}
    for role in (*required, *optional):
        if name := next((given[name] for name in NAMES[role] if name in given), None):
            with table.locating_errors():
                columns[role] = _values(table.frame[name], role, role in may_lack)
        elif role in required:
            hint = columns_hint(table.header or [])
            raise InputError(f"As {what}, {table.name} needs a column {role!r}. {hint}")
    return pl.DataFrame(columns)


def _values(cells: pl.Series, role: str, may_lack: bool) -> pl.Series:
    if role in ("item", "user"):
        values = parse_ids(cells).values.cast(pl.String)
        is_wrong, wanted = values.is_null() & (not may_lack), "an id"
    else:
        # These numbers are small, so a comma is a decimal one.
        texts = as_text(cells).str.strip_chars().str.to_lowercase().str.replace(",", ".")
        texts = texts.replace({"true": "1", "false": "0", "": None, "nan": None})
        values, (rule, wanted) = texts.cast(pl.Float64, strict=False), _RULES[role]
        is_right = values.to_frame().select(rule.fill_null(False)).to_series()
        is_wrong = ~is_right & ~(texts.is_null() & may_lack)
    if is_wrong.any():
        raise CellError(as_text(cells).fill_null(""), is_wrong, f"is not {wanted}.")
    return values.cast(pl.Int32) if role == "rank" else values
