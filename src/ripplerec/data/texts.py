"""What each item says about itself in words."""

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.entities import without_entities
from ripplerec.kernels.csr import Array

MAX_CHARACTERS = 4000  # A sentence model reads fewer still.
_MARKUP = r"(?is)<(?:style|script)\b.*?</(?:style|script)>|</?[a-z][^<>]*>"


def item_texts(data: Dataset, items: Array | None = None) -> pl.Series:
    """Each item's name and then its text columns, without HTML tags. A gap if it has none."""
    table = data.item_attributes
    kinds = item_kinds(data)
    columns = [] if data.names is None else [data.names]
    columns += [] if table is None else [table[name] for name in kinds if kinds[name] == "text"]
    items = np.arange(data.n_items) if items is None else items
    if not columns:
        return pl.Series("text", [None] * len(items), pl.String)
    cells = pl.DataFrame({str(n): plain_text(c.gather(items)) for n, c in enumerate(columns)})
    # The name is usually one of the columns too.
    parts = pl.concat_list(pl.all()).list.drop_nulls().list.unique(maintain_order=True)
    text = parts.list.join(". ").str.head(MAX_CHARACTERS).replace("", None)
    return cells.select(text=text).to_series()


def plain_text(texts: pl.Series) -> pl.Series:
    """The start of each text, without HTML tags. A gap if nothing is left."""
    texts = texts.cast(pl.String).str.replace_all(_MARKUP, " ").str.replace_all(r"\s+", " ")
    return without_entities(texts.str.strip_chars().str.head(MAX_CHARACTERS).replace("", None))
