"""What each item says about itself in words."""

import re

import numpy as np
import polars as pl

from ripplerec.data.attributes import item_kinds
from ripplerec.data.dataset import Dataset
from ripplerec.data.entities import without_entities
from ripplerec.data.options import ReadOptions
from ripplerec.data.public_attributes import public_noun
from ripplerec.kernels.csr import Array

MAX_CHARACTERS = 4000  # A sentence model reads fewer still.
_MARKUP = r"(?is)<(?:style|script)\b.*?</(?:style|script)>|</?[a-z][^<>]*>"
# Matching a private column would give its contents away, so this is an allow-list. It adds to the
# attributes that reasons may name.
_SEARCHED = re.compile(
    r"(?i)((item|product|movie|book|variant|short|long|original)[ _]?)?"
    r"(name|title|subtitle|description|summary|overview|synopsis|plot|details|about"
    r"|body([ _]\(?html\)?)?"
    r"|tags?|keywords?|type|department|section|aisle|size|model|manufacturer"
    r"|sku|ean|upc|gtin|isbn|barcode)"
)


def is_searched(name: str, options: ReadOptions) -> bool:
    """Whether a shopper's search may read this column, by its words or by their meaning."""
    return bool(_SEARCHED.fullmatch(name) or public_noun(name, options))


def private_texts(data: Dataset) -> list[str]:
    """The text columns that are not embedded, since a search by meaning would give them away."""
    return [c.name for c in _text_columns(data) if not is_searched(c.name, data.options)]


def item_texts(data: Dataset, items: Array | None = None) -> pl.Series:
    """Each item's name and then its public text, without HTML tags. A gap if it has none."""
    columns = [] if data.names is None else [data.names]
    columns += [c for c in _text_columns(data) if is_searched(c.name, data.options)]
    items = np.arange(data.n_items) if items is None else items
    if not columns:
        return pl.Series("text", [None] * len(items), pl.String)
    cells = pl.DataFrame({str(n): plain_text(c.gather(items)) for n, c in enumerate(columns)})
    # A column may repeat the name.
    parts = pl.concat_list(pl.all()).list.drop_nulls().list.unique(maintain_order=True)
    text = parts.list.join(". ").str.head(MAX_CHARACTERS).replace("", None)
    return cells.select(text=text).to_series()


def plain_text(texts: pl.Series) -> pl.Series:
    """The start of each text, without HTML tags. A gap if nothing is left."""
    texts = texts.cast(pl.String).str.replace_all(_MARKUP, " ").str.replace_all(r"\s+", " ")
    return without_entities(texts.str.strip_chars().str.head(MAX_CHARACTERS).replace("", None))


def _text_columns(data: Dataset) -> list[pl.Series]:
    """All but the one that holds the names."""
    if (table := data.item_attributes) is None:
        return []
    columns = [table[name] for name, kind in item_kinds(data).items() if kind == "text"]
    return [c for c in columns if data.names is None or not _agree(c, data.names)]


def _agree(column: pl.Series, names: pl.Series) -> bool:
    """The log may name items that the table leaves blank."""
    return bool((column.cast(pl.String) == names).all())
