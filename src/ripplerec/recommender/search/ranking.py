"""A search's matches, each with a score from its text, its popularity and the person's taste."""

import re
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
from ripplerec.state.snapshot import Snapshot

KINDS = ("exact", "words", "some words", "meaning")
EXACT, WORDS, SOME_WORDS, MEANING = range(4)
SCORED = 300  # matches at most whose cosine and whose score for the person are computed
FAVOURITES = 50  # Among more matches than that, the model lists this many for the person.
_CODE = re.compile(r"\S*\d\S*")


class Weights(NamedTuple):
    """A match's log score is a weighted sum. `benchmarks.search_accuracy --tune` chose these."""

    words: float = 10.0  # relevance, from 0 to 1
    length: float = 1.5  # less the log of the name's length
    meaning: float = 4.0  # likeness, up to 1
    popularity: float = 0.7  # the log of the item's users, for a stranger
    taste: float = 0.8  # the log of the model's score, for someone with a history
    rest: float = 0.1  # popularity, beside taste


WEIGHTS = Weights()


class Matches(NamedTuple):
    """An entry for each item that a query finds, in the order of their indices."""

    items: Array  # int32
    kinds: Array  # places in KINDS
    grades: Array  # 0, or higher the more exactly the query is the item's id or name
    features: Array  # a row for each field of `Weights`

    def scores(self, boost: Array, weights: Weights = WEIGHTS) -> Array:
        """Up to 1, and above that only for an exact id or name, which no boost can pass."""
        logs = np.einsum("f,fi->i", np.array(weights, np.float32), self.features)
        logs += np.log(boost[self.items])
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
    index, stripped = word_index(snapshot), text.strip()
    found = word_matches(index, text)
    is_found = found.is_match | (not stripped)
    exact, grades = exactness(index, stripped)
    if (own := snapshot.data.items.find(snapshot.data.options.key("item", stripped))) != UNKNOWN:
        exact, grades = np.append(exact, own), np.append(grades, 4)  # Ids may differ only in case.
    in_ids = np.empty(0, np.int64)
    if _CODE.fullmatch(stripped) or not (len(exact) or is_found.any()):
        in_ids = ids_holding(index, stripped)
    is_found[exact] = is_found[in_ids] = True
    # A code or a few letters mean nothing, though a sentence model would find them a meaning.
    has_meaning = by_meaning and sum(map(str.isalpha, stripped)) >= 3 - (not stripped.isascii()) * 2
    meaning = Meaning.of(snapshot, text) if has_meaning and not len(in_ids) else None
    alike = np.empty(0, np.int32) if meaning is None else meaning.matches(is_allowed)
    is_listed = is_found & is_allowed
    is_listed[alike] = True
    items = np.flatnonzero(is_listed).astype(np.int32)

    kinds = np.where(is_found[items], WORDS if found.are_whole else SOME_WORDS, MEANING)
    graded = np.zeros(len(items), np.int8)
    graded[np.searchsorted(items, exact[is_allowed[exact]])] = grades[is_allowed[exact]]
    kinds[np.isin(items, in_ids)], kinds[graded > 0] = WORDS, EXACT

    words, length, likeness, popularity, taste, rest = features = np.zeros(
        (len(Weights._fields), len(items)), np.float32
    )
    words[:] = found.relevance(items)
    if stripped:
        length[:] = -np.log(index.name_lengths[items] + 1, dtype=np.float32)
    users = np.log1p(snapshot.interactions.degrees[items])
    if person is not None and (liking := _liking(*person, items, is_listed)) is not None:
        taste[:], rest[:] = liking, users
    else:
        popularity[:] = users
    if meaning is not None and len(items):
        # Those that are not compared get the least likeness of the matches by words that are.
        so_far = np.einsum("f,fi->i", np.array(WEIGHTS, np.float32), features)
        best = np.argpartition(-so_far, min(SCORED, len(items)) - 1)[:SCORED]
        compared = np.union1d(best, np.searchsorted(items, alike))
        values = meaning.likeness(items[compared])
        likeness[:], likeness[compared] = values.min(), values
    return Matches(items, kinds, graded, features)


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
