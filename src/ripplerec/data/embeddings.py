"""A dense vector for each item: from a sentence model, or from a column of the items table."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array
from ripplerec.saved import saved

# The key of a sentence model's embeddings. The space keeps it apart from any column's name.
TEXT = " text"


@saved("encoder")
class EncoderId(NamedTuple):
    """Which sentence model made some vectors. Those of two models do not compare."""

    name: str  # on the Hugging Face Hub, or a folder's absolute path
    revision: str | None  # the Hub's commit; None for a folder
    checksum: str  # of its files

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name


@saved("embeddings")
@dataclass(frozen=True, eq=False)
class Embeddings:
    """Float32 rows of length 1. An item without a vector has zeros.

    Updates are kept apart from the fitted rows, so that one new item does not copy them all.
    """

    fitted: Array  # items × size
    encoder: EncoderId | None = None
    digests: Array | None = None  # with an encoder, for each item: of the text that was embedded
    later_items: Array = field(default_factory=lambda: np.empty(0, np.int32))  # ascending
    later: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))  # their rows

    @property
    def size(self) -> int:
        return int(self.fitted.shape[1])

    def take(self, items: Array) -> Array:
        """A row for each of these items. An index past the last item has zeros."""
        rows = self.fitted.take(items, axis=0, mode="clip")
        rows[items >= len(self.fitted)] = 0
        if len(self.later_items):
            places = np.searchsorted(self.later_items, items).clip(max=len(self.later_items) - 1)
            is_later = self.later_items[places] == items
            rows[is_later] = self.later[places[is_later]]
        return rows

    def cosines(self, vector: Array, n_items: int) -> Array:
        """Each item's cosine with a vector of length 1."""
        cosines = np.zeros(n_items, np.float32)
        cosines[: len(self.fitted)] = self.fitted @ vector
        if len(self.later_items):
            cosines[self.later_items] = self.later @ vector
        return cosines

    def digests_of(self, items: Array) -> Array:
        """0 for an item whose text was never embedded."""
        assert self.digests is not None
        return np.where(items < len(self.digests), self.digests.take(items, mode="clip"), 0)

    def select(self, items: Array) -> "Embeddings":
        """The embeddings of a catalogue of just these items, in this order."""
        digests = None if self.digests is None else self.digests_of(items)
        return Embeddings(self.take(items), self.encoder, digests)

    def with_rows(self, items: Array, rows: Array, digests: Array) -> "Embeddings":
        """After an update. If an item comes twice, its last row counts."""
        merged, places = np.unique(np.append(self.later_items, items)[::-1], return_index=True)
        later = np.vstack([self.later.reshape(-1, self.size), rows])[::-1][places]
        after = replace(self, later_items=merged, later=later)
        if self.digests is None:
            return after
        known = np.pad(self.digests, (0, max(int(merged[-1]) + 1 - len(self.digests), 0)))
        known[items] = digests
        return replace(after, digests=known)


def unit_rows(rows: Array) -> Array:
    """As float32, with each row scaled to length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    scales = (1 / np.where(lengths > 0, lengths, 1)).astype(rows.dtype)
    return np.asarray(rows * scales[:, None], np.float32)
