"""Keeping the vectors of the items' text up to date, through fits and updates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ripplerec.data.dataset import text_hashes
from ripplerec.data.embeddings import TEXT
from ripplerec.data.texts import item_texts
from ripplerec.data.types import FilePath
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import counted
from ripplerec.io.embedding import with_embedded_text
from ripplerec.io.encoder import EncoderMissing, installed_encoder
from ripplerec.state.interactions import InteractionState
from ripplerec.state.vector_rows import vector_column
from ripplerec.store.changes import ID, NAME, Change


def with_text_vectors(
    interactions: InteractionState,
    request: FilePath | None,
    old: InteractionState | None = None,
    logged: Sequence[Change] = (),
) -> tuple[InteractionState, list[str]]:
    """Ready for a fit, with notes. `old` and its `logged` changes offer vectors to reuse."""
    if old is not None and old.data.text_embeddings:
        old = old.applied(*(change for change in logged if change.kind == "items"))
    data, notes = with_embedded_text(interactions.data, request, old.data if old else None)
    return replace(interactions, data=data), notes


def text_vector_changes(
    before: InteractionState, changes: list[Change]
) -> tuple[list[Change], list[str]]:
    """What to log after these changes: a vector for each item whose text they alter. And notes.

    Without the encoder, an item is known by its words alone until a fit that has it.
    """
    known = before.data.text_embeddings
    if known is None or known.encoder is None:
        return [], []
    described = [change for change in changes if change.kind == "items"]
    for log in (c.table for c in changes if c.kind == "events" and "name" in c.table):
        catalogue = before.applied(*described).data.items
        new = log.filter(catalogue.index(log["item"]) == UNKNOWN)
        names = new.select(pl.col("item").alias(ID), pl.col("name").alias(NAME)).drop_nulls()
        described += [Change.of("items", names.unique(ID, keep="first"))] if len(names) else []
    if not described:
        return [], []
    data = before.applied(*described).data
    items = np.unique(data.items.index(pl.concat([change.table[ID] for change in described])))
    texts = item_texts(data, items)
    digests = text_hashes(texts)
    changed = np.flatnonzero((digests != known.digests_of(items)) & (digests != 0))
    if not len(changed):
        return [], []
    try:
        rows = installed_encoder(known.encoder).documents(texts.gather(changed).to_list())
    except EncoderMissing as error:
        waiting = counted(len(changed), "item")
        return [], [f"The text of {waiting} is kept, and waits for a fit to embed it. {error}"]
    ids = data.items.ids.gather(items[changed]).cast(pl.String).alias(ID)
    table = pl.DataFrame([ids, vector_column(TEXT, known, rows, digests[changed])])
    return [Change.of("items", table)], [f"Embedded the text of {counted(len(changed), 'item')}."]
