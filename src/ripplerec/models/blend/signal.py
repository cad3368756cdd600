"""What a signal is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.data.sequences import steps_back
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.pairs import found_in
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.weighting import STEP_FADES, HistoryWeighting
from ripplerec.saved import save_subclass

T = TypeVar("T")


class QueryContext:
    """A block of histories, with a cache for the work that several signals share."""

    # Each row's likeliest new items, whatever the filters; `FeaturePipeline` sets them.
    anchors: CSRMatrix

    def __init__(self, query: Query, weighting: HistoryWeighting) -> None:
        self.query, self.weighting = query, weighting
        self.likes = query.histories.likes.rows
        self._kept: dict[object, Any] = {}

    def once(self, key: object, work: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = work()
        return self._kept[key]

    @property
    def steps_back(self) -> tuple[Array, Array]:
        """For each like, how many steps ago the user last took the item, and first took it."""
        return self.once(steps_back, lambda: steps_back(self.query.histories))

    def weights(self, way: str) -> Array:
        """A weight for each like. `way` names a step fade, or a method of `HistoryWeighting`."""

        def weigh() -> Array:
            histories = self.query.histories
            if way in STEP_FADES:
                fades = STEP_FADES[way].take(self.steps_back[0], mode="clip")
                return histories.likes.values * fades
            return getattr(self.weighting, way)(histories)

        return self.once(way, weigh)

    def weight_table(self, ways: Sequence[str]) -> Array:
        """Likes × ways. It is shared, so it must not be changed."""
        return self.once(
            tuple(ways), lambda: np.array([*map(self.weights, ways)], np.float32).T.copy()
        )

    def places(self, pairs: CSRPattern) -> Array:
        """Where each pair lies among the likes, or -1."""
        return found_in(self.likes, pairs, len(self.weighting.degrees))


class Terms(NamedTuple):
    """For each pair, a run of numbers: what each item of its history gave to it."""

    starts: Array
    values: Array


class Signal(ABC):
    """Features of (history, item) pairs, as a frozen dataclass that the store can save."""

    topic: str  # what the user is told it is
    share: float  # how many candidates it proposes, as a share of the setting `candidates`
    # A relative signal is normalised per user, by `FeaturePipeline`. Others are used as they are.
    relative: ClassVar[bool] = True
    # One that can propose items without a history fills the rows that others leave short.
    needs_history: ClassVar[bool] = True

    def __init_subclass__(cls, tag: str | None = None, **stored_names: str) -> None:
        super().__init_subclass__()
        save_subclass(cls, tag, stored_names)

    @abstractmethod
    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        """Float32, with a column for each pair and a row for each feature, the main one first."""

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        """Its own best n allowed items for each history. Only asked for if `share` is above 0."""
        return Ranking.empty(context.likes.n_rows, n)

    def add_terms(
        self, context: QueryContext, pairs: CSRPattern, values: Array, slopes: Array, terms: Terms
    ) -> None:
        """Share out `slopes × values` among the items of the history that it came from."""
        return

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "Signal":
        return self
