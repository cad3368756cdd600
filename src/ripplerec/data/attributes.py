"""What kind of thing each attribute is, and the values that its cells hold."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ripplerec.data.cells import tidy
from ripplerec.data.numbers import try_numbers
from ripplerec.kernels.csr import Array

if TYPE_CHECKING:
    from ripplerec.data.dataset import Dataset

NAME = "name"
PHRASES = "phrases"  # a way to read text: its words, and each two in a row
BANDS = 10
SAMPLE = 20_000  # cells that are looked at to tell a column's kind
SEPARATORS = "|;,/"
TEXT_NAMES = re.compile(r"(?i)^(item|product|movie|book)?[ _]?(title|name|description|summary)$")
CODE_NAMES = re.compile(r"(?i:(^|[ _])(id|code|zip|postcode|zipcode))$|[a-z](Id|ID|Code)$")
# Chinese and Japanese have no spaces, so there each character stands for a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]{2,}"


def item_kinds(data: "Dataset") -> dict[str, str]:
    """The kind of each item attribute that is not ignored."""
    return kinds_of(
        data.item_attributes, {**data.options.attribute_types, **data.options.item_kinds}
    )


def item_descriptions(data: "Dataset") -> pl.DataFrame:
    """The item attributes, and a column `name` with the names that only the log has."""
    table = pl.DataFrame() if data.item_attributes is None else data.item_attributes
    if data.names is None:
        return table
    if NAME in table.columns:
        is_text = table.schema[NAME] == pl.String
        return table.with_columns(table[NAME].fill_null(data.names)) if is_text else table
    return pl.DataFrame([*table, data.names.alias(NAME)])


def description_kinds(data: "Dataset") -> dict[str, str]:
    """The kind of each column of `item_descriptions` that says something of its own."""
    kinds, names = item_kinds(data), data.names
    columns = [] if data.item_attributes is None else data.item_attributes.get_columns()
    texts = (column for column in columns if column.dtype == pl.String and column.count())
    if names is None or NAME in (column.name for column in columns):
        return kinds
    are_in_table = any(_repeats(tidy(column), names) for column in texts)
    return kinds if are_in_table else kinds | {NAME: "text"}


def _repeats(column: pl.Series, names: pl.Series) -> bool:
    """An update may bring a column of names that only a few items have."""
    return bool((column == names).all() and 2 * column.count() > names.count())


def user_kinds(data: "Dataset") -> dict[str, str]:
    return kinds_of(
        data.user_attributes, {**data.options.attribute_types, **data.options.user_kinds}
    )


def kinds_of(table: pl.DataFrame | None, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """The kinds that are given, and else inferred, without the columns to ignore."""
    columns = [] if table is None else table.get_columns()
    kinds = {c.name: (given or {}).get(c.name) or infer_kind(c) for c in columns}
    return {name: kind for name, kind in kinds.items() if kind != "ignore"}


def infer_kind(column: pl.Series) -> str:
    """One of number, category, text, ignore, multi (split on bars) and multi:SEPARATOR."""
    if column.null_count() == len(column):
        return "ignore"
    if column.dtype == pl.List:
        return "multi"
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        coded = column.dtype.is_integer() and CODE_NAMES.search(column.name)
        return "category" if coded else "number"
    if column.dtype.is_nested():
        return "ignore"
    cells = tidy(column.gather_every(len(column) // SAMPLE + 1)).drop_nulls()
    if TEXT_NAMES.match(column.name):
        return "text"
    if cells.str.contains("^https?://").sum() * 2 > len(cells):
        return "ignore"
    if separator := value_separator(cells):
        return multi(separator)
    varied = cells.n_unique() * 2 > len(cells)
    return "text" if varied and _words_per_cell(cells) >= 2.5 else "category"


def multi(separator: str) -> str:
    return "multi" if separator == "|" else f"multi:{separator}"


def separators_of(kinds: Mapping[str, str]) -> dict[str, str]:
    """For each column of several values, the mark between them."""
    return {name: _separator(kind) for name, kind in kinds.items() if kind.startswith("multi")}


def _separator(kind: str) -> str:
    return kind.partition(":")[2] or "|"


def value_separator(cells: pl.Series) -> str | None:
    """The mark between a cell's values. Unlike the commas of prose, it leaves parts that recur."""
    spellings = cells.unique()
    for mark in SEPARATORS:
        joined = spellings.str.contains(mark, literal=True)
        if not joined.any():
            continue
        parts = spellings.str.split(mark).explode().str.strip_chars()
        recurring = parts.n_unique() <= 0.75 * len(parts) and joined.sum() * 5 >= len(spellings)
        if (mark == "|" or recurring) and _words_per_cell(parts) < 4 + 2 * (mark == "|"):
            return mark
    return None


def _words_per_cell(cells: pl.Series) -> float:
    words = cells.str.count_matches(r"\p{Han}{1,4}|[^\s\p{Han}]+")
    return int(words.sum()) / max(len(cells), 1)


def tokens(column: pl.Series, kind: str) -> pl.DataFrame:
    """The distinct (`row`, `value`) pairs of a column, in row order. Gaps give none.

    A value is a category, one part of a multi-valued cell, a word, or a number's band.
    """
    if kind == "ignore":
        values = pl.Series(dtype=pl.String)
    elif kind == "number":
        values = _bands(column)
    elif column.dtype == pl.List:
        values = column.cast(pl.List(pl.String))
    elif kind in ("text", PHRASES):
        values = tidy(column).str.to_lowercase().str.extract_all(_WORD)
    elif kind.startswith("multi"):
        values = tidy(column).str.split(_separator(kind))
    elif column.dtype.is_float():  # 3.0 and 3 are one category.
        values = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    else:
        values = column
    pairs = values.to_frame("value").with_row_index("row").cast({"row": pl.Int32})
    if values.dtype == pl.List:
        pairs = pairs.explode("value")
    if kind == PHRASES:
        runs = pairs.with_columns(value=pl.col("value") + " " + pl.col("value").shift(-1))
        runs = runs.filter(pl.col("row") == pl.col("row").shift(-1))
        pairs = pl.concat([pairs, runs]).sort("row", maintain_order=True)
    return pairs.with_columns(tidy(pairs["value"])).drop_nulls().unique(maintain_order=True)


def magnitudes(column: pl.Series) -> Array:
    """A number column as float64, with NaN for gaps. Dates count in days."""
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.cast(pl.Date).to_physical()
    elif column.dtype.is_temporal():
        column = column.to_physical()
    values = try_numbers(column, ".").values.to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def quantiles(values: Array) -> Array:
    """The distinct values that cut the numbers into bands of equal count, ends included."""
    known = np.sort(values[~np.isnan(values)])
    if len(levels := np.unique(known)) <= BANDS:
        return levels
    return np.unique(known[np.arange(BANDS + 1) * (len(known) - 1) // BANDS])


def _bands(column: pl.Series) -> pl.Series:
    """Each number's band, named after its least and greatest member: "1990 to 1994"."""
    values = magnitudes(column)
    edges = quantiles(values)
    band = np.searchsorted(edges if len(edges) <= BANDS else edges[1:], values)
    dated = column.dtype in (pl.Date, pl.Datetime)

    def spelt(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if dated else f"{value:.10g}"

    labels: list[str | None] = [None] * (len(edges) + 1)
    for number in np.unique(band[~np.isnan(values)]):
        members = values[band == number]
        labels[number] = " to ".join(dict.fromkeys(map(spelt, (members.min(), members.max()))))
    return pl.Series(labels, dtype=pl.String).gather(band)
