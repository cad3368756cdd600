"""What the explorer shows of a catalogue: tags, pictures, and filters to start from."""

import re

import polars as pl

from ripplerec.data.attributes import kinds_of, separators_of
from ripplerec.data.comparisons import quoted
from ripplerec.data.filters import KEYWORDS
from ripplerec.recommender.recommender import Recommender
from ripplerec.server.pictures import image_column, web_addresses
from ripplerec.server.replies import Json

SAMPLE = 1_000
MAX_TAGS = 6
MAX_DECIMALS = 2
MAX_TAG_LENGTH = 60  # on average. Longer text is a description.


def presentation(recommender: Recommender) -> Json:
    items = recommender.manager.snapshot.data.item_attributes
    sample = pl.DataFrame() if items is None else items.gather_every(len(items) // SAMPLE + 1)
    tags = [column.name for column in sample if _is_tag(column)][:MAX_TAGS]
    return {
        "tags": tags,
        "decimals": {name: places for name in tags if (places := _decimals(sample[name]))},
        "image_column": image_column(sample),
        "example_filters": _example_filters(sample.select(tags)),
    }


def _is_tag(column: pl.Series) -> bool:
    cells = column.drop_nulls()
    if cells.is_empty() or column.name in ("item", "name") or web_addresses(cells) is not None:
        return False
    if cells.dtype == pl.String:
        return cells.str.len_chars().sum() <= MAX_TAG_LENGTH * len(cells)
    return not cells.dtype.is_nested() or cells.dtype == pl.List(pl.String)


def _decimals(column: pl.Series) -> int | None:
    """The decimal places that a column of prices or the like was written with."""
    if not column.dtype.is_float():
        return None
    return next((n for n in range(MAX_DECIMALS + 1) if (column.round(n) == column).all()), None)


def _example_filters(items: pl.DataFrame) -> list[str]:
    """One on a number and one on a category, where there are such, and one for any catalogue."""
    kinds, examples = kinds_of(items, None), dict[str, str]()
    for column in items:
        name, kind = _as_written(column.name), kinds.get(column.name, "ignore")
        cells = column.drop_nulls().sort()
        if kind == "number" and cells.dtype.is_numeric():
            examples.setdefault("number", f"{name} <= {cells[len(cells) // 2]}")
        elif cells.dtype == pl.String and kind not in ("text", "ignore"):
            value = cells.mode().sort()[0]
            if separator := separators_of(kinds).get(column.name):
                value = value.partition(separator)[0].strip()
            examples.setdefault("category", "{} = '{}'".format(name, value.replace("'", "''")))
    return [*examples.values(), "users > 10"]


def _as_written(column: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d]\w*", column) and column.upper() not in KEYWORDS
    return column if is_plain else quoted(column)
