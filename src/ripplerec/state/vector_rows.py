"""Items' vectors in the log. Whoever takes an update embeds it, so no reader needs an encoder."""

from base64 import b64decode, b64encode
from collections.abc import Mapping

import numpy as np
import polars as pl

from ripplerec.data.embeddings import Embeddings
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.kernels.csr import Array
from ripplerec.store.changes import ID

PREFIX = " vector:"  # of a change's columns


def vector_column(
    name: str, of: Embeddings, rows: Array, digests: Array | None = None
) -> pl.Series:
    """Rows for these embeddings, as text. A row of zeros is a gap, which leaves the old vector."""
    records = np.zeros(len(rows), _layout(of))
    records["vector"], records["digest"] = rows, 0 if digests is None else digests
    cells = [b64encode(r.tobytes()).decode() if r["vector"].any() else None for r in records]
    return pl.Series(_column_name(name, of), cells, pl.String)


def without_vectors(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(name for name in table.columns if name.startswith(PREFIX))


def with_vectors(
    embeddings: Mapping[str, Embeddings], ids: Vocabulary, table: pl.DataFrame
) -> dict[str, Embeddings]:
    """The embeddings after these logged rows."""
    after = dict(embeddings)
    for name, before in embeddings.items():
        if (column := _column_name(name, before)) in table and table[column].count():
            rows = table.filter(table[column].is_not_null())
            records = np.frombuffer(b"".join(map(b64decode, rows[column])), _layout(before))
            items = ids.index(rows[ID])
            after[name] = before.with_rows(items, records["vector"], records["digest"])
    return after


def _column_name(name: str, of: Embeddings) -> str:
    """The log outlives a model, and the next one may have another encoder or another size."""
    return f"{PREFIX}{of.encoder.checksum if of.encoder else name}:{of.size}"


def _layout(of: Embeddings) -> np.dtype[np.void]:
    return np.dtype([("digest", "<i8"), ("vector", "<f4", (of.size,))])
