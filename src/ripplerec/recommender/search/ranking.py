"""A search's matches, each with a score from its text, its popularity and the person's taste."""

import re
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.scorer import Scorer
from ripplerec.recommender.search.index import word_index
from ripplerec.recommender.search.matching import exactness, ids_holding, word_matches
from ripplerec.recommender.search.meaning import Meaning
from ripplerec.recommender.wording import nameable
from ripplerec.state.snapshot import Snapshot

KINDS = ("exact", "words", "some words", "meaning")
EXACT, WORDS, SOME_WORDS, MEANING, UNMATCHED = range(5)
SCORED = 300  # matches at most whose cosine and whose score for the person are computed
FAVOURITES = 50  # Among more matches than that, the model lists this many for the person.
UNTITLED_LENGTH = 30  # in words: as a long name
_CODE = re.compile(r"\S*\d\S*")


class Weights(NamedTuple):
    """A match's log score is a weighted sum. These are near what `benchmarks.search_accuracy`
    finds with --tune, but for the last two: its queries have no synonyms to judge them by."""

    words: float = 30.0  # relevance, from 0 to 1
    brevity: float = 2.0  # minus the log of the name's length
    popularity: float = 0.8  # the log of the item's users, for a stranger
    taste: float = 0.9  # the log of the model's score, for someone with a history
    popularity_beside_taste: float = 0.1
    meaning: float = 2.0  # how far the likeness is below the best
    # For an item that lacks some words, meaning leads: "blue sofa" asks for no blue mug.
    some_words: float = 5.0
    meaning_alone: float = 20.0


WEIGHTS = Weights()


class Matches(NamedTuple):
    """An entry for each item that a query finds, in the order of their indices."""

    items: Array  # int32
    kinds: Array  # places in KINDS
    grades: Array  # 0, or higher the more exactly the query is the item's id or name
    features: Array  # a row for each field of `Weights`

    def log_scores(self) -> Array:
        return np.einsum("f,fi->i", np.array(WEIGHTS, np.float32), self.features)

    def scores(self, boost: Array) -> Array:
        """Up to 1, and above that only for an exact id or name, which no boost can pass."""
        logs = self.log_scores() + np.log(boost[self.items])
        scores = np.exp((logs - logs.max(initial=-np.inf)).clip(-80))
        return np.where(self.grades, self.grades + scores, scores).astype(np.float32)


def find_matches(
    snapshot: Snapshot,
    text: str,
    is_allowed: Array,
    person: tuple[Scorer, Query] | None = None,
    by_meaning: bool = True,
) -> Matches:
    """All allowed items that a query finds. A blank one finds every item."""
    index, query = word_index(snapshot), text.strip()
    found, grades = word_matches(index, text), exactness(index, query)
    if (own := snapshot.data.items.find(snapshot.data.options.key("item", query))) != UNKNOWN:
        grades[own] = 4  # Ids may differ only in case.
    kinds = np.full(index.n_items, UNMATCHED if query else WORDS, np.int8)
    if not (is_code := _CODE.fullmatch(query)):  # Half of a code says nothing.
        kinds[found.has_some] = SOME_WORDS
    kinds[found.has_all] = WORDS
    may_be_id = is_code or not (grades.any() or kinds.min() < UNMATCHED)
    in_ids = ids_holding(index, query) if query and may_be_id else np.empty(0, np.int64)
    kinds[in_ids], kinds[grades > 0] = WORDS, EXACT

    # An id or a few letters mean nothing, though a sentence model would find them a meaning.
    has_meaning = sum(map(str.isalpha, query)) >= (3 if query.isascii() else 1) and not len(in_ids)
    meaning = Meaning.of(snapshot, query) if by_meaning and has_meaning else None
    alike = np.empty(0, np.int32) if meaning is None else meaning.matches(is_allowed)
    kinds[alike] = np.minimum(kinds[alike], MEANING)
    is_listed = (kinds != UNMATCHED) & is_allowed
    items = np.flatnonzero(is_listed).astype(np.int32)

    features = np.zeros((len(Weights._fields), len(items)), np.float32)
    matches = Matches(items, kinds[items], grades[items], features)
    row = SimpleNamespace(**dict(zip(Weights._fields, features, strict=True)))
    row.words[:] = found.relevance(items)
    if query:
        # An untitled item is not the plainest match, however short its id.
        lengths = np.where(nameable(snapshot)[items], index.name_lengths[items], UNTITLED_LENGTH)
        row.brevity[:] = -np.log(lengths + 1, dtype=np.float32)
    users = np.log1p(snapshot.interactions.degrees[items])
    if person is not None and (liking := _liking(*person, items, is_listed)) is not None:
        row.taste[:], row.popularity_beside_taste[:] = liking, users
    else:
        row.popularity[:] = users
    if meaning is not None and len(items):
        gaps, lacks_words = _likeness_gaps(meaning, matches, alike), matches.kinds > WORDS
        row.meaning[:], row.meaning_alone[:] = gaps * ~lacks_words, gaps * lacks_words
        row.some_words[:], row.words[:] = row.words * lacks_words, row.words * ~lacks_words
    return matches


def _likeness_gaps(meaning: Meaning, matches: Matches, alike: Array) -> Array:
    """Each match's likeness less the best. Only the leading ones are compared with the query, and
    the others count as the worst of those."""
    leading = np.argpartition(-matches.log_scores(), min(SCORED, len(matches.items)) - 1)[:SCORED]
    compared = np.union1d(leading, np.searchsorted(matches.items, alike))
    likeness = meaning.likeness(matches.items[compared])
    gaps = np.full(len(matches.items), likeness.min() - likeness.max())
    gaps[compared] = likeness - likeness.max()
    return gaps


def _liking(scorer: Scorer, query: Query, items: Array, is_listed: Array) -> Array | None:
    """The log of each item's score for a person, as a share of the best. None without a taste."""
    if len(items) < 2 or not (len(query.histories.likes.indices) or query.attributes is not None):
        return None
    if len(items) <= SCORED:
        scores = scorer.score(query, CSRPattern(np.array([0, len(items)]), items)).clip(0)
    else:
        everything = ItemFilter(is_listed.astype(np.float32), CSRPattern.empty(1))
        best = scorer.top(query, FAVOURITES, everything).to_sparse()
        scores = np.full(len(items), best.values.min(initial=np.inf) / 2, np.float32)
        scores[np.searchsorted(items, best.indices)] = best.values
    scores[np.isin(items, query.histories.disliked.indices)] = 0
    if not 0 < (highest := scores.max()) < np.inf:
        return None
    return np.log(scores.clip(0) / highest + 1e-3)
