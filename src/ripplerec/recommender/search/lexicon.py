"""The catalogue's distinct words, and those that look like a typed one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ripplerec.kernels.csr import Array


@dataclass(frozen=True, eq=False)
class Lexicon:
    """A term is the number of a word. Each word's set of letters rules out most comparisons."""

    terms: dict[str, int] = field(default_factory=dict)
    words: Array = field(default_factory=lambda: np.empty(0, object))
    letters: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # a bit for each
    lengths: Array = field(default_factory=lambda: np.empty(0, np.int32))

    def extended(self, words: Iterable[str]) -> "Lexicon":
        new = [word for word in dict.fromkeys(words) if word not in self.terms]
        if not new:
            return self
        letters, lengths = _letters(new)
        return Lexicon(
            self.terms | {word: term for term, word in enumerate(new, len(self.terms))},
            np.append(self.words, np.array(new, object)),
            np.append(self.letters, letters),
            np.append(self.lengths, lengths),
        )

    def known(self, words: Iterable[str]) -> Array:
        return np.array([self.terms[word] for word in words if word in self.terms], np.int64)

    def holding(self, part: str) -> tuple[Array, Array]:
        """The terms that are longer than `part` and hold it, and whether each starts with it."""
        [letters], _ = _letters([part])
        terms = np.flatnonzero(self.letters & letters == letters)
        terms = terms[self.lengths[terms] > len(part)]
        places = np.array([word.find(part) for word in self.words[terms].tolist()], np.int64)
        return terms[places >= 0], places[places >= 0] == 0

    def near(self, word: str, edits: int, is_prefix: bool = False) -> tuple[Array, Array]:
        """The terms within so many edits of a word, and the edits that each needs.

        An edit adds, drops or changes a letter, or swaps two. With `is_prefix`, only the start of
        each term is compared.
        """
        [letters], _ = _letters([word])
        terms = np.flatnonzero(np.bitwise_count(letters & ~self.letters) <= edits)
        terms = terms[self.lengths[terms] >= len(word) - edits]
        if not is_prefix:
            added = np.bitwise_count(self.letters[terms] & ~letters)
            terms = terms[(self.lengths[terms] <= len(word) + edits) & (added <= edits)]
        words, sizes = self.words[terms].tolist(), range(len(word) - edits, len(word) + edits + 1)
        parts = [[word[:size] for word in words] for size in sizes] if is_prefix else [words]
        distances = partial(process.cdist, [word], scorer=OSA.distance, score_cutoff=edits)
        needed = np.min([distances(part)[0] for part in parts], axis=0)
        is_near = (needed > 0) & (needed <= edits)
        return terms[is_near], needed[is_near]


def _letters(words: list[str]) -> tuple[Array, Array]:
    """Each word's letters as a set of bits, and its length."""
    lengths = np.fromiter(map(len, words), np.int32, len(words))
    codes = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32)
    bits = np.uint64(1) << (codes % 37)  # With 37, no two ASCII letters or digits share a bit.
    return np.bitwise_or.reduceat(bits, np.cumsum(lengths) - lengths), lengths
