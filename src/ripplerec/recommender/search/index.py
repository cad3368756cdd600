"""An inverted index of the items' words, kept in step with updates."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array, CSRPattern, locate, offsets
from ripplerec.recommender.search.fields import readable, searched_fields
from ripplerec.recommender.search.lexicon import Lexicon
from ripplerec.recommender.search.words import folded, words_of
from ripplerec.state.snapshot import Snapshot

NAME, LABEL, PROSE = range(3)  # where a word stands: a label is a short cell, such as a brand
LABEL_WORDS = 8  # at most
CHUNK = 50_000  # items whose words are held as Python strings at a time


@dataclass(frozen=True, eq=False)
class WordIndex:
    """By default, that of no items."""

    fields: pl.DataFrame = field(default_factory=pl.DataFrame)
    lexicon: Lexicon = field(default_factory=Lexicon)
    # Ascending int64, one for each term and item: term << 34 | item << 2 | its best place there.
    postings: Array = field(default_factory=lambda: np.empty(0, np.int64))
    name_lengths: Array = field(default_factory=lambda: np.empty(0, np.int32))  # in words
    # 3 × items: the hashes of the folded id, of the folded name, and of the name's words.
    hashes: Array = field(default_factory=lambda: np.empty((3, 0), np.int64))

    @property
    def n_items(self) -> int:
        return self.fields.height

    @cached_property
    def starts(self) -> Array:
        """Where each term's postings start."""
        return np.searchsorted(self.postings, np.arange(len(self.lexicon.terms) + 1) << 34)

    @cached_property
    def counts(self) -> Array:
        """How many items have each term. It is 0 for a word that updates have taken away."""
        return np.diff(self.starts)

    @cached_property
    def lower_ids(self) -> pl.Series:
        return self.fields["id"].str.to_lowercase()

    def holders(self, terms: Array) -> tuple[Array, Array, Array]:
        """The items that have these terms, the places where they do, and how many have each."""
        indptr, entries = locate(self.starts, terms)
        postings = self.postings[entries]
        return postings >> 2 & 0xFFFFFFFF, postings & 3, np.diff(indptr)

    def updated(self, fields: pl.DataFrame) -> "WordIndex":
        """The index of these fields. Only the items whose text differs are read."""
        before, n_items = self.n_items, fields.height
        if n_items < before:
            return WordIndex().updated(fields)
        is_changed = np.arange(n_items) >= before
        blank = pl.Series(dtype=pl.String).clear(before)
        for name in {*self.fields.columns, *fields.columns}:
            old, new = (table.get_column(name, default=blank) for table in (self.fields, fields))
            is_changed[:before] |= old.ne_missing(new[:before]).to_numpy()
        if not len(changed := np.flatnonzero(is_changed)):
            return self
        lexicon, parts = self.lexicon, [self.postings[~is_changed[self.postings >> 2 & 0xFFFFFFFF]]]
        name_lengths = np.pad(self.name_lengths, (0, n_items - before))
        hashes = np.pad(self.hashes, ((0, 0), (0, n_items - before)))
        for items in np.split(changed, range(CHUNK, len(changed), CHUNK)):
            ids, names, *attributes = fields[items]
            texts = [*map(folded, names.to_list())]
            words = [*map(words_of, texts)]
            name_lengths[items] = [*map(len, words)]
            spellings = map(folded, ids.to_list()), texts, map(" ".join, words)
            hashes[:, items] = [[*map(hash, texts)] for texts in spellings]
            lexicon, terms = _numbered(lexicon, words)
            found = [_postings(terms, items, np.full(len(items), NAME))]
            for column in attributes:
                lexicon, terms = _attribute_terms(lexicon, column)
                places = np.where(terms.lengths <= LABEL_WORDS, LABEL, PROSE)
                found.append(_postings(terms, items, places))
            postings = np.sort(np.concatenate(found))
            parts.append(postings[np.diff(postings >> 2, prepend=-1) != 0])
        postings = np.sort(np.concatenate(parts), kind="stable")  # This merges the sorted runs.
        return WordIndex(fields, lexicon, postings, name_lengths, hashes)


class _Latest:
    """One fit's newest index. The lock keeps requests that come together from each building it."""

    def __init__(self) -> None:
        self._lock, self._index = threading.Lock(), WordIndex()
        self._sources: tuple[object, ...] = (None, None, None)

    def of(self, data: Dataset) -> WordIndex:
        sources = data.items, data.names, data.item_attributes
        with self._lock:
            if any(old is not new for old, new in zip(self._sources, sources, strict=True)):
                self._index, self._sources = self._index.updated(searched_fields(data)), sources
            return self._index


def word_index(snapshot: Snapshot) -> WordIndex:
    """It is built at the first search, so that fits and lists do not pay for it."""
    return snapshot.fit.cache.get("word index", _Latest).of(snapshot.data)


def _numbered(lexicon: Lexicon, rows: list[list[str]]) -> tuple[Lexicon, CSRPattern]:
    """The lexicon with these rows' words, and the terms of each row."""
    words = [*chain.from_iterable(rows)]
    lexicon = lexicon.extended(words)
    terms = np.fromiter(map(lexicon.terms.__getitem__, words), np.int32, len(words))
    return lexicon, CSRPattern(offsets(np.fromiter(map(len, rows), np.int64, len(rows))), terms)


def _attribute_terms(lexicon: Lexicon, column: pl.Series) -> tuple[Lexicon, CSRPattern]:
    """Many items share a brand or a category, so each distinct cell is read once."""
    column = column.fill_null("")
    cells = readable(column.unique().sort()).fill_null("").to_list()
    lexicon, terms = _numbered(lexicon, [words_of(folded(cell)) for cell in cells])
    return lexicon, terms.take(column.rank("dense").to_numpy().astype(np.int64) - 1)


def _postings(terms: CSRPattern, items: Array, places: Array) -> Array:
    return terms.indices.astype(np.int64) << 34 | (items << 2 | places)[terms.owners]
