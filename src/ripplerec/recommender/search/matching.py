"""Which items hold a query's words, and how well."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array
from ripplerec.recommender.search.index import PROSE, WordIndex
from ripplerec.recommender.search.words import folded, words_of

MAX_WORDS = 32  # Later ones count only toward an exact name.
# How well a word of an item stands for a typed one, out of 100.
SAME, VARIANT, COMPLETION, CORRECTION, INSIDE = 100, 96, 80, 70, 30
PLACE_WEIGHTS = np.array([1.0, 0.7, 0.4])  # in the name, in a label, and in prose
RARE_SPELLING = 10  # A word of the catalogue may be a slip for one this many times as common.
_F_PLURALS = ("ife", "ives"), ("lf", "lves"), ("af", "aves"), ("arf", "arves")


class WordMatches(NamedTuple):
    """An entry for each item of the catalogue."""

    strengths: Array  # uint8, words × items: up to 100, and 0 where the item lacks the word
    rarities: Array  # for each word: its share of the query's inverse document frequency
    has_all: Array
    has_some: Array  # enough of them to be listed

    def relevance(self, items: Array) -> Array:
        """From 0 to 1, for a name that has every word as it was typed."""
        return np.einsum("w,wi->i", self.rarities / SAME, self.strengths[:, items])


def word_matches(index: WordIndex, text: str) -> WordMatches:
    """An item may lack words, up to half of the query's letters, if no item has them all."""
    typed = words_of(folded(text))[:MAX_WORDS]
    unfinished = typed[-1] if typed and not text[-1].isspace() else None
    words = [*dict.fromkeys(typed)]
    # A long or known word narrows the search enough to risk doubtful corrections of the others.
    anchors = {w for w in words if len(w) >= 6 or index.counts[index.lexicon.known([w])].any()}
    strengths = np.zeros((len(words), index.n_items), np.uint8)
    fits = np.zeros_like(strengths)  # the same, wherever the word stands
    for row, word in enumerate(words):
        partners = [a + b for a, b in pairwise(typed) if word in (a, b) and (a + b).isalpha()]
        has_context = bool(anchors - {word})
        terms, values = _alternatives(index, word, partners, word == unfinished, has_context)
        items, places, lengths = index.holders(terms)
        values = np.repeat(values, lengths)
        if not has_context:  # Prose has a look-alike for most words: "close" for "closet".
            values[(places == PROSE) & (values < COMPLETION)] = 0
        np.maximum.at(strengths[row], items, (values * PLACE_WEIGHTS[places]).astype(np.uint8))
        np.maximum.at(fits[row], items, values)
        items = _holders_in_two_words(index, word)
        strengths[row, items] = np.maximum(strengths[row, items], CORRECTION)
        fits[row, items] = np.maximum(fits[row, items], VARIANT)

    rarities = np.log1p(index.n_items / np.array([np.count_nonzero(row) + 1 for row in strengths]))
    rarities = (rarities / rarities.sum()).astype(np.float32)
    if not words:
        return WordMatches(strengths, rarities, *np.zeros((2, index.n_items), bool))
    # Between two words, a name may have "&" or a comma for "and".
    is_needed = [word != "and" or word in (typed[0], typed[-1]) for word in words]
    has_all, is_as_typed = fits[is_needed].min(axis=0) > INSIDE, fits >= COMPLETION
    # "Teapot" may do for "pot", but "women" is no real match for "men".
    has_some = (is_as_typed | (fits == INSIDE)).all(axis=0)
    if not has_all.any():  # Letters are counted, so that "red sofa" does not find all that is red.
        letters = np.zeros(index.n_items, np.uint16)
        for word, has_word in zip(words, is_as_typed, strict=True):
            letters += has_word * np.uint16(len(word))
        has_some |= letters >= (sum(map(len, words)) + 1) // 2
    return WordMatches(strengths, rarities, has_all, has_some)


def exactness(index: WordIndex, text: str) -> Array:
    """For each item: 3 if this is its id, 2 its name, 1 its name but for punctuation, or else 0."""
    grades = np.zeros(index.n_items, np.int8)
    if text := folded(text):
        ids, names, words = index.hashes
        grades[words == hash(" ".join(words_of(text)) or text)] = 1
        grades[names == hash(text)] = 2
        grades[ids == hash(text)] = 3
    return grades


def ids_holding(index: WordIndex, text: str) -> Array:
    return np.flatnonzero(index.lower_ids.str.contains(text.lower(), literal=True).to_numpy())


def _alternatives(
    index: WordIndex, word: str, compounds: list[str], is_unfinished: bool, has_context: bool
) -> tuple[Array, Array]:
    """The terms that a typed word may stand for, and how well each does."""
    lexicon = index.lexicon
    found = [
        (lexicon.known([word]), SAME),
        (lexicon.known(_inflections(word) + compounds), VARIANT),
    ]
    if is_unfinished or (len(word) >= 3 and word.isalpha()):
        terms, is_prefix = lexicon.holding(word)
        found.append((terms[is_prefix], COMPLETION if is_unfinished else INSIDE))
        if len(word) >= 3 and word.isalpha():
            found.append((terms[~is_prefix], INSIDE))
    if len(word) >= 3 and word.isalpha():
        as_typed = sum(index.counts[terms].sum() for terms, value in found if value >= COMPLETION)
        found += _corrections(index, word, as_typed, is_unfinished, has_context)
    groups, values = zip(*found, strict=True)
    return np.concatenate(groups), np.repeat(np.array(values, np.uint8), [*map(len, groups)])


def _corrections(
    index: WordIndex, word: str, as_typed: int, is_unfinished: bool, has_context: bool
) -> list[tuple[Array, int]]:
    """The common terms that a word may be a slip for, given how many items have it as typed."""
    if as_typed * RARE_SPELLING >= index.n_items:
        return []
    lexicon = index.lexicon
    terms, edits = lexicon.near(word, 1 if len(word) < 9 else 2)
    if is_unfinished and len(word) >= 5 and not as_typed and not index.counts[terms].any():
        terms, edits = lexicon.near(word, 1, is_prefix=True)
    is_likely = index.counts[terms] > as_typed * RARE_SPELLING
    if not has_context:
        is_likely &= np.array([_is_usual_slip(word, meant) for meant in lexicon.words[terms]], bool)
    return [(terms[is_likely & (edits == n)], CORRECTION - 20 * (n - 1)) for n in (1, 2)]


def _is_usual_slip(typed: str, meant: str) -> bool:
    """Most short words are one letter from some other word, so "sofa" must not find "soft"."""
    if len(typed) >= 7:
        return True
    return typed[0] == meant[0] and (len(typed) >= 5 or set(typed) <= set(meant))


def _inflections(word: str) -> list[str]:
    """The singular or plural, as English and several of its neighbours make them."""
    if len(word) < 3 or not word.isalpha():
        return []
    endings = [("", "s"), ("s", ""), ("y", "ies"), ("ies", "y")]
    if word.removesuffix("es").endswith(("s", "x", "z", "ch", "sh", "o")):
        endings += [("", "es"), ("es", "")]
    for one, many in _F_PLURALS:
        endings += [(one, many), (many, one)]
    forms = [word.removesuffix(old) + new for old, new in endings if word.endswith(old)]
    return [form for form in forms if len(form) >= 3]


def _holders_in_two_words(index: WordIndex, word: str) -> Array:
    """The items that have both halves of a word, such as "eye shadow" for "eyeshadow"."""
    found = [np.empty(0, np.int64)]
    for cut in range(3, len(word) - 2) if word.isalpha() else ():
        if len(terms := index.lexicon.known([word[:cut], word[cut:]])) == 2:
            items, _, (n_first, _) = index.holders(terms)
            found.append(np.intersect1d(items[:n_first], items[n_first:], assume_unique=True))
    return np.concatenate(found)
