"""What a scorer is asked about."""

from typing import NamedTuple

import polars as pl

from ripplerec.data.histories import Histories
from ripplerec.kernels.csr import Array, CSRPattern, Selection


class Query(NamedTuple):
    """Histories to score. A known user, an anonymous basket and a fresh click all look alike.

    Every item index is below the item count that the scorer was fitted with.

    Examples
    --------
    >>> rr.read("sales.csv").query().n_rows
    400
    """

    histories: Histories
    users: Array  # int32: each row's index at fit time, for a learned vector; -1 for someone new
    now: float | None = None  # Unix seconds; None for a log without times
    repeats: bool = False  # whether "buy again" is ranked together with new items
    attributes: pl.DataFrame | None = None  # a row for each history, when a new user has any

    @property
    def n_rows(self) -> int:
        return len(self.users)

    @property
    def excluded(self) -> CSRPattern:
        """The items that each row's list must leave out."""
        return self.histories.disliked if self.repeats else self.histories.seen

    def take(self, rows: Selection) -> "Query":
        if isinstance(rows, slice) and rows.start == 0 and rows.stop >= len(self.users):
            return self
        attributes = None if self.attributes is None else self.attributes[rows]
        return Query(
            self.histories.take(rows), self.users[rows], self.now, self.repeats, attributes
        )
