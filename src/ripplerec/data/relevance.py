"""How well an item attribute predicts held-out likes.

One like of a user is held out, and compared with another of theirs and with someone else's.
An attribute matters as far as the first pair agrees on it more than the second does.
"""

from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array, CSRMatrix

DRAWS = 50_000
# Below these, a useful attribute could fail the test.
FEWEST_USERS, FEWEST_ITEMS, FEWEST_PAIRS = 10, 30, 300
SIGNIFICANT = 3.0  # standard errors
BANDS, ITEMS_PER_BAND = 8, 60
BLOCK = 2048  # pairs


class HeldOutPairs(NamedTuple):
    items: Array  # the items that take part
    left: Array  # for each distinct pair, its two places in `items`
    right: Array
    true: Array  # how often it was drawn from one user's likes
    control: Array  # how often it was drawn from two users'

    @staticmethod
    def of(data: Dataset) -> "HeldOutPairs | None":
        """None if the log is too small to judge by."""
        rng, likes = np.random.default_rng(0), data.histories.likes.rows
        odds = np.sqrt((likes.lengths - 1).clip(0))  # A few heavy users should not decide.
        if np.count_nonzero(odds) < FEWEST_USERS:
            return None
        users = rng.choice(data.n_users, DRAWS, p=odds / odds.sum())
        starts, lengths = likes.indptr[users], likes.lengths[users]
        place = rng.integers(lengths)
        held = likes.indices[starts + place]
        known = likes.indices[starts + (place + rng.integers(1, lengths)) % lengths]
        others = _shuffled(known, data.item_degrees, rng)

        items, ends = np.unique([held, held, known, others], return_inverse=True)
        first, second = ends.reshape(2, -1)
        keys = np.minimum(first, second) * len(items) + np.maximum(first, second)
        is_true, apart = np.arange(2 * DRAWS) < DRAWS, first != second
        keys, pair = np.unique(keys[apart], return_inverse=True)
        true, control = (np.bincount(pair, side[apart]) for side in (is_true, ~is_true))
        if np.count_nonzero(true) < FEWEST_PAIRS or len(items) < FEWEST_ITEMS:
            return None
        return HeldOutPairs(items, *np.divmod(keys, len(items)), true, control)

    def relevance(self, vectors: CSRMatrix, width: int) -> float:
        """How much more alike true pairs are, in standard deviations, less what chance explains.

        `vectors` has a row of length 1 for each of `items`. The standard error counts each
        distinct pair once, so a column that fits a small catalogue by luck gains nothing from
        a long log.
        """
        rows = vectors.to_scipy(width)
        return self._effect((rows[self.left] * rows[self.right]).sum(axis=1).astype(np.float64))

    def dense_relevance(self, vectors: Array) -> float:
        """The same, for a dense table."""
        blocks = np.array_split(np.arange(len(self.left)), len(self.left) // BLOCK + 1)
        parts = [np.vecdot(vectors[self.left[at]], vectors[self.right[at]]) for at in blocks]
        return self._effect(np.concatenate(parts, dtype=np.float64))

    def _effect(self, similarity: Array) -> float:
        true, control = self.true / self.true.sum(), self.control / self.control.sum()
        similarity -= similarity @ (true + control) / 2
        terms, variance = similarity * (true - control), similarity**2 @ (true + control) / 2
        effect, bar = terms.sum(), SIGNIFICANT * np.linalg.norm(terms)
        if effect <= bar or variance < 1e-9:
            return 0.0
        return float(effect / np.sqrt(variance) * (1 - (bar / effect) ** 2))


def _shuffled(items: Array, degrees: Array, rng: np.random.Generator) -> Array:
    """Shuffled among equally popular items, so that a column of sales does not seem relevant."""
    distinct, places = np.unique(items, return_inverse=True)
    n_bands = np.clip(len(distinct) // ITEMS_PER_BAND, 1, BANDS)
    edges = np.quantile(degrees[items], np.arange(1, n_bands) / n_bands)
    bands = np.searchsorted(edges, degrees[distinct])[places]
    shuffled = np.empty_like(items)
    shuffled[np.argsort(bands, kind="stable")] = items[np.lexsort((rng.random(len(items)), bands))]
    return shuffled
