"""How varied a set of lists is. Lists are rows × k item indices, padded with -1.

Nothing here visits pairs of users. Equation numbers are those of the LGCNHS paper.
"""

import numpy as np

from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_at

ITEMS_AT_ONCE = 2048


def exposure(lists: Array, n_items: int) -> Array:
    """In how many lists each item stands."""
    return np.bincount(lists[lists >= 0], minlength=n_items)


def hamming(lists: Array) -> float:
    """Equation 14: the share of places in which two users' lists differ, on average.

    An item in c lists adds c(c - 1) to the overlaps of all ordered pairs of users.
    """
    (m, k), counts = lists.shape, exposure(lists, 0).astype(np.float64)
    return 1 - float(counts @ (counts - 1)) / (m * (m - 1) * k) if m > 1 else np.nan


def intra_similarity(lists: Array, likes: CSRPattern, n_items: int) -> float:
    """Equation 15: the mean cosine between the audiences of two items in one list.

    Each distinct pair of items is looked up once, and weighed by the lists that hold it.
    """
    listed = CSRPattern.from_padded(lists)
    listed = listed.take(np.flatnonzero(listed.lengths > 1))
    if not listed.n_rows:
        return np.nan
    pair_share = 1 / (listed.lengths * (listed.lengths - 1.0))
    lists_of = listed.weighted(pair_share[listed.owners]).to_scipy(n_items).T.tocsr()
    items_of = listed.weighted().to_scipy(n_items).astype(np.float64)

    likes = likes.keep(exposure(lists, n_items)[likes.indices] > 0)
    degrees = np.bincount(likes.indices, minlength=n_items)
    unit = likes.weighted(degrees[likes.indices] ** -0.5)
    audiences = unit.transposed(n_items)

    total = 0.0
    for start in range(0, n_items, ITEMS_AT_ONCE):
        block = slice(start, min(start + ITEMS_AT_ONCE, n_items))
        pairs = CSRMatrix.from_scipy(lists_of[block] @ items_of)
        pairs = pairs.keep(pairs.indices != pairs.rows.owners + start)
        cosines = product_at(audiences.take(block), unit, pairs.rows, n_items)
        total += float(np.sum(cosines * pairs.values, dtype=np.float64))
    return total / listed.n_rows


def coverage(counts: Array) -> float:
    """The share of the catalogue that stands in any list. `counts` is the `exposure`."""
    return float(np.mean(counts > 0))


def novelty(counts: Array, degrees: Array, n_users: int) -> float:
    """The mean of -log2(share of users who like the item), in bits, over all places.

    An item that nobody likes counts as liked by one.
    """
    bits = np.log2(n_users / np.maximum(degrees, 1.0, dtype=np.float64))
    return float(counts @ bits / counts.sum()) if counts.any() else np.nan


def gini(counts: Array) -> float:
    """0 when all items are shown equally often, and near 1 when a few get all the exposure."""
    n = len(counts)
    signed_ranks = 2.0 * np.arange(1, n + 1) - n - 1
    return float(signed_ranks @ np.sort(counts) / (n * counts.sum())) if counts.any() else np.nan


def genre_diversity(lists: Array, genres: CSRPattern) -> Array:
    """Equation 25 of the NRH paper, for each list: its distinct genres, over its N places.

    `lists` is rows × N, padded with -1, and `genres` has a row for each item. Where items have
    several genres, the value can pass 1.
    """
    listed = CSRPattern.from_padded(lists)
    shown = genres.take(listed.indices)
    return (
        CSRPattern.of(listed.owners[shown.owners], shown.indices, len(lists)).lengths
        / lists.shape[1]
    )
