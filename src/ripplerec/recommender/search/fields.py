"""The text of each item that a search looks at."""

import re

import polars as pl

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.public_attributes import public_noun
from ripplerec.data.texts import plain_text

# Matching a private column would give its contents away, so this is an allow-list. It adds to the
# attributes that reasons may name.
_SEARCHED = re.compile(
    r"(?i)((item|product|movie|book|variant|short|long|original)[ _]?)?"
    r"(name|title|subtitle|description|summary|overview|synopsis|body([ _]\(?html\)?)?"
    r"|tags?|keywords?|type|department|section|aisle|size|model|manufacturer"
    r"|sku|ean|upc|gtin|isbn|barcode)"
)
_CODED = r"^\d{1,5}([|;,/]\d{1,5})*$"  # Brand 17 is no word for anything. A barcode is longer.


def searched_fields(data: Dataset) -> pl.DataFrame:
    """A row of text for each item: its `id`, its `name`, and each attribute that is searched."""
    ids = data.items.ids.cast(pl.String)
    fields = {"id": ids, "name": ids if data.names is None else data.names.fill_null(ids)}
    if (table := data.item_attributes) is not None:
        for name in item_kinds(data):
            is_searched = _SEARCHED.fullmatch(name) or public_noun(name, data.options)
            if is_searched and not table[name].equals(
                data.names if data.names is not None else ids
            ):
                fields[f"attribute {name}"] = _as_text(table[name])
    return pl.DataFrame(fields)


def readable(cells: pl.Series) -> pl.Series:
    """An attribute's cells without HTML tags, and without values that are only codes."""
    return plain_text(cells).str.replace(_CODED, "")


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return column.cast(pl.List(pl.String)).list.join("|")
    return column.cast(pl.String)
