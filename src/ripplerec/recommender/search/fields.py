"""The text of each item that a search looks at."""

import polars as pl

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.texts import is_searched, plain_text

_CODED = r"^\d{1,5}([|;,/]\d{1,5})*$"  # Brand 17 is no word for anything. A barcode is longer.


def searched_fields(data: Dataset) -> pl.DataFrame:
    """A row of text for each item: its `id`, its `name`, and each attribute that is searched."""
    ids = data.items.ids.cast(pl.String)
    fields = {"id": ids, "name": ids if data.names is None else data.names.fill_null(ids)}
    if (table := data.item_attributes) is not None:
        for name in item_kinds(data):
            if is_searched(name, data.options) and not table[name].equals(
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
