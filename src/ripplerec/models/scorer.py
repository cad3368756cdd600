"""What a fitted model can do: rank, score and say why."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, locate, offsets
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, dense_top, listed_top
from ripplerec.saved import save_subclass

BLOCK_CELLS = 2**22


class Contributions(NamedTuple):
    """What went into the score of each pair."""

    history: Ranking  # a row for each pair: the history's items that added most, and how much
    # Parts that belong to no one item, by what a user would call them, such as "popularity".
    others: dict[str, Array]


class Scorer(ABC):
    """What a model learned, as a frozen dataclass of arrays, tables, plain values and scorers.

    It works on indices, and is called from many threads at once. A pair's score never depends
    on which other rows or pairs were asked for. Only `score` has to be written: the defaults
    for `top` and `contributions` are right, but slow.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> @dataclass(frozen=True)
    ... class Cheapest(rr.Scorer):
    ...     prices: np.ndarray
    ...
    ...     def score(self, query, pairs):
    ...         return 1 / self.prices[pairs.indices]
    >>> query = rr.read([{"user": "ann", "item": "tea"}]).query()
    >>> Cheapest(np.float32([2, 4])).score_all(query, n_items=2).tolist()
    [[0.5, 0.25]]
    """

    # Whether all of a pair's contributions add up to its score.
    additive: ClassVar[bool] = False
    # Whether it reads the history. If not, new items are not scored by their attributes either.
    personal: ClassVar[bool] = True

    def __init_subclass__(cls, tag: str | None = None, **stored_names: str) -> None:
        super().__init_subclass__()
        save_subclass(cls, tag, stored_names)

    @property
    def uses_user_attributes(self) -> bool:
        """Whether `query.attributes` lets it rank for someone with no history."""
        return False

    def require_installed(self) -> None:  # noqa: B027
        """Stop with the install command if scoring needs an extra that is missing."""

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "Scorer":
        """A copy without whatever it holds about these users, such as their learned vectors.

        `others` has the attributes of the users who stay.
        """
        return self

    def often_follows(self, sources: Array, items: Array) -> Array:
        """For each source and item, whether reasons may say that the item is chosen after it."""
        return np.zeros(len(items), bool)

    @abstractmethod
    def score(self, query: Query, pairs: CSRPattern) -> Array:
        """A finite float32 for each entry of `pairs`: distinct items for each row of the query."""

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        """The best n allowed items of each row. A row may stop short where the rest score 0."""
        n_items = len(item_filter.boost)

        def rank(start: int, stop: int) -> Ranking:
            rows = slice(start, stop)
            return dense_top(self.score_all(query.take(rows), n_items), n, item_filter.take(rows))

        return Ranking.stack(
            in_blocks(rank, query.n_rows, max(1, min(256, BLOCK_CELLS // n_items)))
        )

    def score_all(self, query: Query, n_items: int) -> Array:
        """A fresh float32 rows × items block of scores, for the default `top` to cut."""
        every_item = np.tile(np.arange(n_items, dtype=np.int32), query.n_rows)
        pairs = CSRPattern(offsets(np.full(query.n_rows, n_items)), every_item)
        return np.array(self.score(query, pairs), np.float32).reshape(query.n_rows, n_items)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        """The n items of the history that did most for each pair.

        By default, an item's contribution is how far the score falls without it.
        """
        likes, scores = query.histories.likes.rows, self.score(query, pairs)
        found = Ranking.empty(len(scores), n)
        rows = np.flatnonzero(likes.lengths * pairs.lengths)
        # A history is copied once for each of its likes, so long ones go a few at a time.
        cells = np.cumsum((likes.lengths * (likes.lengths + pairs.lengths))[rows])
        for batch in np.unique(batches := cells // BLOCK_CELLS):
            some = rows[batches == batch]
            asked = locate(pairs.indptr, some)[1]
            falls = self._falls(query.take(some), pairs.take(some), scores[asked])
            found.items[asked], found.scores[asked] = listed_top(falls, n)
        return Contributions(found, {})

    def _falls(self, query: Query, pairs: CSRPattern, scores: Array) -> CSRMatrix:
        """Pairs × items: how far each pair's score falls without each like of its history."""
        likes = query.histories.likes.rows
        copies = query.take(likes.owners)
        copied = copies.histories.likes.rows
        without = copies.histories.keep_likes(copied.indices != likes.indices[copied.owners])
        lower = self.score(copies._replace(histories=without), pairs.take(likes.owners))
        indptr, places = locate(pairs.indptr, likes.owners)
        by_like = CSRPattern(indptr, np.asarray(places, np.int32)).weighted(scores[places] - lower)
        falls = by_like.transposed(len(scores))
        return falls._replace(indices=likes.indices[falls.indices])
