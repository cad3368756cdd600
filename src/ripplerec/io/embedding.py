"""Embedding a catalogue's text. What an earlier fit has embedded is not embedded again."""

from dataclasses import replace

import numpy as np

from ripplerec.data.dataset import Dataset, text_hashes
from ripplerec.data.embeddings import TEXT, Embeddings
from ripplerec.data.texts import item_texts, private_texts
from ripplerec.data.types import FilePath
from ripplerec.errors import InputError, counted
from ripplerec.io.encoder import (
    EncoderMissing,
    installed_encoder,
    requested_encoder,
    require_libraries,
)
from ripplerec.kernels.csr import Array
from ripplerec.memory import require_memory


def with_embedded_text(
    data: Dataset, request: FilePath | None, old: Dataset | None = None
) -> tuple[Dataset, list[str]]:
    """The data with a vector for each item's text, and notes on what was done.

    Without a `request`, the encoder that `data` or else `old` was embedded with carries over, and
    nothing is downloaded. The request "none" drops it.
    """
    if _drops(request):
        others = {name: kept for name, kept in data.embeddings.items() if name != TEXT}
        return replace(data, embeddings=others), []
    source = data if data.text_embeddings or old is None else old
    known = source.text_embeddings
    if request is None and known is None:
        return data, []
    texts = item_texts(data)
    if not texts.count():
        if request is None:
            return data, ["The items have no names or text now, so their embeddings are dropped."]
        raise InputError(
            "--embed: the items have no names and no public text. Pass --items or --name-col, "
            "or name a text column with --public-attribute COLUMN."
        )
    encoder = (
        None if request is None else requested_encoder(request, known.encoder if known else None)
    )
    if encoder and not (known and known.encoder and known.encoder.checksum == encoder.id.checksum):
        known = Embeddings(
            np.zeros((1, encoder.size), np.float32), encoder.id, np.zeros(1, np.int64)
        )
    assert known is not None and known.encoder is not None and known.digests is not None
    require_memory(
        4 * known.size * data.n_items, f"Embedding {data.n_items:,} items", "Use a smaller model."
    )

    digests = text_hashes(texts)
    places = _places(digests, known.digests)
    vectors, changed = known.take(places), np.flatnonzero((places < 0) & (digests != 0))
    vectors[places < 0] = 0
    name, n_kept = known.encoder.name, texts.count() - len(changed)
    note = f"Embedded the text of {counted(len(changed), 'item')} with {name}"
    note += f", and kept the vectors of {n_kept:,} whose text is the same." if n_kept else "."
    try:
        if len(changed):
            encoder = encoder or installed_encoder(known.encoder)
            _, firsts, copies = np.unique(digests[changed], return_index=True, return_inverse=True)
            vectors[changed] = encoder.documents(texts.gather(changed[firsts]).to_list())[copies]
    except EncoderMissing as error:  # The vector of an item's earlier text is better than none.
        before = source.items.index(data.items.ids.gather(changed))
        before[before < 0] = source.n_items
        vectors[changed], digests[changed] = known.take(before), known.digests_of(before)
        note = f"The new text of {counted(len(changed), 'item')} was not embedded. {error}"
    if private := private_texts(data):
        note += (
            f" Left out as it may be private: {', '.join(map(repr, private))}."
            " --public-attribute NAME embeds a column, and lets shoppers search it."
        )
    made = Embeddings(vectors, encoder.id if encoder else known.encoder, digests)
    is_news = source is not data or request is not None or len(changed)
    return replace(data, embeddings={**data.embeddings, TEXT: made}), [note] if is_news else []


def require_extra_for(request: FilePath | None) -> None:
    """Stop before the log is read, if the libraries are missing."""
    if request is not None and not _drops(request):
        require_libraries()


def _drops(request: FilePath | None) -> bool:
    return isinstance(request, str) and request.lower() == "none"


def _places(digests: Array, known: Array) -> Array:
    """Where each digest is among the known ones, or -1."""
    order = np.argsort(known)
    places = order[np.searchsorted(known, digests, sorter=order).clip(max=len(known) - 1)]
    return np.where((known[places] == digests) & (digests != 0), places, -1)
