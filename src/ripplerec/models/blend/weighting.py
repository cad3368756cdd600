"""The ways to weigh the items of a history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ripplerec.data.histories import Histories
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.saved import saved

RECENT = 1 / 8  # a half-life, as a share of the log's span
LATEST = 8  # items

# Weights by how many steps back a like lies. The last entry holds for all that lie further back.
_BACK = np.arange(41, dtype=np.float32)
STEP_FADES = {
    "last": _BACK == 0,
    "second": _BACK == 1,
    "few": 0.6**_BACK * (_BACK < 10),
    "many": 0.9**_BACK * (_BACK < 40),
}


def row_sums(rows: CSRPattern, values: Array) -> Array:
    return np.bincount(rows.owners, values, rows.n_rows)


def row_maxima(rows: CSRPattern, values: Array) -> Array:
    """NaN for a row without a number."""
    maxima, filled = np.full(rows.n_rows, np.nan), rows.lengths > 0
    maxima[filled] = np.fmax.reduceat(values, rows.indptr[:-1][filled])
    return maxima


def last_times(histories: Histories) -> Array:
    times = histories.last_times
    return np.full(len(histories.counts), np.nan) if times is None else times


@saved("blend.weighting")
@dataclass(frozen=True, eq=False)
class HistoryWeighting:
    """Each method gives a weight for each like. A missing time or rating is neutral."""

    degrees: Array
    span: float  # the seconds that the log covers

    @cached_property
    def ones(self) -> Array:
        """The boost that changes nothing."""
        return np.ones(len(self.degrees), np.float32)

    def plain(self, histories: Histories) -> Array:
        return histories.likes.values

    def rare(self, histories: Histories) -> Array:
        return histories.likes.values / np.sqrt(1 + self.degrees[histories.likes.indices])

    def rated(self, histories: Histories) -> Array:
        """How far each rating lies above the user's mean."""
        if (ratings := histories.ratings) is None:
            return np.zeros_like(histories.counts)
        likes, known = histories.likes.rows, ~np.isnan(ratings)
        totals = row_sums(likes, np.where(known, ratings, 0))
        means = totals / np.maximum(row_sums(likes, known), 1)
        return np.where(known, ratings - means.repeat(likes.lengths), 0)

    def recent(self, histories: Histories) -> Array:
        """Fading with the time until the user's own last event."""
        return histories.likes.values * np.exp2(-self._ages(histories) / (RECENT * self.span))

    def latest(self, histories: Histories) -> Array:
        """Fading with the number of items that came later."""
        likes = histories.likes.rows
        ages = np.minimum(self._ages(histories) / self.span, 1)
        order = np.argsort(ages + 2.0 * likes.owners)
        places = np.arange(len(order))
        # Items of one time share the place of the first of them.
        ages, is_new = ages[order], np.empty(len(order), bool)
        is_new[1:] = ages[1:] != ages[:-1]
        is_new[likes.indptr[:-1][likes.lengths > 0]] = True
        later = np.empty(len(order))
        later[order] = np.maximum.accumulate(places * is_new) - likes.indptr[likes.owners]
        return histories.likes.values / np.square(1 + later / LATEST)

    def _ages(self, histories: Histories) -> Array:
        likes, times = histories.likes.rows, last_times(histories)
        return np.fmax(row_maxima(likes, times).repeat(likes.lengths) - times, 0)
